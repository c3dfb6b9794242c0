//! For `doctor`: would an order from the phone be heard, and could it be carried out?

use anyhow::{Result, bail, ensure};
use oc::config::fleet;
use oc::config::settings::Settings;
use oc::openclaw::discover::secrets;
use oc::openclaw::gateway::client::{self, Endpoint, Fault, Scope};
use oc::telegram::owners::Owners;
use oc::text::plural;

/// Says who may give orders. Returns `None` if nobody is meant to.
pub fn examine(settings: &Settings) -> Result<Option<String>> {
    // A list that is wrong is reported with the other settings.
    let owners = Owners::load(settings).unwrap_or_default();
    let is_host = fleet::is_host(settings);
    let (is_meant, setting) = if is_host {
        (fleet::accepts_orders(settings), "OC_FLEET_ORDERS")
    } else {
        (!owners.is_empty(), "OWNERS")
    };
    if !is_meant {
        return Ok(None);
    }
    for stage in ["OC_STAGE_BOT", "OC_STAGE_ACT"] {
        let is_off = settings
            .get(stage)
            .is_some_and(|line| line.eq_ignore_ascii_case("off"));
        ensure!(
            !is_off,
            "{stage} is off, so buttons do nothing: unset it, or {setting}"
        );
    }
    if is_host {
        examine_control(settings)?;
        return Ok(Some("the collector may give orders".to_owned()));
    }
    if let Some(bot_token) = settings.get("BOT_TOKEN")
        && secrets::holds_token(settings, &bot_token).unwrap_or(false)
    {
        bail!("OpenClaw listens to this bot: make one for oc with @BotFather, or unset OWNERS");
    }
    examine_control(settings)?;
    Ok(Some(format!(
        "{} may give orders",
        plural(owners.ids().len(), "owner")
    )))
}

/// A key that `setup --gateway` has paired can only read. A gateway that is away has its own finding.
fn examine_control(settings: &Settings) -> Result<()> {
    let Ok(Some(endpoint)) = Endpoint::find(settings) else {
        return Ok(());
    };
    let goes_through_command = settings.get("OPENCLAW_BIN").is_some();
    if goes_through_command || client::examine(&endpoint, Scope::Read).is_err() {
        return Ok(());
    }
    match client::examine(&endpoint, Scope::Admin) {
        Err(error) if error.fault() != Fault::Absent => {
            bail!("the gateway lets oc watch, but would refuse a stop: {error}")
        }
        _ => Ok(()),
    }
}
