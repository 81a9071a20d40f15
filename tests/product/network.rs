//! Redirects, proxies, certificates and the shared limit.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use relaygrid::testing::model::Dialect;
use relaygrid::testing::model::Status::{Inconclusive, Pass};
use tokio::io::AsyncWriteExt;
use tokio_rustls::rustls::{self, pki_types::PrivateKeyDer};

use crate::support::*;

fn sound() -> Mock {
    Mock::always(200, streamed_call(0, BEIJING))
}

#[tokio::test(flavor = "multi_thread")]
async fn a_redirect_is_reported_and_not_followed() {
    let target = sound();
    let location = format!("location: {}/v1/messages\r\n", target.url);
    let mock = Mock::new(move |_, stream| reply(stream, 307, &location, ""));
    let run = run(
        &provider(
            "a",
            &mock.url,
            "api_key = \"sk-0123456789\"\ndialect = \"messages\"",
        ),
        &["fragments"],
    )
    .await;
    assert_eq!(verdict(&run.rows[0].cells[0]), (Inconclusive, "redirected"));
    assert!(
        run.rows[0].cells[0]
            .finding()
            .unwrap()
            .message
            .contains(&target.url)
    );
    assert!(target.seen().is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_wrong_url_or_model_is_inconclusive_and_explained() {
    let page = Mock::always(200, "<!DOCTYPE html><html><title>Acme</title></html>");
    let unknown = Mock::new(
        |seen, stream| match seen.head.starts_with("GET /v1/models ") {
            true => reply(
                stream,
                200,
                "",
                r#"{"data":[{"id":"gpt-6.2-sol"},{"id":"claude-sonnet-5-6"}]}"#,
            ),
            false => reply(
                stream,
                404,
                "",
                r#"{"error":{"message":"The model does not exist"}}"#,
            ),
        },
    );
    let closed = format!(
        "http://{}",
        TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap()
    );
    let misspelt = provider("b", &unknown.url, "").replace("\"m\"", "\"claude-sonet-5-6\"");
    let run = run(
        &[
            provider("a", &page.url, ""),
            misspelt,
            provider("c", &closed, ""),
        ]
        .concat(),
        CORE,
    )
    .await;
    for (row, code) in run
        .rows
        .iter()
        .zip(["html-page", "model-unknown", "connection-refused"])
    {
        row.cells
            .iter()
            .for_each(|cell| assert_eq!(verdict(cell), (Inconclusive, code)));
    }
    assert!(
        run.rows[1].cells[0]
            .finding()
            .unwrap()
            .message
            .ends_with("The relay lists: claude-sonnet-5-6.")
    );
    assert_eq!(unknown.seen().len(), 4);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_http_proxy_is_used_and_shown_without_its_password() {
    let (proxy, relay) = (sound(), sound());
    let setting = format!(
        "proxy = {:?}",
        proxy.url.replace("//", "//me:hunter2secret@")
    );
    let run = run(&provider("a", &relay.url, &setting), &["fragments"]).await;
    let cell = &run.rows[0].cells[0];
    assert_eq!(
        (cell.status(), &cell.attempts[0].exchanges[0].request.proxy),
        (Some(Pass), &Some(proxy.url.clone()))
    );
    assert!(
        proxy.seen()[0]
            .head
            .starts_with(&format!("POST {}/v1/chat", relay.url))
    );
    assert!(proxy.seen()[0].head.contains("proxy-authorization: Basic "));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_socks_proxy_is_used() {
    let (listener, relay) = (TcpListener::bind("127.0.0.1:0").unwrap(), sound());
    let setting = format!("proxy = \"socks5://{}\"", listener.local_addr().unwrap());
    let proxy = std::thread::spawn(move || -> std::io::Result<u16> {
        let (mut client, _) = listener.accept()?;
        let mut request = [0; 10];
        client.read_exact(&mut request[..3])?;
        client.write_all(&[5, 0])?;
        client.read_exact(&mut request)?;
        client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])?;
        let port = u16::from_be_bytes([request[8], request[9]]);
        let mut server = TcpStream::connect(("127.0.0.1", port))?;
        let (mut from, mut to) = (client.try_clone()?, server.try_clone()?);
        std::thread::spawn(move || std::io::copy(&mut from, &mut to));
        std::io::copy(&mut server, &mut client)?;
        client.shutdown(std::net::Shutdown::Write).map(|()| port)
    });
    assert_eq!(
        run(&provider("a", &relay.url, &setting), &["fragments"])
            .await
            .rows[0]
            .cells[0]
            .status(),
        Some(Pass)
    );
    assert!(
        relay
            .url
            .ends_with(&format!(":{}", proxy.join().unwrap().unwrap()))
    );
}

#[test]
fn loopback_bypasses_the_system_proxy() {
    let (proxy, relay) = (Mock::always(502, ""), sound());
    let mut home = Home::with_config(&provider("a", &relay.url, ""));
    home.variables = ["http_proxy", "HTTP_PROXY", "ALL_PROXY"]
        .map(|name| (name, proxy.url.clone()))
        .into();
    assert_eq!(
        (
            home.run("run -c c.toml --check fragments").code,
            proxy.seen().len()
        ),
        (0, 0)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_private_ca_is_trusted_only_when_configured() {
    let mut authority = rcgen::CertificateParams::new([]).unwrap();
    authority.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    authority
        .distinguished_name
        .push(rcgen::DnType::CommonName, "test authority");
    let authority =
        rcgen::CertifiedIssuer::self_signed(authority, rcgen::KeyPair::generate().unwrap())
            .unwrap();
    let key = rcgen::KeyPair::generate().unwrap();
    let certificate = rcgen::CertificateParams::new(["127.0.0.1".into()])
        .unwrap()
        .signed_by(&key, &authority)
        .unwrap();
    let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
    let tls = rustls::ServerConfig::builder_with_provider(Arc::new(
        rustls::crypto::aws_lc_rs::default_provider(),
    ))
    .with_safe_default_protocol_versions()
    .unwrap()
    .with_no_client_auth()
    .with_single_cert(vec![certificate.der().clone()], key);
    let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(tls.unwrap()));
    let (listener, relay) = (
        tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap(),
        sound(),
    );
    let url = format!("https://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let Ok(mut stream) = acceptor.accept(stream).await else {
                continue;
            };
            let mut plain = tokio::net::TcpStream::connect(relay.url.trim_start_matches("http://"))
                .await
                .unwrap();
            let _ = (
                tokio::io::copy_bidirectional(&mut stream, &mut plain).await,
                stream.shutdown().await,
            );
        }
    });

    let home = Home::new();
    home.write("ca.pem", authority.pem());
    let with = |file| format!("ca_file = {:?}", home.path(file));
    let config = [
        provider("a", &url, ""),
        provider("b", &url, &with("ca.pem")),
        provider("c", &url, &with("none.pem")),
    ];
    let run = run(&config.concat(), &["fragments"]).await;
    assert_eq!(
        run.cells().map(verdict).collect::<Vec<_>>(),
        [
            (Inconclusive, "tls-failed"),
            (Pass, ""),
            (Inconclusive, "setup-failed")
        ]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn rows_with_one_host_and_key_share_a_limit() {
    static NOW: AtomicUsize = AtomicUsize::new(0);
    static MOST: AtomicUsize = AtomicUsize::new(0);
    let mock = Mock::new(|_, stream| {
        MOST.fetch_max(NOW.fetch_add(1, SeqCst) + 1, SeqCst);
        wait_for(|| MOST.load(SeqCst) >= 2);
        std::thread::sleep(Duration::from_millis(30));
        NOW.fetch_sub(1, SeqCst);
        reply(stream, 200, "", streamed_call(0, BEIJING))
    });
    let config: String = (0..8)
        .map(|n| {
            provider(
                &format!("r{n}"),
                &mock.url,
                "api_key = \"same\"\nconcurrency = 2",
            )
        })
        .collect();
    run(&config, &["fragments"]).await;
    assert_eq!((MOST.load(SeqCst), mock.seen().len()), (2, 8));
}

/// Three at once, fewer after each of the four pauses, and a last one for each check.
#[test]
fn a_rate_limit_that_never_lifts_costs_at_most_ten_requests() {
    let row = simulated_row("a", Dialect::Chat, "a");
    let run = simulate(&row, plan(CORE, 1), |_| {
        Fate::Error(429, "Rate limit reached for requests")
    });
    assert!(run.cells().all(|cell| cell.status() == Some(Inconclusive)));
    assert!(run.requests() <= 10, "{}", run.requests());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_connection_closed_before_any_reply_is_made_again() {
    let requests = AtomicUsize::new(0);
    let mock = Mock::new(move |_, stream| match requests.fetch_add(1, SeqCst) {
        0 => Ok(()),
        _ => reply(stream, 200, "", streamed_call(0, BEIJING)),
    });
    let run = run(&provider("a", &mock.url, ""), &["fragments"]).await;
    assert_eq!(
        (verdict(&run.rows[0].cells[0]), mock.seen().len()),
        ((Pass, ""), 2)
    );
}
