//! Every form that `inspect` reads, on any bytes.

#![no_main]

use relaygrid::testing::capture;

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let Ok(contents) = capture::read(file.into(), None) else {
        return;
    };
    assert!(!contents.entries.is_empty());
    let most_lines = file.len() + 1;
    for entry in &contents.entries {
        for finding in entry.judge(None).findings {
            let line = finding.offset.and_then(|offset| entry.line_of(offset));
            assert!(line.is_none_or(|line| (1..=most_lines).contains(&line)));
        }
    }
});
