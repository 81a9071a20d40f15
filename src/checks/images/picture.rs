//! A picture that no model can guess: upright bands of pure colours.

use base64::prelude::{BASE64_STANDARD, Engine};
use strum::VariantArray;
use unicode_segmentation::UnicodeSegmentation;

const BANDS: usize = 4;
/// Large enough to cost over a hundred tokens under every way of counting pictures.
const BAND_WIDTH: usize = 128;
const HEIGHT: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq, strum::Display, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Colour {
    Red,
    Green,
    Blue,
    Yellow,
    Black,
    White,
}

impl Colour {
    fn pixel(self) -> [u8; 3] {
        match self {
            Self::Red => [255, 0, 0],
            Self::Green => [0, 255, 0],
            Self::Blue => [0, 0, 255],
            Self::Yellow => [255, 255, 0],
            Self::Black => [0, 0, 0],
            Self::White => [255, 255, 255],
        }
    }

    fn named(word: &str) -> Option<Self> {
        Some(match word.to_lowercase().as_str() {
            "red" | "红" => Self::Red,
            "green" | "lime" | "绿" => Self::Green,
            "blue" | "蓝" => Self::Blue,
            "yellow" | "黄" => Self::Yellow,
            "black" | "黑" => Self::Black,
            "white" | "白" => Self::White,
            _ => return None,
        })
    }
}

pub struct Picture {
    pub bands: Vec<Colour>,
}

impl Picture {
    /// No colour comes twice, and no band at an edge could pass for a margin.
    pub fn random() -> Self {
        loop {
            let mut bands = Colour::VARIANTS.to_vec();
            fastrand::shuffle(&mut bands);
            bands.truncate(BANDS);
            let is_margin = |colour| matches!(colour, Colour::Black | Colour::White);
            if !is_margin(bands[0]) && !is_margin(bands[BANDS - 1]) {
                return Self { bands };
            }
        }
    }

    /// A PNG file in base64. A comment lengthens the file, and changes no pixel.
    pub fn encoded(&self, comment: Option<String>) -> String {
        let row: Vec<u8> = self
            .bands
            .iter()
            .flat_map(|colour| colour.pixel().repeat(BAND_WIDTH))
            .collect();
        let mut file = Vec::new();
        let mut encoder = png::Encoder::new(&mut file, (BANDS * BAND_WIDTH) as u32, HEIGHT as u32);
        encoder.set_color(png::ColorType::Rgb);
        encoder.set_filter(png::Filter::NoFilter);
        let written = (|| {
            if let Some(comment) = comment {
                encoder.add_text_chunk("Comment".into(), comment)?;
            }
            encoder
                .write_header()?
                .write_image_data(&row.repeat(HEIGHT))
        })();
        written.expect("the sizes agree, and a Vec accepts every write");
        BASE64_STANDARD.encode(file)
    }

    /// Whether the text names the bands in their order.
    pub fn is_described_in(&self, text: &str) -> bool {
        colours_in(text).windows(BANDS).any(|run| run == self.bands)
    }

    /// Whether it names all but one of them in their order.
    pub fn is_nearly_described_in(&self, text: &str) -> bool {
        let named = colours_in(text);
        self.bands.iter().any(|missed| {
            let mut rest = named.iter();
            let mut others = self.bands.iter().filter(|band| *band != missed);
            others.all(|band| rest.any(|colour| colour == band))
        })
    }
}

fn colours_in(text: &str) -> Vec<Colour> {
    let mut named: Vec<_> = text.unicode_words().filter_map(Colour::named).collect();
    named.dedup();
    named
}
