//! The main loop, which has one turn under way at a time.
//!
//! Each round takes in what has come, and then posts a turn unless a [`Delay`] holds. A turn that
//! the gateway did not take is posted again unchanged. Acks are redeemed only when the turn that
//! carries their text has been admitted, so after a failure the source says that text again.

use std::fmt;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use oc::ledger::Ledger;
use oc::openclaw::gateway::hooks::{Answer, HookClient, HookRequest, Refusal};
use oc::sys::time::{self, HOUR, Time};
use oc::warn;
use oc::wire::{Acks, Output, Receipt};

use crate::cap::{HourlyCap, Reservation};
use crate::intake::Intake;
use crate::prompt;
use crate::queue::Queue;

const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(20);

pub struct Options {
    /// What to ask of the agent.
    pub question: String,
    pub cap: HourlyCap,
    /// How long to go on trying after the end of input.
    pub drain_timeout: Duration,
}

/// No turn may be posted before `until`.
struct Delay {
    until: Instant,
    cause: DelayCause,
}

enum DelayCause {
    Cap { max_turns: usize, free_at: Time },
    Gateway { said: String },
}

impl fmt::Display for DelayCause {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            DelayCause::Cap { max_turns, free_at } => {
                write!(
                    f,
                    "the cap of {max_turns} an hour holds until {}",
                    free_at.local("%T")
                )
            }
            DelayCause::Gateway { said } => write!(f, "the gateway did not take the turn ({said})"),
        }
    }
}

pub struct Waker {
    client: HookClient,
    ledger: Ledger,
    intake: Intake,
    options: Options,
    out: Output,
    queue: Queue,
    /// The turn that has been counted against the cap, and not yet admitted.
    pending_turn: Option<HookRequest>,
    /// How many posts in a row have failed.
    failures: u32,
    /// The latest delay, which may have passed.
    delay: Option<Delay>,
}

impl Waker {
    pub fn new(
        client: HookClient,
        ledger: Ledger,
        intake: Intake,
        options: Options,
    ) -> Result<Waker> {
        Ok(Waker {
            client,
            ledger,
            intake,
            options,
            out: Output::stdout()?,
            queue: Queue::default(),
            pending_turn: None,
            failures: 0,
            delay: None,
        })
    }

    pub fn run(mut self) -> Result<()> {
        while self.intake.is_reading() || !self.queue.is_empty() {
            self.give_up_if_out_of_time()?;
            let patience = if self.queue.is_empty() {
                HOUR
            } else {
                self.delay_left()
            };
            self.intake.wait(&mut self.queue, patience)?;
            self.drop_superseded()?;
            self.pass_on_due_acks()?;
            if !self.queue.is_empty() && self.delay_left().is_zero() {
                self.try_turn()?;
            }
        }
        self.intake.finish()
    }

    fn delay_left(&self) -> Duration {
        match &self.delay {
            Some(delay) => delay.until.saturating_duration_since(Instant::now()),
            None => Duration::ZERO,
        }
    }

    /// Fails at once if the next post could come only after the drain timeout.
    fn give_up_if_out_of_time(&mut self) -> Result<()> {
        if !self.queue.is_empty()
            && let Some(closed_at) = self.intake.closed_at()
            && let Some(delay) = &self.delay
            && delay.until > closed_at + self.options.drain_timeout
        {
            let cause = delay.cause.to_string();
            self.abandon_turn()?;
            bail!("gave up: {cause}; with --ack its source will say it again");
        }
        Ok(())
    }

    /// Drops what a restarted source says again, and the pending turn if nothing is left of it.
    fn drop_superseded(&mut self) -> Result<()> {
        self.queue.drop_superseded(&self.ledger)?;
        if !self.queue.has_turn() {
            self.abandon_turn()?;
        }
        Ok(())
    }

    fn try_turn(&mut self) -> Result<()> {
        if self.pending_turn.is_none() {
            self.begin_turn()?;
        }
        let Some(request) = &self.pending_turn else {
            return Ok(());
        };
        match self.client.post(request) {
            Answer::Admitted { run_id, bad_ending } => self.end_turn(run_id, bad_ending),
            Answer::TryAgain { said, retry_after } => {
                self.back_off(said, retry_after);
                Ok(())
            }
            Answer::Refused { said, cause } => {
                self.abandon_turn()?;
                bail!("the gateway refused the turn ({said}): {}", advice(cause))
            }
        }
    }

    /// Makes the next turn pending, or sets a delay if the cap holds.
    fn begin_turn(&mut self) -> Result<()> {
        match self.options.cap.reserve(&self.ledger)? {
            Reservation::Granted => {
                let message = prompt::compose(&self.options.question, &self.queue.begin_turn());
                let idempotency_key = format!("oc-wake-{:032x}", fastrand::u128(..));
                self.pending_turn = Some(self.client.request(&message, idempotency_key)?);
            }
            Reservation::FullUntil(free_at) => {
                let cause = DelayCause::Cap {
                    max_turns: self.options.cap.max_turns,
                    free_at,
                };
                warn!("{cause}");
                let until = Instant::now() + (free_at - Time::now());
                self.delay = Some(Delay { until, cause });
            }
        }
        Ok(())
    }

    /// The turn has been admitted. Even one that ended badly has had its text, so it is not repeated.
    fn end_turn(&mut self, run_id: Option<String>, bad_ending: Option<String>) -> Result<()> {
        let error = bad_ending.map(|status| format!("the turn ended as {status}"));
        if let Some(error) = &error {
            warn!("{error}");
        }
        let key = self
            .pending_turn
            .take()
            .map(|request| request.idempotency_key);
        self.failures = 0;
        self.queue.end_turn();
        let foreign_acks = self.redeem_due_acks()?;
        self.print(&Receipt {
            key,
            op: Some("wake".into()),
            run_id,
            error,
            ack: foreign_acks,
            ..Receipt::default()
        })
    }

    fn back_off(&mut self, said: String, retry_after: Option<Duration>) {
        self.failures = self.failures.saturating_add(1);
        let cause = DelayCause::Gateway { said };
        if self.failures == 1 {
            warn!("{cause}: trying again");
        }
        let mut random = fastrand::Rng::new();
        let backoff = time::backoff(self.failures, FIRST_BACKOFF, LONGEST_BACKOFF, &mut random);
        let until = Instant::now() + retry_after.unwrap_or(backoff);
        self.delay = Some(Delay { until, cause });
    }

    /// A turn that was never admitted does not count against the cap.
    fn abandon_turn(&mut self) -> Result<()> {
        if self.pending_turn.take().is_some() {
            self.options.cap.release(&self.ledger)?;
        }
        Ok(())
    }

    /// Deals with the acks that wait for no turn.
    fn pass_on_due_acks(&mut self) -> Result<()> {
        let foreign_acks = self.redeem_due_acks()?;
        if foreign_acks.is_empty() {
            return Ok(());
        }
        self.print(&Receipt {
            ack: foreign_acks,
            ..Receipt::default()
        })
    }

    /// Redeems the acks that are due. Returns those of another ledger, which go out on a receipt.
    fn redeem_due_acks(&mut self) -> Result<Acks> {
        let due = self.queue.take_due_acks();
        if due.is_empty() {
            return Ok(due);
        }
        let foreign = self.ledger.redeem_acks(&due)?.foreign;
        if !foreign.is_empty() {
            self.ledger.sync()?;
        }
        Ok(foreign)
    }

    fn print(&mut self, receipt: &Receipt) -> Result<()> {
        self.out.put(receipt)?;
        self.out.flush()?;
        Ok(())
    }
}

fn advice(refusal: Refusal) -> &'static str {
    match refusal {
        Refusal::BadRequest => "check --agent, --model, --channel and --to",
        Refusal::WrongSecret => "set HOOK_TOKEN to OpenClaw's hooks.token",
        Refusal::NoSuchHook => "set hooks.enabled in OpenClaw, or correct HOOK_URL",
    }
}
