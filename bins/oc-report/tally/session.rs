//! The running sums of one session.
//!
//! A turn opens with a prompt and may call the model many times. It is counted at its first call.

use oc::sys::time::Time;
use oc::wire::{Event, Kind, Origin, Session};

use super::tools::OpenCalls;
use crate::period::Span;
use crate::sum::Sum;

/// A chart has no use for more points than this.
const MOST_CONTEXT_SIZES: usize = 256;

/// The size of the context at one call of the model.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ContextSize {
    pub at: Time,
    pub tokens: u64,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Turn {
    #[default]
    NotCounted,
    Counted,
}

#[derive(Clone, Copy, Default)]
enum Outcome {
    #[default]
    Fine,
    /// The turn has met an error. OpenClaw retries, so the model may still mend it.
    Failing,
}

#[derive(Default)]
pub struct SessionTally {
    /// The last `session` record, or else what the first event says of its session.
    pub record: Session,
    pub sum: Sum,
    /// The first and the last event in the period.
    pub span: Option<Span>,
    /// These are thinned out when there are many.
    pub context_sizes: Vec<ContextSize>,
    pub compactions: Vec<Time>,
    pub(super) open_calls: OpenCalls,
    turn: Turn,
    outcome: Outcome,
    earlier_failures: u64,
    /// What this turn has cost, if it is a heartbeat that has had nothing to say so far.
    idle_heartbeat: Option<Sum>,
    earlier_idle_heartbeats: Sum,
}

impl SessionTally {
    pub(super) fn new(record: Session) -> SessionTally {
        SessionTally {
            record,
            ..SessionTally::default()
        }
    }

    /// How many turns ended in an error.
    pub fn failures(&self) -> u64 {
        match self.outcome {
            Outcome::Fine => self.earlier_failures,
            Outcome::Failing => self.earlier_failures + 1,
        }
    }

    /// What was spent on heartbeats that had nothing to say.
    pub fn idle_heartbeats(&self) -> Sum {
        let mut sum = self.earlier_idle_heartbeats;
        if let Some(current) = self.idle_heartbeat {
            sum.add(current);
        }
        sum
    }

    /// Events without a time leave no span, so the sums are looked at too.
    pub(super) fn was_active(&self) -> bool {
        self.span.is_some() || self.sum.calls > 0 || self.failures() > 0
    }

    /// Keeps track of where turns begin. Returns the sum of the model's call, if the event has one.
    pub(super) fn follow_turn(&mut self, event: &Event) -> Option<Sum> {
        let mut call = event.usage.map(Sum::of_call);
        if let Some(call) = &mut call
            && self.turn == Turn::NotCounted
        {
            call.turns = 1;
            self.turn = Turn::Counted;
        }
        let is_prompt = matches!(event.kind, Kind::User | Kind::System);
        let is_last_call = event.ends_turn && call.is_some();
        if is_prompt || is_last_call {
            self.turn = Turn::NotCounted;
        }
        call
    }

    /// Counts an event of the period, apart from its usage.
    pub(super) fn add_event(&mut self, event: &Event) {
        if let Some(moment) = event.ts.map(Span::at) {
            self.span = Some(self.span.map_or(moment, |span| span.union(moment)));
        }
        match event.kind {
            Kind::User | Kind::System => self.add_prompt(event),
            // Somebody stopped the turn, which is no failure.
            Kind::Error if event.is_from(Origin::Aborted) => self.outcome = Outcome::Fine,
            Kind::Error => self.outcome = Outcome::Failing,
            // No model wrote this reply, so it mends nothing.
            Kind::Assistant if event.is_from(Origin::Gateway) => {}
            Kind::Assistant => self.add_reply(event),
            Kind::ToolCall if event.tool.is_some() => self.outcome = Outcome::Fine,
            Kind::Compaction => self.compactions.push(event.ts.unwrap_or_default()),
            _ => {}
        }
    }

    fn add_prompt(&mut self, event: &Event) {
        self.earlier_failures = self.failures();
        self.outcome = Outcome::Fine;
        self.end_idle_heartbeat();
        if event.is_from(Origin::Heartbeat) {
            self.idle_heartbeat = Some(Sum::default());
        }
    }

    fn add_reply(&mut self, event: &Event) {
        self.outcome = Outcome::Fine;
        if !event.silent {
            self.idle_heartbeat = None;
        }
    }

    fn end_idle_heartbeat(&mut self) {
        self.earlier_idle_heartbeats = self.idle_heartbeats();
        self.idle_heartbeat = None;
    }

    /// Counts the usage of an event of the period.
    pub(super) fn add_call(&mut self, event: &Event, call: Sum) {
        self.sum.add(call);
        if let Some(idle) = &mut self.idle_heartbeat {
            idle.add(call);
        }
        if event.ends_turn {
            self.end_idle_heartbeat();
        }
        // A model that reports only zeros says nothing of its context.
        if let (Some(at), Some(usage)) = (event.ts, event.usage)
            && usage.prompt() > 0
        {
            self.add_context_size(ContextSize {
                at,
                tokens: usage.prompt(),
            });
        }
    }

    fn add_context_size(&mut self, size: ContextSize) {
        if self.context_sizes.len() >= MOST_CONTEXT_SIZES {
            // Of each pair the higher stays, so that no peak is lost.
            self.context_sizes = self
                .context_sizes
                .chunks(2)
                .filter_map(|pair| pair.iter().max_by_key(|size| size.tokens).copied())
                .collect();
        }
        self.context_sizes.push(size);
    }
}
