//! Builds one HTTP client for each combination of proxy and trust that the rows need.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex};

use anyhow::Context;
use base64::prelude::{BASE64_STANDARD, Engine};
use hyper_util::client::proxy::matcher::Matcher;
use reqwest::{Certificate, Client, redirect, retry};
use tokio::sync::OnceCell;
use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use url::Url;

use super::USER_AGENT;
use crate::config::{Provider, Proxy, is_loopback};
use crate::model::{Fault, Observation};

/// A client, and the proxy that it goes through, without credentials.
#[derive(Clone)]
pub struct RoutedClient {
    pub client: Client,
    pub proxy: Option<String>,
}

/// Whether a request may take a connection that an earlier one left open.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Reuse {
    Kept,
    Fresh,
}

type Built = Result<RoutedClient, Observation>;

pub struct Clients {
    built: Mutex<HashMap<Recipe, Arc<OnceCell<Built>>>>,
    keep_connections: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Recipe {
    proxy: Option<Url>,
    ca_file: Option<PathBuf>,
    /// Loading the system's certificates is most of the cost of a client.
    needs_tls: bool,
    reuse: Reuse,
}

impl Clients {
    /// Idle connections hold file descriptors, so they are kept only where those are plentiful.
    pub fn new(keep_connections: bool) -> Self {
        Self {
            built: Mutex::default(),
            keep_connections,
        }
    }

    pub(super) async fn route_of(&self, provider: &Provider, reuse: Reuse) -> Built {
        self.route(
            &provider.base,
            &provider.proxy,
            provider.ca_file.as_deref(),
            reuse,
        )
        .await
    }

    pub async fn route(
        &self,
        url: &Url,
        proxy: &Proxy,
        ca_file: Option<&Path>,
        reuse: Reuse,
    ) -> Built {
        let proxy = proxy_for(url, proxy);
        let recipe = Recipe {
            needs_tls: needs_tls(url, proxy.as_ref()),
            proxy,
            ca_file: ca_file.map(PathBuf::from),
            reuse: if self.keep_connections {
                reuse
            } else {
                Reuse::Fresh
            },
        };
        let cell = self
            .built
            .lock()
            .expect("no holder panics")
            .entry(recipe.clone())
            .or_default()
            .clone();

        let build = async move {
            let built = tokio::task::spawn_blocking(move || recipe.build()).await;
            built
                .unwrap_or_else(|error| Err(error.into()))
                .map_err(|error| Fault::SetupFailed.observed(format!("{error:#}")))
        };
        cell.get_or_init(|| build).await.clone()
    }
}

/// The proxy that requests to a URL take, with its credentials.
pub fn proxy_for(url: &Url, proxy: &Proxy) -> Option<Url> {
    static SYSTEM: LazyLock<Matcher> = LazyLock::new(Matcher::from_system);
    match proxy {
        Proxy::Through(proxy) => Some(proxy.clone()),
        Proxy::System if !is_loopback(url) => system_proxy(&SYSTEM, url),
        Proxy::System | Proxy::None => None,
    }
}

pub fn needs_tls(url: &Url, proxy: Option<&Url>) -> bool {
    url.scheme() == "https" || proxy.is_some_and(|proxy| proxy.scheme() == "https")
}

/// Those of a `ca_file`, which must hold at least one.
pub fn read_certificates(path: &Path) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let named = || format!("ca_file {}", path.display());
    let pem = std::fs::read(path).with_context(named)?;
    let certificates: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&pem).collect();
    let certificates = certificates.with_context(named)?;
    anyhow::ensure!(
        !certificates.is_empty(),
        "{} holds no PEM certificate",
        named()
    );
    Ok(certificates)
}

/// A proxy's address without its credentials.
pub fn shown_proxy(url: &Url) -> String {
    format!(
        "{}://{}",
        url.scheme(),
        &url[url::Position::BeforeHost..url::Position::AfterPort]
    )
}

/// The proxy that the environment or the system's settings give for a URL.
fn system_proxy(settings: &Matcher, url: &Url) -> Option<Url> {
    let found = settings.intercept(&url.origin().ascii_serialization().parse().ok()?)?;
    let mut proxy = Url::parse(&found.uri().to_string()).ok()?;
    let basic = found.basic_auth().and_then(|header| {
        let encoded = header.as_bytes().strip_prefix(b"Basic ")?;
        String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()
    });
    if let Some((user, password)) = found
        .raw_auth()
        .or(basic.as_deref().and_then(|pair| pair.split_once(':')))
    {
        // They come decoded, and a URL escapes all that it must but the percent sign.
        let escaped = |text: &str| text.replace('%', "%25");
        proxy.set_username(&escaped(user)).ok()?;
        proxy.set_password(Some(&escaped(password))).ok()?;
    }
    Some(proxy)
}

impl Recipe {
    fn build(self) -> anyhow::Result<RoutedClient> {
        let mut builder = Client::builder()
            .user_agent(USER_AGENT)
            .redirect(redirect::Policy::none())
            .retry(retry::never())
            .pool_max_idle_per_host(if self.reuse == Reuse::Kept {
                usize::MAX
            } else {
                0
            })
            .no_proxy();
        if let Some(proxy) = &self.proxy {
            builder = builder
                .proxy(reqwest::Proxy::all(proxy.clone()).map_err(reqwest::Error::without_url)?);
        }
        if !self.needs_tls {
            builder = builder.tls_certs_only([]);
        } else if let Some(path) = &self.ca_file {
            let certificates = read_certificates(path)?;
            let certificates = certificates.iter().map(|der| Certificate::from_der(der));
            let certificates: Vec<_> = certificates.collect::<Result<_, _>>()?;
            builder = builder.tls_certs_merge(certificates);
        }
        Ok(RoutedClient {
            client: builder.build()?,
            proxy: self.proxy.as_ref().map(shown_proxy),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_percent_sign_in_the_system_proxys_password_stays_one() {
        let relay = "https://relay.example".parse().unwrap();
        for scheme in ["http", "socks5"] {
            let proxy = format!("{scheme}://me:a%2541%40@proxy.example:8080");
            let found = system_proxy(&Matcher::builder().all(proxy).build_lossy(), &relay);
            assert_eq!(found.unwrap().password(), Some("a%2541%40"));
        }
    }
}
