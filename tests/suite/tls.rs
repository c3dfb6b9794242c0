//! Whom the programs trust over TLS, and where a webhook goes.
//!
//! The certificates in `fixtures/tls` share one key, which guards nothing, and last until 2120. One
//! is for 127.0.0.1 and signed by `authority.pem`. The other is self-signed, as a gateway's is.

use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::support::http::{Reply, Request};
use crate::support::*;

const NOTICE: &str = "{\"type\":\"notice\",\"text\":\"disk full\"}\n";

fn pem(name: &str) -> String {
    format!("{PROJECT}/tests/fixtures/tls/{name}.pem")
}

/// An HTTPS server that shows this certificate. Returns its port.
fn serve(certificate: &str, answer: fn(Request) -> Reply) -> u16 {
    let chain = vec![CertificateDer::from_pem_file(pem(certificate)).unwrap()];
    let key = PrivateKeyDer::from_pem_file(pem("key")).unwrap();
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let builder = ServerConfig::builder_with_provider(provider);
    let builder = builder.with_safe_default_protocol_versions().unwrap();
    let builder = builder.with_no_client_auth();
    let config = Arc::new(builder.with_single_cert(chain, key).unwrap());
    let address = http::listen(move |stream, number| {
        let server = ServerConnection::new(config.clone()).unwrap();
        http::converse(StreamOwned::new(server, stream), number, answer);
    });
    address.rsplit(':').next().unwrap().parse().unwrap()
}

fn as_gateway(request: Request) -> Reply {
    match &*request.path {
        "/in/agent" => Reply::Status(200, r#"{"ok":true,"runId":"r1"}"#.into()),
        _ => Reply::Status(404, String::new()),
    }
}

/// A world whose profile `work` has a gateway with TLS on this port, and a self-signed certificate.
fn with_profile(port: u16) -> World {
    let mut world = World::new();
    let gateway = json!({ "port": port, "tls": { "enabled": true } });
    let config = json!({ "gateway": gateway, "hooks": { "path": "/in/" } });
    world.write(".openclaw-work/openclaw.json", config.to_string());
    let certificate = std::fs::read(pem("self-signed")).unwrap();
    world.write(".openclaw-work/gateway/tls/gateway-cert.pem", certificate);
    world.set("OPENCLAW_PROFILE", "work");
    world.set("HOOK_TOKEN", "hook-secret");
    world.set("HOOK_URL", &format!("https://127.0.0.1:{port}/in"));
    world
}

#[test]
fn a_private_authority_is_trusted_once_it_is_named() {
    let port = serve("signed", |_| {
        let bot = json!({ "id": 1, "is_bot": true, "username": "private_bot" });
        Reply::Status(200, json!({ "ok": true, "result": bot }).to_string())
    });
    let mut world = World::new();
    world.set("TELEGRAM_API_URL", &format!("https://127.0.0.1:{port}"));
    world.unset("CHAT_ID");
    let refused = world.run("oc-tg --check");
    assert!(refused.err.contains("UnknownIssuer"), "{}", refused.err);

    world.write(
        "authorities/ours.pem",
        std::fs::read(pem("authority")).unwrap(),
    );
    for variable in [
        "SSL_CERT_FILE=authorities/ours.pem",
        "SSL_CERT_DIR=authorities",
    ] {
        let done = world.run(&format!("{variable} oc-tg --check"));
        assert!(done.out.contains("private_bot"), "{variable}: {}", done.err);
    }
}

#[test]
fn a_webhook_goes_to_the_profiles_gateway_over_its_own_tls() {
    let mut world = with_profile(serve("self-signed", as_gateway));
    assert!(world.pipe("oc-wake", NOTICE).contains("r1"));
    world.unset("HOOK_URL");
    assert!(world.pipe("oc-wake", NOTICE).contains("r1"));
}

#[test]
fn the_hooks_secret_goes_to_no_other_certificate() {
    let mut world = with_profile(serve("signed", as_gateway));
    world.set("SSL_CERT_FILE", &pem("authority"));
    let mut wake = world.start("oc-wake");
    wake.send(&parse(NOTICE));
    until("the refusal", || wake.err().contains("certificate"));
    assert_eq!(wake.out(), "");
}
