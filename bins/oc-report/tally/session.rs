//! The running sums of one session.
//!
//! A turn opens with a prompt and may call the model many times. It is counted at its first call.

use oc::wire::calls::OpenCalls;
use oc::wire::{Event, Kind, Origin, Session};

use super::context::ContextHistory;
use super::outcomes::Outcomes;
use super::tools::OpenCall;
use crate::period::{Period, Span};
use crate::sum::Sum;

#[derive(Clone, Copy, Default, PartialEq)]
enum Turn {
    #[default]
    NotCounted,
    Counted,
}

#[derive(Default)]
pub struct SessionTally {
    /// The last `session` record, or else what the first event says of its session.
    pub record: Session,
    pub sum: Sum,
    /// The first and the last event in the period.
    pub span: Option<Span>,
    pub context: ContextHistory,
    pub outcomes: Outcomes,
    pub(super) open_calls: OpenCalls<OpenCall>,
    turn: Turn,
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

    /// Whether the session has gone on since the period, so that its record tells of a later time.
    pub fn has_outlasted(&self, period: Option<Period>) -> bool {
        period.is_some_and(|period| self.record.updated > Some(period.end))
    }

    /// Judges the last turn, once there are no more events.
    pub(super) fn finish(&mut self, period: Option<Period>) {
        self.outcomes.end_turn();
        if self.was_active() && !self.has_outlasted(period) {
            self.outcomes.add_status(&self.record);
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
        self.span.is_some() || self.sum.calls > 0 || self.outcomes.failures > 0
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
        let is_last_call = event.ends_turn && call.is_some();
        if event.is_prompt() || is_last_call {
            self.turn = Turn::NotCounted;
        }
        call
    }

    /// Counts an event of the period, apart from its usage.
    pub(super) fn add_event(&mut self, event: &Event) {
        if let Some(moment) = event.ts.map(Span::at) {
            self.span = Some(self.span.map_or(moment, |span| span.union(moment)));
        }
        self.outcomes.add_event(event);
        self.context.add_event(event, &self.record);
        let is_spoken_by_model = !event.silent && !event.is_from(Origin::Gateway);
        match event.kind {
            Kind::User | Kind::System => self.add_prompt(event),
            Kind::Assistant if is_spoken_by_model => self.idle_heartbeat = None,
            _ => {}
        }
    }

    fn add_prompt(&mut self, event: &Event) {
        self.end_idle_heartbeat();
        if event.is_from(Origin::Heartbeat) {
            self.idle_heartbeat = Some(Sum::default());
        }
    }

    fn end_idle_heartbeat(&mut self) {
        self.earlier_idle_heartbeats = self.idle_heartbeats();
        self.idle_heartbeat = None;
    }

    /// Counts the usage of an event of the period.
    pub(super) fn add_call(&mut self, event: &Event, call: Sum) {
        self.sum.add(call);
        self.outcomes.add_call(call);
        if let Some(idle) = &mut self.idle_heartbeat {
            idle.add(call);
        }
        if event.ends_turn {
            self.end_idle_heartbeat();
        }
    }
}
