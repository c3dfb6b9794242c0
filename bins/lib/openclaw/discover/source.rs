//! Whether the sessions are read from OpenClaw's files, or through its gateway.
//!
//! The files lose nothing, so the gateway is chosen only where they are not, or may be stale.

use std::path::Path;
use std::rc::Rc;

use anyhow::{Context, Result, anyhow};

use super::agents::{self, AGENTS_DIR};
use super::config::Config;
use super::home;
use crate::config::choice;
use crate::config::settings::Settings;
use crate::openclaw::gateway::client::{Address, Endpoint};
use crate::openclaw::remote::RemoteGateway;

#[derive(Clone, Copy, PartialEq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
enum Choice {
    Auto,
    Files,
    Gateway,
}

/// Why the gateway is read although no path names it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reason {
    Chosen,
    PostgreSql,
    Remote,
    NoFiles,
}

impl Reason {
    fn words(self) -> &'static str {
        match self {
            Reason::Chosen => "OC_SOURCE says so",
            Reason::PostgreSql => "the sessions are in PostgreSQL",
            Reason::Remote => "it is on another machine",
            Reason::NoFiles => "there is no OpenClaw here",
        }
    }
}

fn choice(settings: &Settings) -> Result<Choice> {
    match settings.get("OC_SOURCE") {
        Some(name) => choice::parse(&name).map_err(|error| anyhow!("OC_SOURCE: {error}")),
        None => Ok(Choice::Auto),
    }
}

/// Whether the user has asked for the gateway, even over the paths in the settings.
pub(super) fn is_gateway_chosen(settings: &Settings) -> Result<bool> {
    Ok(choice(settings)? == Choice::Gateway)
}

/// `None` if the files are to be read. `config` is that of the state directory.
pub(super) fn reason_for_gateway(settings: &Settings, config: &Config) -> Result<Option<Reason>> {
    match choice(settings)? {
        Choice::Files => return Ok(None),
        Choice::Gateway => return Ok(Some(Reason::Chosen)),
        Choice::Auto => {}
    }
    let has_config = !config.value.is_null();
    let url = settings.get("OPENCLAW_GATEWAY_URL");
    let has_gateway = has_config || url.is_some();
    if has_gateway && (config.uses_postgresql() || agents::point_to_postgresql(&config.dir)) {
        return Ok(Some(Reason::PostgreSql));
    }
    let Some(url) = url else {
        let is_remote = config.has_remote_gateway() && config.has_remote_url();
        return Ok(is_remote.then_some(Reason::Remote));
    };
    let has_agents = config.dir.join(AGENTS_DIR).is_dir();
    if !has_agents && (!has_config || config.has_remote_gateway()) {
        return Ok(Some(Reason::NoFiles));
    }
    // A state directory that is named beside a URL is that gateway's, mounted here.
    let is_mounted = has_agents && settings.get("OPENCLAW_STATE_DIR").is_some();
    let is_elsewhere = Address::parse(&url).is_ok_and(|address| !address.is_loopback());
    Ok((is_elsewhere && !is_mounted).then_some(Reason::Remote))
}

/// The gateway that the settings lead to.
pub(super) fn own_gateway(settings: &Settings, reason: Reason) -> Result<Rc<RemoteGateway>> {
    let endpoint = Endpoint::find(settings)?.with_context(|| {
        let state_dir = home::state_dir(settings);
        format!(
            "OC_SOURCE is gateway, and {} has no openclaw.json: run `oc-monitor setup --gateway URL`",
            state_dir.display()
        )
    })?;
    let reason = Some(reason.words());
    Ok(RemoteGateway::new(endpoint.address, reason, settings))
}

/// Whether a path is a gateway's URL, or stands for one of its agents.
pub fn is_gateway(path: &Path) -> bool {
    let text = path.to_string_lossy().to_ascii_lowercase();
    let schemes = ["ws://", "wss://", "http://", "https://"];
    schemes.iter().any(|scheme| text.starts_with(scheme))
}

/// The gateway at a URL that was given in place of a path.
pub(super) fn named_gateway(url: &Path, settings: &Settings) -> Result<Rc<RemoteGateway>> {
    let url = url.to_string_lossy();
    anyhow::ensure!(
        !url.contains(['@', '?', '#']),
        "give the gateway's URL with no password, query or fragment: its secret goes in \
         OPENCLAW_GATEWAY_TOKEN or OPENCLAW_GATEWAY_PASSWORD"
    );
    Ok(RemoteGateway::new(Address::parse(&url)?, None, settings))
}
