//! One turn at a time: read what has come, wait for the cap, post until admitted, redeem.

use std::thread::sleep;
use std::time::Duration;

use anyhow::{Result, bail};
use oc::ledger::Ledger;
use oc::time::{self, HOUR, Time};
use oc::warn;
use oc::wire::{Ack, Input, Output, Receipt};

use crate::batch::{Batch, Inbox};
use crate::hook::{Answer, Hook, Request};

pub struct Waker {
    pub hook: Hook,
    pub ledger: Ledger,
    pub inbox: Inbox,
    pub owner: String,
    pub cap: usize,
}

/// Takes one of the hour's turns, or says when one will be free.
fn reserve(turns: &mut Vec<Time>, cap: usize, now: Time) -> Option<Time> {
    turns.retain(|&turn| now - turn < HOUR && turn - now < HOUR);
    let free = turns.len().checked_sub(cap).map(|over| turns[over] + HOUR);
    turns.extend(free.is_none().then_some(now));
    free
}

impl Waker {
    pub fn run(mut self, drain_timeout: Duration) -> Result<()> {
        let (mut input, mut out, mut random) = (Input::stdin(), Output::stdout()?, fastrand::Rng::new());
        let (mut flight, mut failures, mut due, mut deadline) = (None::<(Request, Batch)>, 0, Time(0), None::<Time>);
        let mut why = String::new();
        loop {
            let idle = flight.is_none() && self.inbox.batch.is_empty();
            let mut patience = if idle { HOUR } else { due - Time::now() };
            match deadline {
                Some(_) if idle => return Ok(()),
                Some(deadline) if due > deadline => bail!("gave up: {why}; with --ack its source will say it again"),
                Some(_) => sleep(patience),
                // All that has come, but not for ever.
                None => {
                    for _ in 0..64 {
                        if deadline.is_some() || !input.ready(std::mem::take(&mut patience)) {
                            break;
                        }
                        deadline = (!input.fill()?).then(|| Time::now() + drain_timeout);
                        while let Some(record) = input.take() {
                            self.inbox.take(&record);
                        }
                    }
                }
            }
            if flight.is_none() {
                self.inbox.batch.drop_superseded(&self.ledger)?;
                if self.inbox.batch.is_empty() {
                    let ack = self.inbox.batch.ack.take();
                    self.redeem(&ack, None, &mut out)?;
                    continue;
                }
            }
            if Time::now() < due {
                continue;
            }
            let (request, mut batch) = match flight.take() {
                Some(flight) => flight,
                None if let Some(free) =
                    self.ledger.amend(&self.owner, "turns", |turns| reserve(turns, self.cap, Time::now()))? =>
                {
                    (due, why) = (free, format!("the cap of {} an hour holds until {}", self.cap, free.local("%T")));
                    warn!("{why}");
                    continue;
                }
                None => (self.hook.request(&self.inbox.batch.text()), std::mem::take(&mut self.inbox.batch)),
            };
            batch.drop_superseded(&self.ledger)?;
            if batch.is_empty() {
                self.release()?;
                continue;
            }
            match self.hook.post(&request) {
                Answer::Admitted(run_id, error) => {
                    failures = 0;
                    error.iter().for_each(|error| warn!("{error}"));
                    self.redeem(
                        &batch.ack.take(),
                        Some(Receipt {
                            key: Some(request.key),
                            op: Some("wake".into()),
                            run_id,
                            error,
                            ..Receipt::default()
                        }),
                        &mut out,
                    )?;
                }
                Answer::Retry(said, wait) => {
                    (failures, why) = (failures + 1, format!("the gateway did not take the turn ({said})"));
                    if failures == 1 {
                        warn!("{why}: trying again");
                    }
                    due = Time::now()
                        + wait.unwrap_or_else(|| {
                            time::backoff(failures, Duration::from_millis(500), Duration::from_secs(20), &mut random)
                        });
                    if deadline.is_some_and(|deadline| due > deadline) {
                        self.release()?;
                    }
                    flight = Some((request, batch));
                }
                Answer::Refused(why) => {
                    self.release()?;
                    bail!(why);
                }
            }
        }
    }

    /// A turn that never began does not count against the cap.
    fn release(&self) -> Result<()> {
        self.ledger.amend(&self.owner, "turns", |turns: &mut Vec<Time>| _ = turns.pop())
    }

    /// Another ledger's tokens go out on the receipt.
    fn redeem(&self, ack: &Ack, receipt: Option<Receipt>, out: &mut Output) -> Result<()> {
        let foreign =
            if ack.is_empty() { Ack::new() } else { self.ledger.write(|db| self.ledger.redeem(db, ack))?.foreign };
        if receipt.is_some() || !foreign.is_empty() {
            out.put(&Receipt { ack: foreign, ..receipt.unwrap_or_default() })?;
        }
        Ok(out.flush()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cap_is_over_any_hour() {
        let mut turns = Vec::new();
        let answers = [0, 1000, 2000, 3_600_000, 3_600_500].map(|now| reserve(&mut turns, 2, Time(now)));
        assert_eq!(answers, [None, None, Some(Time(3_600_000)), None, Some(Time(3_601_000))]);
    }
}
