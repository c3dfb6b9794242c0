//! What is wrong with the feed now. `status`, `doctor` and the ping all ask [`problems`].
//!
//! It gathers [`Evidence`] from the ledger, the outbox and the supervisor's note, and [`judge`] turns
//! that into [`Problem`]s. What takes time to see, such as a restart loop, the supervisor has noted.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use oc::config::service::Service;
use oc::config::settings::Settings;
use oc::ledger::{Ledger, slots};
use oc::openclaw;
use oc::sys::time::{self, Time};
use oc::text::plural;
use oc::wire::OutboxState;
use serde::Serialize;

use crate::run_note::RunNote;
use crate::{destinations, fleet, presence, progress, sink};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    /// The feed's stages keep dying.
    Looping,
    /// Records do not get through to the chat.
    Stuck,
    /// A fleet's broker cannot be used.
    Broker,
    /// A store cannot be read.
    Blind,
    /// A `[[pipeline]]` of the policy keeps dying.
    Pipeline,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Problem {
    pub kind: Kind,
    /// The thing, the cause and the way out.
    pub text: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[derive(Default)]
struct Evidence {
    note: RunNote,
    /// The state directory, if its disk has no room.
    full_disk: Option<PathBuf>,
    /// For how long the supervisor itself has not run, if it is frozen.
    frozen_for: Option<Duration>,
    ledger_error: Option<String>,
    broker_outage: Option<String>,
    unreadable_stores: Vec<String>,
    outboxes: Vec<OutboxState>,
}

/// What is wrong with the feed of a monitor that runs, the gravest first. A sound feed has nothing.
pub fn problems(settings: &Settings) -> Vec<Problem> {
    let state_dir = settings.state_dir();
    let note = RunNote::load(&state_dir);
    let mut evidence = Evidence {
        frozen_for: presence::frozen_for(&state_dir, note.pace),
        note,
        ..Evidence::default()
    };
    if let Err(error) = read_ledger(settings, &mut evidence) {
        evidence.ledger_error = Some(format!("{error:#}"));
    }
    if is_full(&state_dir) {
        evidence.full_disk = Some(state_dir);
    }
    judge(&evidence)
}

/// A file system that keeps no count of its room reports a size of 0.
fn is_full(dir: &Path) -> bool {
    fs2::statvfs(dir).is_ok_and(|disk| disk.total_space() > 0 && disk.free_space() == 0)
}

fn read_ledger(settings: &Settings, evidence: &mut Evidence) -> Result<()> {
    let Some(ledger) = Ledger::existing(&settings.state_dir())? else {
        return Ok(());
    };
    evidence.broker_outage = fleet::outage(settings, &ledger);
    if openclaw::is_expected_here(settings) {
        let unreadable = ledger.recall(&progress::owner(), &slots::tail::BLIND)?;
        evidence.unreadable_stores = unreadable.unwrap_or_default();
    }
    for service in destinations::all(settings)? {
        evidence
            .outboxes
            .extend(outboxes_in_use(service, settings)?);
    }
    Ok(())
}

/// Leaves out the chats of earlier settings, whose messages may wait for ever.
fn outboxes_in_use(service: Service, settings: &Settings) -> Result<Vec<OutboxState>> {
    let mut outboxes = sink::outbox(service)?;
    let Ok(address) = destinations::address(service, settings) else {
        return Ok(outboxes);
    };
    let is_in_use = |outbox: &OutboxState| outbox.bot == address.bot && outbox.chat == address.chat;
    // A chat that Telegram has moved goes by a name that the settings do not have.
    if outboxes.iter().any(is_in_use) {
        outboxes.retain(is_in_use);
    }
    Ok(outboxes)
}

fn judge(evidence: &Evidence) -> Vec<Problem> {
    let mut problems = Vec::new();
    let mut add = |kind, text| problems.push(Problem { kind, text });
    let note = &evidence.note;

    if let Some(why) = &note.looping {
        add(Kind::Looping, format!("the feed keeps dying: {why}"));
    } else if let Some(error) = &evidence.ledger_error {
        add(Kind::Stuck, error.clone());
    } else if let Some(dir) = &evidence.full_disk {
        let text = format!("the disk is full: free some space for {}", dir.display());
        add(Kind::Stuck, text);
    } else if let Some(since) = note.stuck_since {
        add(Kind::Stuck, stuck_text(since));
    }
    if let Some(length) = evidence.frozen_for {
        let length = time::brief(length);
        let text = format!("the monitor has been frozen for {length}: run `oc-monitor restart`");
        add(Kind::Stuck, text);
    }
    if let Some(why) = &evidence.broker_outage {
        add(Kind::Broker, why.clone());
    }
    for outbox in &evidence.outboxes {
        if let Some(error) = &outbox.error
            && outbox.waiting > 0
        {
            let messages = plural(outbox.waiting, "message");
            add(Kind::Stuck, format!("cannot deliver {messages}: {error}"));
        }
    }
    for store in &evidence.unreadable_stores {
        add(Kind::Blind, store.clone());
    }
    for pipeline in &note.pipelines {
        if pipeline.looping {
            let why = pipeline.last_error.as_deref().unwrap_or_default();
            add(Kind::Pipeline, pipeline_text(&pipeline.name, why));
        }
    }
    problems
}

pub fn stuck_text(since: Time) -> String {
    let since = since.local("%F %T");
    format!("nothing has come through since {since}: run `oc-monitor restart`")
}

pub fn pipeline_text(name: &str, why: &str) -> String {
    format!("pipeline {name} keeps dying: {why}")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::run_note::PipelineNote;

    fn kinds(evidence: &Evidence) -> Vec<Kind> {
        judge(evidence).iter().map(|problem| problem.kind).collect()
    }

    #[test]
    fn an_outbox_is_stuck_only_with_both_messages_and_an_error() {
        let with = |waiting, error: Option<&str>| Evidence {
            outboxes: vec![OutboxState {
                waiting,
                error: error.map(str::to_owned),
                ..OutboxState::default()
            }],
            ..Evidence::default()
        };
        assert_eq!(kinds(&with(500, None)), []);
        assert_eq!(kinds(&with(0, Some("no answer"))), []);
        assert_eq!(kinds(&with(1, Some("no answer"))), [Kind::Stuck]);
    }

    #[test]
    fn a_restart_that_is_over_is_no_problem() {
        let mut evidence = Evidence::default();
        evidence.note.restarts = 40;
        evidence.note.pipelines.push(PipelineNote {
            restarts: 40,
            last_error: Some("it ended".into()),
            ..PipelineNote::default()
        });
        assert_eq!(kinds(&evidence), []);
    }

    #[test]
    fn one_cause_is_one_problem_and_other_causes_are_listed_too() {
        let mut evidence = Evidence {
            full_disk: Some("/state".into()),
            ledger_error: Some("the disk is full".into()),
            unreadable_stores: vec!["/store: permission denied".into()],
            ..Evidence::default()
        };
        evidence.note.looping = Some("the disk is full".into());
        evidence.note.stuck_since = Some(Time(0));
        evidence.note.pipelines.push(PipelineNote {
            looping: true,
            ..PipelineNote::default()
        });
        let expected = [Kind::Looping, Kind::Blind, Kind::Pipeline];
        assert_eq!(kinds(&evidence), expected);
    }
}
