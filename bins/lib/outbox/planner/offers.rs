//! The buttons under a message that reports alerts.

use super::report::Entry;
use crate::text;
use crate::wire::{Action, Button};

/// A message that several sessions share has buttons for the first of them, up to this many.
const MOST_BUTTONS: usize = 8;
/// How much of a session's title a label has.
const NAME_UNITS: usize = 28;
/// In a title, the model and the percentage follow this.
const DETAILS: &str = " · ";

/// Whether an alert offers more than to mute it.
pub(super) fn can_be_acted_on(buttons: &[Button]) -> bool {
    buttons.iter().any(|button| !mutes(button))
}

fn mutes(button: &Button) -> bool {
    button.command.action == Action::Mute
}

/// The buttons of one alert, marked so that they go when it ends.
pub(super) fn of_alert(buttons: &[Button], id: &str) -> Vec<Button> {
    let mark = |button: &Button| Button {
        alert: Some(id.to_owned()),
        ..button.clone()
    };
    buttons.iter().map(mark).collect()
}

/// The buttons of several alerts, each with its session's name, and one that mutes their rule.
pub(super) fn of_many<'a>(entries: impl Iterator<Item = &'a Entry>) -> Vec<Button> {
    let mut buttons = Vec::new();
    let mut mute = None;
    for entry in entries.take(MOST_BUTTONS) {
        let (muting, acting): (Vec<Button>, Vec<Button>) = of_alert(&entry.buttons, &entry.id)
            .into_iter()
            .partition(mutes);
        if buttons.len() + acting.len() > MOST_BUTTONS {
            break;
        }
        mute = mute.or(muting.into_iter().next());
        let title = entry.title.to_plain();
        let name = text::cut(title.split(DETAILS).next().unwrap_or_default(), NAME_UNITS);
        for mut button in acting {
            button.label = format!("{} {name}", button.label);
            buttons.push(button);
        }
    }
    if let Some(mut mute) = mute {
        mute.command.session = None;
        mute.command.host = None;
        mute.alert = None;
        buttons.push(mute);
    }
    buttons
}
