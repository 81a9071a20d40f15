//! What an agent CLI's requests hold beyond the plain ones of the three rounds, for each model, and what
//! it can do about a refusal.

use std::collections::HashMap;
use std::sync::OnceLock;

use indexmap::IndexMap;
use regex::Regex;
use serde::Deserialize;

use crate::model::{Effort, Feature};

/// What Claude Code leaves spare when it fits its output limit into a window.
const WINDOW_MARGIN: u32 = 1000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Shape {
    /// For a model that it does not know. One that depends on another stands after it.
    features: Vec<Feature>,
    /// None if it sends no limit.
    output_limit: Option<u32>,
    effort: Option<Effort>,
    /// Each is sent while its feature is.
    #[serde(default)]
    beta_flags: IndexMap<String, Feature>,
    /// The first that matches applies.
    #[serde(default)]
    models: Vec<ModelRule>,
    /// What it tries by itself after a 400, in order.
    #[serde(default)]
    fallbacks: Vec<Fallback>,
    /// How its user switches a feature off, or sets the output limit to `{limit}`.
    #[serde(default)]
    settings: HashMap<Feature, String>,
    /// What it calls a tool of an MCP server, with `{server}` and `{tool}`.
    tool_name: String,
    /// Stands for a part of its own that it puts before each MCP result.
    pub result_preamble: Option<String>,
    #[serde(default)]
    pub search_tool: String,
    /// Whether it still declares that tool once its user has switched deferring off.
    #[serde(default)]
    pub keeps_search_tool: bool,
    /// Words of errors that some gateway spares the real client, which it knows by its user agent.
    #[serde(default)]
    pub spared_errors: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ModelRule {
    names: Pattern,
    #[serde(default)]
    adds: Vec<Feature>,
    #[serde(default)]
    drops: Vec<Feature>,
    output_limit: Option<u32>,
    effort: Option<Effort>,
    /// The name of its tool with free-text input.
    custom_tool: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Fallback {
    /// Its group `limit` gives a new output limit, less any group `input`.
    error: Pattern,
    #[serde(default)]
    adds: Vec<Feature>,
    #[serde(default)]
    drops: Vec<Feature>,
}

/// Compiled when first used, since the three rounds use none.
#[derive(Deserialize)]
#[serde(transparent)]
struct Pattern {
    source: String,
    #[serde(skip)]
    regex: OnceLock<Regex>,
}

impl Pattern {
    fn regex(&self) -> &Regex {
        self.regex
            .get_or_init(|| Regex::new(&self.source).expect("the tests compile every pattern"))
    }
}

/// What the client sends to one model, as things stand.
#[derive(Clone, PartialEq)]
pub struct Outfit {
    pub features: Vec<Feature>,
    pub output_limit: Option<u32>,
    pub effort: Option<Effort>,
    pub custom_tool: Option<&'static str>,
}

impl Outfit {
    pub fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    pub fn without(&self, drops: &[Feature]) -> Self {
        self.changed(&[], drops)
    }

    fn changed(&self, adds: &[Feature], drops: &[Feature]) -> Self {
        let mut changed = self.clone();
        changed.features.retain(|feature| !drops.contains(feature));
        changed
            .features
            .extend(adds.iter().filter(|&&feature| !self.has(feature)));
        changed
    }
}

impl Shape {
    pub fn outfit(&'static self, model: &str) -> Outfit {
        let usual = Outfit {
            features: self.features.clone(),
            output_limit: self.output_limit,
            effort: self.effort,
            custom_tool: None,
        };
        let mut rules = self.models.iter();
        let Some(rule) = rules.find(|rule| rule.names.regex().is_match(model)) else {
            return usual;
        };
        Outfit {
            output_limit: rule.output_limit.or(self.output_limit),
            effort: rule.effort.or(self.effort),
            custom_tool: rule.custom_tool.as_deref(),
            ..usual.changed(&rule.adds, &rule.drops)
        }
    }

    pub fn beta_flags(&'static self, outfit: &Outfit) -> Vec<&'static str> {
        let is_sent = |&(_, &feature): &(&String, &Feature)| {
            outfit.has(Feature::BetaFlags) && outfit.has(feature)
        };
        let sent = self.beta_flags.iter().filter(is_sent);
        sent.map(|(flag, _)| flag.as_str()).collect()
    }

    /// What the client sends next by itself after this 400. None if it gives up.
    pub fn fallback(&self, outfit: &Outfit, error: &str) -> Option<Outfit> {
        let is_refused = |flag: &str| error.contains(&format!("`{flag}`"));
        let flags = self.beta_flags.iter().filter(|(flag, _)| is_refused(flag));
        let refused: Vec<_> = flags.map(|(_, &feature)| feature).collect();
        let others = self
            .fallbacks
            .iter()
            .filter_map(|fallback| fallback.after(outfit, error));
        std::iter::once(outfit.without(&refused))
            .chain(others)
            .find(|next| next != outfit)
    }

    /// Whether the client knows this error as a refusal of the feature, and need not find that by trial.
    pub fn drops_at_once(&self, feature: Feature, error: &str) -> bool {
        let names_flag = |(flag, &of): (&String, &Feature)| {
            of == feature && error.contains(&format!("`{flag}`"))
        };
        let is_known = |fallback: &Fallback| {
            fallback.drops.contains(&feature)
                && !fallback.error.source.is_empty()
                && fallback.error.regex().is_match(error)
        };
        self.beta_flags.iter().any(names_flag) || self.fallbacks.iter().any(is_known)
    }

    /// The user's settings that turn the one outfit into the other. None if there are no such settings.
    pub fn settings(&self, from: &Outfit, to: &Outfit) -> Option<Vec<String>> {
        let mut settings = Vec::new();
        for feature in from.features.iter().filter(|&&feature| !to.has(feature)) {
            settings.push(self.settings.get(feature)?.clone());
        }
        if let Some(limit) = to
            .output_limit
            .filter(|_| to.output_limit != from.output_limit)
        {
            let setting = self.settings.get(&Feature::OutputLimit)?;
            settings.push(setting.replace("{limit}", &limit.to_string()));
        }
        Some(settings)
    }

    /// Whether [`Self::settings`] could have given this.
    pub fn has_setting(&self, setting: &str) -> bool {
        let without_limit = setting.trim_end_matches(|c: char| c.is_ascii_digit());
        self.settings
            .values()
            .any(|known| known == setting || known.strip_suffix("{limit}") == Some(without_limit))
    }

    /// Clients replace the characters that no API takes.
    pub fn plain_tool_name(&self, server: &str, tool: &str) -> String {
        let name = self.tool_name(server, tool);
        name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
    }

    pub fn tool_name(&self, server: &str, tool: &str) -> String {
        self.tool_name
            .replace("{server}", server)
            .replace("{tool}", tool)
    }
}

impl Fallback {
    fn after(&self, outfit: &Outfit, error: &str) -> Option<Outfit> {
        let found = self.error.regex().captures(error)?;
        let number = |group| found.name(group)?.as_str().parse::<u32>().ok();
        let mut next = outfit.changed(&self.adds, &self.drops);
        if let Some(limit) = number("limit") {
            let taken = number("input").map_or(0, |input| input.saturating_add(WINDOW_MARGIN));
            let lower = limit.checked_sub(taken).filter(|&lower| lower > 0)?;
            next.output_limit = outfit.output_limit.min(Some(lower));
        }
        Some(next)
    }
}

#[cfg(test)]
mod tests {
    use strum::VariantArray;

    use crate::clients::agent_shape;
    use crate::model::Dialect::{self, Messages, Responses};
    use crate::model::Feature::*;

    #[test]
    fn every_pattern_compiles_and_spares_an_unknown_model() {
        for shape in Dialect::VARIANTS.iter().copied().map(agent_shape) {
            let usual = shape.outfit("unknown");
            assert_eq!(usual.features, shape.features);
            let patterns = shape.fallbacks.iter().map(|fallback| &fallback.error);
            for pattern in patterns.filter(|pattern| !pattern.source.is_empty()) {
                assert!(!pattern.regex().is_match("Bad request"));
            }
        }
    }

    #[test]
    fn the_model_decides_what_is_sent() {
        for (model, limit, has_role, has_budget) in [
            ("anthropic/claude-opus-5-6", 128_000, true, false),
            ("claude-sonnet-5", 64_000, true, false),
            ("claude-opus-4-7", 64_000, false, false),
            ("claude-sonnet-4.5", 32_000, false, true),
            ("claude-sonnet-4-20250514", 32_000, false, true),
            ("claude-3-5-haiku", 8192, false, false),
            ("glm-5", 32_000, true, false),
        ] {
            let outfit = agent_shape(Messages).outfit(model);
            assert_eq!(
                (
                    outfit.output_limit,
                    outfit.has(SystemRole),
                    outfit.has(ThinkingBudget)
                ),
                (Some(limit), has_role, has_budget),
                "{model}"
            );
        }
        for (model, custom_tool) in [
            ("openai/gpt-5.5-high", Some("apply_patch")),
            ("gpt-6.3-astra", Some("exec")),
            ("gpt-5.6-luna", Some("exec")),
            ("gpt-5.6", None),
            ("a/b/gpt-5.5", None),
        ] {
            assert_eq!(
                agent_shape(Responses).outfit(model).custom_tool,
                custom_tool,
                "{model}"
            );
        }
    }
}
