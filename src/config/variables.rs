//! References to environment variables in a config's values.

use super::Environment;
use super::file::Text;
use crate::model::{Fault, Observation};
use crate::redact::{Secrets, is_usual_variable_name, looks_random, without_scheme};
use crate::text::is_identifier;

const NAME_WITHHELD: &str =
    "Its name is withheld, since it may be a key; a key itself goes in `api_key`.";

/// Fills in the references of one entry, and notes what they named.
pub struct Variables<'a> {
    environment: Environment<'a>,
    /// Those that the entry reads, as they may be shown.
    pub names: Vec<String>,
    /// About the first that is not set.
    pub unset: Option<Observation>,
    pub secrets: Secrets,
}

impl<'a> Variables<'a> {
    pub fn new(environment: Environment<'a>) -> Self {
        Self {
            environment,
            names: Vec::new(),
            unset: None,
            secrets: Secrets::default(),
        }
    }

    /// People type keys where a name belongs, so only a name that is set or looks like one is repeated.
    pub fn is_name(&self, name: &str) -> bool {
        is_usual_variable_name(name) || (self.environment)(name).is_some()
    }

    pub fn value(&mut self, name: &str, fallback: Option<&str>) -> String {
        // Nobody gives a key a fallback.
        let is_name = self.is_name(name) || (fallback.is_some() && is_identifier(name));
        if !is_name {
            self.secrets.add_setting("", name);
        }
        let shown = if is_name {
            name
        } else {
            "variable with a name like a key"
        };
        if !self.names.iter().any(|known| known == shown) {
            self.names.push(shown.into());
        }
        let value = (self.environment)(name).map(|value| Text::from(value).to_string());
        if let Some(value) = value
            .filter(|value| !value.is_empty())
            .or(fallback.map(String::from))
        {
            return value;
        }
        let detail = if is_name {
            format!("{name} is not set, or is empty.")
        } else {
            format!("A variable is not set. {NAME_WITHHELD}")
        };
        self.unset
            .get_or_insert(Fault::VariableUnset.observed(detail));
        String::new()
    }

    /// The variable that a value is nothing but a reference to, in the spelling of any shell or tool.
    pub fn sole_reference<'t>(&self, value: &'t str) -> Option<&'t str> {
        const SPELLINGS: [(&str, &str); 7] = [
            ("${", "}"),
            ("${env:", "}"),
            ("{env:", "}"),
            ("$env:", ""),
            ("$", ""),
            ("%", "%"),
            ("os.environ/", ""),
        ];
        let mut names = SPELLINGS
            .iter()
            .filter_map(|(open, close)| value.strip_prefix(open)?.strip_suffix(close));
        // A password may start with `$` too, but is hardly words joined by underscores.
        names.find(|name| {
            is_identifier(name)
                && (self.is_name(name) || (name.contains('_') && !looks_random(name)))
        })
    }

    /// Fills in `${NAME}` and `${NAME:-fallback}` anywhere, and a sole reference, after `Bearer` or not.
    pub fn expand(&mut self, text: &str) -> String {
        let bare = without_scheme(text);
        if let Some(name) = self.sole_reference(bare) {
            return text.replacen(bare, &self.setting(name, None), 1);
        }
        let mut expanded = String::new();
        let mut rest = text;
        while let Some((before, opened)) = rest.split_once("${")
            && let Some((reference, after)) = opened.split_once('}')
        {
            let value = match reference.split_once(":-") {
                Some((name, fallback)) => self.setting(name, Some(fallback)),
                None => self.setting(reference, None),
            };
            expanded.extend([before, &value]);
            rest = after;
        }
        expanded + rest
    }

    fn setting(&mut self, name: &str, fallback: Option<&str>) -> String {
        let value = self.value(name, fallback);
        self.secrets.add_json(name, &value.as_str().into());
        value
    }
}
