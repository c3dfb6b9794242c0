//! Single visits to a gateway: is it there, does it let us in, and pairing with it.

use std::io::{BufRead, BufReader, Read, Write};
use std::time::{Duration, Instant};

use super::socket::{Socket, Stream};
use super::{Endpoint, Fault, GatewayError, Hello, Scope, login};

/// How often a pairing request is asked after. Waiting for approval is no failed login.
const PAIRING_POLL: Duration = Duration::from_secs(2);
const LONGEST_STATUS_LINE: u64 = 256;

/// Whether a gateway answers at all. It needs no secret.
pub fn probe(endpoint: &Endpoint) -> Result<(), GatewayError> {
    match ask_for_health(endpoint) {
        // A proxy may pass WebSockets and nothing else.
        Err(GatewayError::Closed) => Socket::open(endpoint).map(Socket::close),
        outcome => outcome,
    }
}

/// Unlike a WebSocket that does not log in, this leaves no line in the gateway's log.
fn ask_for_health(endpoint: &Endpoint) -> Result<(), GatewayError> {
    let mut stream = Stream::open(endpoint)?;
    let host = stream.address.authority();
    let request = format!("GET /healthz HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n");
    stream.transport.write_all(request.as_bytes())?;
    stream.transport.flush()?;

    let mut status_line = Vec::new();
    BufReader::new(stream.transport.take(LONGEST_STATUS_LINE))
        .read_until(b'\n', &mut status_line)?;
    match String::from_utf8_lossy(&status_line).split(' ').nth(1) {
        None => Err(GatewayError::Closed),
        Some(status @ ("502" | "503" | "504")) => {
            Err(GatewayError::Unreachable(format!("HTTP {status}")))
        }
        Some(_) => Ok(()),
    }
}

/// Logs in once, and returns the gateway's version and the scopes that it granted.
pub fn examine(endpoint: &Endpoint, scope: Scope) -> Result<Hello, GatewayError> {
    let logged_in = login::log_in(endpoint, scope)?;
    logged_in.socket.close();
    Ok(logged_in.hello)
}

/// Like [`examine`], but waits up to `patience` for the gateway's owner to approve this machine.
///
/// `announce` gets the id for `openclaw devices approve`, and again whenever an expired request is
/// replaced. Once it has been called and this has succeeded, the shared secret is not needed again.
pub fn pair(
    endpoint: &Endpoint,
    scope: Scope,
    patience: Duration,
    mut announce: impl FnMut(&str),
) -> Result<Hello, GatewayError> {
    let began = Instant::now();
    let mut announced = None;
    loop {
        let error = match examine(endpoint, scope) {
            Ok(hello) => return Ok(hello),
            Err(error) => error,
        };
        match &error {
            GatewayError::PairingRequired { request_id } => {
                if announced.as_ref() != Some(request_id) {
                    announce(request_id);
                    announced = Some(request_id.clone());
                }
            }
            // A restart does not end the wait.
            _ if announced.is_some() && error.fault() == Fault::Absent => {}
            _ => return Err(error),
        }
        if began.elapsed() >= patience {
            return Err(error);
        }
        std::thread::sleep(PAIRING_POLL);
    }
}
