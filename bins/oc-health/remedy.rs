//! What an alert offers a person to do about it: buttons, or else a command for a shell.
//!
//! A button's command has no `id` and no `ts`, since the press supplies those. Its `as_of` is the
//! moment that the alert is about, so that a late press cannot hit a later run or conversation.

use oc::config::fleet;
use oc::config::policy::Rule;
use oc::config::service::takes_orders;
use oc::config::settings::Settings;
use oc::sys::time::Time;
use oc::wire::{Action, Alert, Button, Command, Owner, SessionRef};

#[derive(Clone, Copy, PartialEq)]
pub enum Remedies {
    Buttons,
    ShellCommands,
}

/// A session whose run is offered for stopping by an alert that is about no one session.
pub struct Target<'a> {
    pub owner: &'a Owner,
    pub name: String,
}

impl Remedies {
    /// Buttons are offered only where something listens for a press.
    pub fn from_settings(settings: &Settings) -> Remedies {
        if takes_orders(settings) || fleet::accepts_orders(settings) {
            Remedies::Buttons
        } else {
            Remedies::ShellCommands
        }
    }

    pub fn has_buttons(self) -> bool {
        self == Remedies::Buttons
    }

    /// Offers to end the run of the alert's session.
    pub fn offer_to_stop(self, alert: &mut Alert, as_of: Time) {
        let Some(session) = &alert.session else {
            return;
        };
        match self {
            Remedies::Buttons => {
                let stop = command_about(alert, Action::Stop, as_of);
                alert.actions.push(Button::new("Stop", stop));
            }
            Remedies::ShellCommands => add_sentence(alert, &advice_to_stop(session)),
        }
    }

    /// Offers to end each of these runs, or in a shell the first.
    pub fn offer_to_stop_each(self, alert: &mut Alert, targets: &[Target], as_of: Time) {
        if !self.has_buttons() {
            if let Some(session) = targets
                .first()
                .and_then(|first| first.owner.session.as_ref())
            {
                add_sentence(alert, &advice_to_stop(session));
            }
            return;
        }
        for target in targets
            .iter()
            .filter(|target| target.owner.session.is_some())
        {
            let stop = Command {
                session: target.owner.session.clone(),
                host: target.owner.host.clone(),
                ..command_about(alert, Action::Stop, as_of)
            };
            let label = match targets {
                [_] => "Stop".to_owned(),
                _ => format!("Stop {}", target.name),
            };
            alert.actions.push(Button::new(label, stop));
        }
    }

    /// Offers a button that ends every run.
    pub fn offer_to_stop_all(alert: &mut Alert, as_of: Time) {
        let stop = Command {
            text: Some(Command::ALL.to_owned()),
            ..command_about(alert, Action::Stop, as_of)
        };
        alert.actions.push(Button::new("Stop all", stop));
    }

    /// Offers to let runs go on under an exceeded budget.
    pub fn offer_to_lift(self, alert: &mut Alert) {
        match self {
            Remedies::Buttons => {
                let lift = Command {
                    rule: Some(Rule::Spend.name().to_owned()),
                    ..Command::new(Action::Lift)
                };
                alert.actions.push(Button::new("Lift", lift));
            }
            Remedies::ShellCommands => add_sentence(
                alert,
                "To end that, raise the budget and run `oc-monitor restart`.",
            ),
        }
    }

    /// Offers to make room in the context of the alert's session.
    pub fn offer_to_free(self, alert: &mut Alert, as_of: Time) {
        let Some(session) = &alert.session else {
            return;
        };
        match self {
            Remedies::Buttons => {
                let compact = command_about(alert, Action::Compact, as_of);
                let reset = Command {
                    ask: true,
                    ..command_about(alert, Action::Reset, as_of)
                };
                alert.actions.push(Button::new("Compact", compact));
                alert.actions.push(Button::new("Reset", reset));
            }
            Remedies::ShellCommands => add_sentence(alert, &advice_to_free(session)),
        }
    }
}

fn advice_to_stop(session: &SessionRef) -> String {
    format!("To end the run: `oc-sessions stop {}`", quoted(session))
}

pub fn advice_to_free(session: &SessionRef) -> String {
    let handle = quoted(session);
    format!("To back it up and free it: `oc-clean {handle} --action compact --apply`")
}

pub fn add_sentence(alert: &mut Alert, sentence: &str) {
    // A text of several lines ends in a quoted call, which the sentence must not seem to be part of.
    let separator = if alert.text.contains('\n') { '\n' } else { ' ' };
    alert.text.push(separator);
    alert.text.push_str(sentence);
}

fn command_about(alert: &Alert, action: Action, as_of: Time) -> Command {
    Command {
        session: alert.session.clone(),
        host: alert.host.clone(),
        as_of: Some(as_of),
        ..Command::new(action)
    }
}

/// The session as a word for a shell.
fn quoted(session: &SessionRef) -> String {
    // A backtick would end the command where the alert is shown, and no shell can pass on a NUL.
    match shlex::try_quote(session.handle()) {
        Ok(word) if !word.contains('`') => word.into_owned(),
        _ => "SESSION".to_owned(),
    }
}
