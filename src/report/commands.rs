//! Commands for a POSIX shell. Secrets are variables, and all else is quoted.

use crate::checks::{self, Suite};
use crate::clients::setup::is_variable;
use crate::model::{CheckId, KEY_PLACEHOLDER, Request, Row, SECRET_PLACEHOLDER};
use crate::text::{visible, visible_json};

/// The row's own, if a shell can set it.
pub fn key_variable(row: &Row) -> &str {
    let own = row.key_env.as_deref().filter(|name| is_variable(name));
    own.unwrap_or("RELAY_KEY")
}

/// Runs one check of one row again, with no config where the check needs none.
pub fn check(row: &Row, check: &CheckId) -> String {
    let relay = match checks::find(check).map(|check| check.suite) {
        Some(Suite::Mcp) => format!("--mcp --provider={}", quoted(&row.name)),
        _ => format!(
            "--url={} --key-env={}",
            quoted(&row.base_url),
            quoted(key_variable(row))
        ),
    };
    format!(
        "relaygrid run {relay} \\\n  --model={} --dialect={} --check={}",
        quoted(&row.model),
        row.dialect,
        quoted(check.as_str())
    )
}

pub fn curl(request: &Request, key_variable: &str) -> String {
    let mut parts = vec![format!("curl -sS -N -g --url {}", quoted(&request.url))];
    for (name, value) in &request.headers {
        let secret = match value.strip_suffix(KEY_PLACEHOLDER) {
            Some(scheme) => Some((scheme, key_variable.to_owned())),
            None => value
                .strip_suffix(SECRET_PLACEHOLDER)
                .map(|start| (start, name.to_uppercase())),
        };
        parts.push(match secret {
            Some((start, variable)) => {
                let variable = variable.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
                format!("-H {}\"${variable}\"", quoted(&format!("{name}: {start}")))
            }
            None => format!("-H {}", quoted(&format!("{name}: {value}"))),
        });
    }
    parts.extend(
        request
            .body
            .iter()
            .map(|body| format!("--data-raw {}", quoted(&visible_json(body)))),
    );
    parts.join(" \\\n  ")
}

fn quoted(text: &str) -> String {
    format!("'{}'", visible(text).replace('\'', "'\\''"))
}
