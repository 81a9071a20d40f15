//! How an agent CLI is started for the `agent` check: in a home of its own, with no tool but ours.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Map, Value};

/// Its texts may hold `{url}`, `{mcp}`, `{home}`, `{model}`, `{key}` and `{prompt}`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Launch {
    pub program: String,
    /// For a user who starts it through `watch`. Here `{key}` is the name of a variable.
    line: String,
    arguments: Vec<String>,
    variables: IndexMap<String, String>,
    /// By their paths in its home.
    files: IndexMap<String, String>,
    pub catalogue: Option<Catalogue>,
    /// The tools that a reply may call: ours first, and then any search for it.
    pub callable: Vec<String>,
    /// What else it may declare, or name as a namespace. None of it runs a command or touches a file.
    #[serde(default)]
    harmless: Vec<String>,
}

/// A list of models that the client prints, and takes back with its dangerous tools removed.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Catalogue {
    pub arguments: Vec<String>,
    pub file: String,
    /// JSON fields that are set on each model.
    each: String,
}

/// What stands for the names in braces.
#[derive(Clone, Copy, Default)]
pub struct Places<'a> {
    pub url: &'a str,
    pub mcp: &'a str,
    pub home: &'a str,
    pub model: &'a str,
    pub key: &'a str,
    pub prompt: &'a str,
}

impl Places<'_> {
    /// The model comes last, so that nothing in its name is taken for a place.
    fn fill(&self, text: &str, spell: fn(&str) -> String) -> String {
        let places = [
            ("{url}", self.url),
            ("{mcp}", self.mcp),
            ("{key}", self.key),
            ("{prompt}", self.prompt),
            ("{home}", self.home),
            ("{model}", self.model),
        ];
        let filled =
            |text: String, &(name, value): &(&str, &str)| text.replace(name, &spell(value));
        places.iter().fold(text.into(), filled)
    }
}

impl Launch {
    pub fn installed(&self) -> Option<std::path::PathBuf> {
        which::which_global(&self.program).ok()
    }

    pub fn arguments(&self, places: Places) -> Vec<String> {
        let arguments = self.arguments.iter();
        arguments
            .map(|each| places.fill(each, str::to_owned))
            .collect()
    }

    pub fn variables(&self, places: Places) -> impl Iterator<Item = (&str, String)> {
        let variables = self.variables.iter();
        variables.map(move |(name, value)| (name.as_str(), places.fill(value, str::to_owned)))
    }

    /// Each place stands in a string, whose escapes JSON and TOML share.
    pub fn files(&self, places: Places) -> impl Iterator<Item = (&str, String)> {
        let escaped = |value: &str| {
            let quoted = Value::from(value).to_string();
            quoted[1..quoted.len() - 1].to_owned()
        };
        let files = self.files.iter();
        files.map(move |(path, text)| (path.as_str(), places.fill(text, escaped)))
    }

    /// For a POSIX shell. A model whose name a shell would read is left for the user to fill in.
    pub fn line(&self, url: &str, model: &str, key_variable: &str) -> String {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./:,@+".contains(c);
        let places = Places {
            url,
            model: if !model.is_empty() && model.chars().all(is_plain) {
                model
            } else {
                "MODEL"
            },
            key: key_variable,
            ..Places::default()
        };
        places.fill(&self.line, str::to_owned)
    }

    pub fn allows(&self, tool: &str) -> bool {
        self.callable
            .iter()
            .chain(&self.harmless)
            .any(|allowed| allowed == tool)
    }
}

impl Catalogue {
    /// None if the client printed no list of models.
    pub fn locked_down(&self, printed: &str) -> Option<String> {
        let fields: Map<String, Value> = serde_json::from_str(&self.each).ok()?;
        let mut printed: Value = serde_json::from_str(printed).ok()?;
        let mut models = printed
            .get_mut("models")
            .map(Value::take)
            .unwrap_or(printed);
        for model in models.as_array_mut()? {
            model.as_object_mut()?.extend(fields.clone());
        }
        Some(serde_json::json!({"models": models}).to_string())
    }
}
