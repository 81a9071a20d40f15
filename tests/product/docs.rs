//! The manual agrees with the product. `UPDATE_DOCS=1 cargo test` rewrites its generated tables.

use std::path::{Path, PathBuf};

use clap::Parser;
use pulldown_cmark::{CodeBlockKind, Event, Tag};
use relaygrid::testing::checks::{CHECKS, Suite};
use relaygrid::testing::clients;
use relaygrid::testing::diagnose::catalogue;
use relaygrid::testing::model::Client;
use relaygrid::testing::text::list;
use serde_json::Value;
use strum::VariantArray;

use crate::support::*;

fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

fn pages() -> Vec<(PathBuf, String)> {
    let files = ["", "docs"]
        .into_iter()
        .flat_map(|folder| path(folder).read_dir().unwrap())
        .map(|entry| entry.unwrap().path());
    let is_page = |path: &PathBuf| {
        path.extension().is_some_and(|end| end == "md")
            && !path
                .file_name()
                .unwrap()
                .to_string_lossy()
                .starts_with("relaygrid-")
    };
    files
        .filter(is_page)
        .map(|path| (path.clone(), std::fs::read_to_string(path).unwrap()))
        .collect()
}

fn examples(language: &str) -> Vec<String> {
    let mut found = Vec::new();
    for (_, page) in pages() {
        let events: Vec<_> = pulldown_cmark::Parser::new(&page).collect();
        for pair in events.windows(2) {
            if let [
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(kind))),
                Event::Text(text),
            ] = pair
            {
                found.extend((**kind == *language).then(|| text.to_string()));
            }
        }
    }
    assert!(!found.is_empty(), "no {language} example");
    found
}

/// Compares what stands between `<!-- generated -->` and `<!-- end -->`.
fn assert_generated(name: &str, text: &str) {
    let page = std::fs::read_to_string(path(name))
        .unwrap()
        .replace("\r\n", "\n");
    let (before, rest) = page.split_once("<!-- generated -->\n").unwrap();
    let current = format!(
        "{before}<!-- generated -->\n{text}<!-- end -->{}",
        rest.split_once("<!-- end -->").unwrap().1
    );
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return std::fs::write(path(name), current).unwrap();
    }
    assert!(
        page == current,
        "{name} has drifted; run UPDATE_DOCS=1 cargo test"
    );
}

fn table(heading: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let rows: String = rows
        .map(|row| format!("| {} |\n", row.join(" | ").replace('$', "\\$")))
        .collect();
    format!(
        "| {} |\n|{}\n{rows}",
        heading.join(" | "),
        "---|".repeat(heading.len())
    )
}

#[test]
fn the_references_match_their_tables() {
    let keys = relaygrid::testing::tui::key_reference().into_iter();
    let keys = keys.map(|(keys, help, screens)| {
        vec![
            format!("`{}`", keys.replace(' ', "` `")),
            help.into(),
            screens,
        ]
    });
    assert_generated(
        "docs/dashboard.md",
        &table(&["Key", "What it does", "Where"], keys),
    );

    let findings = catalogue().iter().map(|(code, entry)| {
        vec![
            format!("`{code}`"),
            entry.status.to_string(),
            entry.blame.to_string(),
            entry.title.clone(),
        ]
    });
    assert_generated(
        "docs/findings.md",
        &table(&["Code", "Status", "Blame", "Meaning"], findings),
    );

    let checks = CHECKS.iter().map(|check| {
        let suite = if check.suite == Suite::Mcp {
            "`--mcp`".into()
        } else {
            format!("{:?}", check.suite).to_lowercase()
        };
        vec![
            format!("`{}`", check.id),
            suite,
            check.requests.to_string(),
            check.tokens.to_string(),
            check.expected.into(),
        ]
    });
    assert_generated(
        "docs/checks.md",
        &table(
            &["Check", "Suite", "Requests", "Tokens", "Passes on"],
            checks,
        ),
    );

    let profiles = Client::VARIANTS.iter().map(|&client| {
        let profile = clients::profile(client);
        vec![
            profile.name.clone(),
            format!("`{client}`"),
            profile.version.clone(),
            list(&profile.dialects),
        ]
    });
    assert_generated(
        "docs/choosing.md",
        &table(&["Client", "In JSON", "Version measured", "APIs"], profiles),
    );
}

#[test]
fn every_config_example_parses() {
    for example in examples("toml") {
        let config = parse(&example);
        assert!(
            config.providers.len() + config.servers.len() > 0,
            "{example}"
        );
    }
}

#[test]
fn every_command_example_parses() {
    let scripts = examples("sh").concat();
    let commands = scripts.lines().filter_map(|line| {
        line.rsplit("| ")
            .next()?
            .split(['#', '>'])
            .next()?
            .strip_prefix("relaygrid")
    });
    let mut parsed = 0;
    for command in commands {
        // Every other piece stood in quotes.
        let words = command
            .split('"')
            .enumerate()
            .flat_map(|(index, piece)| match index % 2 {
                0 => piece.split_whitespace().collect(),
                _ => vec![piece],
            });
        let outcome =
            relaygrid::testing::cli::Cli::try_parse_from(["relaygrid"].into_iter().chain(words));
        assert!(outcome.is_ok(), "relaygrid{command}");
        parsed += 1;
    }
    assert!(parsed > 15);
}

#[test]
fn every_link_has_its_file() {
    for (path, page) in pages() {
        for event in pulldown_cmark::Parser::new_ext(&page, pulldown_cmark::Options::ENABLE_TABLES)
        {
            if let Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) = event {
                let file = dest_url.split('#').next().unwrap();
                assert!(
                    path.parent().unwrap().join(file).exists(),
                    "{file} in {}",
                    path.display()
                );
            }
        }
    }
}

#[test]
fn reports_follow_the_json_schema_and_the_example_is_part_of_one() {
    let schema = serde_json::from_str(include_str!("../../docs/report.schema.json")).unwrap();
    let mut compiler = boon::Compiler::new();
    compiler.add_resource("docs:/report", schema).unwrap();
    let mut schemas = boon::Schemas::new();
    let root = compiler.compile("docs:/report", &mut schemas).unwrap();
    let report = Home::new()
        .run("demo --delay 0 --suite full --mcp --format json")
        .json();
    if let Err(error) = schemas.validate(&report, root) {
        panic!("{error}");
    }

    fn is_part(part: &Value, whole: &Value) -> bool {
        match (part, whole) {
            (Value::Object(part), _) => part
                .iter()
                .all(|(name, value)| is_part(value, &whole[name])),
            (Value::Array(part), Value::Array(whole)) => part
                .iter()
                .all(|item| whole.iter().any(|other| is_part(item, other))),
            (Value::Number(_), Value::Number(_)) => true,
            _ => part == whole,
        }
    }
    examples("json").iter().for_each(|example| {
        assert!(
            is_part(&serde_json::from_str(example).unwrap(), &report),
            "{example}"
        )
    });
}

#[test]
fn modules_import_only_from_the_layers_below() {
    let source = std::fs::read_to_string(path("src/lib.rs"))
        .unwrap()
        .replace("\r\n", "\n");
    let layers: Vec<Vec<_>> = source
        .split("\n\n")
        .map(|group| {
            group
                .lines()
                .filter_map(|line| {
                    line.trim_start_matches("pub ")
                        .strip_prefix("mod ")?
                        .strip_suffix(';')
                })
                .collect()
        })
        .collect();
    let layer = |module: &str| layers.iter().position(|layer| layer.contains(&module));
    let mut pending = vec![path("src")];
    while let Some(file) = pending.pop() {
        pending.extend(
            file.read_dir()
                .into_iter()
                .flatten()
                .map(|entry| entry.unwrap().path()),
        );
        let own = file
            .strip_prefix(path("src"))
            .unwrap()
            .iter()
            .next()
            .unwrap_or_default()
            .to_string_lossy()
            .replace(".rs", "");
        for path in std::fs::read_to_string(&file)
            .unwrap_or_default()
            .split("crate::")
            .skip(1)
        {
            let names = path
                .strip_prefix('{')
                .map_or(path, |group| group.split('}').next().unwrap());
            let used = names
                .split(|c: char| !c.is_ascii_lowercase())
                .take(if path.starts_with('{') { usize::MAX } else { 1 });
            for module in used.filter(|&module| module != own && layer(module).is_some()) {
                assert!(
                    layer(module) > layer(&own),
                    "{} imports {module}",
                    file.display()
                );
            }
        }
    }
}
