//! Finding the gateway and its secret, by the rules of OpenClaw's own command.
//!
//! `OPENCLAW_GATEWAY_URL` comes first, then `gateway.remote.url` if `gateway.mode` is `remote`, and
//! then this machine's own gateway.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::address::{Address, PrivateNames, Scheme};
use super::tls::{self, Fingerprint};
use crate::config::settings::{self, Settings};
use crate::openclaw::discover::config::Config;
use crate::openclaw::discover::home;
use crate::openclaw::discover::resolver::Resolver;
use crate::sys::tls::Trust;

const DEFAULT_PORT: u16 = 18789;
const DEV_PROFILE_PORT: u16 = 19001;

/// A gateway, and what we have to log in there. It has no `Debug`, since it holds secrets.
#[derive(Clone, PartialEq)]
pub struct Endpoint {
    pub address: Address,
    /// Where 2026.7 listens in place of loopback, if `gateway.bind` is `custom`.
    pub(super) fallback: Option<Address>,
    pub(super) secret: SharedSecret,
    pub(super) certificate: Option<Fingerprint>,
    pub(super) private_names: PrivateNames,
    /// Where our keys and device tokens are kept.
    pub(super) device_dir: PathBuf,
}

/// What the gateway's owner gives to every client. It can claim any scope.
#[derive(Clone, PartialEq)]
pub(super) enum SharedSecret {
    /// At least one is set. With both, the gateway picks the one that its mode wants.
    Known {
        token: Option<String>,
        password: Option<String>,
    },
    /// `gateway.auth.mode` is `none`.
    NotNeeded,
    Unknown,
}

impl SharedSecret {
    fn new(token: Option<String>, password: Option<String>) -> SharedSecret {
        if token.is_none() && password.is_none() {
            SharedSecret::Unknown
        } else {
            SharedSecret::Known { token, password }
        }
    }
}

impl Endpoint {
    /// The user's gateway, or `None` if there is neither an `openclaw.json` nor a gateway URL.
    pub fn find(settings: &Settings) -> Result<Option<Endpoint>> {
        let config = load_config(settings)?;
        let finder = Finder::new(settings, &config);
        let remote_url = finder.field(&finder.gateway["remote"]["url"]);
        let endpoint = if let Some(url) = finder.variable("OPENCLAW_GATEWAY_URL") {
            finder.chosen(Address::parse(&url).context("OPENCLAW_GATEWAY_URL is wrong")?)?
        } else if config.value.is_null() {
            return Ok(None);
        } else if config.has_remote_gateway()
            && let Some(url) = remote_url
        {
            finder.remote(Address::parse(&url).context("gateway.remote.url is wrong")?)?
        } else {
            finder.local()
        };
        Ok(Some(endpoint))
    }

    /// The gateway that [`find`](Self::find) would give if `OPENCLAW_GATEWAY_URL` were `address`.
    pub fn at(address: Address, settings: &Settings) -> Result<Endpoint> {
        let config = load_config(settings)?;
        Finder::new(settings, &config).chosen(address)
    }

    /// The same, for a caller that can do without an `openclaw.json` which is wrong.
    pub fn at_despite_config(address: Address, settings: &Settings) -> Endpoint {
        Endpoint::at(address.clone(), settings).unwrap_or_else(|_| {
            Finder::new(settings, &Config::default()).with_own_variables(address)
        })
    }

    /// A gateway with nothing taken from any settings. Its keys are kept under `state_dir`.
    pub fn new(address: Address, state_dir: &Path) -> Endpoint {
        Endpoint {
            address,
            fallback: None,
            secret: SharedSecret::Unknown,
            certificate: None,
            private_names: PrivateNames::Usual,
            device_dir: state_dir.join("gateway"),
        }
    }

    /// The endpoint with a secret that a person typed, which may be a token or a password.
    pub fn with_secret(mut self, secret: &str) -> Endpoint {
        let secret = Some(secret.trim().to_owned());
        self.secret = SharedSecret::new(secret.clone(), secret);
        self
    }
}

/// Where this machine's own gateway takes webhooks.
pub(in crate::openclaw::gateway) struct LocalHooks {
    pub url: String,
    address: Address,
    certificate_path: PathBuf,
    /// `hooks.token`, if webhooks are on and the gateway runs on this machine.
    secret: Option<String>,
}

impl LocalHooks {
    pub fn find(settings: &Settings) -> Result<LocalHooks> {
        let config = load_config(settings)?;
        let finder = Finder::new(settings, &config);
        let address = finder.local().address;
        let scheme = match address.scheme {
            Scheme::Cleartext => "http",
            Scheme::Tls => "https",
        };
        let path = finder.field(&config.value["hooks"]["path"]);
        let path = path.as_deref().unwrap_or("hooks").trim_matches('/');
        let hooks = &config.value["hooks"];
        let secret = if hooks["enabled"] == true && !config.has_remote_gateway() {
            finder.field(&hooks["token"])
        } else {
            None
        };
        Ok(LocalHooks {
            secret,
            url: format!("{scheme}://{}/{path}", address.authority()),
            address,
            certificate_path: finder.local_certificate_path(),
        })
    }

    /// The secret from the configuration, which belongs to this gateway and goes to no other address.
    pub fn secret_for(&self, url: &str) -> Result<String> {
        let is_this_gateway = Address::parse(url).is_ok_and(|given| {
            matches!(&*given.host, "127.0.0.1" | "localhost")
                && given.port == self.address.port
                && given.scheme == self.address.scheme
        });
        ensure!(
            is_this_gateway,
            "HOOK_URL is not this machine's gateway ({})",
            self.url
        );
        self.secret.clone().context(
            "no gateway on this machine has hooks.enabled and a hooks.token that can be read",
        )
    }

    /// Whom to trust at `url`. The gateway's certificate is read each time, since it makes one only
    /// at its first start.
    pub fn trust_at(&self, url: &str) -> Trust {
        let is_this_gateway = Address::parse(url).is_ok_and(|given| {
            given.is_loopback()
                && given.port == self.address.port
                && self.address.scheme == Scheme::Tls
        });
        if is_this_gateway {
            tls::trust(Fingerprint::of_pem_file(&self.certificate_path).as_ref())
        } else {
            Trust::Authorities
        }
    }
}

/// The configuration in the profile's own state directory if it has one, or else in the usual one.
fn load_config(settings: &Settings) -> Result<Config> {
    let is_placed = settings.get("OPENCLAW_STATE_DIR").is_some()
        || settings.get("OPENCLAW_CONFIG_PATH").is_some();
    let profile_dir =
        profile(settings).map(|name| home::home(settings).join(format!(".openclaw-{name}")));
    match profile_dir {
        Some(dir) if !is_placed && dir.is_dir() => Config::load(settings, &dir),
        _ => Config::load(settings, &home::state_dir(settings)),
    }
}

fn profile(settings: &Settings) -> Option<String> {
    let name = settings.get("OPENCLAW_PROFILE")?;
    let is_valid = name
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    (is_valid && !name.eq_ignore_ascii_case("default")).then_some(name)
}

/// OpenClaw gives each profile a port from 20000 to 59999, by the FNV-1a hash of its name.
fn profile_port(name: &str) -> u16 {
    const FNV_OFFSET: u32 = 2_166_136_261;
    const FNV_PRIME: u32 = 16_777_619;
    if name == "dev" {
        return DEV_PROFILE_PORT;
    }
    let hash = name.bytes().fold(FNV_OFFSET, |hash, byte| {
        (hash ^ u32::from(byte)).wrapping_mul(FNV_PRIME)
    });
    20_000 + (hash % 40_000) as u16
}

/// Docker Compose leaks a whole mapping, such as `127.0.0.1:18789`, into the port's variable.
fn parse_port(text: &str) -> Option<u16> {
    let port = text.rsplit(':').next()?.parse().ok()?;
    (port > 0).then_some(port)
}

struct Finder<'a> {
    settings: &'a Settings,
    config: &'a Config,
    gateway: &'a Value,
    resolver: Resolver<'a>,
}

impl<'a> Finder<'a> {
    fn new(settings: &'a Settings, config: &'a Config) -> Finder<'a> {
        Finder {
            settings,
            config,
            gateway: &config.value["gateway"],
            resolver: Resolver::new(settings, config),
        }
    }

    /// One of our settings, or else a variable that OpenClaw has from its `.env` or configuration.
    fn variable(&self, name: &str) -> Option<String> {
        self.settings
            .get(name)
            .or_else(|| self.resolver.variable(name))
    }

    /// What a field of the configuration stands for, unless that is nothing.
    fn field(&self, value: &Value) -> Option<String> {
        let resolved = self.resolver.resolve_value(value)?;
        let text = resolved.trim();
        (!text.is_empty()).then(|| text.to_owned())
    }

    fn endpoint(&self, address: Address, secret: SharedSecret) -> Endpoint {
        let mut endpoint = Endpoint::new(address, &self.settings.state_dir());
        endpoint.secret = secret;
        if self
            .variable("OPENCLAW_ALLOW_INSECURE_PRIVATE_WS")
            .as_deref()
            == Some("1")
        {
            endpoint.private_names = PrivateNames::Any;
        }
        endpoint
    }

    /// The secrets in the configuration belong to its own gateway, so a chosen URL gets none of them.
    fn chosen(&self, address: Address) -> Result<Endpoint> {
        let mut endpoint = self.with_own_variables(address);
        endpoint.certificate = self.remote_certificate()?;
        Ok(endpoint)
    }

    fn with_own_variables(&self, address: Address) -> Endpoint {
        let token = self.variable("OPENCLAW_GATEWAY_TOKEN");
        let password = self.variable("OPENCLAW_GATEWAY_PASSWORD");
        self.endpoint(address, SharedSecret::new(token, password))
    }

    fn remote(&self, address: Address) -> Result<Endpoint> {
        let token = self
            .field(&self.gateway["remote"]["token"])
            .or_else(|| self.variable("OPENCLAW_GATEWAY_TOKEN"))
            .or_else(|| self.field(&self.gateway["auth"]["token"]));
        let password = self
            .variable("OPENCLAW_GATEWAY_PASSWORD")
            .or_else(|| self.field(&self.gateway["remote"]["password"]))
            .or_else(|| self.field(&self.gateway["auth"]["password"]));
        let mut endpoint = self.endpoint(address, SharedSecret::new(token, password));
        endpoint.certificate = self.remote_certificate()?;
        Ok(endpoint)
    }

    fn remote_certificate(&self) -> Result<Option<Fingerprint>> {
        let Some(text) = self.field(&self.gateway["remote"]["tlsFingerprint"]) else {
            return Ok(None);
        };
        let fingerprint = Fingerprint::parse(&text)
            .context("gateway.remote.tlsFingerprint is not a SHA-256 of 64 hex digits")?;
        Ok(Some(fingerprint))
    }

    fn local(&self) -> Endpoint {
        let scheme = if self.gateway["tls"]["enabled"] == true {
            Scheme::Tls
        } else {
            Scheme::Cleartext
        };
        let port = self.local_port();
        let address = Address::new(scheme, "127.0.0.1", port);
        let mut endpoint = self.endpoint(address, self.local_secret());
        if self.gateway["bind"] == "custom" {
            let host = self.field(&self.gateway["customBindHost"]);
            endpoint.fallback = host.map(|host| Address::new(scheme, &host, port));
        }
        if scheme == Scheme::Tls {
            endpoint.certificate = Fingerprint::of_pem_file(&self.local_certificate_path());
        }
        endpoint
    }

    fn local_port(&self) -> u16 {
        let from_variable = self.variable("OPENCLAW_GATEWAY_PORT");
        from_variable
            .and_then(|text| parse_port(&text))
            .or_else(|| parse_port(&self.gateway["port"].to_string()))
            .or_else(|| profile(self.settings).map(|name| profile_port(&name)))
            .unwrap_or(DEFAULT_PORT)
    }

    /// The gateway itself prefers its configuration to its environment, so we do too.
    fn local_secret(&self) -> SharedSecret {
        let find = |field: &str, variable: &str| {
            self.field(&self.gateway["auth"][field])
                .or_else(|| self.variable(variable))
                .or_else(|| self.field(&self.gateway["remote"][field]))
        };
        let token = find("token", "OPENCLAW_GATEWAY_TOKEN");
        let password = find("password", "OPENCLAW_GATEWAY_PASSWORD");
        match self.gateway["auth"]["mode"].as_str() {
            Some("none") => SharedSecret::NotNeeded,
            Some("token") => SharedSecret::new(token, None),
            Some("password" | "trusted-proxy") => SharedSecret::new(None, password),
            _ => SharedSecret::new(token, password),
        }
    }

    fn local_certificate_path(&self) -> PathBuf {
        match self.field(&self.gateway["tls"]["certPath"]) {
            Some(path) => settings::expand(&path, &home::home(self.settings)),
            None => self.config.dir.join("gateway/tls/gateway-cert.pem"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_profile_has_the_port_that_openclaw_gives_it() {
        assert_eq!(profile_port("work"), 41984);
        assert_eq!(profile_port("dev"), 19001);
    }

    #[test]
    fn a_port_may_follow_a_host() {
        assert_eq!(parse_port("19002"), Some(19002));
        assert_eq!(parse_port("[::1]:19002"), Some(19002));
        assert_eq!(parse_port("0"), None);
        assert_eq!(parse_port("null"), None);
    }
}
