//! The base URLs in a paste.

use std::sync::LazyLock;

use indexmap::IndexMap;
use regex::{Match, Regex};
use url::Url;

use super::regex;
use crate::config::address;

pub static URL: LazyLock<Regex> = LazyLock::new(|| {
    regex(r#"(?i)https?://(?:\[[0-9a-f:]+\])?[[:graph:]&&[^"'`<>()\[\]{}|\\,;^*]]*"#)
});
/// Parameters that are the key, which is kept apart from the URL.
const KEY_PARAMETERS: [&str; 4] = ["key", "api_key", "api-key", "apikey"];

/// What the words before a URL say of it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Label {
    Base,
    Unknown,
    /// `url`, which beside a base URL is an MCP server's.
    Bare,
    Unrelated,
}

pub fn find(text: &str) -> Vec<Url> {
    static BARE_HOST: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"(?i)(?-u:\b)(?:localhost|\d+(?:\.\d+){3}|(?:[a-z0-9-]+\.)+[a-z]{2,})(?-u:\b)(?::\d+)?(?:/[a-z0-9_./-]*)?",
        )
    });
    let labelled = |found: Match<'_>| (label(&text[..found.start()]), found.range());
    let mut found: Vec<_> = URL.find_iter(text).map(labelled).collect();
    if found.iter().all(|(label, _)| *label != Label::Base) {
        // A file's name looks like a host, so it takes some further sign.
        let is_alone = found.is_empty();
        let hosts = BARE_HOST
            .find_iter(text)
            .map(labelled)
            .filter(|(label, place)| {
                let host = &text[place.clone()];
                let has_sign =
                    *label == Label::Bare || host.starts_with("api.") || host.contains([':', '/']);
                let is_code = host.starts_with("os.") || host.starts_with("process.");
                !is_code && (*label == Label::Base || (is_alone && has_sign))
            });
        found.extend(hosts);
    }
    let has_base = found.iter().any(|(label, _)| *label == Label::Base);
    found.retain(|&(label, _)| label < Label::Bare || (label == Label::Bare && !has_base));
    found.sort_by_key(|&(label, _)| label);
    let is_for_codex = text.contains("model_providers");
    let parameters = codex_parameters(text);
    let mut urls = IndexMap::new();
    for (label, place) in found {
        let is_for_claude = last_words(&text[..place.start]).contains("ANTHROPIC_BASE_URL");
        let written = text[place].trim_end_matches(['.', ':', '!', '?', '-', '#']);
        let Ok(mut url) = address::parse(written) else {
            continue;
        };
        if is_for_codex && label == Label::Base {
            follow_client(&mut url, "/responses", |url| !has_version(url));
            set_query(&mut url, parameters.clone());
        } else if is_for_claude {
            follow_client(&mut url, "/v1", |url| {
                has_version(url) && root(url) == path(url)
            });
        }
        let url = shared_by_every_api(url);
        urls.entry(url.to_string()).or_insert(url);
    }
    urls.into_values().collect()
}

fn last_words(before: &str) -> &str {
    let near = &before[before.ceil_char_boundary(before.len().saturating_sub(48))..];
    near.rsplit('\n').next().unwrap_or_default()
}

fn label(before: &str) -> Label {
    static LABELS: LazyLock<[(Regex, Label); 3]> = LazyLock::new(|| {
        let ending = |words| regex(&format!(r#"(?i)(?:{words})["'`*]*[ :=]+["'`*<]*$"#));
        [
            (
                ending(r"base[ _-]?url|api[ _-]?(?:base|host|url)|endpoint|(?:接口|api ?)地址"),
                Label::Base,
            ),
            (
                ending(
                    r"\$schema|(?:https?|all)_proxy|--proxy|--registry|referer|homepage|configurl",
                ),
                Label::Unrelated,
            ),
            (regex(r#"(?:"url" *:|\burl *=) *["']$"#), Label::Bare),
        ]
    });
    let words = last_words(before);
    let found = LABELS.iter().find(|(pattern, _)| pattern.is_match(words));
    found.map_or(Label::Unknown, |&(_, label)| label)
}

/// Codex keeps the query apart, as `query_params = { name = "value" }` or as a table of that name.
fn codex_parameters(text: &str) -> Vec<(String, String)> {
    static TABLE: LazyLock<Regex> =
        LazyLock::new(|| regex(r"query_params *= *\{([^}]*)\}|\.query_params\]([^\[]*)"));
    static PAIR: LazyLock<Regex> = LazyLock::new(|| regex(r#""?([\w-]+)"? *= *"([^"]*)""#));
    let table = TABLE
        .captures(text)
        .and_then(|found| found.get(1).or(found.get(2)));
    let pairs = PAIR.captures_iter(table.map_or("", |table| table.as_str()));
    pairs.map(|pair| (pair[1].into(), pair[2].into())).collect()
}

/// Adds what the client would, where we would otherwise call another path than it does.
fn follow_client(url: &mut Url, added: &str, differs: impl Fn(&Url) -> bool) {
    if differs(url) && address::split_endpoint(url).is_none() {
        url.set_path(&format!("{}{added}", path(url)));
    }
}

fn path(url: &Url) -> &str {
    url.path().trim_end_matches('/')
}

fn has_version(url: &Url) -> bool {
    url.path().split('/').any(address::is_version)
}

/// The path without its endpoint and its usual version.
fn root(url: &Url) -> &str {
    let base = address::split_endpoint(url).map_or(path(url), |(base, _)| base);
    let base = base.strip_suffix("/models").unwrap_or(base);
    let root = base.strip_suffix("/v1").or(base.strip_suffix("/v1beta"));
    match root.filter(|root| !root.split('/').any(address::is_version)) {
        Some(root) => root,
        None if has_version(url) => base,
        // Only the whole endpoint says that there is no version.
        None => path(url),
    }
}

fn shared_by_every_api(mut url: Url) -> Url {
    let root = root(&url).to_owned();
    url.set_path(&root);
    set_query(&mut url, Vec::new());
    url
}

fn set_query(url: &mut Url, added: Vec<(String, String)>) {
    let is_kept = |(name, _): &(String, String)| {
        !KEY_PARAMETERS.contains(&name.to_lowercase().as_str())
            && !address::is_added_per_request(name)
    };
    let own = url.query_pairs().into_owned();
    let pairs: Vec<_> = own.chain(added).filter(is_kept).collect();
    url.set_query(None);
    if !pairs.is_empty() {
        url.query_pairs_mut().extend_pairs(pairs);
    }
}
