//! How much of each provider's allowance is used, and when its login expires.
//!
//! The gateway asks the providers, so these calls are slow and should be rare.

use std::time::Duration;

use serde_json::{Value, json};

use super::{items, text, time};
use crate::openclaw::gateway::client::{Connection, GatewayError};
use crate::sys::time::{MINUTE, Time};

const PROVIDER_TIMEOUT: Duration = MINUTE;
const REFRESH_POLLS: usize = 15;
const REFRESH_POLL_DELAY: Duration = Duration::from_secs(1);
/// 2026.9 calls an OAuth login that it can renew "expiring" only this close to its end.
const RENEWAL_MARGIN: Duration = Duration::from_secs(5 * 60);

/// An allowance for a span of time, such as five hours or a week.
#[derive(Clone, Debug, PartialEq)]
pub struct UsageWindow {
    pub provider: String,
    pub label: String,
    pub used_percent: f64,
    pub resets: Option<Time>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Login {
    /// The provider's name for a person.
    pub provider: String,
    /// The command that logs in again.
    pub renew_command: String,
    pub state: LoginState,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LoginState {
    Valid,
    Expiring { at: Time },
    Expired,
}

impl Connection {
    /// The windows of each provider that could be asked.
    pub fn usage(&self) -> Result<Vec<UsageWindow>, GatewayError> {
        let ask = || self.call::<Value>("usage.status", &json!({}), PROVIDER_TIMEOUT);
        let mut answer = ask()?;
        // 2026.9 answers its first call at once with nothing, and only then asks the providers.
        for _ in 0..REFRESH_POLLS {
            if answer["refreshing"] != true {
                break;
            }
            std::thread::sleep(REFRESH_POLL_DELAY);
            answer = ask()?;
        }
        let mut windows = Vec::new();
        for provider in items(&answer["providers"]) {
            let listed = items(&provider["windows"]).iter();
            windows.extend(listed.filter_map(|window| usage_window(provider, window)));
        }
        Ok(windows)
    }

    /// The logins whose state can be told.
    pub fn logins(&self) -> Result<Vec<Login>, GatewayError> {
        let answer: Value = self.call("models.authStatus", &json!({}), PROVIDER_TIMEOUT)?;
        let providers = items(&answer["providers"]).iter();
        Ok(providers.filter_map(login).collect())
    }
}

fn provider_name(provider: &Value) -> Option<String> {
    text(&provider["displayName"]).or_else(|| text(&provider["provider"]))
}

fn usage_window(provider: &Value, window: &Value) -> Option<UsageWindow> {
    Some(UsageWindow {
        provider: provider_name(provider)?,
        label: text(&window["label"])?,
        used_percent: window["usedPercent"].as_f64()?,
        resets: time(&window["resetAt"]),
    })
}

fn login(provider: &Value) -> Option<Login> {
    // OpenClaw renews an OAuth login when it next uses it, so an idle one expires every day.
    let is_oauth = items(&provider["profiles"])
        .iter()
        .any(|profile| profile["type"] == "oauth");
    let expiry = &provider["expiry"];
    let remaining = expiry["remainingMs"].as_u64().map(Duration::from_millis);
    // 2026.7, which has no `authProvider`, calls any OAuth login "expiring" for its last 24 hours.
    let warns_of_every_login = provider["authProvider"].is_null();
    let may_renew_itself = is_oauth && (warns_of_every_login || remaining <= Some(RENEWAL_MARGIN));
    let state = match provider["status"].as_str()? {
        "ok" | "static" => LoginState::Valid,
        "expiring" if !may_renew_itself => LoginState::Expiring {
            at: time(&expiry["at"])?,
        },
        "expired" if !may_renew_itself => LoginState::Expired,
        _ => return None,
    };
    let id = shlex::try_quote(provider["provider"].as_str()?).ok()?;
    Some(Login {
        provider: provider_name(provider)?,
        renew_command: format!("openclaw models auth login --provider {id}"),
        state,
    })
}
