//! Reaching the broker.
//!
//! The client library would reconnect by itself, and then send what it had buffered, although earlier
//! messages may have been lost with the old connection. That would break their order. So
//! [`Broker::with_link`] ends with its connection, and the caller starts again from what it knows.

use std::fmt::Display;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use async_nats::{
    Client, ConnectError, ConnectErrorKind, ConnectOptions, Event, ServerAddr, ServerError,
    jetstream,
};
use oc::config::settings::{self, Settings};
use oc::sys::cli::Transient;
use oc::sys::time::DAY;
use oc::text::percent_decoded;
use tokio::sync::mpsc;

use crate::subjects::Host;

/// A connection that has died in silence is noticed after three of these.
const PING_EVERY: Duration = Duration::from_secs(20);
/// How long the broker may take to answer. A full window of large records may be ahead on a slow line.
const PATIENCE: Duration = Duration::from_secs(60);
const BAD_URL: &str = "NATS_URL is not valid: write it as nats://HOST:PORT or tls://HOST:PORT, \
    with any USER:PASSWORD@ before the host, and a sign in the password as %2F or the like";

/// Why the broker cannot be used.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Fault {
    /// It may well pass.
    #[error("{0}")]
    Away(String),
    /// The broker does not accept us, or we do not accept its certificate.
    #[error("{0}")]
    Refused(String),
}

impl Fault {
    /// For `map_err`, on a call that failed while trying `to` do something.
    pub fn while_trying<E: Display>(to: &str) -> impl Fn(E) -> Fault {
        move |error| Fault::Away(format!("cannot {to}: {error}"))
    }

    /// The error that ends the program. The mistake may be mended on the broker, so a supervisor
    /// is to try again.
    pub fn into_fatal(self) -> Error {
        Transient(self.to_string()).into()
    }
}

/// One connection.
pub struct Link {
    pub client: Client,
    pub jetstream: jetstream::Context,
}

pub struct Broker {
    /// These have no login in them, so they may be shown.
    servers: Vec<ServerAddr>,
    options: ConnectOptions,
    is_for_host: bool,
}

impl Broker {
    pub fn for_collector(settings: &Settings) -> Result<Broker> {
        // It fails only if a provider is installed already.
        let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
        let urls = settings.require("NATS_URL", "the broker, such as tls://nats.example.com")?;
        let mut options = ConnectOptions::new().ping_interval(PING_EVERY);
        let mut servers = Vec::new();
        for url in urls.split(',') {
            let server = parse_url(url.trim()).context(BAD_URL)?;
            // Otherwise the start of a password with a comma would be taken for a server.
            let follows_bare_name = server.has_user_pass() && !url.contains("://");
            ensure!(servers.is_empty() || !follows_bare_name, BAD_URL);
            options = with_login_of(&server, options);
            servers.push(without_login(server)?);
        }
        options = with_creds(settings, options)?;
        options = with_certificates(settings, options)?;
        Ok(Broker {
            servers,
            options,
            is_for_host: false,
        })
    }

    pub fn for_host(settings: &Settings, host: &Host) -> Result<Broker> {
        let mut broker = Broker::for_collector(settings)?;
        broker.options = broker.options.custom_inbox_prefix(host.inbox());
        broker.is_for_host = true;
        Ok(broker)
    }

    /// `host:port`, for a person.
    pub fn address(&self) -> String {
        let address = |server: &ServerAddr| format!("{}:{}", server.host(), server.port());
        let addresses: Vec<String> = self.servers.iter().map(address).collect();
        addresses.join(", ")
    }

    /// Connects, and does `work` until that ends or the connection does. An error that is the
    /// broker's doing is a [`Fault`].
    pub fn with_link<T>(&self, work: impl AsyncFnOnce(Link) -> Result<T>) -> Result<T> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let result = runtime.block_on(async {
            let (faults, mut first_fault) = mpsc::channel(1);
            let link = self.connect(faults).await?;
            tokio::select! {
                biased;
                Some(fault) = first_fault.recv() => Err(fault.into()),
                result = work(link) => result,
            }
        });
        // This ends the client's tasks, without waiting for a look-up of a name that hangs.
        runtime.shutdown_background();
        result.map_err(|error| self.named_in(error))
    }

    fn named_in(&self, error: Error) -> Error {
        let named = |text: String| format!("the broker at {}: {text}", self.address());
        match error.downcast() {
            Ok(Fault::Away(text)) => Fault::Away(named(text)).into(),
            Ok(Fault::Refused(text)) => Fault::Refused(named(text)).into(),
            Err(error) => error,
        }
    }

    async fn connect(&self, faults: mpsc::Sender<Fault>) -> Result<Link, Fault> {
        let has_connected = Arc::new(AtomicBool::new(false));
        let pause_before_attempt = {
            let has_connected = has_connected.clone();
            move |_attempts| {
                if has_connected.load(Ordering::Relaxed) {
                    DAY
                } else {
                    Duration::ZERO
                }
            }
        };
        let is_for_host = self.is_for_host;
        let on_event = move |event| {
            if let Some(fault) = fault_in(event, is_for_host) {
                faults.try_send(fault).ok();
            }
            std::future::ready(())
        };
        let options = self.options.clone();
        let client = options
            .reconnect_delay_callback(pause_before_attempt)
            .event_callback(on_event)
            .connect(&self.servers[..])
            .await
            .map_err(|error| fault_of_connecting(&error))?;
        has_connected.store(true, Ordering::Relaxed);
        let mut jetstream = jetstream::new(client.clone());
        jetstream.set_timeout(PATIENCE);
        Ok(Link { client, jetstream })
    }
}

/// A URL with a path is refused, since that is most likely the rest of a password.
fn parse_url(url: &str) -> Option<ServerAddr> {
    let server: ServerAddr = url.parse().ok()?;
    let parts = server.clone().into_inner();
    let has_more =
        !matches!(parts.path(), "" | "/") || parts.query().is_some() || parts.fragment().is_some();
    if has_more || !parts.has_host() || server.is_websocket() {
        return None;
    }
    Some(server)
}

/// As for NATS's own programs, a user without a password is a token.
fn with_login_of(server: &ServerAddr, options: ConnectOptions) -> ConnectOptions {
    match (server.username(), server.password()) {
        (Some(user), Some(password)) => {
            options.user_and_password(percent_decoded(user), percent_decoded(password))
        }
        (Some(token), None) => options.token(percent_decoded(token)),
        (None, _) => options,
    }
}

fn without_login(server: ServerAddr) -> Result<ServerAddr> {
    let mut url = server.into_inner();
    url.set_password(None)
        .and_then(|()| url.set_username(""))
        .map_err(|()| anyhow!(BAD_URL))?;
    Ok(ServerAddr::from_url(url)?)
}

/// No error quotes the setting, since somebody may have put the secret there in place of its path.
fn with_creds(settings: &Settings, options: ConnectOptions) -> Result<ConnectOptions> {
    let Some(path) = settings.place("NATS_CREDS") else {
        return Ok(options);
    };
    let Ok(Some(text)) = settings::read_optional(&path) else {
        bail!("NATS_CREDS names no file that can be read: set it to the path of a .creds file");
    };
    let text = text.replace("\r\n", "\n");
    let mut lines = text.lines().map(str::trim);
    let seed = lines.find(|line| line.starts_with("SU"));
    match (options.clone().credentials(&format!("{text}\n")), seed) {
        (Ok(options), _) => Ok(options),
        (Err(_), Some(seed)) if !text.contains("USER JWT") => Ok(options.nkey(seed.to_owned())),
        (Err(_), _) => bail!(
            "{} holds neither a user's JWT and seed nor a seed alone: correct NATS_CREDS",
            path.display()
        ),
    }
}

fn with_certificates(settings: &Settings, mut options: ConnectOptions) -> Result<ConnectOptions> {
    if let Some(authority) = existing("NATS_CA", settings.place("NATS_CA"))? {
        options = options.add_root_certificates(authority);
    }
    let certificate = existing("NATS_CERT", settings.place("NATS_CERT"))?;
    let key = existing("NATS_KEY", settings.place("NATS_KEY"))?;
    match (certificate, key) {
        (Some(certificate), Some(key)) => Ok(options.add_client_certificate(certificate, key)),
        (None, None) => Ok(options),
        _ => bail!("NATS_CERT and NATS_KEY go together: set both, or neither"),
    }
}

fn existing(setting: &str, path: Option<PathBuf>) -> Result<Option<PathBuf>> {
    ensure!(
        path.as_ref().is_none_or(|path| path.is_file()),
        "{setting} names no file: set it to the path of a PEM file"
    );
    Ok(path)
}

fn fault_of_connecting(error: &ConnectError) -> Fault {
    match error.kind() {
        ConnectErrorKind::AuthorizationViolation | ConnectErrorKind::Authentication => {
            Fault::Refused("the login was refused: correct NATS_URL or NATS_CREDS".to_owned())
        }
        _ if error.kind() == ConnectErrorKind::Tls || is_tls_failure(error) => Fault::Refused(
            format!("{error}: correct NATS_URL, or NATS_CA, NATS_CERT and NATS_KEY"),
        ),
        _ => Fault::Away(format!(
            "cannot connect: {error}: start the broker, or correct NATS_URL"
        )),
    }
}

/// The library reports a failed handshake as an error of I/O.
fn is_tls_failure(error: &ConnectError) -> bool {
    let source = std::error::Error::source(error);
    let io_error = source.and_then(|source| source.downcast_ref::<std::io::Error>());
    io_error.is_some_and(|error| error.kind() == std::io::ErrorKind::InvalidData)
}

fn fault_in(event: Event, is_for_host: bool) -> Option<Fault> {
    match event {
        Event::Disconnected | Event::Closed => Some(Fault::Away("the connection was lost".into())),
        Event::ServerError(ServerError::Other(text))
            if text.starts_with("Permissions Violation") =>
        {
            // A host tries to make a stream that is missing, and it is right that it may not.
            if is_for_host && text.contains("\"$JS.API.") {
                return None;
            }
            let advice = "correct OC_HOST, or this user's permissions; `man oc-nats` has them";
            Some(Fault::Refused(format!("{text}: {advice}")))
        }
        _ => None,
    }
}
