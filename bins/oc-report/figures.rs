//! The finished figures: what `--format json` prints, and the digest and the page are made from.

use std::collections::BTreeMap;
use std::sync::Arc;

use oc::sys::time::Time;
use oc::text;
use oc::text::mask::Masker;
use oc::wire::names::Names;
use oc::wire::{Acks, Context, SessionKind, SessionRef};
use serde::Serialize;

use crate::tally::{Sum, Tally, Thread};

#[derive(Serialize)]
pub struct Named {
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
    pub thread: &'a Thread,
}

impl SessionFigures<'_> {
    pub fn is_subagent(&self) -> bool {
        self.session.kind() == SessionKind::Subagent || self.session.parent.is_some()
    }

    pub fn failed(&self) -> bool {
        self.failures > 0
            || matches!(
                self.thread.session.status.as_deref(),
                Some("failed" | "timeout")
            )
    }
}

#[derive(Serialize)]
pub struct ToolFigures {
    pub name: String,
    pub calls: u64,
    pub failures: u64,
    pub mean_seconds: Option<f64>,
    pub longest_seconds: f64,
}

#[derive(Serialize)]
pub struct Previous {
    /// Later than the period's start if the input does not reach so far back.
    pub from: Time,
    pub whole: bool,
    #[serde(flatten)]
    pub sum: Sum,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "report")]
pub struct Figures<'a> {
    pub from: Option<Time>,
    pub to: Option<Time>,
    pub total: Sum,
    pub previous: Option<Previous>,
    pub failures: u64,
    pub compactions: usize,
    pub subagents: usize,
    pub failed_subagents: usize,
    pub idle_heartbeats: Sum,
    /// Each list has the dearest first.
    pub agents: Vec<Named>,
    pub models: Vec<Named>,
    pub sessions: Vec<SessionFigures<'a>>,
    pub tools: Vec<ToolFigures>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ack: Acks,
}

pub fn label(masker: &Masker, name: &str) -> String {
    text::one_line(&masker.start(name, 60))
}

impl<'a> Figures<'a> {
    pub fn new(tally: &'a Tally, names: &Names, masker: &Masker) -> Figures<'a> {
        let (mut total, mut idle_heartbeats, mut agents, mut sessions) = (
            Sum::default(),
            Sum::default(),
            BTreeMap::<String, Sum>::new(),
            Vec::new(),
        );
        for thread in tally
            .threads
            .values()
            .filter(|thread| thread.span.is_some() || thread.sum.calls > 0 || thread.failures() > 0)
        {
            let (of, agent, agent_name) = (
                &thread.session,
                thread.session.agent.as_deref(),
                thread.session.agent_name.as_deref(),
            );
            total.add(thread.sum);
            idle_heartbeats.add(thread.idle_heartbeats());
            agents
                .entry(
                    names
                        .agent(agent, agent_name)
                        .unwrap_or("unknown")
                        .to_owned(),
                )
                .or_default()
                .add(thread.sum);
            sessions.push(SessionFigures {
                name: label(masker, &names.title(agent, agent_name, &of.session)),
                agent: of.agent.clone(),
                session: &of.session,
                sum: thread.sum,
                context: of.context,
                archived: of.archived,
                failures: thread.failures(),
                compactions: thread.compactions.len(),
                thread,
            });
        }
        sessions.sort_by_key(|session| session.sum.rank());
        let ranked = |sums: &BTreeMap<String, Sum>| {
            let mut named: Vec<_> = sums
                .iter()
                .map(|(name, sum)| Named {
                    name: label(masker, name),
                    sum: *sum,
                })
                .collect();
            named.sort_by_key(|named| named.sum.rank());
            named
        };
        let tool = |(name, used): (&String, &crate::tally::ToolUse)| {
            let mean_seconds = used
                .total
                .checked_div(used.timed)
                .map(|mean| mean.as_secs_f64());
            ToolFigures {
                name: label(masker, name),
                calls: used.calls,
                failures: used.failures,
                mean_seconds,
                longest_seconds: used.longest.as_secs_f64(),
            }
        };
        let mut tools: Vec<_> = tally.tools.iter().map(tool).collect();
        tools.sort_by(|a, b| b.calls.cmp(&a.calls).then(a.name.cmp(&b.name)));
        let spans = || sessions.iter().filter_map(|session| session.thread.span);
        let previous = tally
            .period
            .zip(tally.earliest)
            .and_then(|((until, period), earliest)| {
                let covered = until - period - earliest;
                // Nothing happens at the very start of a period, so most of one counts as all of it.
                (covered >= period / 10).then(|| Previous {
                    from: earliest.max(until - period - period),
                    whole: covered >= period / 2,
                    sum: tally.previous,
                })
            });
        Figures {
            from: tally
                .period
                .map(|(until, period)| until - period)
                .or(spans().map(|(first, _)| first).min()),
            to: tally
                .period
                .map(|(until, _)| until)
                .or(spans().map(|(_, last)| last).max()),
            total,
            previous,
            failures: sessions.iter().map(|session| session.failures).sum(),
            compactions: sessions.iter().map(|session| session.compactions).sum(),
            subagents: sessions
                .iter()
                .filter(|session| session.is_subagent())
                .count(),
            failed_subagents: sessions
                .iter()
                .filter(|session| session.is_subagent() && session.failed())
                .count(),
            idle_heartbeats,
            agents: ranked(&agents),
            models: ranked(&tally.models),
            sessions,
            tools,
            ack: Acks::new(),
        }
    }
}
