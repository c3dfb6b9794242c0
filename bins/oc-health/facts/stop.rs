//! A run that somebody has stopped, when only the index says so.
//!
//! After `/stop`, OpenClaw 2026.7 writes an aborted reply. 2026.9 writes nothing to the transcript, and
//! only sets the status `killed`. It also sets that status after some turns that ended by themselves,
//! so a stop counts only if it cut a turn short.

use std::time::Duration;

use oc::openclaw::decode::status::RunStatus;
use oc::sys::time::Time;
use oc::wire::{Event, Kind, Origin};

use super::Facts;

/// The index may be written before the aborted reply, so that gets this long to come.
const WAIT_FOR_ABORTED_REPLY: Duration = Duration::from_secs(5);

impl Facts {
    /// Notes how a run has just ended.
    pub(super) fn note_end_of_run(&mut self) {
        if self.run_status() == Some(RunStatus::Killed) {
            self.stopped_at = self.ended;
        }
    }

    /// Whether the transcript has had its time to show a stop.
    pub fn has_waited_for_aborted_reply(&self, now: Time) -> bool {
        now - self.last_record_at >= WAIT_FOR_ABORTED_REPLY
    }

    /// Whether this event opens a turn after the stop, so that no aborted reply will come.
    pub fn goes_on_after_stop(&self, event: &Event) -> bool {
        event.is_prompt() && self.stopped_at.is_some() && event.ts > self.stopped_at
    }

    /// Ends the turn that a stop cut short, and returns the event that the transcript lacks.
    pub fn settle_stop(&mut self) -> Option<Event> {
        let stopped_at = self.stopped_at.take()?;
        if self.turn_began? > stopped_at {
            return None;
        }
        self.end_turn();
        self.failure = None;
        let source: &str = Origin::Aborted.into();
        Some(Event {
            kind: Kind::Error,
            text: Some("The run was stopped.".into()),
            source: Some(source.to_owned()),
            id: Some(format!("{}:stopped:{}", self.session().id, stopped_at.0)),
            ts: Some(stopped_at),
            host: self.owner.host.clone(),
            agent: self.owner.agent.clone(),
            agent_name: self.owner.agent_name.clone(),
            session: self.owner.session.clone(),
            ..Event::default()
        })
    }
}

#[cfg(test)]
mod tests {
    use oc::sys::time::{HOUR, MINUTE};
    use serde_json::json;

    use crate::story::{NOON, SECOND, Story};

    fn stopped_turn() -> Story {
        let mut story = Story::new();
        story.event(NOON - MINUTE, "user", "hi");
        story.run_ends(NOON, "killed");
        story
    }

    fn signs_by(story: &mut Story, seconds_after_noon: u32) -> usize {
        story.raises(NOON + seconds_after_noon * SECOND, &[]);
        story.watcher.take_stops().len()
    }

    #[test]
    fn a_stop_that_only_the_status_tells_gets_one_sign() {
        let mut story = stopped_turn();
        assert_eq!(signs_by(&mut story, 4), 0);
        assert_eq!(signs_by(&mut story, 5), 1);
        story.run_ends(NOON, "killed");
        assert_eq!(signs_by(&mut story, 60), 0);
    }

    #[test]
    fn an_aborted_reply_or_a_finished_turn_needs_none() {
        for last in [
            json!({ "kind": "error", "source": "aborted" }),
            json!({ "kind": "assistant", "ends_turn": true }),
        ] {
            let mut story = stopped_turn();
            story.event_with(NOON, last);
            story.event(NOON, "usage", "");
            assert_eq!(signs_by(&mut story, 60), 0);
        }
    }

    #[test]
    fn the_next_message_does_not_inherit_the_wait_of_the_stopped_one() {
        let mut story = stopped_turn();
        story.session_record(NOON + HOUR, json!({ "status": "running" }));
        story.event(NOON + HOUR, "user", "again");
        assert_eq!(story.watcher.take_stops().len(), 1);
        story.raises(NOON + HOUR + MINUTE, &[]);
    }
}
