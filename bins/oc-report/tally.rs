//! Adding up events as they come.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use oc::sys::time::Time;
use oc::wire::{Acks, Event, Kind, Origin, Session, Usage};
use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64;

/// A chart has no use for more points than this.
const POINTS: usize = 256;

#[derive(Clone, Copy, Default, Serialize)]
pub struct Sum {
    pub turns: u64,
    pub calls: u64,
    pub tokens: u64,
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    /// Of the calls that have a price.
    pub cost: Option<f64>,
    pub unpriced_calls: u64,
    pub unpriced_tokens: u64,
}

impl Sum {
    fn of(usage: Usage, starts_turn: bool) -> Sum {
        let (
            Usage {
                input,
                output,
                cache_read,
                cache_write,
                cost,
            },
            tokens,
        ) = (usage, usage.total());
        let (unpriced_calls, unpriced_tokens) = if cost.is_none() { (1, tokens) } else { (0, 0) };
        Sum {
            turns: starts_turn.into(),
            calls: 1,
            tokens,
            input,
            output,
            cache_read,
            cache_write,
            cost,
            unpriced_calls,
            unpriced_tokens,
        }
    }

    pub fn add(&mut self, other: Sum) {
        macro_rules! add {
            ($($field:ident),*) => { $(self.$field = self.$field.saturating_add(other.$field);)* };
        }
        add!(
            turns,
            calls,
            tokens,
            input,
            output,
            cache_read,
            cache_write,
            unpriced_calls,
            unpriced_tokens
        );
        self.cost = [self.cost, other.cost]
            .into_iter()
            .flatten()
            .reduce(|a, b| a + b);
    }

    /// For sorting, dearest first.
    pub fn rank(&self) -> impl Ord + use<> {
        std::cmp::Reverse(((self.cost.unwrap_or(0.0) * 1e9) as i64, self.tokens))
    }
}

#[derive(Default)]
pub struct Thread {
    pub session: Session,
    pub sum: Sum,
    /// The first and the last event in the period.
    pub span: Option<(Time, Time)>,
    /// The context at each call, thinned out.
    pub points: Vec<(Time, u64)>,
    pub compactions: Vec<Time>,
    failed_turns: u64,
    /// The turn has met an error that nothing has mended yet.
    failing: bool,
    in_turn: bool,
    /// What a heartbeat's turn has cost, as long as it has had nothing to say.
    idle: Option<Sum>,
    idle_before: Sum,
    open: Vec<(Option<String>, String, Option<Time>)>,
}

impl Thread {
    pub fn failures(&self) -> u64 {
        self.failed_turns + u64::from(self.failing)
    }

    pub fn idle_heartbeats(&self) -> Sum {
        let mut sum = self.idle_before;
        sum.add(self.idle.unwrap_or_default());
        sum
    }
}

#[derive(Default)]
pub struct ToolUse {
    pub calls: u64,
    pub failures: u64,
    pub timed: u32,
    pub total: Duration,
    pub longest: Duration,
}

/// A host, an agent and a session id.
type Whose = (Option<Arc<str>>, Option<Arc<str>>, String);

#[derive(Default)]
pub struct Tally {
    /// Its end and its length.
    pub period: Option<(Time, Duration)>,
    pub threads: BTreeMap<Whose, Thread>,
    pub models: BTreeMap<String, Sum>,
    /// By hour since 1970, and agent.
    pub hours: BTreeMap<(i64, Option<Arc<str>>), Sum>,
    pub tools: HashMap<String, ToolUse>,
    pub previous: Sum,
    pub earliest: Option<Time>,
    /// The same transcript may come from a store and from its backup.
    seen: HashSet<u64>,
}

impl Tally {
    pub fn new(period: Option<(Time, Duration)>) -> Tally {
        Tally {
            period,
            ..Tally::default()
        }
    }

    /// Returns the record's tokens.
    pub fn session(&mut self, mut session: Session) -> Acks {
        let (ack, key) = (
            std::mem::take(&mut session.ack),
            (
                session.host.clone(),
                session.agent.clone(),
                session.session.id.clone(),
            ),
        );
        self.threads.entry(key).or_default().session = session;
        ack
    }

    /// Returns the record's tokens.
    pub fn event(&mut self, mut event: Event) -> Acks {
        let ack = std::mem::take(&mut event.ack);
        let id = event.id.as_ref().map(|id| {
            format!(
                "{:?}{:?}{:?}{id}",
                event.host,
                event.agent,
                event.session.as_ref().map(|session| &session.id)
            )
        });
        if id.is_none_or(|id| self.seen.insert(xxh3_64(id.as_bytes()))) {
            self.count(event);
        }
        ack
    }

    fn count(&mut self, event: Event) {
        let (
            session,
            Event {
                host,
                agent,
                agent_name,
                ts,
                ..
            },
        ) = (event.session.clone().unwrap_or_default(), &event);
        self.earliest = [self.earliest, *ts].into_iter().flatten().min();
        let thread = self
            .threads
            .entry((host.clone(), agent.clone(), session.id.clone()))
            .or_insert_with(|| Thread {
                session: Session {
                    session,
                    host: host.clone(),
                    agent: agent.clone(),
                    agent_name: agent_name.clone(),
                    ..Session::default()
                },
                ..Thread::default()
            });
        let starts_turn = event.usage.is_some() && !std::mem::replace(&mut thread.in_turn, true);
        if matches!(event.kind, Kind::User | Kind::System)
            || event.ends_turn && event.usage.is_some()
        {
            thread.in_turn = false;
        }
        let sum = event.usage.map(|usage| Sum::of(usage, starts_turn));
        if let Some(((until, period), at)) = self
            .period
            .zip(*ts)
            .filter(|((until, period), at)| at > until || *at <= *until - *period)
        {
            if at <= until - period && at > until - period - period {
                self.previous.add(sum.unwrap_or_default());
            }
            return;
        }
        thread.span = ts
            .map(|at| {
                thread
                    .span
                    .map_or((at, at), |(first, last)| (first.min(at), last.max(at)))
            })
            .or(thread.span);
        match event.kind {
            Kind::User | Kind::System => {
                (thread.failed_turns, thread.failing) = (thread.failures(), false);
                (thread.idle_before, thread.idle) = (
                    thread.idle_heartbeats(),
                    event.is_from(Origin::Heartbeat).then(Sum::default),
                );
            }
            Kind::Error => thread.failing = !event.is_from(Origin::Aborted),
            Kind::Assistant if event.is_from(Origin::Gateway) => {}
            Kind::Assistant => {
                (thread.failing, thread.idle) = (false, thread.idle.filter(|_| event.silent))
            }
            Kind::Compaction => thread.compactions.push(ts.unwrap_or_default()),
            Kind::ToolCall if let Some(tool) = &event.tool => {
                thread.failing = false;
                thread.open.drain(..thread.open.len().saturating_sub(63));
                thread.open.push((tool.id.clone(), tool.name.clone(), *ts));
                self.tools.entry(tool.name.clone()).or_default().calls += 1;
            }
            Kind::ToolResult if let Some(tool) = &event.tool => {
                let call = thread
                    .open
                    .iter()
                    .position(|(id, ..)| *id == tool.id)
                    .map(|at| thread.open.remove(at));
                let used = self
                    .tools
                    .entry(
                        call.as_ref()
                            .map_or(&tool.name, |(_, name, _)| name)
                            .clone(),
                    )
                    .or_default();
                (used.calls, used.failures) = (
                    used.calls + u64::from(call.is_none()),
                    used.failures + u64::from(event.failed()),
                );
                if let Some(took) = call.and_then(|(_, _, called)| Some((*ts)? - called?)) {
                    (used.timed, used.total, used.longest) = (
                        used.timed + 1,
                        used.total.saturating_add(took),
                        used.longest.max(took),
                    );
                }
            }
            _ => {}
        }
        let Some((sum, usage)) = sum.zip(event.usage) else {
            return;
        };
        thread.sum.add(sum);
        thread.idle.iter_mut().for_each(|idle| idle.add(sum));
        if event.ends_turn {
            (thread.idle_before, thread.idle) = (thread.idle_heartbeats(), None);
        }
        self.models
            .entry(event.model.clone().unwrap_or_else(|| "unknown".into()))
            .or_default()
            .add(sum);
        if let Some(at) = *ts {
            self.hours
                .entry((at.0.div_euclid(3_600_000), agent.clone()))
                .or_default()
                .add(sum);
            if thread.points.len() >= POINTS {
                // Of each pair the higher stays, so that no peak is lost.
                thread.points = thread
                    .points
                    .chunks(2)
                    .filter_map(|pair| pair.iter().max_by_key(|(_, tokens)| *tokens).copied())
                    .collect();
            }
            thread.points.push((at, usage.prompt()));
        }
    }
}
