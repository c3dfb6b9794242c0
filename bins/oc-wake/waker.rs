//! One turn at a time: read what has come, wait for the cap, post until admitted, redeem.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use oc::ledger::{Ledger, StateOwner, slots};
use oc::sys::time::{self, HOUR, MINUTE, Time};
use oc::warn;
use oc::wire::{Input, Output, Receipt, Undelivered};

use crate::hook::{Answer, Hook, Request};
use crate::inbox::Inbox;
use crate::queue::Queue;

/// Input that never pauses is read this many times between turns.
const READS_IN_A_ROW: usize = 64;
/// How often a full queue looks whether its input has ended.
const FULL_LOOK: Duration = Duration::from_secs(1);

pub struct Limits {
    /// Names the count of turns in the ledger.
    pub owner: StateOwner,
    pub turns_an_hour: usize,
    pub drain_timeout: Duration,
}

pub struct Waker {
    hook: Hook,
    ledger: Ledger,
    inbox: Inbox,
    limits: Limits,
    input: Input,
    out: Output,
    queue: Queue,
    is_reading: bool,
    /// Why the reading stopped early.
    undelivered: Option<Undelivered>,
    /// When to give up. It is set once no more input can come.
    deadline: Option<Instant>,
    /// The turn that has been begun and not yet admitted.
    request: Option<Request>,
    failures: u32,
    /// When the next post may be made, and why not before.
    due: Instant,
    obstacle: String,
}

/// Takes one of the hour's turns, or says when one will be free.
fn reserve(turns: &mut Vec<Time>, cap: usize, now: Time) -> Option<Time> {
    // A turn in the future was counted by a clock that was wrong. A small correction keeps the count.
    turns.retain(|&turn| now - turn < HOUR && turn - now < MINUTE);
    for turn in turns.iter_mut() {
        *turn = now.min(*turn);
    }
    let free = turns.len().checked_sub(cap).map(|over| turns[over] + HOUR);
    if free.is_none() {
        turns.push(now);
    }
    free
}

impl Waker {
    pub fn new(hook: Hook, ledger: Ledger, inbox: Inbox, limits: Limits) -> Result<Waker> {
        Ok(Waker {
            hook,
            ledger,
            inbox,
            limits,
            input: Input::stdin(),
            out: Output::stdout()?,
            queue: Queue::default(),
            is_reading: true,
            undelivered: None,
            deadline: None,
            request: None,
            failures: 0,
            due: Instant::now(),
            obstacle: String::new(),
        })
    }

    pub fn run(mut self) -> Result<()> {
        while self.is_reading || !self.queue.is_empty() {
            if !self.queue.is_empty() && self.deadline.is_some_and(|deadline| self.due > deadline) {
                self.abandon_turn()?;
                bail!(
                    "gave up: {}; with --ack its source will say it again",
                    self.obstacle
                );
            }
            self.wait()?;
            self.queue.drop_superseded(&self.ledger)?;
            if !self.queue.has_turn() {
                self.abandon_turn()?;
            }
            self.redeem(None)?;
            if !self.queue.is_empty() && Instant::now() >= self.due {
                self.try_turn()?;
            }
        }
        match self.undelivered {
            Some(undelivered) => Err(undelivered.into()),
            None => Ok(()),
        }
    }

    /// Waits for input or for the next post, and takes in all that has come.
    fn wait(&mut self) -> Result<()> {
        let mut patience = if self.queue.is_empty() {
            HOUR
        } else {
            self.due.saturating_duration_since(Instant::now())
        };
        if !self.is_reading {
            sleep(patience);
        } else if self.queue.is_full() {
            if self.input.is_complete() {
                self.start_draining();
            }
            sleep(patience.min(FULL_LOOK));
        }
        for _ in 0..READS_IN_A_ROW {
            if !self.is_reading || self.queue.is_full() || !self.input.ready(patience) {
                break;
            }
            patience = Duration::ZERO;
            self.read()?;
        }
        Ok(())
    }

    fn read(&mut self) -> Result<()> {
        self.is_reading = self.input.fill()?;
        while let Some(record) = self.input.take() {
            if let Err(undelivered) = self.inbox.take(&record, &mut self.queue) {
                self.undelivered = Some(undelivered);
                self.is_reading = false;
                break;
            }
        }
        if !self.is_reading {
            self.start_draining();
        }
        Ok(())
    }

    fn start_draining(&mut self) {
        self.deadline
            .get_or_insert(Instant::now() + self.limits.drain_timeout);
    }

    fn try_turn(&mut self) -> Result<()> {
        if self.request.is_none() {
            self.begin_turn()?;
        }
        let Some(request) = &self.request else {
            return Ok(());
        };
        match self.hook.post(request) {
            Answer::Admitted(run_id, error) => {
                if let Some(error) = &error {
                    warn!("{error}");
                }
                let key = self.request.take().map(|request| request.key);
                self.failures = 0;
                self.queue.end_turn();
                self.redeem(Some(Receipt {
                    key,
                    op: Some("wake".into()),
                    run_id,
                    error,
                    ..Receipt::default()
                }))
            }
            Answer::Retry(said, wait) => {
                self.failures = self.failures.saturating_add(1);
                self.obstacle = format!("the gateway did not take the turn ({said})");
                if self.failures == 1 {
                    warn!("{}: trying again", self.obstacle);
                }
                let mut random = fastrand::Rng::new();
                let backoff = time::backoff(
                    self.failures,
                    Duration::from_millis(500),
                    Duration::from_secs(20),
                    &mut random,
                );
                self.due = Instant::now() + wait.unwrap_or(backoff);
                Ok(())
            }
            Answer::Refused(why) => {
                self.abandon_turn()?;
                bail!(why)
            }
        }
    }

    /// Makes the next request, unless the cap holds.
    fn begin_turn(&mut self) -> Result<()> {
        let cap = self.limits.turns_an_hour;
        match self
            .ledger
            .amend(&self.limits.owner, &slots::wake::TURNS, |turns| {
                reserve(turns, cap, Time::now())
            })? {
            Some(free) => {
                self.due = Instant::now() + (free - Time::now());
                self.obstacle =
                    format!("the cap of {cap} an hour holds until {}", free.local("%T"));
                warn!("{}", self.obstacle);
            }
            None => self.request = Some(self.hook.request(&self.queue.begin_turn())),
        }
        Ok(())
    }

    /// A turn that was never admitted does not count against the cap.
    fn abandon_turn(&mut self) -> Result<()> {
        if self.request.take().is_some() {
            self.ledger.amend(
                &self.limits.owner,
                &slots::wake::TURNS,
                |turns: &mut Vec<Time>| turns.pop(),
            )?;
        }
        Ok(())
    }

    /// Redeems the acks that are due. Another ledger's go out on the receipt.
    fn redeem(&mut self, receipt: Option<Receipt>) -> Result<()> {
        let mut acks = self.queue.take_due_acks();
        if !acks.is_empty() {
            acks = self.ledger.redeem_acks(&acks)?.foreign;
        }
        if !acks.is_empty() {
            self.ledger.sync()?;
        }
        if receipt.is_some() || !acks.is_empty() {
            self.out.put(&Receipt {
                ack: acks,
                ..receipt.unwrap_or_default()
            })?;
        }
        Ok(self.out.flush()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cap_is_over_any_hour() {
        let mut turns = Vec::new();
        let answers =
            [0, 1000, 2000, 3_600_000, 3_600_500].map(|now| reserve(&mut turns, 2, Time(now)));
        assert_eq!(
            answers,
            [
                None,
                None,
                Some(Time(3_600_000)),
                None,
                Some(Time(3_601_000))
            ]
        );
    }
}
