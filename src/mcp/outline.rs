//! How a server is named in output. No rule can tell which argument is a secret, so an outline holds
//! only what is known to be harmless, and `…` stands for all the rest.

use std::path::Path;

use url::Url;

use crate::config::{Command, Connection, McpServer};
use crate::redact::{Secrets, is_secret_name, is_usual_variable_name, looks_random};
use crate::text::list;

const HIDDEN: &str = "…";
const SHORTEST_HIDDEN: usize = 4;
/// Of scripts within scripts, and of names before a value, as in `--env=NAME=value`. The rest is hidden.
const DEEPEST: usize = 4;
/// Programs whose first operand is a package, a script or an image.
const LAUNCHERS: [&str; 19] = [
    "bun", "bunx", "deno", "docker", "dotnet", "java", "node", "npm", "npx", "pipx", "pnpm",
    "podman", "py", "python", "python3", "tsx", "uv", "uvx", "yarn",
];
const SHELLS: [&str; 7] = ["sh", "bash", "dash", "zsh", "cmd", "powershell", "pwsh"];
const SUBCOMMANDS: [&str; 5] = ["run", "exec", "dlx", "tool", "x"];
/// The launchers' flags that take no value, with the start of the launcher's name where others differ.
const FLAGS_WITHOUT_VALUE: [(&str, &[&str]); 5] = [
    ("", &["-y", "--yes", "-q", "--quiet"]),
    ("docker", &["-i", "-t", "-it", "--rm", "--init"]),
    ("podman", &["-i", "-t", "-it", "--rm", "--init"]),
    ("py", &["-u", "-m"]),
    ("java", &["-jar"]),
];
const FLAGS_WITH_PACKAGE: [&str; 3] = ["--from", "--package", "--with"];
const OPERATORS: [&str; 6] = ["|", "||", "&", "&&", ";", "exec"];
const USUAL_PATH_WORDS: [&str; 7] = ["", "api", "mcp", "sse", "http", "v1", "v2"];

pub struct Outline {
    words: Vec<String>,
    /// The name of the program whose arguments are being read.
    program: String,
    /// What it leaves out, to be masked where the server repeats it.
    pub hidden: Secrets,
}

/// What the next word of a command line is for.
#[derive(Clone, Copy, PartialEq)]
enum Expected {
    Program,
    /// A launcher's flag or its first operand.
    Package,
    /// The value of a launcher's flag.
    FlagValue {
        is_package: bool,
    },
    /// A shell's flag, or its script.
    ShellFlag,
    Script,
    Argument,
}

impl Outline {
    pub fn of(server: &McpServer) -> Self {
        let mut outline = Self {
            words: Vec::new(),
            program: String::new(),
            hidden: Secrets::default(),
        };
        match &server.connection {
            Connection::Http { url, .. } => {
                let word = outline.address(url);
                outline.words.push(word);
            }
            Connection::Stdio(command) => {
                // A whole command line is often typed where only the program belongs.
                let is_line =
                    command.program.contains(' ') && !Path::new(&command.program).exists();
                let mut words = if is_line {
                    split(&command.program)
                } else {
                    vec![command.program.clone()]
                };
                words.extend_from_slice(&command.args);
                outline.command(&words, command, 0);
                let flags = command
                    .args
                    .iter()
                    .zip(command.args.iter().skip(1))
                    .filter(|(flag, _)| is_flag(flag));
                for (flag, value) in flags {
                    outline.hide_if_named(flag, value);
                }
                for (name, value) in &command.env {
                    let value = secrecy::ExposeSecret::expose_secret(value);
                    if !Path::new(value).exists() {
                        outline.hide(value);
                        outline.hide_if_named(name, value);
                    }
                }
            }
        }
        outline
    }

    pub fn text(&self) -> String {
        self.words.join(" ")
    }

    pub fn program(&self) -> &str {
        self.words.first().map_or("", String::as_str)
    }

    /// `depth` counts the shells that these words are a script for.
    fn command(&mut self, words: &[String], command: &Command, depth: usize) {
        if depth > DEEPEST {
            for word in words {
                self.hide(word);
            }
            return self.words.push(HIDDEN.into());
        }
        let is_script = depth > 0;
        let mut expected = Expected::Program;
        for (index, word) in words.iter().enumerate() {
            if expected == Expected::Script {
                // `cmd /c` takes the words of its command one by one.
                let script = if index + 1 == words.len() {
                    split(word)
                } else {
                    words[index..].to_vec()
                };
                return self.command(&script, command, depth + 1);
            }
            if is_script && OPERATORS.contains(&word.as_str()) {
                self.words.push(word.clone());
                expected = Expected::Program;
                continue;
            }
            let ended = word.strip_suffix(';').filter(|_| is_script);
            let (shown, next) = self.word(ended.unwrap_or(word), expected, command, is_script);
            self.words
                .push(if ended.is_some() { shown + ";" } else { shown });
            expected = if ended.is_some() {
                Expected::Program
            } else {
                next
            };
        }
    }

    /// One word of a command line as it may be shown, and what the next is expected to be.
    fn word(
        &mut self,
        word: &str,
        expected: Expected,
        command: &Command,
        is_script: bool,
    ) -> (String, Expected) {
        match expected {
            Expected::Program if word.contains('=') => {
                (self.argument(word, command), Expected::Program)
            }
            Expected::Program => {
                let name = Path::new(word)
                    .file_stem()
                    .unwrap_or_default()
                    .to_string_lossy()
                    .to_lowercase();
                let is_launcher = LAUNCHERS.contains(&name.as_str());
                let is_shell = SHELLS.contains(&name.as_str());
                let is_program = is_launcher || is_shell || which::which(word).is_ok();
                let is_shown = is_program || !(is_script || looks_random(word));
                let shown = if is_shown {
                    word.into()
                } else {
                    self.argument(word, command)
                };
                let next = match (is_launcher, is_shell) {
                    (true, _) => Expected::Package,
                    (_, true) => Expected::ShellFlag,
                    _ => Expected::Argument,
                };
                self.program = name;
                (shown, next)
            }
            Expected::ShellFlag
                if ["-c", "-lc", "/c", "-command"].contains(&word.to_lowercase().as_str()) =>
            {
                (word.into(), Expected::Script)
            }
            Expected::ShellFlag if word.starts_with('-') => {
                (self.argument(word, command), expected)
            }
            Expected::Package | Expected::FlagValue { .. } if self.takes_no_value(word) => {
                (word.into(), Expected::Package)
            }
            Expected::Package | Expected::FlagValue { .. } if word.starts_with('-') => {
                let is_package = FLAGS_WITH_PACKAGE.contains(&word);
                let next = if word.contains('=') {
                    Expected::Package
                } else {
                    Expected::FlagValue { is_package }
                };
                (self.argument(word, command), next)
            }
            Expected::Package if SUBCOMMANDS.contains(&word) => (word.into(), expected),
            Expected::Package if is_package_name(word) => (word.into(), Expected::Argument),
            Expected::FlagValue { is_package: true } if is_package_name(word) => {
                (word.into(), Expected::Package)
            }
            // After an unknown flag, a scoped name is a package whether or not the flag takes a value.
            Expected::FlagValue { .. }
                if word.starts_with('@') && word.contains('/') && is_package_name(word) =>
            {
                (word.into(), Expected::Argument)
            }
            Expected::FlagValue { .. } => (self.argument(word, command), Expected::Package),
            _ => (self.argument(word, command), Expected::Argument),
        }
    }

    fn takes_no_value(&self, flag: &str) -> bool {
        FLAGS_WITHOUT_VALUE
            .iter()
            .any(|(launcher, flags)| self.program.starts_with(launcher) && flags.contains(&flag))
    }

    fn hide_if_named(&mut self, name: &str, value: &str) {
        if is_secret_name(name) && value.len() >= SHORTEST_HIDDEN && !is_flag(value) {
            self.hidden.add_however_short(value);
        }
    }

    /// A flag's name, a file that exists, or where a URL leads.
    fn argument(&mut self, word: &str, command: &Command) -> String {
        self.value(word, command, 0)
    }

    /// `depth` counts the names that stood before it.
    fn value(&mut self, word: &str, command: &Command, depth: usize) -> String {
        let folder = command.cwd.as_deref().unwrap_or(Path::new(""));
        if is_flag(word) || (word.contains(['/', '\\', '.']) && folder.join(word).exists()) {
            return word.into();
        }
        if depth < DEEPEST
            && let Some((name, value)) = word.split_once('=')
            && (is_flag(name)
                || (is_usual_variable_name(name) && !value.trim_matches('=').is_empty()))
        {
            self.hide_if_named(name, value);
            return format!("{name}={}", self.value(value, command, depth + 1));
        }
        match Url::parse(word) {
            Ok(url)
                if matches!(url.scheme(), "http" | "https")
                    && !url[url::Position::AfterPort..].contains('@') =>
            {
                self.address(&url)
            }
            _ => self.hide(word).into(),
        }
    }

    fn address(&mut self, url: &Url) -> String {
        let mut shown = url.origin().ascii_serialization();
        for folder in url.path().split('/').skip(1) {
            shown.push('/');
            shown += if USUAL_PATH_WORDS.contains(&folder) {
                folder
            } else {
                self.hide(folder)
            };
        }
        if let Some(query) = url.query() {
            shown.push('?');
            shown += self.hide(query);
        }
        shown
    }

    fn hide(&mut self, text: &str) -> &'static str {
        self.hidden.add_suspect(text);
        for (name, value) in text
            .split([';', '&', ','])
            .filter_map(|pair| pair.split_once('='))
        {
            self.hide_if_named(name, value);
        }
        for piece in text.split([' ', ';', ',', '=', ':', '&', '@', '"', '\'']) {
            self.hidden.add_suspect(piece);
        }
        HIDDEN
    }
}

fn split(script: &str) -> Vec<String> {
    shlex::split(script).unwrap_or_else(|| vec![script.into()])
}

/// `-x` or `--some-name`, but not `-pSecret`, or a token that happens to start with dashes.
fn is_flag(word: &str) -> bool {
    match word.strip_prefix("--") {
        Some(name) => {
            name.chars()
                .all(|c| c.is_ascii_alphabetic() || "-_.".contains(c))
                && !looks_random(name)
        }
        None => word.len() == 2 && word.starts_with('-'),
    }
}

fn is_package_name(word: &str) -> bool {
    let name = word.replace("==", "@");
    name.chars()
        .all(|c| c.is_alphanumeric() || "@/\\.-_:[]~".contains(c))
        && !name.contains("://")
        && !name
            .split_once('@')
            .is_some_and(|(user, _)| user.contains(':'))
        && !looks_random(word)
}

/// What else someone should know before the server is started: where, and with what of theirs.
pub fn surroundings(server: &McpServer) -> Vec<String> {
    let mut lines = Vec::new();
    if let Connection::Stdio(command) = &server.connection {
        if let Some(folder) = &command.cwd {
            lines.push(format!("runs in {}", folder.display()));
        }
        if !command.env.is_empty() {
            let names = command
                .env
                .iter()
                .map(|(name, _)| if looks_random(name) { HIDDEN } else { name });
            lines.push(format!("sets {}", list(names)));
        }
    }
    if !server.variables.is_empty() {
        lines.push(format!("would be given your {}", list(&server.variables)));
    }
    lines
}
