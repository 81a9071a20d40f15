//! An `[[mcp_server]]`.

use std::hash::{DefaultHasher, Hash, Hasher};

use toml::Spanned;

use crate::config::error::Problem;
use crate::config::file::ServerTable;
use crate::config::{Command, Connection, McpServer};
use crate::redact::Secrets;

use super::{Resolver, exposed, seconds};

impl Resolver<'_> {
    pub(super) fn server(&mut self, spanned: &Spanned<ServerTable>) -> Result<McpServer, Problem> {
        let table = spanned.get_ref();
        let connection = match (&table.command, &table.url) {
            (Some(command), None) if table.headers.is_empty() => {
                let args: Vec<_> = table
                    .args
                    .iter()
                    .map(|argument| self.variables.expand(argument))
                    .collect();
                let command = self.variables.expand(command.get_ref());
                self.secrets().add_arguments(&args);
                self.secrets().add_arguments(std::slice::from_ref(&command));
                let cwd = table
                    .cwd
                    .as_ref()
                    .map(|cwd| self.folder.join(self.variables.expand(cwd.get_ref())));
                let env = self.fields(&table.env, Secrets::add_setting);
                Connection::Stdio(Command {
                    program: command,
                    args,
                    env,
                    cwd,
                })
            }
            (None, Some(url))
                if table.args.is_empty() && table.env.is_empty() && table.cwd.is_none() =>
            {
                let url = self.url(url)?;
                let headers = self.headers(&table.headers)?;
                if !table.allow_http {
                    self.forbid_plain_http(&url, false, &headers);
                }
                Connection::Http { url, headers }
            }
            _ => {
                return Err(Problem::at(
                    spanned,
                    "an MCP server has either `command` with `args`, `env` and `cwd`, or `url` with `headers`",
                ));
            }
        };
        let timeout = seconds(table.timeout.as_ref(), 30)?;
        let mut hasher = DefaultHasher::new();
        match &connection {
            Connection::Stdio(Command {
                program,
                args,
                env,
                cwd,
            }) => (program, args, exposed(env), cwd).hash(&mut hasher),
            Connection::Http { url, headers } => (url, exposed(headers)).hash(&mut hasher),
        }
        (table.name.get_ref(), timeout).hash(&mut hasher);
        Ok(McpServer {
            fingerprint: hasher.finish(),
            name: table.name.get_ref().to_string(),
            connection,
            timeout,
            obstacle: self.take_obstacle(),
            variables: self.variables.names.clone(),
        })
    }
}
