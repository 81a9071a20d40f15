//! A bug report for a relay's operator, with a curl command that reproduces the request.

use super::markup::{self, Reader, block, code, escaped};
use crate::model::{Attempt, Cell, KEY_PLACEHOLDER, Request, Row, SECRET_PLACEHOLDER};
use crate::text::{visible, visible_json};
use crate::wording::word;

pub fn render(row: &Row, cell: &Cell, attempt: &Attempt) -> String {
    let title = attempt
        .findings
        .first()
        .map_or("No fault found", |finding| &finding.title);
    let mut text = format!(
        "# {}\n\nThe {} check of relaygrid {}: {}, with {} of {} attempts passing.\n\n- **Endpoint:** {}\n- **Model:** {}\n- **API:** {}\n\n## Finding\n\n{}",
        escaped(title),
        escaped(cell.check.as_str()),
        env!("CARGO_PKG_VERSION"),
        word(cell),
        cell.passed(),
        cell.tries(),
        code(&row.base_url),
        code(&row.model),
        row.dialect,
        markup::attempt(attempt, &cell.check, Reader::Operator),
    );
    if let Some((_, exchange, _)) = attempt.deciding_exchange() {
        let request = &exchange.request;
        if exchange.is_outline {
            text += "## The request\n\nA real client sent it. Only its outline was kept, as with the chunks above:\n\n";
            text += &block("json", request.body.as_deref().unwrap_or_default());
        } else {
            text += &reproduction(request, row.key_env.as_deref().unwrap_or("RELAY_KEY"));
        }
        let headers = exchange
            .headers
            .iter()
            .map(|(name, value)| format!("{name}: {value}\n"));
        if !exchange.headers.is_empty() {
            text += &format!(
                "The reply had these headers:\n\n{}",
                block("text", &headers.collect::<String>())
            );
        }
    }
    text
}

fn reproduction(request: &Request, key_variable: &str) -> String {
    let mut text = format!(
        "## To reproduce\n\nWith the key, if one is needed, in {}:\n\n",
        code(key_variable)
    );
    text += &block("sh", &curl(request, key_variable));
    let is_masked = |text: &String| text.contains("******");
    if is_masked(&request.url) || request.body.as_ref().is_some_and(is_masked) {
        text += "A row of asterisks in the command stands for a secret of the sender's.\n\n";
    }
    text
}

/// For a POSIX shell. Secrets are variables, and all else is quoted.
fn curl(request: &Request, key_variable: &str) -> String {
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
