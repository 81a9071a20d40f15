//! Bytes that remember which lines of the user's file they came from.

use regex::bytes::{Regex, RegexBuilder};

#[derive(Default)]
pub struct Text {
    bytes: Vec<u8>,
    map: LineMap,
    /// The number that the next line has unless a jump says otherwise.
    next_number: usize,
    /// It was taken out of something else, so a person or a terminal has handled it.
    pub is_pasted: bool,
}

/// The places where the numbering does not simply go on, in order. Each is the start of a line.
#[derive(Default)]
pub struct LineMap(Vec<Jump>);

#[derive(Clone, Copy)]
struct Jump {
    offset: usize,
    number: usize,
}

#[derive(Clone, Copy)]
pub struct Line<'a> {
    /// In the user's file.
    pub number: usize,
    pub offset: usize,
    /// With the line end.
    pub bytes: &'a [u8],
}

impl Line<'_> {
    pub fn is_blank(&self) -> bool {
        self.bytes.trim_ascii().is_empty()
    }
}

impl Text {
    pub fn new(bytes: Vec<u8>) -> Self {
        Self {
            bytes,
            ..Self::default()
        }
    }

    pub fn pasted() -> Self {
        Self {
            is_pasted: true,
            ..Self::default()
        }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn is_blank(&self) -> bool {
        self.bytes.trim_ascii().is_empty()
    }

    fn is_mid_line(&self) -> bool {
        self.bytes.last().is_some_and(|&byte| byte != b'\n')
    }

    pub fn lines(&self) -> impl Iterator<Item = Line<'_>> {
        let mut jumps = self.map.0.iter().peekable();
        let mut offset = 0;
        let mut number = 0;
        std::iter::from_fn(move || {
            let rest = &self.bytes[offset..];
            let length = memchr::memchr(b'\n', rest).map_or(rest.len(), |end| end + 1);
            number = jumps
                .next_if(|jump| jump.offset <= offset)
                .map_or(number + 1, |jump| jump.number);
            let line = Line {
                number,
                offset,
                bytes: &rest[..length],
            };
            offset += length;
            (length > 0).then_some(line)
        })
    }

    /// Adds a line, or a piece of one, that stood on line `number`.
    pub fn push(&mut self, number: usize, piece: &[u8]) {
        if !self.is_mid_line() && !piece.is_empty() {
            if number != self.next_number {
                let offset = self.bytes.len();
                self.map.0.push(Jump { offset, number });
            }
            self.next_number = number + 1;
        }
        self.bytes.extend_from_slice(piece);
    }

    /// Like [`Self::push`], but empties a line of spaces: editors pad them, and they end events.
    pub fn push_unpadded(&mut self, number: usize, line: &[u8]) {
        let padding = line.iter().take_while(|byte| b" \t".contains(byte));
        match &line[padding.count()..] {
            end @ (b"" | b"\n" | b"\r\n") => self.push(number, end),
            _ => self.push(number, line),
        }
    }

    pub fn drop_start(&mut self, length: usize) {
        let number = self.map.line_of(&self.bytes, length);
        self.map.0.retain(|jump| jump.offset > length);
        for jump in &mut self.map.0 {
            jump.offset -= length;
        }
        self.map.0.insert(0, Jump { offset: 0, number });
        self.bytes.drain(..length);
    }

    pub fn truncate(&mut self, length: usize) {
        self.bytes.truncate(length);
    }

    pub fn into_parts(self) -> (Vec<u8>, LineMap) {
        (self.bytes, self.map)
    }
}

impl LineMap {
    pub fn line_of(&self, bytes: &[u8], offset: usize) -> usize {
        let offset = offset.min(bytes.len());
        let passed = self.0.partition_point(|jump| jump.offset <= offset);
        let (start, number) = self.0[..passed]
            .last()
            .map_or((0, 1), |jump| (jump.offset, jump.number));
        number + memchr::memchr_iter(b'\n', &bytes[start..offset]).count()
    }
}

/// A pattern over bytes, whose classes are ASCII.
pub fn pattern(source: &str) -> Regex {
    RegexBuilder::new(source)
        .unicode(false)
        .build()
        .expect("the patterns are constants")
}

/// At most the first `length` bytes.
pub fn start(bytes: &[u8], length: usize) -> &[u8] {
    &bytes[..length.min(bytes.len())]
}
