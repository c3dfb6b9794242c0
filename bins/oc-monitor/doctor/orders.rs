//! Would an order from the phone be heard, and could that or the policy's stop be carried out?

use anyhow::{Result, bail, ensure};
use oc::config::fleet;
use oc::config::service::{Service, takes_orders};
use oc::config::settings::Settings;
use oc::openclaw::discover::secrets;
use oc::openclaw::gateway::client::{self, Endpoint, Fault, GatewayError, Scope};
use oc::telegram::owners::Owners;
use oc::text::plural;

use super::Doctor;
use crate::fleet::HostStatus;
use crate::stages;

impl Doctor {
    pub(super) fn check_orders(&mut self, settings: &Settings) -> Result<()> {
        // A list or a service that is wrong is reported with the other settings.
        let owners = Owners::load(settings).unwrap_or_default();
        if fleet::is_host(settings) {
            if fleet::accepts_orders(settings) {
                return self.report("orders", examine_host(settings));
            }
        } else if !owners.is_empty() {
            if takes_orders(settings) {
                return self.report("orders", examine_owners(&owners, settings));
            }
            if let Ok(feed) = Service::of_feed(settings) {
                let note = format!(
                    "OWNERS does nothing, since the feed goes to {feed}, which takes no orders"
                );
                self.note("orders", note)?;
            }
        }
        if stages::may_control_gateway(settings)
            && let Err(error) = examine_control(settings)
        {
            self.fail("orders", format!("{error:#}"))?;
        }
        Ok(())
    }

    /// A host that takes orders sends its approvals to the chat, and expects somebody to answer.
    pub(super) fn check_hosts_get_orders(
        &self,
        hosts: &[HostStatus],
        settings: &Settings,
    ) -> Result<()> {
        let has_own_bot =
            settings.get("OC_STAGE_BOT").is_some() && !stages::is_off(settings, "OC_STAGE_BOT");
        let opted_in = hosts.iter().filter(|host| host.takes_orders == Some(true));
        let names: Vec<&str> = opted_in.map(|host| host.name.as_str()).collect();
        if names.is_empty() || takes_orders(settings) || has_own_bot {
            return Ok(());
        }
        let cure = match Service::of_feed(settings) {
            Ok(Service::Telegram) => "run `oc-monitor setup --owner`",
            _ => "that needs the feed to go to Telegram, and an owner",
        };
        let names = names.join(", ");
        self.note(
            "orders",
            format!("nobody may give orders here, or answer the approvals of {names}: {cure}"),
        )
    }
}

/// `setting` is the one that lets orders in.
fn examine_stages(settings: &Settings, setting: &str) -> Result<()> {
    for stage in ["OC_STAGE_BOT", "OC_STAGE_ACT"] {
        ensure!(
            !stages::is_off(settings, stage),
            "{stage} is off, so buttons do nothing: unset it, or {setting}"
        );
    }
    Ok(())
}

fn examine_host(settings: &Settings) -> Result<String> {
    examine_stages(settings, "OC_FLEET_ORDERS")?;
    examine_control(settings)?;
    Ok("the collector may give orders".to_owned())
}

fn examine_owners(owners: &Owners, settings: &Settings) -> Result<String> {
    examine_stages(settings, "OWNERS")?;
    if let Some(bot_token) = settings.get("BOT_TOKEN")
        && secrets::holds_token(settings, &bot_token).unwrap_or(false)
    {
        bail!("OpenClaw listens to this bot: make one for oc with @BotFather, or unset OWNERS");
    }
    examine_control(settings)?;
    let count = plural(owners.ids().len(), "owner");
    Ok(format!("{count} may give orders"))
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
        Err(GatewayError::NoCredentials) => bail!(
            "oc's key can only watch, so the gateway would refuse a stop: run `oc-monitor setup --gateway {}`",
            endpoint.address
        ),
        Err(error) if error.fault() != Fault::Absent => {
            bail!("the gateway lets oc watch, but would refuse a stop: {error}")
        }
        _ => Ok(()),
    }
}
