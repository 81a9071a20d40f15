//! The readers of a real client's request, and the judgement of a reply against it.

#![no_main]

use relaygrid::testing::diagnose::{judge_abandoned, judge_traffic};
use relaygrid::testing::dialect::{deferred_in, read_request};
use relaygrid::testing::model::{Capture, Dialect};
use strum::VariantArray;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    // No JSON holds a zero byte, so the first one parts the request from its reply.
    let mut parts = input.splitn(2, |&byte| byte == 0);
    let request = parts.next().unwrap_or_default();
    let reply = parts.next().unwrap_or_default();
    deferred_in(request);
    for &dialect in Dialect::VARIANTS {
        let facts = read_request(dialect, "/v1/models/m:streamGenerateContent", request);
        let mut capture = Capture {
            status: Some(200),
            body: reply.into(),
            ..Capture::default()
        };
        judge_traffic(&capture, &facts, request);
        judge_abandoned(&mut capture, &facts, request);
        assert_eq!(capture.body, reply);
    }
});
