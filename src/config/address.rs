//! Base URLs in all the forms that people paste, and which hosts are safe without TLS.

use std::net::IpAddr;

use url::{Host, Url};

use crate::model::Dialect;

const ENDPOINTS: [(&str, Dialect); 3] = [
    ("/chat/completions", Dialect::Chat),
    ("/messages", Dialect::Messages),
    ("/responses", Dialect::Responses),
];
const PRIVATE_SUFFIXES: [&str; 5] = [".local", ".localdomain", ".internal", ".lan", ".home.arpa"];

/// With no scheme, a private host gets `http` and any other `https`.
pub fn parse(text: &str) -> Result<Url, String> {
    let invalid = |error| format!("this is not a URL: {error}");
    let before_path = text.split(['/', '?']).next().unwrap_or_default();
    let has_scheme = before_path.ends_with(':') && text[before_path.len()..].starts_with("//");
    let url = Url::parse(&if has_scheme {
        text.into()
    } else {
        format!("http://{text}")
    });
    let mut url = url.map_err(invalid)?;
    // Taken for a host with no dot, a mistyped scheme would count as private and get the key unencrypted.
    let hides_host =
        !has_scheme && url.port().is_none() && is_dotless(&url) && path_starts_with_host(&url);
    if !matches!(url.scheme(), "http" | "https") || has_mistyped_scheme(&url) || hides_host {
        return Err(
            "the URL must start with https:// or http://, spelt just so and only once".into(),
        );
    }
    if url.domain().is_some_and(|name| {
        name.contains(|c: char| !c.is_ascii_alphanumeric() && !".-_$".contains(c))
    }) {
        return Err("the URL's host has a character that no host name has".into());
    }
    if !has_scheme && !is_private(&url) {
        url = Url::parse(&format!("https://{text}")).map_err(invalid)?;
    }
    url.set_fragment(None);
    Ok(url)
}

/// Whether what was read as the host is a scheme, as in `https//host` or `http://https://host`.
pub fn has_mistyped_scheme(url: &Url) -> bool {
    let host = url.domain().unwrap_or_default();
    let is_scheme = ["http", "https"]
        .iter()
        .any(|scheme| strsim::damerau_levenshtein(host, scheme) <= 1);
    let is_before_host =
        !is_loopback(url) && url.path().starts_with("//") && path_starts_with_host(url);
    is_dotless(url) && ((is_scheme && url.port().is_none()) || is_before_host)
}

fn path_starts_with_host(url: &Url) -> bool {
    let first = url
        .path()
        .trim_start_matches('/')
        .split(['/', ':'])
        .next()
        .unwrap_or_default();
    let has_top_level_domain = first
        .rsplit_once('.')
        .is_some_and(|(_, end)| end.starts_with(char::is_alphabetic));
    has_top_level_domain || first.parse::<IpAddr>().is_ok()
}

fn is_dotless(url: &Url) -> bool {
    url.domain().is_some_and(|name| !name.contains('.'))
}

/// The path before a dialect's endpoint, if the URL is a whole endpoint.
pub fn split_endpoint(url: &Url) -> Option<(&str, Dialect)> {
    let path = url.path().trim_end_matches('/');
    let gemini = path
        .rsplit_once("/models/")
        .filter(|(_, method)| method.to_lowercase().ends_with("generatecontent"));
    let others = || {
        ENDPOINTS
            .iter()
            .find_map(|&(endpoint, dialect)| Some((path.strip_suffix(endpoint)?, dialect)))
    };
    gemini
        .map(|(base, _)| (base, Dialect::Gemini))
        .or_else(others)
}

pub fn is_version(segment: &str) -> bool {
    let rest = segment.strip_prefix(['v', 'V']);
    rest.is_some_and(|rest| rest.starts_with(char::is_numeric))
}

pub fn base(url: &Url, dialect: Dialect) -> Url {
    let path = url.path().trim_end_matches('/');
    let path = match split_endpoint(url) {
        Some((base, _)) => base.into(),
        None if path.split('/').any(is_version) => path.into(),
        None => format!(
            "{path}/{}",
            if dialect == Dialect::Gemini {
                "v1beta"
            } else {
                "v1"
            }
        ),
    };
    let mut base = url.clone();
    base.set_path(&path);
    let kept: Vec<_> = url
        .query_pairs()
        .filter(|(name, _)| !is_added_per_request(name))
        .collect();
    base.set_query(None);
    if !kept.is_empty() {
        base.query_pairs_mut().extend_pairs(kept);
    }
    base
}

/// The query parameters that a dialect or a client decides for each request.
pub fn is_added_per_request(parameter: &str) -> bool {
    matches!(parameter, "alt" | "beta")
}

pub fn without_credentials(url: &Url) -> Url {
    let mut url = url.clone();
    // Both fail only for a URL with no host, which has no credentials either.
    let _ = (url.set_username(""), url.set_password(None));
    url
}

fn ip(url: &Url) -> Option<IpAddr> {
    match url.host()? {
        Host::Ipv4(ip) => Some(ip.into()),
        Host::Ipv6(ip) => Some(ip.to_canonical()),
        Host::Domain(_) => None,
    }
}

pub fn is_loopback(url: &Url) -> bool {
    let by_name = url
        .domain()
        .is_some_and(|name| name == "localhost" || name.ends_with(".localhost"));
    by_name || ip(url).is_some_and(|ip| ip.is_loopback() || ip.is_unspecified())
}

/// Whether what is sent there crosses the internet unencrypted.
pub fn is_exposed(url: &Url) -> bool {
    url.scheme() == "http" && !is_private(url)
}

pub fn is_private(url: &Url) -> bool {
    is_loopback(url)
        || match ip(url) {
            // 100.64.0.0/10 is where VPNs such as Tailscale put their hosts.
            Some(IpAddr::V4(ip)) => {
                ip.is_private() || ip.is_link_local() || matches!(ip.octets(), [100, 64..128, ..])
            }
            Some(IpAddr::V6(ip)) => ip.is_unique_local() || ip.is_unicast_link_local(),
            None => {
                let name = url.domain().unwrap_or_default();
                is_dotless(url) || PRIVATE_SUFFIXES.iter().any(|end| name.ends_with(end))
            }
        }
}
