//! Reading standard input into the queue, for as long as there is input and room.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;
use oc::wire::{Input, Undelivered};

use crate::inbox::Inbox;
use crate::queue::Queue;

/// Input that never pauses is read this many times between turns.
const MAX_READS_IN_A_ROW: usize = 64;
/// While the queue is full, this is how often to look whether the input has ended.
const FULL_QUEUE_POLL: Duration = Duration::from_secs(1);

enum State {
    Reading,
    Ended,
    /// A record could not be taken. Reading on would redeem acks that cover it.
    Stopped(Undelivered),
}

pub struct Intake {
    input: Input,
    inbox: Inbox,
    state: State,
    /// When it became known that no more input will be written. Some may still be unread.
    closed_at: Option<Instant>,
}

impl Intake {
    pub fn from_stdin(inbox: Inbox) -> Intake {
        Intake {
            input: Input::stdin(),
            inbox,
            state: State::Reading,
            closed_at: None,
        }
    }

    pub fn is_reading(&self) -> bool {
        matches!(self.state, State::Reading)
    }

    pub fn closed_at(&self) -> Option<Instant> {
        self.closed_at
    }

    /// Waits up to `patience` for input, and queues all that has come.
    pub fn wait(&mut self, queue: &mut Queue, mut patience: Duration) -> Result<()> {
        if !self.is_reading() {
            sleep(patience);
            return Ok(());
        }
        if queue.is_full() {
            if self.input.is_complete() {
                self.note_closed();
            }
            sleep(patience.min(FULL_QUEUE_POLL));
            return Ok(());
        }
        for _ in 0..MAX_READS_IN_A_ROW {
            let wants_more = self.is_reading() && !queue.is_full();
            if !wants_more || !self.input.ready(patience) {
                break;
            }
            self.read(queue)?;
            patience = Duration::ZERO;
        }
        Ok(())
    }

    /// Fails if the reading stopped before the end of the input.
    pub fn finish(self) -> Result<()> {
        match self.state {
            State::Stopped(undelivered) => Err(undelivered.into()),
            State::Reading | State::Ended => Ok(()),
        }
    }

    fn read(&mut self, queue: &mut Queue) -> Result<()> {
        if !self.input.fill()? {
            self.state = State::Ended;
        }
        while let Some(record) = self.input.take() {
            if let Err(undelivered) = self.inbox.take(&record, queue) {
                self.state = State::Stopped(undelivered);
                break;
            }
        }
        if !self.is_reading() {
            self.note_closed();
        }
        Ok(())
    }

    fn note_closed(&mut self) {
        self.closed_at.get_or_insert_with(Instant::now);
    }
}
