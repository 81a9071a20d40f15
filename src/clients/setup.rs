//! Each client's configuration, in its own syntax, so that it calls exactly the URL that was tested.

use std::borrow::Cow;

use serde_json::{Map, Value, json};
use url::{Position, Url};

use super::profile;
use crate::model::{Auth, Client, Dialect, Header, Row, RowId, Run};
use crate::text::{is_hidden, is_identifier, visible_json};

/// Where one of Codex's settings says that it needs no table.
const AT_THE_TOP: &str = " at the top of config.toml";

/// What a relay was seen to take. All of it may come from a file that someone else made.
pub struct Tested<'a> {
    pub dialect: Dialect,
    /// The whole endpoint.
    pub url: Url,
    pub model: &'a str,
    /// None if no key was sent.
    pub auth: Option<Auth>,
    pub key_variable: &'a str,
    pub headers: Vec<Header>,
    pub settings: Vec<String>,
    /// The models that work with the same URL and key.
    pub working_models: Vec<&'a str>,
}

#[derive(Default)]
pub struct Configuration {
    pub text: String,
    pub remarks: Vec<String>,
}

/// Whether a shell takes it as a name: `$1KEY` would be its first argument.
pub fn is_variable(name: &str) -> bool {
    is_identifier(name) && !name.starts_with(|c: char| c.is_ascii_digit())
}

/// The models of the rows that work, among those that reach the relay as this one does.
pub fn working_models<'a>(run: &'a Run, row: &Row, works: impl Fn(RowId) -> bool) -> Vec<&'a str> {
    let is_alike = |other: &Row| {
        (&other.name, &other.base_url, &other.key_env, other.dialect)
            == (&row.name, &row.base_url, &row.key_env, row.dialect)
    };
    let rows = run.row_ids().filter(|&id| is_alike(&run[id]) && works(id));
    rows.map(|id| run[id].model.as_str()).collect()
}

/// The error is why this client cannot call what was tested.
pub fn write(client: Client, tested: &Tested) -> Result<Configuration, String> {
    let headers = tested
        .headers
        .iter()
        .flat_map(|(name, value)| [name, value]);
    let query = tested.url.query_pairs();
    let query = query.flat_map(|(name, value)| [name, value]);
    let mut texts = headers
        .chain(&tested.settings)
        .map(Cow::from)
        .chain(query)
        .chain([tested.model.into()]);
    if texts.any(|text| text.contains(is_hidden)) {
        return Err(
            "This row has a control character in its model, URL, headers or settings.".into(),
        );
    }
    // Any other could make the shell or the client run a command.
    let shape = profile(client).shape.as_ref();
    let is_known = |setting: &&String| shape.is_some_and(|shape| shape.has_setting(setting));
    if let Some(setting) = tested.settings.iter().find(|setting| !is_known(setting)) {
        let name = &profile(client).name;
        return Err(format!(
            "This row needs {setting}, which is no known setting of {name}. Test it again."
        ));
    }
    let written = match client {
        Client::ClaudeCode => Some(claude_code(tested)),
        Client::Codex => codex(tested),
        Client::GeminiCli => gemini_cli(tested),
        Client::Opencode => opencode(tested),
        Client::OpenaiSdk | Client::AnthropicSdk => sdk(tested),
        Client::VercelSdk => vercel_sdk(tested),
    };
    written.ok_or_else(|| {
        format!(
            "{} cannot be made to call {} as it was tested.",
            profile(client).name,
            tested.url
        )
    })
}

impl Tested<'_> {
    /// The URL to which a client adds this path. None if the endpoint does not end so.
    fn before(&self, path: &str) -> Option<&str> {
        self.url[..Position::AfterPath].strip_suffix(path)
    }

    /// Up to and including the version, as OpenAI's clients take it.
    fn base(&self) -> Option<&str> {
        self.before(match self.dialect {
            Dialect::Chat => "/chat/completions",
            Dialect::Responses => "/responses",
            Dialect::Messages => "/messages",
            Dialect::Gemini => return None,
        })
    }

    /// Without the parameters that each client adds by itself.
    fn query(&self) -> Map<String, Value> {
        let own = self
            .url
            .query_pairs()
            .filter(|(name, _)| name != "beta" && name != "alt");
        own.map(|(name, value)| (name.into(), value.into()))
            .collect()
    }

    /// One that works and has this word in its name, or else the row's own.
    fn model_of(&self, family: &str) -> &str {
        let mut models = std::iter::once(&self.model).chain(&self.working_models);
        let found = models
            .find(|model| model.to_uppercase().contains(family) && !model.contains(is_hidden));
        found.unwrap_or(&self.model)
    }

    /// The header for the key, where the client would choose another.
    fn key_header(&self, usual: Auth) -> Option<String> {
        self.auth
            .filter(|&auth| auth != usual)
            .map(|auth| auth.header("").0)
    }

    fn header_map(&self) -> Map<String, Value> {
        let pairs = self.headers.iter();
        pairs
            .map(|(name, value)| (name.clone(), value.as_str().into()))
            .collect()
    }

    /// A shell's word for the key. Clients insist on one, even for a relay that takes none.
    fn key_word(&self) -> String {
        match self.auth {
            Some(_) => format!("\"${}\"", self.key_variable),
            None => "none".into(),
        }
    }

    /// A shell's word for the further headers, with the key among them unless the client sends it so.
    fn header_word(&self, separator: &str, sent: &[Auth]) -> Option<String> {
        let mut lines: Vec<_> = self
            .headers
            .iter()
            .map(|(name, value)| format!("{name}: {value}"))
            .collect();
        let other = self.auth.filter(|auth| !sent.contains(auth));
        lines.extend(
            other
                .map(|auth| auth.header(""))
                .map(|(name, scheme)| format!("{name}: {scheme}")),
        );
        let key = other.map(|_| self.key_word()).unwrap_or_default();
        (!lines.is_empty()).then(|| quoted(&lines.join(separator)) + &key)
    }
}

fn quoted(text: &str) -> String {
    shlex::try_quote(text).map_or(String::new(), String::from)
}

fn export(name: &str, word: &str) -> String {
    format!("export {name}={word}\n")
}

fn exports(settings: &[String]) -> impl Iterator<Item = String> {
    let pairs = settings
        .iter()
        .filter_map(|setting| setting.split_once('='));
    pairs.map(|(name, value)| export(name, &quoted(value)))
}

fn anthropic_key(tested: &Tested) -> String {
    let (used, other) = match tested.auth {
        Some(Auth::XApiKey) => ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        _ => ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY"),
    };
    let unset = (other != tested.key_variable).then(|| format!("unset {other}\n"));
    export(used, &tested.key_word()) + &unset.unwrap_or_default()
}

fn claude_code(tested: &Tested) -> Configuration {
    let mut remarks = vec![
        "These lines are for a POSIX shell. An `env` in Claude Code's settings.json outranks them."
            .into(),
    ];
    let base = match tested
        .before("/v1/messages")
        .filter(|_| tested.query().is_empty())
    {
        Some(base) => base.into(),
        None => {
            remarks.push("Claude Code appends a path that does not suit this URL, so it ends in # to cut that off. Its requests to count tokens then go there too.".into());
            format!("{}#", tested.url)
        }
    };
    let mut text = export("ANTHROPIC_BASE_URL", &quoted(&base)) + &anthropic_key(tested);
    text += &export("ANTHROPIC_MODEL", &quoted(tested.model));
    // Subagents and side requests would otherwise ask for models that were not tested.
    for family in ["OPUS", "SONNET", "HAIKU"] {
        let variable = format!("ANTHROPIC_DEFAULT_{family}_MODEL");
        text += &export(&variable, &quoted(tested.model_of(family)));
    }
    let headers = tested.header_word("\n", &[Auth::Bearer, Auth::XApiKey]);
    text.extend(headers.map(|word| export("ANTHROPIC_CUSTOM_HEADERS", &word)));
    text.extend(exports(&tested.settings));
    Configuration { text, remarks }
}

fn codex(tested: &Tested) -> Option<Configuration> {
    let line = |name: &str, value: Value| {
        let value = toml::Value::try_from(value).expect("strings and their tables are TOML");
        format!("{name} = {value}\n")
    };
    let mut text = line("model", tested.model.into()) + &line("model_provider", "relay".into());
    let mut remarks =
        vec!["This goes in ~/.codex/config.toml, with its first lines above any table.".into()];
    for setting in &tested.settings {
        match setting.strip_suffix(AT_THE_TOP) {
            Some(assignment) => text += &format!("{assignment}\n"),
            None => {
                text += &format!("# Also set {setting}\n");
                remarks.push(format!("Also set {setting}."));
            }
        }
    }
    text += "\n[model_providers.relay]\nname = \"relay\"\nwire_api = \"responses\"\n";
    text += &line("base_url", tested.base()?.into());
    match tested.key_header(Auth::Bearer) {
        Some(header) => text += &line("env_http_headers", json!({header: tested.key_variable})),
        None => text.extend(
            tested
                .auth
                .map(|_| line("env_key", tested.key_variable.into())),
        ),
    }
    for (name, table) in [
        ("query_params", tested.query()),
        ("http_headers", tested.header_map()),
    ] {
        text.extend((!table.is_empty()).then(|| line(name, table.into())));
    }
    Some(Configuration { text, remarks })
}

fn gemini_cli(tested: &Tested) -> Option<Configuration> {
    let (base, _) = tested.url[..Position::AfterPath].rsplit_once("/models/")?;
    let (root, version) = base
        .rsplit_once('/')
        .filter(|(root, _)| !root.ends_with('/') && tested.query().is_empty())?;
    let mut text = export("GOOGLE_GEMINI_BASE_URL", &quoted(root));
    text += &export("GEMINI_API_KEY", &tested.key_word());
    text += &export("GEMINI_MODEL", &quoted(tested.model));
    text.extend(
        (version != "v1beta").then(|| export("GOOGLE_GENAI_API_VERSION", &quoted(version))),
    );
    let headers = tested.header_word(", ", &[Auth::XGoogApiKey]);
    text.extend(headers.map(|word| export("GEMINI_CLI_CUSTOM_HEADERS", &word)));
    text.extend(exports(&tested.settings));
    let remarks = vec![
        "These lines are for a POSIX shell. In Gemini CLI, choose to sign in with an API key."
            .into(),
    ];
    Some(Configuration { text, remarks })
}

/// The options of a provider of Vercel's AI SDK, on which opencode is built.
fn provider_options(tested: &Tested, key: &str, usual: Auth) -> Option<Value> {
    let mut options = json!({"baseURL": tested.base()?});
    let mut headers = tested.header_map();
    match tested.auth {
        Some(auth) if auth == usual => options["apiKey"] = key.into(),
        other => headers.extend(
            other
                .map(|auth| auth.header(key))
                .map(|(name, value)| (name, value.into())),
        ),
    }
    for (name, table) in [("queryParams", tested.query()), ("headers", headers)] {
        if !table.is_empty() {
            options[name] = table.into();
        }
    }
    Some(options)
}

fn json_text(json: &Value) -> String {
    visible_json(&format!("{json:#}\n")).into()
}

fn opencode(tested: &Tested) -> Option<Configuration> {
    let options = provider_options(
        tested,
        &format!("{{env:{}}}", tested.key_variable),
        Auth::Bearer,
    )?;
    let provider = json!({"npm": "@ai-sdk/openai-compatible", "options": options, "models": {tested.model: {}}});
    let mut remarks = vec!["This goes in opencode.json.".into()];
    remarks.extend(
        tested
            .settings
            .iter()
            .map(|setting| format!("Also set {setting} in the environment.")),
    );
    let text = json_text(
        &json!({"model": format!("relay/{}", tested.model), "provider": {"relay": provider}}),
    );
    Some(Configuration { text, remarks })
}

fn vercel_sdk(tested: &Tested) -> Option<Configuration> {
    let (usual, maker) = match tested.dialect {
        Dialect::Messages => (Auth::XApiKey, "createAnthropic"),
        Dialect::Responses => (Auth::Bearer, "createOpenAI"),
        _ => (Auth::Bearer, "createOpenAICompatible"),
    };
    if tested.dialect != Dialect::Chat && !tested.query().is_empty() {
        return None;
    }
    let options = provider_options(
        tested,
        &format!("<the value of {}>", tested.key_variable),
        usual,
    )?;
    let remarks = vec![format!(
        "Pass these to {maker}, and ask for the model {}.",
        tested.model
    )];
    Some(Configuration {
        text: json_text(&options),
        remarks,
    })
}

fn sdk(tested: &Tested) -> Option<Configuration> {
    let (text, sent) = match tested.dialect {
        Dialect::Messages => {
            let url = export(
                "ANTHROPIC_BASE_URL",
                &quoted(tested.before("/v1/messages")?),
            );
            (
                url + &anthropic_key(tested),
                &[Auth::Bearer, Auth::XApiKey][..],
            )
        }
        _ => {
            let url = export("OPENAI_BASE_URL", &quoted(tested.base()?));
            (
                url + &export("OPENAI_API_KEY", &tested.key_word()),
                &[Auth::Bearer][..],
            )
        }
    };
    let mut notes = vec![format!(
        "Use the {} API, and the model {}",
        tested.dialect, tested.model
    )];
    notes.extend(
        tested
            .header_word(", ", sent)
            .map(|headers| format!("Give the client the default headers {headers}")),
    );
    let query = tested.query();
    notes.extend(
        (!query.is_empty())
            .then(|| format!("Give the client the default query {}", Value::from(query))),
    );
    let comments: String = notes.iter().map(|note| format!("# {note}\n")).collect();
    Some(Configuration {
        text: text + &comments,
        ..Configuration::default()
    })
}
