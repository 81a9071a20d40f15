//! Undoes the `Content-Encoding` of a copy.

use std::cell::Cell;
use std::io::{self, Read};

use super::witness::{LARGEST_REQUEST, Overheard};
use crate::model::{Arrival, Capture, header};
use crate::transport::LARGEST_REPLY;

impl Overheard {
    /// None if it is too large, or in a coding that we cannot read.
    pub fn take_request(&mut self) -> Option<Vec<u8>> {
        let bytes = std::mem::take(&mut self.request).concat();
        let Some(coding) = coding(&self.headers) else {
            return Some(bytes);
        };
        let mut decoded = Vec::new();
        let mut limited = decoder(coding, &bytes[..])?.take(LARGEST_REQUEST as u64 + 1);
        limited.read_to_end(&mut decoded).ok()?;
        (decoded.len() <= LARGEST_REQUEST).then_some(decoded)
    }

    /// The same. What a cut stream held before its cut is kept.
    pub fn take_reply(&mut self) -> Option<Capture> {
        let mut reply = std::mem::take(&mut self.reply);
        let Some(coding) = coding(&reply.headers).filter(|_| !reply.body.is_empty()) else {
            return Some(reply);
        };
        let position = Cell::new(0);
        let source = AsItCame {
            reply: &reply,
            position: &position,
        };
        let mut decoder = decoder(coding, source)?;
        let mut body = Vec::new();
        let mut arrivals = Vec::new();
        let mut buffer = vec![0; 16 << 10];
        while let Ok(read @ 1..) = decoder.read(&mut buffer) {
            body.extend_from_slice(&buffer[..read]);
            arrivals.push(Arrival {
                length: body.len(),
                ms: reply.arrival_of(position.get().saturating_sub(1)),
            });
            if body.len() > LARGEST_REPLY {
                return None;
            }
        }
        drop(decoder);
        if body.is_empty() {
            return None;
        }
        reply.body = body;
        reply.arrivals = arrivals;
        Some(reply)
    }
}

fn coding(headers: &[crate::model::Header]) -> Option<&str> {
    header(headers, "content-encoding").filter(|coding| !coding.eq_ignore_ascii_case("identity"))
}

fn decoder<'a>(coding: &str, source: impl Read + 'a) -> Option<Box<dyn Read + 'a>> {
    Some(match coding.trim().to_lowercase().as_str() {
        "gzip" | "x-gzip" => Box::new(flate2::read::MultiGzDecoder::new(source)),
        "deflate" => Box::new(flate2::read::ZlibDecoder::new(source)),
        "br" => Box::new(brotli_decompressor::Decompressor::new(source, 16 << 10)),
        "zstd" => Box::new(zstd::Decoder::new(source).ok()?),
        _ => return None,
    })
}

/// Reads one arrival at a time, so that each decoded byte gets the time at which it could first be read.
struct AsItCame<'a> {
    reply: &'a Capture,
    position: &'a Cell<usize>,
}

impl Read for AsItCame<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Capture { body, arrivals, .. } = self.reply;
        let start = self.position.get();
        let next = arrivals.partition_point(|arrival| arrival.length <= start);
        let end = arrivals
            .get(next)
            .map_or(body.len(), |arrival| arrival.length);
        let read = (&body[start..end]).read(buffer)?;
        self.position.set(start + read);
        Ok(read)
    }
}
