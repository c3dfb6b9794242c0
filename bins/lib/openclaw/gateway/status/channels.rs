//! The chat channels, such as Telegram, through which people reach the agents.
//!
//! The gateway's `health` stays "ok" while a channel is stopped, and no event announces a stop, so
//! the channels have to be asked after.

use serde_json::{Value, json};

use super::{CALL_TIMEOUT, items, lacking, text, time};
use crate::openclaw::gateway::client::{Connection, GatewayError};
use crate::sys::time::Time;

/// One account of a channel that is enabled and set up.
#[derive(Clone, Debug, PartialEq)]
pub struct Channel {
    /// `Telegram`, or `Telegram (work)` for an account other than the default one.
    pub name: String,
    pub state: ChannelState,
    pub last_error: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ChannelState {
    Running,
    /// It has started, and has neither connected nor failed yet.
    Connecting,
    Stopped {
        at: Option<Time>,
    },
    /// It runs and does not work. The symptom is OpenClaw's word, such as `stale-socket`.
    Failing {
        symptom: String,
    },
}

impl Connection {
    pub fn channels(&self) -> Result<Vec<Channel>, GatewayError> {
        let answer: Value = self.call("channels.status", &json!({}), CALL_TIMEOUT)?;
        let Some(accounts_by_channel) = answer["channelAccounts"].as_object() else {
            return Err(lacking("channels.status", "channelAccounts"));
        };
        let mut channels = Vec::new();
        for (id, accounts) in accounts_by_channel {
            let label = answer["channelLabels"][id].as_str().unwrap_or(id);
            for account in items(accounts).iter().filter(|account| is_in_use(account)) {
                channels.push(Channel {
                    name: match account["accountId"].as_str() {
                        None | Some("default") => label.to_owned(),
                        Some(account_id) => format!("{label} ({account_id})"),
                    },
                    state: state(account),
                    last_error: text(&account["lastError"]),
                });
            }
        }
        Ok(channels)
    }
}

fn is_in_use(account: &Value) -> bool {
    // An account that has never been linked is not set up. One that was logged out has an error.
    let was_never_linked = account["linked"] == false && text(&account["lastError"]).is_none();
    account["enabled"] != false && account["configured"] != false && !was_never_linked
}

fn state(account: &Value) -> ChannelState {
    if account["running"] == false {
        let at = time(&account["lastStopAt"]);
        return ChannelState::Stopped { at };
    }
    let is_disconnected = account["connected"] == false;
    let has_error = text(&account["lastError"]).is_some();
    let symptom = match account["healthState"].as_str() {
        Some("healthy" | "starting") | None if !is_disconnected => return ChannelState::Running,
        Some("healthy" | "starting") | None if !has_error => return ChannelState::Connecting,
        Some("healthy" | "starting") | None => "disconnected",
        Some(symptom) => symptom,
    };
    ChannelState::Failing {
        symptom: symptom.to_owned(),
    }
}
