//! Choosing a proxy from the settings.

use anyhow::{Result, anyhow};
use ureq::http::Uri;
use ureq::{Proxy, ProxyProtocol};

use crate::config::settings::Settings;

/// The proxy that curl would use. A service has no login environment, so the settings file counts too.
pub fn proxy(settings: &Settings, server: &Uri) -> Result<Option<Proxy>> {
    let get = |name: &str| {
        settings
            .get(&name.to_lowercase())
            .or_else(|| settings.get(name))
    };
    let for_scheme = match server.scheme_str() {
        Some("https") => "HTTPS_PROXY",
        _ => "HTTP_PROXY",
    };
    for name in [for_scheme, "ALL_PROXY"] {
        let Some(address) = get(name) else {
            continue;
        };
        if is_exempt(server, &get("NO_PROXY").unwrap_or_default()) {
            return Ok(None);
        }
        return Proxy::new(&address).map(Some).map_err(|_| {
            anyhow!("{name} is not a proxy: write it as http://host:port or socks5h://host:port")
        });
    }
    Ok(None)
}

/// As in curl, each host in `no_proxy` stands for its subdomains too.
fn is_exempt(server: &Uri, no_proxy: &str) -> bool {
    let mut matcher = Proxy::builder(ProxyProtocol::Http);
    for host in no_proxy.split(',').map(str::trim) {
        if !host.is_empty() {
            matcher = matcher.no_proxy(host).no_proxy(&format!(".{host}"));
        }
    }
    matcher
        .build()
        .is_ok_and(|matcher| matcher.is_no_proxy(server))
}
