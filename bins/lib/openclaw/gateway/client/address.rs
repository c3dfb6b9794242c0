//! Where a gateway listens, and whether a secret may travel there.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr};

use anyhow::{Context, Result, bail};
use tungstenite::http::Uri;

/// Endings of names that only a private network resolves.
const PRIVATE_SUFFIXES: [&str; 6] = [
    ".localhost",
    ".local",
    ".internal",
    ".lan",
    ".home.arpa",
    ".ts.net",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Scheme {
    Cleartext,
    Tls,
}

/// It prints without its path, which may hold a proxy's secret.
#[derive(Clone, PartialEq)]
pub struct Address {
    pub(super) scheme: Scheme,
    /// In lower case, and without the brackets of an IPv6 address.
    pub(super) host: String,
    pub(super) port: u16,
    path_and_query: String,
}

impl Address {
    pub(super) fn new(scheme: Scheme, host: &str, port: u16) -> Address {
        Address {
            scheme,
            host: host.trim_matches(['[', ']']).to_lowercase(),
            port,
            path_and_query: "/".to_owned(),
        }
    }

    /// Parses a `ws://` or `wss://` URL, or the `http://` or `https://` one that a browser shows.
    pub fn parse(url: &str) -> Result<Address> {
        // The URL is not quoted, because it may hold a secret.
        const EXPECTED: &str = "expected a URL such as ws://127.0.0.1:18789 or wss://example.org";
        let uri: Uri = url.trim().parse().ok().context(EXPECTED)?;
        let scheme = match uri.scheme_str().map(str::to_lowercase).as_deref() {
            Some("ws" | "http") => Scheme::Cleartext,
            Some("wss" | "https") => Scheme::Tls,
            _ => bail!(EXPECTED),
        };
        let authority = uri.authority().context(EXPECTED)?;
        let host = authority.host();
        let port = match (authority.port_u16(), scheme) {
            _ if host.is_empty() => bail!(EXPECTED),
            (Some(port), _) => port,
            // Something follows the host, and it is no port.
            (None, _) if !authority.as_str().ends_with(host) => bail!(EXPECTED),
            (None, Scheme::Cleartext) => 80,
            (None, Scheme::Tls) => 443,
        };
        let mut address = Address::new(scheme, host, port);
        address.path_and_query = match uri.query() {
            Some(query) => format!("{}?{query}", uri.path()),
            None => uri.path().to_owned(),
        };
        Ok(address)
    }

    pub(in crate::openclaw) fn url(&self) -> String {
        format!("{self}{}", self.path_and_query)
    }

    pub(super) fn authority(&self) -> String {
        if self.host.contains(':') {
            format!("[{}]:{}", self.host, self.port)
        } else {
            format!("{}:{}", self.host, self.port)
        }
    }

    pub(in crate::openclaw) fn is_loopback(&self) -> bool {
        match self.host.parse::<IpAddr>() {
            Ok(ip) => ip.to_canonical().is_loopback(),
            Err(_) => self.host == "localhost",
        }
    }

    /// Whether the URL alone shows that a secret would cross the internet in clear.
    ///
    /// A name that passes must still resolve to addresses that are [private](is_private).
    pub(super) fn is_public_cleartext(&self, names: PrivateNames) -> bool {
        if self.scheme == Scheme::Tls {
            return false;
        }
        if let Ok(ip) = self.host.parse() {
            return !is_private(ip);
        }
        let name = self.host.trim_end_matches('.');
        // Docker Compose names a service with one word.
        let is_one_word = !name.contains('.');
        let has_private_suffix = PRIVATE_SUFFIXES.iter().any(|suffix| name.ends_with(suffix));
        !(is_one_word || has_private_suffix || names == PrivateNames::Any)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.scheme {
            Scheme::Cleartext => write!(f, "ws://{}", self.authority()),
            Scheme::Tls => write!(f, "wss://{}", self.authority()),
        }
    }
}

/// Which host names may stand for a private address.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum PrivateNames {
    Usual,
    /// The user says that the network has a DNS of its own.
    Any,
}

/// Whether an address is on this machine, a private network or a tailnet.
pub(super) fn is_private(ip: IpAddr) -> bool {
    const TAILNET: std::ops::RangeInclusive<Ipv4Addr> =
        Ipv4Addr::new(100, 64, 0, 0)..=Ipv4Addr::new(100, 127, 255, 255);
    match ip.to_canonical() {
        IpAddr::V4(ip) => ip.is_loopback() || ip.is_private() || TAILNET.contains(&ip),
        IpAddr::V6(ip) => ip.is_loopback() || ip.is_unique_local() || ip.is_unicast_link_local(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_refused(url: &str, names: PrivateNames) -> bool {
        Address::parse(url).unwrap().is_public_cleartext(names)
    }

    #[test]
    fn a_secret_goes_in_clear_only_to_a_private_host() {
        for url in [
            "ws://127.0.0.1:18789",
            "ws://[::1]:18789",
            "ws://172.17.0.2:18789",
            "ws://100.101.102.103",
            "ws://[fd7a:115c::1]",
            "ws://openclaw-gateway:18789",
            "WS://Pi.Local.:18789",
            "wss://gateway.example.org",
        ] {
            assert!(!is_refused(url, PrivateNames::Usual), "{url}");
        }
        for url in [
            "ws://203.0.113.7:18789",
            "http://[2001:db8::1]",
            "ws://[::ffff:203.0.113.7]",
            "ws://gateway.example.org",
            "ws://127.0.0.1.example.org",
            "ws://127.0.0.1@example.org",
        ] {
            assert!(is_refused(url, PrivateNames::Usual), "{url}");
        }
        assert!(!is_refused("ws://gateway.example.org", PrivateNames::Any));
        assert!(is_refused("ws://203.0.113.7", PrivateNames::Any));
    }

    #[test]
    fn an_address_prints_nothing_that_could_be_a_secret() {
        let address = Address::parse(" https://me:pw@Example.org/hidden?token=t ").unwrap();
        assert_eq!(address.to_string(), "wss://example.org:443");
        assert_eq!(address.url(), "wss://example.org:443/hidden?token=t");
    }

    #[test]
    fn what_is_no_gateway_url_is_refused() {
        for url in ["", "pi:18789", "ftp://pi", "ws://", "ws://pi:99999"] {
            assert!(Address::parse(url).is_err(), "{url}");
        }
    }
}
