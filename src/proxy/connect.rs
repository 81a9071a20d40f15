//! Opens a connection to a relay, under the same rules on proxies and trust as the checks. reqwest cannot
//! be used for this, since it does not keep the case of headers.

use std::path::Path;
use std::sync::Arc;
use std::task::{Context, Poll};

use anyhow::{Context as _, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::future::BoxFuture;
use hyper::Uri;
use hyper::header::HeaderValue;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV4, SocksV5, Tunnel};
use hyper_util::rt::TokioIo;
use percent_encoding::percent_decode_str;
use rustls_platform_verifier::Verifier;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::ServerName;
use tokio_rustls::rustls::{ClientConfig, crypto};
use tower_service::Service;
use url::Url;

use crate::config::Proxy;
use crate::model::Observation;
use crate::transport::{Stage, describe, needs_tls, proxy_for, read_certificates};

const SOCKS_PORT: u16 = 1080;

pub trait Socket: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Socket for T {}

type Stream = Box<dyn Socket>;

/// The way to one relay's host.
pub struct Route {
    target: Uri,
    pub(super) proxy: Option<Url>,
    dialer: Dialer,
}

/// Connects to a host itself, with TLS if its scheme asks for that.
#[derive(Clone)]
struct Dialer(Option<TlsConnector>);

impl Route {
    /// Reads the system's certificates, if they are needed.
    pub fn new(url: &Url, proxy: &Proxy, ca_file: Option<&Path>) -> Result<Self> {
        let proxy = proxy_for(url, proxy);
        let needs_tls = needs_tls(url, proxy.as_ref());
        Ok(Self {
            target: address(url)?,
            dialer: Dialer(needs_tls.then(|| tls(ca_file)).transpose()?),
            proxy,
        })
    }

    /// An HTTP proxy takes a request for a plain URL itself, and makes no tunnel for it.
    pub(super) fn asks_proxy(&self) -> bool {
        let is_http = |proxy: &Url| proxy.scheme().starts_with("http");
        self.target.scheme_str() == Some("http") && self.proxy.as_ref().is_some_and(is_http)
    }

    pub(super) fn proxy_authorization(&self) -> Option<HeaderValue> {
        let (user, password) = credentials(self.proxy.as_ref()?)?;
        let pair = BASE64_STANDARD.encode(format!("{user}:{password}"));
        format!("Basic {pair}").try_into().ok()
    }

    pub(super) async fn connect(&self) -> Result<Stream, Observation> {
        let (stream, stage) = match &self.proxy {
            None => (self.dialer.dial(&self.target).await, Stage::Connecting),
            Some(proxy) => (self.through(proxy).await, Stage::ConnectingByProxy),
        };
        stream.map_err(|error| describe(&*error.context("connecting"), stage))
    }

    async fn through(&self, proxy: &Url) -> Result<Stream> {
        let dialer = self.dialer.clone();
        let address = address(proxy)?;
        let target = self.target.clone();
        let tunnel = match proxy.scheme() {
            _ if self.asks_proxy() => return dialer.dial(&address).await,
            scheme @ ("socks4" | "socks4a") => {
                let mut socks = SocksV4::new(address, dialer).local_dns(scheme == "socks4");
                socks
                    .call(target)
                    .await
                    .map_err(|error| anyhow::anyhow!("{error}"))?
            }
            scheme @ ("socks5" | "socks5h") => {
                let mut socks = SocksV5::new(address, dialer).local_dns(scheme == "socks5");
                if let Some((user, password)) = credentials(proxy) {
                    socks = socks.with_auth(user, password);
                }
                socks
                    .call(target)
                    .await
                    .map_err(|error| anyhow::anyhow!("{error}"))?
            }
            _ => {
                let mut tunnel = Tunnel::new(address, dialer);
                if let Some(authorization) = self.proxy_authorization() {
                    tunnel = tunnel.with_auth(authorization);
                }
                tunnel.call(target).await?
            }
        };
        self.dialer.secure(tunnel.into_inner(), &self.target).await
    }
}

impl Dialer {
    async fn dial(&self, address: &Uri) -> Result<Stream> {
        // It races IPv6 against IPv4, as it does for the checks.
        let mut connector = HttpConnector::new();
        connector.enforce_http(false);
        connector.set_nodelay(true);
        let stream = connector.call(address.clone()).await?.into_inner();
        self.secure(Box::new(stream), address).await
    }

    async fn secure(&self, stream: Stream, address: &Uri) -> Result<Stream> {
        let Some(tls) = self
            .0
            .as_ref()
            .filter(|_| address.scheme_str() == Some("https"))
        else {
            return Ok(stream);
        };
        let name = ServerName::try_from(host(address).to_owned())?;
        Ok(Box::new(tls.connect(name, stream).await.context("tls")?))
    }
}

impl Service<Uri> for Dialer {
    type Response = TokioIo<Stream>;
    type Error = anyhow::Error;
    type Future = BoxFuture<'static, Result<Self::Response>>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, address: Uri) -> Self::Future {
        let dialer = self.clone();
        Box::pin(async move { dialer.dial(&address).await.map(TokioIo::new) })
    }
}

/// The scheme, the host and the port, which is always spelt out.
fn address(url: &Url) -> Result<Uri> {
    let host = url.host_str().context("the URL has no host")?;
    let port = url.port_or_known_default().unwrap_or(SOCKS_PORT);
    Ok(format!("{}://{host}:{port}", url.scheme()).parse()?)
}

fn host(address: &Uri) -> &str {
    address.host().unwrap_or_default().trim_matches(['[', ']'])
}

fn credentials(proxy: &Url) -> Option<(String, String)> {
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let password = proxy.password().unwrap_or_default();
    (!proxy.username().is_empty()).then(|| (decoded(proxy.username()), decoded(password)))
}

fn tls(ca_file: Option<&Path>) -> Result<TlsConnector> {
    let extra = ca_file.map_or(Ok(Vec::new()), read_certificates)?;
    let provider = Arc::new(crypto::aws_lc_rs::default_provider());
    let verifier = Verifier::new_with_extra_roots(extra, provider.clone())?;
    let mut config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth();
    config.alpn_protocols = vec![b"http/1.1".into()];
    Ok(Arc::new(config).into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Fault;

    #[test]
    fn a_ca_file_with_no_certificate_is_refused() {
        let empty = tempfile::NamedTempFile::new().unwrap();
        let url = "https://127.0.0.1".parse().unwrap();
        let error = Route::new(&url, &Proxy::None, Some(empty.path()))
            .err()
            .unwrap();
        assert!(error.to_string().ends_with("holds no PEM certificate"));
    }

    #[tokio::test]
    async fn an_open_port_is_reached_by_name_and_a_closed_one_is_named() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let url = format!("http://localhost:{port}").parse().unwrap();
        let route = Route::new(&url, &Proxy::None, None).unwrap();
        assert!(route.connect().await.is_ok());
        drop(listener);
        assert_eq!(
            route.connect().await.err().unwrap().fault,
            Fault::ConnectionRefused
        );
    }
}
