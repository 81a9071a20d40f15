//! The config as it is written.

use std::fmt;
use std::ops::Deref;

use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, SeqAccess, Visitor};
use toml::Spanned;

pub type Field<T> = Option<Spanned<T>>;
pub type Fields = IndexMap<Text, Spanned<Text>>;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct File {
    #[serde(default)]
    pub defaults: ProviderTable,
    #[serde(default)]
    pub provider: Vec<Spanned<ProviderTable>>,
    #[serde(default)]
    pub mcp_server: Vec<Spanned<ServerTable>>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct ProviderTable {
    pub name: Field<Text>,
    pub base_url: Field<Text>,
    pub full_url: Option<bool>,
    pub model: Field<Models>,
    pub dialect: Field<Texts>,
    pub api_key_env: Field<Text>,
    pub api_key: Field<Text>,
    pub auth: Field<Text>,
    pub headers: Field<Fields>,
    pub extra_body: Option<serde_json::Map<String, serde_json::Value>>,
    pub max_tokens: Field<Number>,
    pub concurrency: Field<Number>,
    pub timeout: Field<Number>,
    pub proxy: Field<Text>,
    pub ca_file: Field<Text>,
    pub allow_http: Option<bool>,
    pub enabled: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct ServerTable {
    pub name: Spanned<Text>,
    pub command: Field<Text>,
    #[serde(default)]
    pub args: Vec<String>,
    #[serde(default)]
    pub env: Fields,
    pub cwd: Field<Text>,
    pub url: Field<Text>,
    #[serde(default)]
    pub headers: Fields,
    pub timeout: Field<Number>,
    #[serde(default)]
    pub allow_http: bool,
    pub enabled: Option<bool>,
}

/// A string without the blanks that pasting leaves around it.
#[derive(Clone, PartialEq, Eq, Hash, Deserialize)]
#[serde(from = "String")]
pub struct Text(String);

impl From<String> for Text {
    fn from(text: String) -> Self {
        Self(
            text.trim_matches(|c: char| c.is_whitespace() || crate::text::is_hidden(c))
                .into(),
        )
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// A number, in quotes or not.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "serde_json::Value")]
pub struct Number(pub f64);

impl TryFrom<serde_json::Value> for Number {
    type Error = &'static str;

    fn try_from(value: serde_json::Value) -> Result<Self, Self::Error> {
        value
            .as_f64()
            .or_else(|| value.as_str()?.trim().parse().ok())
            .map(Self)
            .ok_or("this must be a number")
    }
}

/// One string or a list of them. Serde's `untagged` would do it, but with a useless error.
pub struct Texts(pub Vec<Text>);

impl<'de> Deserialize<'de> for Texts {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct OneOrMany;

        impl<'de> Visitor<'de> for OneOrMany {
            type Value = Texts;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a string or a list of strings")
            }

            fn visit_str<E>(self, text: &str) -> Result<Texts, E> {
                Ok(Texts(vec![text.to_owned().into()]))
            }

            fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Texts, A::Error> {
                Vec::deserialize(serde::de::value::SeqAccessDeserializer::new(items)).map(Texts)
            }
        }

        deserializer.deserialize_any(OneOrMany)
    }
}

/// Names as in [`Texts`], or a table that gives each its own dialects.
pub struct Models(pub Vec<(Text, Option<Texts>)>);

impl<'de> Deserialize<'de> for Models {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct NamesOrPairs;

        impl<'de> Visitor<'de> for NamesOrPairs {
            type Value = Models;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str(
                    "a string or a list of strings, or a table of models and their dialects",
                )
            }

            fn visit_str<E>(self, name: &str) -> Result<Models, E> {
                Ok(Models(vec![(name.to_owned().into(), None)]))
            }

            fn visit_seq<A: SeqAccess<'de>>(self, mut names: A) -> Result<Models, A::Error> {
                let mut models = Vec::new();
                while let Some(name) = names.next_element()? {
                    models.push((name, None));
                }
                Ok(Models(models))
            }

            fn visit_map<A: MapAccess<'de>>(self, mut pairs: A) -> Result<Models, A::Error> {
                let mut models = Vec::new();
                while let Some((name, dialects)) = pairs.next_entry()? {
                    models.push((name, Some(dialects)));
                }
                Ok(Models(models))
            }
        }

        deserializer.deserialize_any(NamesOrPairs)
    }
}
