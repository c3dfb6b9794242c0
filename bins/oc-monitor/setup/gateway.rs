//! `setup --gateway`: pairing with a gateway, so that its shared secret need not be kept.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use oc::config::settings::Settings;
use oc::openclaw::gateway::client::{self, Address, Endpoint, GatewayError, Hello, Scope};
use oc::sys::time::MINUTE;
use oc::warn;

use super::{file, is_interactive, read_answer};
use crate::console::say;
use crate::service::GATEWAY_SECRETS;
use crate::sink::Values;
use crate::stages;

const URL_SETTING: &str = "OPENCLAW_GATEWAY_URL";
const TIME_TO_APPROVE: Duration = MINUTE.saturating_mul(15);

pub fn run(url: &str, settings: &Settings) -> Result<()> {
    ensure!(
        !url.contains(['@', '?', '#']),
        "give the gateway's URL with no password, query or fragment: its secret is asked for apart"
    );
    let address = Address::parse(url)?;
    if is_known_to_openclaw(&address, settings) {
        return say(format!(
            "oc reaches {address} already, through openclaw.json, so there is nothing to save"
        ));
    }

    let mut endpoint = Endpoint::at(address.clone(), settings)?;
    let unusable = || format!("cannot use the gateway at {address}");
    let hello = log_in(&mut endpoint, Scope::Read).with_context(unusable)?;
    if stages::may_control_gateway(settings) {
        say("orders and the policy's stops take a second key, which can do everything")?;
        log_in(&mut endpoint, Scope::Admin).with_context(unusable)?;
    }
    let path = Settings::path();
    let values = Values::from([(URL_SETTING.to_owned(), url.trim().to_owned())]);
    file::save(&path, &values)?;

    let has_saved_secret = GATEWAY_SECRETS.iter().any(|name| settings.is_saved(name));
    if !has_saved_secret && !is_paired(&address, settings) {
        warn!(
            "a gateway on this machine does not pair, so oc needs its secret each time: \
             put OPENCLAW_GATEWAY_TOKEN or OPENCLAW_GATEWAY_PASSWORD in {}",
            path.display()
        );
    }
    say(format!(
        "reached OpenClaw {} at {address}, and saved {}\nnext: oc-monitor restart",
        hello.version,
        path.display()
    ))
}

/// A saved URL gets none of the secrets in `openclaw.json`, so saving this one would only do harm.
fn is_known_to_openclaw(address: &Address, settings: &Settings) -> bool {
    let Ok(Some(found)) = Endpoint::find(settings) else {
        return false;
    };
    settings.get(URL_SETTING).is_none()
        && found.address == *address
        && client::examine(&found, Scope::Read).is_ok()
}

/// Asks for the secret only if the gateway is there and nothing that we have will do.
fn log_in(endpoint: &mut Endpoint, scope: Scope) -> Result<Hello> {
    client::probe(endpoint)?;
    match pair(endpoint, scope) {
        Err(GatewayError::NoCredentials) => {}
        // A key that the owner has revoked is no reason to give up.
        Err(GatewayError::LoginRefused { .. }) if is_interactive() => {}
        outcome => return Ok(outcome?),
    }
    *endpoint = endpoint.clone().with_secret(&ask_for_secret()?);
    Ok(pair(endpoint, scope)?)
}

fn pair(endpoint: &Endpoint, scope: Scope) -> Result<Hello, GatewayError> {
    client::pair(endpoint, scope, TIME_TO_APPROVE, |request_id| {
        // If nobody reads our output, the last line of the setup reports that.
        let _ = say(format!(
            "on the gateway's host, run:\n  openclaw devices approve {request_id}\nwaiting for that"
        ));
    })
}

fn ask_for_secret() -> Result<String> {
    let secret = if is_interactive() {
        rpassword::prompt_password("The gateway's token or password (it is not saved): ")?
    } else {
        read_answer()?
    };
    ensure!(
        !secret.trim().is_empty(),
        "no secret: give it on standard input, or in OPENCLAW_GATEWAY_TOKEN or OPENCLAW_GATEWAY_PASSWORD"
    );
    Ok(secret)
}

/// Whether the gateway has given this machine a device token.
fn is_paired(address: &Address, settings: &Settings) -> bool {
    let without_secret = Endpoint::new(address.clone(), &settings.state_dir());
    client::examine(&without_secret, Scope::Read) != Err(GatewayError::NoCredentials)
}
