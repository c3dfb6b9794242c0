//! The events that wait between the socket's thread and the program, in bounded memory.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use serde::de::DeserializeOwned;

use super::GatewayError;
use super::frame::{self, Payload};

/// Once this many bytes wait, further events are dropped.
const QUEUE_LIMIT: usize = 4 << 20;

/// The name of a kind of event.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Topic(pub(in crate::openclaw) &'static str);

pub struct Event {
    pub topic: Topic,
    pub(super) payload: Payload,
}

impl Event {
    pub(in crate::openclaw) fn decode<T: DeserializeOwned>(&self) -> Result<T, GatewayError> {
        frame::decode(self.payload.get())
    }

    fn size(&self) -> usize {
        size_of::<Event>() + self.payload.get().len()
    }
}

/// The outcome of waiting for an event.
pub enum Received {
    Event(Event),
    /// The program fell behind, and events were dropped here. It should ask how things are.
    Gap,
    Nothing,
}

#[derive(Default)]
pub(super) struct EventQueue {
    state: Mutex<State>,
    changed: Condvar,
    /// For a program that waits for other things too, and so cannot wait here.
    pub(super) listener: OnceLock<Box<dyn Fn() + Send + Sync>>,
}

#[derive(Default)]
struct State {
    waiting: VecDeque<Received>,
    bytes: usize,
    /// Why the connection ended.
    end: Option<GatewayError>,
}

impl EventQueue {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Never waits for the program.
    pub(super) fn push(&self, event: Event) {
        let mut state = self.state();
        if state.bytes < QUEUE_LIMIT {
            state.bytes += event.size();
            state.waiting.push_back(Received::Event(event));
        } else if !matches!(state.waiting.back(), Some(Received::Gap)) {
            state.waiting.push_back(Received::Gap);
        }
        self.announce();
    }

    pub(super) fn finish(&self, why: GatewayError) {
        self.state().end = Some(why);
        self.announce();
    }

    fn announce(&self) {
        self.changed.notify_all();
        if let Some(listener) = self.listener.get() {
            listener();
        }
    }

    pub(super) fn end(&self) -> Option<GatewayError> {
        self.state().end.clone()
    }

    /// The events from before the connection's end come out ahead of the error.
    pub(super) fn pop(&self, timeout: Duration) -> Result<Received, GatewayError> {
        let is_idle = |state: &mut State| state.waiting.is_empty() && state.end.is_none();
        let (mut state, _) = self
            .changed
            .wait_timeout_while(self.state(), timeout, is_idle)
            .unwrap_or_else(PoisonError::into_inner);
        let Some(received) = state.waiting.pop_front() else {
            return state.end.clone().map_or(Ok(Received::Nothing), Err);
        };
        if let Received::Event(event) = &received {
            state.bytes -= event.size();
        }
        Ok(received)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_that_falls_behind_gets_the_oldest_events_then_a_gap_then_the_end() {
        let queue = EventQueue::default();
        let payload = serde_json::value::to_raw_value(&"x".repeat(QUEUE_LIMIT / 2)).unwrap();
        for _ in 0..10 {
            queue.push(Event {
                topic: Topic("big"),
                payload: payload.clone(),
            });
        }
        queue.finish(GatewayError::Closed);

        let next = || queue.pop(Duration::ZERO);
        assert!(matches!(next(), Ok(Received::Event(_))));
        assert!(matches!(next(), Ok(Received::Event(_))));
        assert!(matches!(next(), Ok(Received::Gap)));
        assert!(matches!(next(), Err(GatewayError::Closed)));
    }
}
