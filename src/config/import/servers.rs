//! MCP servers in JSON: `.mcp.json`, Claude Code's `.claude.json`, and VS Code's `mcp.json`.

use std::path::{MAIN_SEPARATOR_STR, Path};

use serde_json::Value;

use super::Found;
use super::entries::{ServerEntry, fields, items, spelling, text, texts};

const LISTS: [&str; 2] = ["mcpServers", "servers"];
/// They change what the client does, and have no counterpart here.
const UNREAD_FIELDS: [&str; 7] = [
    "envFile",
    "headersHelper",
    "oauth",
    "enabled_tools",
    "disabled_tools",
    "disabledTools",
    "excludeTools",
];

pub fn are_listed_in(json: &Value) -> bool {
    LISTS
        .iter()
        .chain(&["projects"])
        .any(|&list| json[list].is_object())
}

/// `path` is absolute.
pub fn read_file(json: &Value, path: &Path, found: &mut Found) {
    let folder = path.parent().unwrap_or(path);
    let is_named = |path: &Path, names: &[&str]| names.iter().any(|name| path.ends_with(name));
    // The user's own servers start wherever the client does, and a project's in that project.
    let project = if is_named(path, &[".claude.json", "settings.json"]) {
        None
    } else if is_named(folder, &[".vscode", ".cursor"]) {
        folder.parent()
    } else {
        Some(folder)
    };
    for (name, server) in LISTS.iter().flat_map(|&list| fields(&json[list])) {
        read(name, server, project, found);
    }
    for (folder, settings) in fields(&json["projects"]) {
        for (name, server) in fields(&settings["mcpServers"]) {
            let mut server = server.clone();
            if server.is_object()
                && items(&settings["disabledMcpServers"]).any(|disabled| disabled == name)
            {
                server["disabled"] = true.into();
            }
            read(name, &server, Some(Path::new(folder)), found);
        }
    }
}

pub fn read(name: &str, server: &Value, project: Option<&Path>, found: &mut Found) {
    if server["type"] == "sse" {
        return found.leave_out(name, "it uses the older SSE transport");
    }
    if server.to_string().contains("${input:") {
        return found.leave_out(
            name,
            "it takes a value that VS Code asks for; add it by hand, with a variable",
        );
    }
    if !(server["args"].is_null() || server["args"].is_array()) {
        return found.leave_out(name, "its `args` is not a list");
    }
    remark_on_unread_fields(name, server, found);
    let workspace = project.unwrap_or(Path::new("."));
    let in_our_spelling = |text: String| {
        let text = text.replace("${workspaceFolder}", &workspace.to_string_lossy());
        let text = text
            .replace("${/}", MAIN_SEPARATOR_STR)
            .replace("${pathSeparator}", MAIN_SEPARATOR_STR);
        text.replace("${env:", "${").replace(
            "${userHome}",
            if cfg!(windows) {
                "${USERPROFILE}"
            } else {
                "${HOME}"
            },
        )
    };
    let table = |field: &str| {
        texts(&server[field])
            .into_iter()
            .map(|(name, text)| (name, in_our_spelling(text)))
    };
    let command = text(&server["command"]).map(in_our_spelling);
    let cwd = match text(&server["cwd"]).map(in_our_spelling) {
        Some(cwd) if cwd.starts_with('$') => Some(cwd),
        Some(cwd) => Some(workspace.join(cwd).display().to_string()),
        None => project.map(|project| project.display().to_string()),
    };
    found.add_server(ServerEntry {
        name: name.into(),
        cwd: cwd.filter(|_| command.is_some()),
        command,
        args: items(&server["args"])
            .map(spelling)
            .map(in_our_spelling)
            .collect(),
        url: ["url", "httpUrl", "serverUrl"]
            .iter()
            .find_map(|&field| text(&server[field]))
            .map(in_our_spelling),
        timeout: None,
        enabled: (server["disabled"] == true || server["enabled"] == false).then_some(false),
        env: table("env").collect(),
        headers: table("headers").collect(),
    });
}

pub fn remark_on_unread_fields(name: &str, server: &Value, found: &mut Found) {
    for field in UNREAD_FIELDS
        .iter()
        .filter(|&&field| !server[field].is_null())
    {
        found
            .remarks
            .push(format!("{name} is imported without its `{field}`"));
    }
}
