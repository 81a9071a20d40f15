//! The reader of what a vendor gave, on any text.

#![no_main]

use relaygrid::testing::config::Pasted;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(pasted) = Pasted::read(text) else {
        return;
    };
    let is_complete = !pasted.urls.is_empty() && !pasted.keys.is_empty();
    assert_eq!(pasted.lack().is_none(), is_complete);
    for url in &pasted.urls {
        assert!(matches!(url.scheme(), "http" | "https"));
        pasted.shown_url(url);
    }
});
