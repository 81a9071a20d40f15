//! The SSE decoder, the four assemblers, the judgement and the masking, on any bytes.

#![no_main]

use std::sync::LazyLock;

use relaygrid::testing::diagnose::judge;
use relaygrid::testing::model::{Capture, Dialect, RequestFacts};
use relaygrid::testing::redact::{Redactor, StreamMask};
use relaygrid::testing::{dialect, sse};
use strum::VariantArray;

static REDACTOR: LazyLock<Redactor> = LazyLock::new(Redactor::default);

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    assert_eq!(
        sse::frames(body)
            .map(|frame| frame.span.len())
            .sum::<usize>(),
        body.len()
    );
    for &each in Dialect::VARIANTS {
        dialect::stream(each, body);
    }
    let capture = Capture {
        body: body.into(),
        ..Capture::default()
    };
    let findings = judge(&capture, &RequestFacts::default()).findings;
    assert!(
        findings
            .iter()
            .all(|finding| finding.offset <= Some(body.len()))
    );
    StreamMask::mask_whole(&REDACTOR, &mut body.to_vec());
});
