//! What can go wrong with a gateway. No error holds a secret.

use std::time::Duration;

use crate::sys::time::brief;

/// The messages speak of the gateway as "it", to follow words that say which gateway.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum GatewayError {
    #[error("nothing listens there")]
    NotListening,
    #[error("it cannot be reached: {0}")]
    Unreachable(String),
    #[error("it is still starting")]
    Starting,
    #[error("the connection was lost")]
    Closed,
    #[error("it has not answered for {}", brief(*.0))]
    Silent(Duration),

    #[error(
        "there is no token or password for it: set OPENCLAW_GATEWAY_TOKEN or OPENCLAW_GATEWAY_PASSWORD"
    )]
    NoCredentials,
    #[error(
        "it refused the login ({reason}): set OPENCLAW_GATEWAY_TOKEN or OPENCLAW_GATEWAY_PASSWORD \
         to what the gateway has in gateway.auth"
    )]
    LoginRefused { reason: String },
    #[error(
        "it wants this machine approved: on the gateway's host, run `openclaw devices approve \
         {request_id}`. After 5 minutes, `openclaw devices list` shows a new id to use"
    )]
    PairingRequired { request_id: String },
    #[error("it did not grant {scope}: see `openclaw devices list` on the gateway's host")]
    MissingScope { scope: &'static str },
    #[error(
        "ws:// would send its secret in clear to a public host: use wss://, an SSH tunnel or a private address"
    )]
    PublicCleartext,
    #[error(
        "its TLS certificate is not trusted ({0}): if it is self-signed, put its SHA-256 in \
         gateway.remote.tlsFingerprint in openclaw.json"
    )]
    Certificate(String),
    #[error("the key for it cannot be used: {0}")]
    DeviceFile(String),

    #[error("it answered with HTTP {0}, not with a WebSocket: check the address and any proxy")]
    NotWebSocket(u16),
    #[error("it speaks protocol {0}, and oc speaks 3 to 5: upgrade the older of the two")]
    UnknownProtocol(u64),
    #[error("it sent something that oc cannot read ({0}): check the address, or upgrade oc")]
    Malformed(String),
    #[error("it sent a frame of over {limit_mib} MiB, which is more than oc takes")]
    TooLarge { limit_mib: usize },

    #[error("it refused {method}: {message}")]
    CallRefused {
        method: &'static str,
        code: String,
        message: String,
    },
    #[error("it did not answer {method} within {}", brief(*.waited))]
    CallTimedOut {
        method: &'static str,
        waited: Duration,
    },
}

/// What an error says about the gateway, and so when to try again.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// It is not there, and may be back at any moment.
    Absent,
    /// It turned our secret down. Repeated tries would get this address locked out.
    Unauthorized,
    /// We cannot work with it until somebody approves, corrects or upgrades something.
    Unusable,
}

impl GatewayError {
    pub fn fault(&self) -> Fault {
        match self {
            GatewayError::NotListening
            | GatewayError::Unreachable(_)
            | GatewayError::Starting
            | GatewayError::Closed
            | GatewayError::Silent(_)
            | GatewayError::CallTimedOut { .. } => Fault::Absent,
            GatewayError::NoCredentials | GatewayError::LoginRefused { .. } => Fault::Unauthorized,
            GatewayError::PairingRequired { .. }
            | GatewayError::MissingScope { .. }
            | GatewayError::PublicCleartext
            | GatewayError::Certificate(_)
            | GatewayError::DeviceFile(_)
            | GatewayError::NotWebSocket(_)
            | GatewayError::UnknownProtocol(_)
            | GatewayError::Malformed(_)
            | GatewayError::TooLarge { .. }
            | GatewayError::CallRefused { .. } => Fault::Unusable,
        }
    }
}
