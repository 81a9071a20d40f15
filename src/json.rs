//! JSON as it was written. Every part is a slice of the text, so that it can be pointed at.

use std::fmt;
use std::ops::Range;

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

/// No API nests its replies deeper, and each level reads its text once more.
pub const DEEPEST: usize = 24;

/// A member of an object, or with no key an item of an array.
#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub key: Option<&'a str>,
    pub value: &'a str,
}

/// A member of an object at any depth.
pub struct Field<'a> {
    /// The keys that lead to it, as in `.choices.delta.content`.
    pub path: String,
    pub key: &'a str,
    pub value: &'a str,
}

/// The first object or array in a text, such as an event of a stream.
pub fn within(text: &str) -> Option<&str> {
    let start = text.find(['{', '['])?;
    let mut values = serde_json::Deserializer::from_str(&text[start..]).into_iter::<&RawValue>();
    Some(values.next()?.ok()?.get())
}

/// Empty for anything but an object or an array.
pub fn members(json: &str) -> Vec<Member<'_>> {
    if json.starts_with('[') {
        let items: Vec<&RawValue> = serde_json::from_str(json).unwrap_or_default();
        let items = items.into_iter().map(RawValue::get);
        return items.map(|value| Member { key: None, value }).collect();
    }
    let mut object = serde_json::Deserializer::from_str(json);
    object.deserialize_map(AsWritten).unwrap_or_default()
}

/// A map would refuse a key that has an escape, and keep only one of two with the same name.
struct AsWritten;

impl<'a> Visitor<'a> for AsWritten {
    type Value = Vec<Member<'a>>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut object: A) -> Result<Self::Value, A::Error> {
        let mut members = Vec::new();
        while let Some((key, value)) = object.next_entry::<&RawValue, &RawValue>()? {
            let quoted = key.get();
            members.push(Member {
                key: Some(&quoted[1..quoted.len() - 1]),
                value: value.get(),
            });
        }
        Ok(members)
    }
}

/// Those of the JSON within a text, in order, each before its own.
pub fn fields(text: &str) -> Vec<Field<'_>> {
    let mut fields = Vec::new();
    collect_fields(within(text).unwrap_or_default(), "", DEEPEST, &mut fields);
    fields
}

fn collect_fields<'a>(json: &'a str, parent: &str, depth: usize, fields: &mut Vec<Field<'a>>) {
    let Some(depth) = depth.checked_sub(1) else {
        return;
    };
    for Member { key, value } in members(json) {
        let Some(key) = key else {
            collect_fields(value, parent, depth, fields);
            continue;
        };
        // A hostile key would be copied into the path of all that it holds.
        let path = format!("{parent}.{}", &key[..key.floor_char_boundary(64)]);
        fields.push(Field {
            path: path.clone(),
            key,
            value,
        });
        collect_fields(value, &path, depth, fields);
    }
}

/// Where a slice of the text stands in it.
pub fn place(text: &str, slice: &str) -> Range<usize> {
    let start = slice.as_ptr().addr() - text.as_ptr().addr();
    start..start + slice.len()
}

/// Whether one of the fields has this very slice as its value, and not just an equal text.
pub fn is_among(value: &str, fields: &[Field]) -> bool {
    fields.iter().any(|field| std::ptr::eq(field.value, value))
}

impl Field<'_> {
    /// From the quote before its key to the end of its value.
    pub fn place_in(&self, text: &str) -> Range<usize> {
        place(text, self.key).start - 1..place(text, self.value).end
    }

    pub fn is_empty(&self) -> bool {
        matches!(self.value, "null" | "\"\"" | "[]")
    }

    pub fn is_nested(&self) -> bool {
        self.value.starts_with(['{', '['])
    }

    /// A string without its quotes and escapes, or else the JSON.
    pub fn plain_value(&self) -> String {
        serde_json::from_str(self.value).unwrap_or_else(|_| self.value.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escaped_and_repeated_keys_keep_their_places() {
        let text = r#"data: {"\u5317": 1, "id": "a", "id": "b"}"#;
        let found: Vec<_> = fields(text)
            .iter()
            .map(|field| &text[field.place_in(text)])
            .collect();
        assert_eq!(found, [r#""\u5317": 1"#, r#""id": "a""#, r#""id": "b""#]);
    }
}
