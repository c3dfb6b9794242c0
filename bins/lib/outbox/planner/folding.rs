//! The planner's steps for the block of an alert: into a report, or for a `resolved`, out of one.

use std::io;

use super::piece::Content;
use super::report::{Entry, Home};
use super::{Arrival, Changed, Planner, alerts, offers};
use crate::wire::{AlertTag, Level, Output};

impl Planner {
    pub(super) fn place_alert(
        &mut self,
        tag: &AlertTag,
        arrival: &Arrival,
        content: Content,
        out: &mut Output,
    ) -> io::Result<()> {
        let text = match content.texts.as_slice() {
            [text] if Entry::leaves_room_for_counts(text) => text,
            _ => return self.place_apart(tag, arrival, content, out),
        };
        let alert = alerts::Arrival {
            tag,
            thread: arrival.block.thread.as_deref(),
            title: &content.title,
            text,
            buttons: &arrival.block.actions,
            time: arrival.time,
        };
        // A stage that knows nothing of the tag may have changed `urgent`, and has the last word.
        let is_urgent = arrival.block.urgent;
        if tag.level > Level::Resolved && is_urgent {
            return self.report(&alert, arrival, out);
        }
        if tag.level > Level::Resolved {
            return self.place_apart(tag, arrival, content, out);
        }

        let mut ended = vec![alert.trouble_id()];
        match self.resolve(&alert, out)? {
            Some(resolution) => {
                ended = resolution.ended;
                if resolution.needs_own_line || is_urgent {
                    self.place_lines(arrival, content, out)?;
                }
            }
            None if tag.of_session && !is_urgent => self.report(&alert, arrival, out)?,
            None => self.place_lines(arrival, content, out)?,
        }
        if let Some(held) = &mut self.held {
            held.ends.extend(ended);
        }
        Ok(())
    }

    /// Places an alert that is too long for a report, or is not to ring.
    fn place_apart(
        &mut self,
        tag: &AlertTag,
        arrival: &Arrival,
        content: Content,
        out: &mut Output,
    ) -> io::Result<()> {
        let block = arrival.block;
        if block.actions.is_empty() {
            return self.place_lines(arrival, content, out);
        }
        let id = alerts::trouble_id(tag, block.thread.as_deref());
        self.place_single(arrival, content, offers::of_alert(&block.actions, &id), out)
    }

    /// Puts an alert into the report that it shares with others, or into a new one.
    fn report(
        &mut self,
        alert: &alerts::Arrival,
        arrival: &Arrival,
        out: &mut Output,
    ) -> io::Result<()> {
        let number = match self.alerts.joinable(alert) {
            Some(number) => number,
            None => {
                self.flush(out)?;
                // What follows the alert in its thread goes below it.
                self.windows.pop(&arrival.window);
                let home = Home {
                    thread: arrival.window.clone(),
                    topic: arrival.block.topic.clone(),
                    session: arrival.block.session.clone(),
                };
                self.messages_opened += 1;
                self.alerts.open(self.messages_opened, alert, home);
                self.messages_opened
            }
        };
        self.alerts.join(number, alert);
        self.hold_op_for(Changed::Report(number), out)
    }

    /// Takes a `resolved`, and brings the reports that it changes up to date.
    fn resolve(
        &mut self,
        resolved: &alerts::Arrival,
        out: &mut Output,
    ) -> io::Result<Option<alerts::Resolution>> {
        // A lone alert's report is forgotten once it is resolved, so its op cannot wait.
        if let Some(held) = &self.held
            && let Changed::Report(number) = held.message
            && self.alerts.is_lone(number)
        {
            self.flush(out)?;
        }
        let Some(resolution) = self.alerts.resolve(resolved) else {
            return Ok(None);
        };
        for &number in &resolution.reports {
            self.hold_op_for(Changed::Report(number), out)?;
        }
        Ok(Some(resolution))
    }
}
