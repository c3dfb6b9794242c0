//! Logging in: the gateway sends a challenge, we send `connect`, and it answers with a hello.
//!
//! A peer that the gateway sees on loopback needs only the shared secret. Any other gets no scopes
//! with that alone: it must also sign the challenge with a [`Device`] key that the owner approves.

use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::{Value, json};

use super::device::{Device, DeviceKey};
use super::endpoint::SharedSecret;
use super::frame::{self, Frame, Refusal};
use super::socket::{CONNECT_TIMEOUT, Incoming, Socket};
use super::{Endpoint, GatewayError, Scope};
use crate::text;

/// What a gateway speaks until 2026.5.
const OLD_PROTOCOL: u64 = 3;
const PROTOCOLS: std::ops::RangeInclusive<u64> = OLD_PROTOCOL..=5;
/// Both the id and the mode. The gateway takes only those on its own lists.
const CLIENT: &str = "cli";
const ROLE: &str = "operator";
const REQUEST_ID: &str = "connect";
/// The most characters of the gateway's own words that an error quotes.
const LONGEST_QUOTE: usize = 200;

/// What a gateway says of itself when it lets us in.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Hello {
    pub version: String,
    pub protocol: u64,
    pub scopes: Vec<String>,
    /// It changes at every restart. 2026.7 has none.
    pub boot_id: Option<String>,
    /// The age of the process, which a restart within the process does not reset.
    pub uptime: Option<Duration>,
}

impl Hello {
    /// 2026.2 and 2026.3 cannot tell of logins, and 2026.4 answers nothing else while it loads
    /// its providers' plugins for the question, which can take twenty seconds.
    pub fn can_be_asked_for_quotas(&self) -> bool {
        self.protocol > OLD_PROTOCOL
    }

    /// Until 2026.4.7 a request to compact writes no summary, and cuts the transcript to 400 lines.
    pub fn compacts_by_summary(&self) -> bool {
        const FIRST_RELEASE: [u32; 3] = [2026, 4, 7];
        self.protocol > OLD_PROTOCOL || self.release_numbers().ge(FIRST_RELEASE)
    }

    pub fn keeps_sessions_in_files(&self) -> bool {
        const FIRST_WITH_SQLITE: [u32; 2] = [2026, 8];
        self.release_numbers().lt(FIRST_WITH_SQLITE)
    }

    fn release_numbers(&self) -> impl Iterator<Item = u32> {
        let parts = self.version.split(['.', '-']);
        parts.map_while(|part| part.parse().ok())
    }
}

pub(super) struct LoggedIn {
    pub(super) socket: Socket,
    pub(super) hello: Hello,
    device_token: Option<String>,
}

/// Logs in with the weakest credential that we have, and pairs if the gateway wants that.
pub(super) fn log_in(endpoint: &Endpoint, scope: Scope) -> Result<LoggedIn, GatewayError> {
    let has_secret = endpoint.secret != SharedSecret::Unknown;
    if let Some(device) = Device::load(endpoint, scope)?
        && let Some(token) = device.token()
    {
        let auth = json!({ "deviceToken": token });
        match attempt(Socket::open(endpoint)?, scope, auth, Some(&device.key)) {
            // The owner has revoked the token, and the shared secret can ask for another.
            Err(GatewayError::LoginRefused { .. }) if has_secret => {}
            outcome => return outcome,
        }
    }
    let auth = match &endpoint.secret {
        SharedSecret::Unknown => return Err(GatewayError::NoCredentials),
        SharedSecret::NotNeeded => json!({}),
        SharedSecret::Known { token, password } => secret_auth(token, password),
    };

    let mut socket = Socket::open(endpoint)?;
    if socket.address.is_loopback() && endpoint.secret != SharedSecret::NotNeeded {
        match attempt(socket, scope, auth.clone(), None) {
            // A port that Docker publishes is loopback to us, but the gateway sees the bridge.
            Err(GatewayError::MissingScope { .. }) => socket = Socket::open(endpoint)?,
            outcome => return outcome,
        }
    }
    let mut device = Device::load_or_create(endpoint, scope)?;
    let mut logged_in = attempt(socket, scope, auth, Some(&device.key))?;
    if let Some(token) = logged_in.device_token.take() {
        device.save_token(token)?;
    }
    Ok(logged_in)
}

fn secret_auth(token: &Option<String>, password: &Option<String>) -> Value {
    let mut auth = json!({});
    if let Some(token) = token {
        auth["token"] = json!(token);
    }
    if let Some(password) = password {
        auth["password"] = json!(password);
    }
    auth
}

#[derive(Deserialize)]
struct Challenge {
    nonce: String,
    /// The gateway's clock. Signing it makes our own clock irrelevant.
    ts: u64,
}

fn attempt(
    mut socket: Socket,
    scope: Scope,
    auth: Value,
    key: Option<&DeviceKey>,
) -> Result<LoggedIn, GatewayError> {
    let challenge = wait_for(&mut socket, |frame| match frame {
        Frame::Event { name, payload } if name == "connect.challenge" => Some(payload),
        _ => None,
    })?;
    let challenge: Challenge = frame::decode(challenge.get())?;
    let mut params = json!({
        "minProtocol": PROTOCOLS.start(),
        "maxProtocol": PROTOCOLS.end(),
        "role": ROLE,
        "scopes": [scope.name()],
        "caps": scope.capabilities(),
        "client": {
            "id": CLIENT,
            "mode": CLIENT,
            "version": env!("CARGO_PKG_VERSION"),
            "platform": std::env::consts::OS,
        },
        "auth": auth,
    });
    if scope == Scope::Read {
        // The owner sees this name when asked to approve. A connection that can send goes without,
        // because 2026.7 renames a session after whoever sends to it.
        params["client"]["displayName"] = json!("oc");
    }
    if let Some(key) = key {
        params["device"] = proof(key, scope, &auth, &challenge, std::env::consts::OS);
    }
    socket.queue(frame::request(REQUEST_ID, "connect", &params))?;
    socket.flush()?;

    let answer = wait_for(&mut socket, |frame| match frame {
        Frame::Reply { id, answer } if id == REQUEST_ID => Some(answer),
        _ => None,
    })?;
    match answer {
        Ok(payload) => accept(socket, scope, frame::decode(payload.get())?),
        Err(refusal) => Err(explain(&refusal, &auth)),
    }
}

fn wait_for<T>(socket: &mut Socket, pick: impl Fn(Frame) -> Option<T>) -> Result<T, GatewayError> {
    let deadline = Instant::now() + CONNECT_TIMEOUT;
    while Instant::now() < deadline {
        if let Incoming::Frame(frame) = socket.read()?
            && let Some(picked) = pick(frame)
        {
            return Ok(picked);
        }
    }
    Err(GatewayError::Silent(CONNECT_TIMEOUT))
}

/// The `device` of a `connect` request. A token is signed along with the rest, and a password is not.
fn proof(
    key: &DeviceKey,
    scope: Scope,
    auth: &Value,
    challenge: &Challenge,
    platform: &str,
) -> Value {
    let Challenge { nonce, ts } = challenge;
    let id = key.id();
    let scope = scope.name();
    let token = auth["token"].as_str().or(auth["deviceToken"].as_str());
    let token = token.unwrap_or_default();
    let signed =
        format!("v3|{id}|{CLIENT}|{CLIENT}|{ROLE}|{scope}|{ts}|{token}|{nonce}|{platform}|");
    json!({
        "id": id,
        "publicKey": key.public_key(),
        "signature": key.sign(&signed),
        "signedAt": ts,
        "nonce": nonce,
    })
}

fn accept(socket: Socket, scope: Scope, payload: Value) -> Result<LoggedIn, GatewayError> {
    let Some(protocol) = payload["protocol"].as_u64() else {
        let what = "its hello names no protocol";
        return Err(GatewayError::Malformed(what.to_owned()));
    };
    if !PROTOCOLS.contains(&protocol) {
        return Err(GatewayError::UnknownProtocol(protocol));
    }
    let string = |value: &Value| value.as_str().map(str::to_owned);
    let scopes = payload["auth"]["scopes"].as_array().into_iter().flatten();
    let uptime = payload["snapshot"]["uptimeMs"].as_u64();
    let hello = Hello {
        version: quote(payload["server"]["version"].as_str().unwrap_or("unknown")),
        protocol,
        scopes: scopes.filter_map(string).collect(),
        boot_id: string(&payload["server"]["bootId"]),
        uptime: uptime.map(Duration::from_millis),
    };
    // The gateway says hello even when it grants nothing.
    if !scope.is_among(&hello.scopes) {
        socket.close();
        return Err(GatewayError::MissingScope {
            scope: scope.name(),
        });
    }
    Ok(LoggedIn {
        socket,
        hello,
        device_token: string(&payload["auth"]["deviceToken"]),
    })
}

fn explain(refusal: &Refusal, auth: &Value) -> GatewayError {
    let details = &refusal.details;
    let detail_code = details["code"].as_str().unwrap_or_default();
    if refusal.code == "UNAVAILABLE" {
        return GatewayError::Starting;
    }
    if let Some(protocol) = details["expectedProtocol"].as_u64() {
        return GatewayError::UnknownProtocol(protocol);
    }
    if detail_code == "PAIRING_REQUIRED"
        && let Some(id) = details["requestId"].as_str()
        // A person will paste it into a shell.
        && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    {
        let request_id = quote(id);
        return GatewayError::PairingRequired { request_id };
    }

    // The advice that follows in brackets is about OpenClaw's own command.
    let mut reason = match refusal.message.split_once(" (") {
        Some((reason, _advice)) => reason.to_owned(),
        None => refusal.message.clone(),
    };
    let sent = auth.as_object().into_iter().flat_map(|auth| auth.values());
    for secret in sent.filter_map(Value::as_str) {
        reason = reason.replace(secret, "***");
    }
    let reason = quote(&reason);
    if refusal.code == "INVALID_REQUEST" && detail_code.is_empty() {
        GatewayError::CallRefused {
            method: "connect",
            code: refusal.code.clone(),
            message: reason,
        }
    } else {
        GatewayError::LoginRefused { reason }
    }
}

/// The gateway's words, fit for one line of ours.
pub(super) fn quote(words: &str) -> String {
    text::cut(&text::one_line(words), LONGEST_QUOTE).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// 2026.9.6 accepted this very proof.
    #[test]
    fn a_proof_is_what_a_real_gateway_accepted() {
        let key = DeviceKey::from_seed(&[1; 32]).unwrap();
        let challenge = Challenge {
            nonce: "af18cafc-0ae8-466c-a05c-12e33da1915e".to_owned(),
            ts: 1_798_268_438_206,
        };
        let auth = json!({ "token": "made-up-gateway-token-0000" });
        let proof = proof(&key, Scope::Read, &auth, &challenge, "linux");
        assert_eq!(
            proof["signature"],
            "ArMHe_NjDo8yNi_NRPj9t06_VVgML76JOL-7k8p4xGnzLQ83m8mXp8paQ3NvevPqon8GXDpcmz2Zj0aVdWdLDA"
        );
        assert!(proof["id"].as_str().unwrap().starts_with("34750f98"));
        assert!(proof["publicKey"].as_str().unwrap().starts_with("iojj3XQJ"));
    }

    #[test]
    fn a_refusal_that_quotes_our_secret_is_shown_without_it() {
        let refusal = Refusal {
            code: "INVALID_REQUEST".to_owned(),
            message: "unauthorized: hunter2 is wrong (try another)".to_owned(),
            details: json!({ "code": "AUTH_PASSWORD_MISMATCH" }),
        };
        let reason = "unauthorized: *** is wrong".to_owned();
        assert_eq!(
            explain(&refusal, &json!({ "password": "hunter2" })),
            GatewayError::LoginRefused { reason }
        );
    }
}
