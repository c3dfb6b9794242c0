//! The buttons that a block offers. A sink stores their commands, so no secret may be in one.

use std::sync::Arc;

use oc::markup::rich::Rich;
use oc::wire::{Action, Alert, Button, Command, Level, SessionRef};

use crate::describe::Describer;

const MUTE_FOR: &str = "1h";

/// Whether anybody's presses are listened to.
#[derive(Clone, Copy, PartialEq)]
pub enum Listener {
    Present,
    Absent,
}

/// The alert's own buttons, and one that mutes it. An alert that does not ring has none.
///
/// `host` is the alert's, if its title names one.
pub fn of_alert(alert: &Alert, host: Option<&str>, listener: Listener) -> Vec<Button> {
    if alert.level == Level::Resolved || alert.muted {
        return Vec::new();
    }
    let mut buttons = alert.actions.clone();
    let mutes = |button: &Button| button.command.action == Action::Mute;
    if listener == Listener::Present && !buttons.iter().any(mutes) {
        let mute = Command {
            text: Some(MUTE_FOR.to_owned()),
            rule: Some(alert.rule.clone()),
            session: alert.session.clone(),
            host: host.map(Arc::from),
            ..Command::new(Action::Mute)
        };
        buttons.push(Button::new(format!("Mute {MUTE_FOR}"), mute));
    }
    buttons
}

/// Masks the labels. A masked command would do something else, so a button whose text holds a secret
/// is left out, and `words` then say so.
pub fn without_secrets(
    describer: &Describer,
    buttons: Vec<Button>,
    words: &mut Rich,
) -> Vec<Button> {
    let offered = buttons.len();
    let mut safe = Vec::new();
    for mut button in buttons {
        let text = button.command.text.as_deref().unwrap_or_default();
        if describer.masker.finds_secret_in(text) {
            continue;
        }
        button.label = describer.name(&button.label);
        if let Some(session) = &mut button.command.session {
            *session = Arc::new(SessionRef {
                id: session.id.clone(),
                key: session.key.clone(),
                host: session.host.clone(),
                ..SessionRef::default()
            });
        }
        safe.push(button);
    }
    if safe.len() < offered {
        words.plain(
            "\nThe text holds a secret, which no button may keep. \
             Send it as a reply to a message of the session.",
        );
    }
    safe
}
