//! Which relays a watch stands before, and how a client is pointed at them.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use url::Url;

use crate::cli::config_path;
use crate::cli::output::tell;
use crate::clients::redirect::{Address, EXTRA_CERTIFICATES, Found, Invocation, Surroundings};
use crate::clients::{agent, agent_launch, by_program, profile};
use crate::config::{self, Config, Provider, Proxy, without_credentials};
use crate::engine::{WatchedRelay, Watching};
use crate::model::Client;
use crate::proxy::{Door, Route, Upstream};
use crate::redact::Redactor;
use crate::text::list;

const ADDRESS_VARIABLE: &str = "RELAYGRID_URL";
const NEEDS_CHOICE: &str = "give --url or --provider";

#[derive(Clone, Copy)]
pub enum Choice<'a> {
    Url(&'a str),
    Provider(&'a str),
    Unsaid,
}

pub struct Relays<'a> {
    pub watching: Watching,
    pub config_path: Option<PathBuf>,
    choice: Choice<'a>,
    /// The chosen rows of the config.
    rows: Result<Vec<Provider>>,
}

impl<'a> Relays<'a> {
    /// The config is needed only where a relay of it is, but its keys are always masked.
    pub fn new(
        door: Door,
        choice: Choice<'a>,
        given: Option<PathBuf>,
        keeps_content: bool,
    ) -> Result<Self> {
        let path = config_path(given).ok();
        let config = path
            .as_deref()
            .context("there is no home directory; pass --config FILE")
            .and_then(|path| {
                ensure!(
                    path.exists(),
                    "there is no config at {}; give --url, or a client to start after --",
                    path.display()
                );
                Ok(Config::load(path)?)
            });
        let (rows, secrets) = match config {
            Ok(config) => (chosen(config.providers, choice), config.secrets),
            Err(error) => (Err(error), Default::default()),
        };
        let watching = Watching {
            door,
            relays: Vec::new(),
            secrets,
            keeps_content,
        };
        Ok(Self {
            watching,
            config_path: path,
            choice,
            rows,
        })
    }

    fn take_rows(&mut self) -> Result<Vec<Provider>> {
        std::mem::replace(&mut self.rows, Ok(Vec::new()))
    }

    /// The command, as it must be started to go through the proxy.
    pub fn point(&mut self, program: &OsStr, arguments: &[OsString]) -> Result<Invocation> {
        let home = std::env::home_dir();
        let client = by_program(Path::new(program));
        let (mut first, chosen, row) = match self.choice {
            Choice::Url(text) => {
                let url = parse(text)?;
                (
                    Some(self.add_url(url.clone(), &Proxy::System, None)?),
                    Some(url),
                    None,
                )
            }
            Choice::Provider(_) => {
                let mut rows = self.take_rows()?;
                let own = rows
                    .iter()
                    .position(|row| client == Some(agent(row.dialect)));
                let row = rows.swap_remove(own.unwrap_or(0));
                (
                    Some(self.add_row(&row, row.given.clone())?),
                    Some(row.base.clone()),
                    Some(row),
                )
            }
            Choice::Unsaid if client.is_some() => (None, None, None),
            Choice::Unsaid => bail!(
                "{} is no client whose settings relaygrid knows, so {NEEDS_CHOICE}",
                program.display()
            ),
        };
        let around = Surroundings {
            home: &home.unwrap_or_default(),
            folder: &std::env::current_dir().unwrap_or_default(),
            variable: &config::process_environment,
            chosen: chosen.as_ref(),
        };
        let mut invocation = Invocation::new(arguments.into(), &around);
        if let Some(client) = client {
            let name = &profile(client).name;
            invocation.redirect(client, &around, &mut |found| {
                let address = match (&chosen, found) {
                    (Some(chosen), found) => {
                        self.add_chosen(client, chosen, row.as_ref(), found)?
                    }
                    (None, Some(found)) => Address {
                        url: self.add_found(name, found)?,
                        key: None,
                    },
                    (None, None) => bail!("{name}'s settings name no relay, so {NEEDS_CHOICE}"),
                };
                first.get_or_insert_with(|| address.url.clone());
                Ok(address)
            })?;
        }
        for reason in &invocation.unwatched {
            tell(&format!("relaygrid: {reason}."));
        }
        invocation
            .variables
            .extend(first.map(|address| (ADDRESS_VARIABLE, address)));
        Ok(invocation)
    }

    /// For each relay and client, a title and the line that starts the client through it.
    pub fn invite(&mut self) -> Result<Vec<(String, String)>> {
        if let Choice::Url(text) = self.choice {
            let url = parse(text)?;
            let title = format!("{}, as the base URL of any client", self.shown(&url));
            return Ok(vec![(title, self.add_url(url, &Proxy::System, None)?)]);
        }
        let mut rows = self.take_rows()?;
        let mut seen = std::collections::HashSet::new();
        rows.retain(|row| seen.insert((row.name.clone(), row.dialect)));
        let mut invitations = Vec::new();
        for row in &rows {
            let client = agent(row.dialect);
            let line = match self.add_row(row, in_form_of(client, &row.base)) {
                Ok(address) => agent_launch(row.dialect).line(
                    &address,
                    &row.model,
                    row.key_env.as_deref().unwrap_or("RELAY_KEY"),
                ),
                Err(error) if rows.len() > 1 => format!("# not watched: {error:#}"),
                Err(error) => return Err(error),
            };
            invitations.push((format!("{}, with {}", row.name, profile(client).name), line));
        }
        Ok(invitations)
    }

    /// The proxy adds no key, and the client's own is meant for the relay in its settings.
    fn add_chosen(
        &mut self,
        client: Client,
        chosen: &Url,
        row: Option<&Provider>,
        found: Option<Found>,
    ) -> Result<Address> {
        let Found {
            base_url, ca_file, ..
        } = found.unwrap_or_default();
        let base = in_form_of(client, chosen);
        let url = match row {
            Some(row) => self.add_row(row, base),
            None => self.add_url(base, &Proxy::System, ca_file),
        }?;
        let own = parse(&base_url).ok().map(|own| own.origin());
        if own == Some(chosen.origin()) {
            return Ok(Address { url, key: None });
        }
        let name = &profile(client).name;
        let key = row.and_then(|row| row.key.clone());
        if let Some(row) = row.filter(|_| key.is_some()) {
            tell(&format!(
                "relaygrid: {name} is started with the key of {}, in place of its own.",
                row.name
            ));
        } else if let Some(own) = own {
            tell(&format!(
                "relaygrid: {name} is set up for {}, and will send that key to {}.",
                own.ascii_serialization(),
                chosen.origin().ascii_serialization()
            ));
        }
        Ok(Address { url, key })
    }

    fn add_found(&mut self, client: &str, found: Found) -> Result<String> {
        let url =
            parse(&found.base_url).with_context(|| format!("the base URL in {}", found.source))?;
        let proxy = found
            .proxy
            .as_deref()
            .and_then(|proxy| Url::parse(proxy).ok());
        if let Some(proxy) = &proxy {
            self.watching.secrets.add_url(proxy);
        }
        let proxy = proxy
            .filter(|_| !config::is_loopback(&url))
            .map_or(Proxy::System, Proxy::Through);
        let shown = self.shown(&url);
        // A row of the config may allow plain HTTP, or name a proxy or a certificate.
        let rows = self.rows.as_deref().unwrap_or_default();
        let address = match rows
            .iter()
            .find(|row| row.base.origin() == url.origin())
            .cloned()
        {
            Some(mut row) => {
                row.ca_file = row.ca_file.or_else(|| extra_certificates(found.ca_file));
                if row.proxy == Proxy::System {
                    row.proxy = proxy;
                }
                self.add_row(&row, url)
            }
            None => self.add_url(url, &proxy, found.ca_file),
        }?;
        tell(&format!(
            "relaygrid: watching {client}'s traffic to {shown}, from {}.",
            found.source
        ));
        Ok(address)
    }

    fn add_url(&mut self, base: Url, proxy: &Proxy, ca_file: Option<PathBuf>) -> Result<String> {
        refuse_if_exposed(&base)?;
        let name = base.host_str().unwrap_or_default().to_owned();
        let route = Route::new(&base, proxy, extra_certificates(ca_file).as_deref())?;
        Ok(self.add(name, None, Upstream { base, route }))
    }

    fn add_row(&mut self, row: &Provider, base: Url) -> Result<String> {
        if !row.allows_http {
            refuse_if_exposed(&base)?;
        }
        let route = Route::new(&base, &row.proxy, row.ca_file.as_deref())?;
        Ok(self.add(
            row.name.clone(),
            row.key_env.clone(),
            Upstream { base, route },
        ))
    }

    fn add(&mut self, name: String, key_env: Option<String>, upstream: Upstream) -> String {
        self.watching.secrets.add_url(&upstream.base);
        let upstream = Arc::new(upstream);
        self.watching.add(WatchedRelay {
            name,
            key_env,
            upstream,
        })
    }

    fn shown(&mut self, url: &Url) -> String {
        self.watching.secrets.add_url(url);
        Redactor::new(self.watching.secrets.clone()).text(without_credentials(url).as_str())
    }
}

fn chosen(mut rows: Vec<Provider>, choice: Choice) -> Result<Vec<Provider>> {
    if let Choice::Provider(name) = choice {
        let known: indexmap::IndexSet<_> = rows.iter().map(|row| row.name.clone()).collect();
        ensure!(
            known.contains(name),
            "no enabled relay is named {name}; there are {}",
            list(known.iter().take(8))
        );
        rows.retain(|row| row.name == name);
    }
    ensure!(
        !rows.is_empty(),
        "the config has no enabled [[provider]]; add one, or give --url"
    );
    Ok(rows)
}

/// What the client would have trusted by itself. Like Node, this passes over a file that it cannot use.
fn extra_certificates(in_settings: Option<PathBuf>) -> Option<PathBuf> {
    let in_environment = || config::process_environment(EXTRA_CERTIFICATES).map(PathBuf::from);
    in_settings
        .or_else(in_environment)
        .filter(|path| crate::transport::read_certificates(path).is_ok())
}

fn parse(text: &str) -> Result<Url> {
    config::parse_url(text.trim()).map_err(|reason| anyhow!(reason))
}

/// Without the API version, for a client that adds it.
fn in_form_of(client: Client, url: &Url) -> Url {
    let mut own = url.clone();
    own.set_path(profile(client).own_form(url.path()));
    own
}

fn refuse_if_exposed(url: &Url) -> Result<()> {
    ensure!(
        !config::is_exposed(url),
        "{} is a public host and the URL is plain HTTP, so the client's key would travel unencrypted; \
         use https, or a provider with allow_http = true",
        url.host_str().unwrap_or_default()
    );
    Ok(())
}
