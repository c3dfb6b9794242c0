//! `quota`: a provider's usage window is nearly spent, or its login is about to expire.

use std::collections::BTreeMap;

use oc::config::policy::Rule;
use oc::openclaw::gateway::status::{Login, LoginState, UsageWindow};
use oc::sys::time::{Time, brief};
use oc::wire::Level;
use oc::wire::verdict::Verdict;

use super::{Finding, clock};

const WARNING_PERCENT: f64 = 90.0;
const SPENT_PERCENT: f64 = 100.0;
/// A window that slides can hover at the threshold, so an alert clears only under this.
const CLEAR_PERCENT: f64 = 85.0;

/// A provider that could not be asked keeps what it last said.
#[derive(Default)]
pub struct Quotas {
    windows: BTreeMap<String, UsageWindow>,
    logins: Vec<Login>,
}

impl Quotas {
    pub fn note_usage(&mut self, windows: Vec<UsageWindow>) {
        for window in windows {
            let subject = format!("{} window {}", window.provider, window.label);
            self.windows.insert(subject, window);
        }
    }

    pub fn note_logins(&mut self, logins: Vec<Login>) {
        self.logins = logins;
    }

    pub fn findings(&self, now: Time) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (subject, window) in &self.windows {
            findings.push(Finding::new(
                Rule::Quota,
                subject,
                judge_window(window, now),
            ));
        }
        for login in &self.logins {
            let subject = format!("{} login", login.provider);
            findings.push(Finding::new(Rule::Quota, &subject, judge_login(login, now)));
        }
        findings
    }
}

fn judge_window(window: &UsageWindow, now: Time) -> Verdict {
    let name = format!("{}'s {} allowance", window.provider, window.label);
    let percent = window.used_percent.floor();
    let reset = match window.resets {
        Some(resets) if resets <= now => return Verdict::Fine(format!("{name} has been reset.")),
        Some(resets) => format!(
            " It resets in {}, at {}.",
            brief(resets - now),
            clock(resets, now)
        ),
        None => String::new(),
    };
    if percent >= SPENT_PERCENT {
        let text = format!(
            "{name} is spent (100%), so its models will refuse.{reset} \
             To use another provider meanwhile, send /model to the agent."
        );
        Verdict::Trouble(Level::Critical, text)
    } else if percent >= WARNING_PERCENT {
        let text = format!(
            "{name} is {percent}% used.{reset} \
             To make it last, pause some jobs, or send /model to the agent and choose another provider."
        );
        Verdict::Trouble(Level::Warning, text)
    } else if percent < CLEAR_PERCENT {
        Verdict::Fine(format!("{name} is {percent}% used."))
    } else {
        Verdict::Unchanged
    }
}

fn judge_login(login: &Login, now: Time) -> Verdict {
    let name = format!("OpenClaw's login to {}", login.provider);
    let advice = format!("Renew it with `{}`.", login.renew_command);
    match login.state {
        LoginState::Valid => Verdict::Fine(format!("{name} is valid.")),
        LoginState::Expiring { at } => {
            let when = format!("in {}, at {}", brief(at - now), clock(at, now));
            Verdict::Trouble(Level::Warning, format!("{name} expires {when}. {advice}"))
        }
        LoginState::Expired => {
            let text = format!("{name} has expired, so its models will refuse. {advice}");
            Verdict::Trouble(Level::Critical, text)
        }
    }
}

#[cfg(test)]
mod tests {
    use oc::sys::time::HOUR;

    use super::*;
    use crate::rules::story::{Chat, NOON};

    fn used(quotas: &mut Quotas, used_percent: f64) -> Vec<Finding> {
        quotas.note_usage(vec![UsageWindow {
            provider: "Claude".to_owned(),
            label: "5h".to_owned(),
            used_percent,
            resets: Some(NOON + 2 * HOUR),
        }]);
        quotas.findings(NOON)
    }

    #[test]
    fn a_window_is_raised_once_when_nearly_spent_and_resolved_when_it_resets() {
        let mut quotas = Quotas::default();
        let mut chat = Chat::default();
        assert_eq!(chat.hears(used(&mut quotas, 89.9)), "");
        chat.expects(
            used(&mut quotas, 91.5),
            "warning",
            "91% used. It resets in 2h",
        );
        assert_eq!(chat.hears(used(&mut quotas, 88.0)), "");
        assert_eq!(chat.hears(used(&mut quotas, 95.0)), "");
        chat.expects(used(&mut quotas, 100.0), "critical", "is spent");

        quotas.note_usage(Vec::new());
        assert_eq!(chat.hears(quotas.findings(NOON + HOUR)), "");
        chat.expects(
            quotas.findings(NOON + 2 * HOUR),
            "resolved",
            "has been reset",
        );
    }

    #[test]
    fn a_login_is_raised_before_it_expires_and_again_when_it_has() {
        let mut quotas = Quotas::default();
        let mut chat = Chat::default();
        let mut login = |state| {
            quotas.note_logins(vec![Login {
                provider: "Claude".to_owned(),
                renew_command: "renew".to_owned(),
                state,
            }]);
            quotas.findings(NOON)
        };
        let at = NOON + 20 * HOUR;
        chat.expects(
            login(LoginState::Expiring { at }),
            "warning",
            "expires in 20h",
        );
        chat.expects(login(LoginState::Expired), "critical", "`renew`");
        chat.expects(login(LoginState::Valid), "resolved", "is valid");
    }
}
