//! Takes Markdown's fenced blocks out of the prose around them.

use super::body::opens_reply;
use super::text::Text;

/// The blocks, or the text itself if it has none.
pub fn blocks(text: Text) -> Vec<Text> {
    if opens_reply(text.bytes()) {
        return vec![text];
    }
    let mut blocks = Vec::new();
    let mut lines = text.lines();
    while let Some(fence) = lines.find_map(|line| opening(line.bytes)) {
        let mut block = Text::pasted();
        for line in lines.by_ref() {
            // A body with no line end leaves the closing fence on its last line.
            if let Some(rest) = line.bytes.trim_ascii_end().strip_suffix(fence) {
                let length = rest.iter().rposition(|&byte| byte != fence[0]);
                block.push_unpadded(line.number, &rest[..length.map_or(0, |last| last + 1)]);
                break;
            }
            block.push_unpadded(line.number, line.bytes);
        }
        blocks.push(block);
    }
    drop(lines);
    if blocks.is_empty() {
        vec![text]
    } else {
        blocks
    }
}

fn opening(line: &[u8]) -> Option<&[u8]> {
    let line = line.trim_ascii();
    let mark = line.first().filter(|mark| b"`~".contains(mark))?;
    let (fence, language) = line.split_at(line.iter().take_while(|&byte| byte == mark).count());
    (fence.len() >= 3 && !language.contains(mark)).then_some(fence)
}
