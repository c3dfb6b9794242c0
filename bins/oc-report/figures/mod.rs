//! The finished figures. `--format json` prints them, and all the other forms are made from them.
//!
//! Names come from transcripts, so each is masked and cut here, before anything shows it.

mod alerts;
mod work;

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use oc::sys::time::Time;
use oc::text;
use oc::text::mask::Masker;
use oc::wire::names::Names;
use oc::wire::{Acks, Context, Owner, SessionKind, SessionRef};
use serde::Serialize;

use crate::period::{Period, Span};
use crate::sum::Sum;
use crate::tally::{SessionTally, Tally, ToolUse, UNKNOWN};
pub use alerts::AlertFigures;
pub use work::{Failed, Job, WrittenFile};

const LONGEST_LABEL: usize = 60;
const LONGEST_SENTENCE: usize = 240;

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
    /// As `sessions`, but with a job's runs and the transcripts of one key joined.
    #[serde(skip)]
    pub costliest: Vec<NamedSum>,
    /// The most called first.
    pub tools: Vec<ToolFigures>,
    /// Those that still stand come first, the worst first.
    pub alerts: Vec<AlertFigures>,
    /// The most recent first.
    pub failed: Vec<Failed>,
    /// Those with failures first, and then the costliest.
    pub jobs: Vec<Job>,
    /// The most written first.
    pub files: Vec<WrittenFile>,
    /// The local days on which anything was spent, in their order.
    pub days: Vec<Day>,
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
pub struct Day {
    pub start: Time,
    #[serde(flatten)]
    pub sum: Sum,
}

/// How a context has moved during the period, in tokens.
#[derive(Clone, Copy, Serialize)]
pub struct Movement {
    pub start: Option<u64>,
    pub peak: Option<u64>,
    pub end: Option<u64>,
}

#[derive(Serialize)]
pub struct SessionFigures<'a> {
    pub name: String,
    pub host: Option<Arc<str>>,
    pub agent: Option<Arc<str>>,
    pub session: &'a SessionRef,
    #[serde(flatten)]
    pub sum: Sum,
    pub context: Context,
    pub movement: Movement,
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

/// An untrusted text, such as an error or a path, as it may be shown.
fn sentence(masker: &Masker, text: &str) -> String {
    text::one_line(&masker.start(text, LONGEST_SENTENCE))
}

impl<'a> Figures<'a> {
    pub fn new(tally: &'a Tally, names: &Names, masker: &Masker) -> Figures<'a> {
        let mut sessions: Vec<_> = tally
            .active_sessions()
            .map(|session| SessionFigures::new(session, tally.period, names, masker))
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
            alerts: alerts::group(&tally.alerts, names, masker),
            failed: work::failed(&sessions, masker),
            jobs: work::jobs(&sessions, names, masker),
            files: work::files(tally, names, masker),
            days: days(tally),
            costliest: work::costliest(&sessions),
            sessions,
            ack: Acks::new(),
        }
    }

    /// The failed turns, with those that only a job's reply or a run's status shows.
    pub fn all_failures(&self) -> u64 {
        self.failed.iter().map(|failed| failed.times).sum()
    }

    /// The sessions whose context has had a size, the fullest at the period's end first. Where that is
    /// not known, the highest peak comes first. Of a job's runs only the last counts.
    pub fn fullest(&self) -> Vec<&SessionFigures<'a>> {
        let mut sessions: Vec<_> = self.sessions.iter().collect();
        sessions.retain(|session| session.movement.peak.is_some());
        sessions.sort_by_key(|session| Reverse(session.tally.span));
        let mut jobs = HashSet::new();
        sessions.retain(|session| {
            session.session.kind() != SessionKind::Cron || jobs.insert(session.thread())
        });
        sessions.sort_by_key(|session| Reverse(session.movement.peak));
        let percent = |session: &SessionFigures| session.live_percent().unwrap_or(f64::MIN);
        sessions.sort_by(|a, b| percent(b).total_cmp(&percent(a)));
        sessions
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

fn days(tally: &Tally) -> Vec<Day> {
    let mut sums = BTreeMap::<Time, Sum>::new();
    for (key, sum) in &tally.spend {
        sums.entry(key.start.start_of_day()).or_default().add(*sum);
    }
    let days = sums.into_iter().map(|(start, sum)| Day { start, sum });
    days.collect()
}

fn sums_by_agent(tally: &Tally, names: &Names) -> BTreeMap<String, Sum> {
    let mut sums = BTreeMap::<String, Sum>::new();
    for session in tally.active_sessions() {
        let record = &session.record;
        let agent = names.agent(record.agent.as_deref(), record.agent_name.as_deref());
        let agent = names.on_host(record.host.as_deref(), agent.unwrap_or(UNKNOWN));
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

impl Movement {
    /// The session's record has the last word, since a compaction or a trim may follow the last call.
    fn new(session: &SessionTally, period: Option<Period>) -> Movement {
        let history = &session.context;
        let end = if session.has_outlasted(period) {
            history.last_known()
        } else {
            session.record.context.used
        };
        Movement {
            start: history.at_start,
            peak: history.peak().max(history.at_start).max(end),
            end,
        }
    }
}

impl<'a> SessionFigures<'a> {
    fn new(
        tally: &'a SessionTally,
        period: Option<Period>,
        names: &Names,
        masker: &Masker,
    ) -> SessionFigures<'a> {
        let record = &tally.record;
        let title = names.of_owner(&Owner::of_session(record));
        SessionFigures {
            name: label(masker, &title),
            host: record.host.clone(),
            agent: record.agent.clone(),
            session: &record.session,
            sum: tally.sum,
            context: record.context,
            movement: Movement::new(tally, period),
            archived: record.archived,
            failures: tally.outcomes.errors,
            compactions: tally.context.compactions.len(),
            tally,
        }
    }

    pub fn is_subagent(&self) -> bool {
        self.session.kind() == SessionKind::Subagent || self.session.parent.is_some()
    }

    pub fn failed(&self) -> bool {
        self.tally.outcomes.failures > 0
    }

    /// A name that stays the same across resets and a job's runs.
    fn thread(&self) -> String {
        Owner::of_session(&self.tally.record).thread()
    }

    /// The context as it was with one of the sizes of its [`Movement`].
    pub fn context_with(&self, used: Option<u64>) -> Context {
        Context {
            used,
            ..self.context
        }
    }

    /// How full the context is at the period's end. An archived session has none any more.
    pub fn live_percent(&self) -> Option<f64> {
        if self.archived {
            return None;
        }
        self.context_with(self.movement.end).percent()
    }

    /// [`live_percent`](Self::live_percent) in words.
    pub fn live_share(&self) -> String {
        if self.archived {
            return "archived".into();
        }
        self.context_with(self.movement.end).share()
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
