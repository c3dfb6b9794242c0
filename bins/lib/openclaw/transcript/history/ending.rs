//! How a transcript's last turn ended.
//!
//! OpenClaw keeps the status of a job's run in its index only under the run's own key, which it may
//! drop once the run is over. The transcript still shows most endings.

use anyhow::Result;

use super::page;
use crate::openclaw::decode::failure;
use crate::openclaw::decode::status::RunStatus;
use crate::openclaw::transcript::segments::Transcript;
use crate::wire::{Event, Kind, Origin};

/// A few events that say nothing of the turn, such as a compaction, may follow its end.
const LAST_EVENTS: usize = 8;

/// `None` if the turn has no end: it goes on, or it was cut short without a word.
pub fn ending(transcript: &mut Transcript) -> Result<Option<RunStatus>> {
    for event in page(transcript, LAST_EVENTS, None)?.iter().rev() {
        match event.kind {
            Kind::Error if event.is_from(Origin::Aborted) => return Ok(Some(RunStatus::Killed)),
            Kind::Error => return Ok(Some(RunStatus::Failed)),
            Kind::Assistant if event.is_from(Origin::Gateway) => {}
            Kind::Assistant => return Ok(ending_with_reply(event)),
            Kind::User | Kind::System | Kind::ToolCall | Kind::ToolResult => break,
            _ => {}
        }
    }
    Ok(None)
}

fn ending_with_reply(reply: &Event) -> Option<RunStatus> {
    if !reply.ends_turn {
        None
    } else if failure::job_gave_up(reply.text()) {
        Some(RunStatus::Failed)
    } else {
        Some(RunStatus::Done)
    }
}
