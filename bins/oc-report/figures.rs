//! The finished figures. `--format json` prints them, and the digest and the page are made from them.
//!
//! Names come from transcripts, so each is masked and cut here, before anything shows it.

use std::collections::BTreeMap;
use std::sync::Arc;

use oc::openclaw::decode::status::RunStatus;
use oc::sys::time::Time;
use oc::text;
use oc::text::mask::Masker;
use oc::wire::names::Names;
use oc::wire::{Acks, Context, SessionKind, SessionRef};
use serde::Serialize;

use crate::period::Span;
use crate::sum::Sum;
use crate::tally::{SessionTally, Tally, ToolUse, UNKNOWN};

const LONGEST_LABEL: usize = 60;

#[derive(Serialize)]
#[serde(tag = "type", rename = "report")]
pub struct Figures<'a> {
    pub from: Option<Time>,
    pub to: Option<Time>,
    pub total: Sum,
    pub previous: Option<PreviousPeriod>,
    pub failures: u64,
    pub compactions: usize,
    pub subagents: usize,
    pub failed_subagents: usize,
    pub idle_heartbeats: Sum,
    /// Agents, models and sessions have the costliest first.
    pub agents: Vec<NamedSum>,
    pub models: Vec<NamedSum>,
    pub sessions: Vec<SessionFigures<'a>>,
    /// The most called first.
    pub tools: Vec<ToolFigures>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ack: Acks,
}

#[derive(Serialize)]
pub struct PreviousPeriod {
    /// Later than the period's start if the input does not reach so far back.
    pub from: Time,
    /// The input reaches back far enough for a fair comparison.
    pub whole: bool,
    #[serde(flatten)]
    pub sum: Sum,
}

#[derive(Serialize)]
pub struct NamedSum {
    pub name: String,
    #[serde(flatten)]
    pub sum: Sum,
}

#[derive(Serialize)]
pub struct SessionFigures<'a> {
    pub name: String,
    pub agent: Option<Arc<str>>,
    pub session: &'a SessionRef,
    #[serde(flatten)]
    pub sum: Sum,
    pub context: Context,
    pub archived: bool,
    pub failures: u64,
    pub compactions: usize,
    #[serde(skip)]
    pub tally: &'a SessionTally,
}

#[derive(Serialize)]
pub struct ToolFigures {
    pub name: String,
    pub calls: u64,
    pub failures: u64,
    pub mean_seconds: Option<f64>,
    pub longest_seconds: f64,
}

/// An untrusted name as it may be shown.
pub fn label(masker: &Masker, name: &str) -> String {
    text::one_line(&masker.start(name, LONGEST_LABEL))
}

impl<'a> Figures<'a> {
    pub fn new(tally: &'a Tally, names: &Names, masker: &Masker) -> Figures<'a> {
        let mut sessions: Vec<_> = tally
            .active_sessions()
            .map(|session| SessionFigures::new(session, names, masker))
            .collect();
        sessions.sort_by_key(|session| session.sum.rank());
        let subagents = || sessions.iter().filter(|session| session.is_subagent());
        let span = reported_span(tally);
        Figures {
            from: span.map(|span| span.first),
            to: span.map(|span| span.last),
            total: tally.active_sessions().map(|session| session.sum).sum(),
            previous: PreviousPeriod::new(tally),
            failures: sessions.iter().map(|session| session.failures).sum(),
            compactions: sessions.iter().map(|session| session.compactions).sum(),
            subagents: subagents().count(),
            failed_subagents: subagents().filter(|session| session.failed()).count(),
            idle_heartbeats: tally
                .active_sessions()
                .map(SessionTally::idle_heartbeats)
                .sum(),
            agents: ranked(&sums_by_agent(tally, names), masker),
            models: ranked(&tally.models, masker),
            tools: ranked_tools(tally, masker),
            sessions,
            ack: Acks::new(),
        }
    }

    pub fn span(&self) -> Option<Span> {
        Some(Span {
            first: self.from?,
            last: self.to?,
        })
    }
}

/// The period that was asked for, or else the time that the events cover.
fn reported_span(tally: &Tally) -> Option<Span> {
    if let Some(period) = tally.period {
        return Some(period.span());
    }
    let spans = tally.active_sessions().filter_map(|session| session.span);
    spans.reduce(Span::union)
}

fn sums_by_agent(tally: &Tally, names: &Names) -> BTreeMap<String, Sum> {
    let mut sums = BTreeMap::<String, Sum>::new();
    for session in tally.active_sessions() {
        let record = &session.record;
        let agent = names.agent(record.agent.as_deref(), record.agent_name.as_deref());
        let agent = agent.unwrap_or(UNKNOWN).to_owned();
        sums.entry(agent).or_default().add(session.sum);
    }
    sums
}

fn ranked(sums: &BTreeMap<String, Sum>, masker: &Masker) -> Vec<NamedSum> {
    let mut named: Vec<_> = sums
        .iter()
        .map(|(name, sum)| NamedSum {
            name: label(masker, name),
            sum: *sum,
        })
        .collect();
    named.sort_by_key(|named| named.sum.rank());
    named
}

fn ranked_tools(tally: &Tally, masker: &Masker) -> Vec<ToolFigures> {
    let mut tools: Vec<_> = tally
        .tools
        .by_name
        .iter()
        .map(|(name, used)| ToolFigures::new(label(masker, name), used))
        .collect();
    tools.sort_by(|a, b| b.calls.cmp(&a.calls).then(a.name.cmp(&b.name)));
    tools
}

impl PreviousPeriod {
    /// `None` if the input reaches less than a tenth of the way into the period before.
    fn new(tally: &Tally) -> Option<PreviousPeriod> {
        let period = tally.period?.previous();
        let earliest = tally.earliest?;
        let covered = period.end - earliest;
        if covered < period.length / 10 {
            return None;
        }
        Some(PreviousPeriod {
            from: earliest.max(period.start()),
            // An agent may well have been idle when the period began, so half counts as all of it.
            whole: covered >= period.length / 2,
            sum: tally.previous,
        })
    }
}

impl<'a> SessionFigures<'a> {
    fn new(tally: &'a SessionTally, names: &Names, masker: &Masker) -> SessionFigures<'a> {
        let record = &tally.record;
        let title = names.title(
            record.agent.as_deref(),
            record.agent_name.as_deref(),
            &record.session,
        );
        SessionFigures {
            name: label(masker, &title),
            agent: record.agent.clone(),
            session: &record.session,
            sum: tally.sum,
            context: record.context,
            archived: record.archived,
            failures: tally.failures(),
            compactions: tally.compactions.len(),
            tally,
        }
    }

    pub fn is_subagent(&self) -> bool {
        self.session.kind() == SessionKind::Subagent || self.session.parent.is_some()
    }

    /// A run can fail without an error in its transcript, so its status counts too.
    pub fn failed(&self) -> bool {
        let status = RunStatus::of(self.tally.record.status.as_deref());
        self.failures > 0 || status.is_some_and(RunStatus::is_failure)
    }

    /// How full the context is. An archived session has none any more.
    pub fn live_percent(&self) -> Option<f64> {
        if self.archived {
            return None;
        }
        self.context.percent()
    }
}

impl ToolFigures {
    fn new(name: String, used: &ToolUse) -> ToolFigures {
        ToolFigures {
            name,
            calls: used.calls,
            failures: used.failures,
            mean_seconds: used.mean().map(|mean| mean.as_secs_f64()),
            longest_seconds: used.longest.as_secs_f64(),
        }
    }
}
