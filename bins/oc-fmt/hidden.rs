//! `--hide`: the kinds of event and of session that are left out.

use oc::wire::{Event, Kind, SessionKind};
use strum::VariantArray;

use crate::threads::Turn;

#[derive(Default)]
pub struct Hidden {
    events: Vec<Kind>,
    sessions: Vec<SessionKind>,
    hides_silent_events: bool,
}

impl Hidden {
    /// Adds the kinds in a list with commas between them.
    pub fn add(&mut self, list: &str) -> Result<(), String> {
        let words = list.split(',').map(str::trim);
        for word in words.filter(|word| !word.is_empty()) {
            if let Ok(kind) = word.parse::<SessionKind>() {
                self.sessions.push(kind);
            } else if word.eq_ignore_ascii_case("silent") {
                self.hides_silent_events = true;
            } else {
                let kind = word.parse::<Kind>().map_err(with_other_choices)?;
                self.events.push(kind);
            }
        }
        Ok(())
    }

    /// A heartbeat's turn in any session is hidden along with the sessions of that kind.
    pub fn hides(&self, event: &Event, turn: Turn) -> bool {
        let hides_session = |kind| self.sessions.contains(&kind);
        let session = event.session.as_ref();
        let is_in_hidden_session = session.is_some_and(|session| hides_session(session.kind()));
        let is_in_hidden_turn = turn == Turn::Heartbeat && hides_session(SessionKind::Heartbeat);
        let is_hidden_silence = event.silent && self.hides_silent_events;
        self.events.contains(&event.kind)
            || is_in_hidden_session
            || is_in_hidden_turn
            || is_hidden_silence
    }
}

/// Continues an error that ends in the list of the kinds of event.
fn with_other_choices(error: String) -> String {
    // That list has `other` already.
    let sessions: Vec<&str> = SessionKind::VARIANTS
        .iter()
        .filter(|&&kind| kind != SessionKind::Other)
        .map(|kind| kind.name())
        .collect();
    format!("--hide: {error}, silent, {}", sessions.join(", "))
}
