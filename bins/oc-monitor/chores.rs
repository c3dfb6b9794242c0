//! What the monitor does beside the feed: cleaning, the daily digest, and its own warnings.
//!
//! A digest or a warning counts as done once it is in the outbox. It carries an ack that notes this
//! in the same transaction, so a stop at any moment neither drops it nor doubles it.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use jiff::civil;
use oc::config::settings::Settings;
use oc::ledger::{Ledger, Slot, StateOwner, StateStore, slots};
use oc::sys::time::{self, Time};
use oc::wire::{Acks, Mark, Notice};
use serde::{Deserialize, Serialize};

use crate::pipeline::{Launcher, Pipeline};
use crate::stages::{self, Stage};

const CLEAN_EVERY: Duration = Duration::from_secs(30 * 60);
const RETRY_AFTER: Duration = Duration::from_secs(30 * 60);

/// Something that the monitor itself has to tell the chat.
#[derive(Serialize, Deserialize)]
pub struct Warning {
    pub at: Time,
    pub text: String,
}

pub fn is_told(ledger: &Ledger, warning: &Warning) -> bool {
    ledger
        .recall(&StateOwner::Monitor, &slots::monitor::WARNED)
        .is_ok_and(|told| told == Some(warning.at))
}

fn note(ledger: &Ledger, slot: &Slot, time: Time) -> Result<()> {
    ledger.amend(&StateOwner::Monitor, slot, |noted| *noted = Some(time))
}

/// The last moment at which the local clock showed `clock`.
fn latest(clock: civil::Time, now: &jiff::ZonedDateTime) -> Option<Time> {
    let on = |date: civil::Date| {
        date.to_datetime(clock)
            .to_zoned_datetime(now.time_zone().clone())
            .ok()
    };
    let at = on(now.date())
        .filter(|at| at <= now)
        .or_else(|| on(now.date().yesterday().ok()?))?;
    Some(Time(at.timestamp().as_millisecond()))
}

/// `sent` has the times of the last digests. One in the future says nothing of when it really went.
fn is_digest_due(clock: civil::Time, sent: &[Time], now: &jiff::ZonedDateTime) -> bool {
    let instant = Time(now.timestamp().as_millisecond());
    match sent.iter().filter(|time| !time.is_ahead_of(instant)).max() {
        Some(&last) => Some(last) < latest(clock, now),
        None => now.time() >= clock,
    }
}

/// A time to note in a slot once a chore's message is safe.
struct Completion {
    slot: Slot,
    time: Time,
}

impl Completion {
    fn ack(&self, settings: &Settings) -> Result<Acks> {
        let mut memory = StateStore::claim(&settings.state_dir(), StateOwner::Monitor)?;
        Ok(vec![memory.prepare(&self.slot, &self.time)?.encode()])
    }
}

/// A chore that is due.
struct Job {
    sources: Vec<Stage>,
    completion: Option<Completion>,
}

enum Chore {
    Clean,
    Digest {
        clock: civil::Time,
        /// What the ledger last said, for the one that takes its place if it is lost.
        last_sent: Option<Time>,
    },
    Warn,
}

impl Chore {
    fn name(&self) -> &'static str {
        match self {
            Chore::Clean => "the cleaning",
            Chore::Digest { .. } => "the digest",
            Chore::Warn => "a warning to the chat",
        }
    }

    fn due_job(
        &mut self,
        ledger: &Ledger,
        settings: &Settings,
        warning: Option<&Warning>,
    ) -> Result<Option<Job>> {
        match (self, warning) {
            (Chore::Clean, _) => cleaning_job(ledger),
            (Chore::Digest { clock, last_sent }, _) => {
                match (
                    ledger.recall(&StateOwner::Monitor, &slots::monitor::REPORTED)?,
                    *last_sent,
                ) {
                    (None, Some(remembered)) => {
                        note(ledger, &slots::monitor::REPORTED, remembered)?
                    }
                    (stored, _) => *last_sent = stored,
                }
                digest_job(ledger, settings, *clock, *last_sent)
            }
            (Chore::Warn, Some(warning)) if !is_told(ledger, warning) => {
                warning_job(settings, warning).map(Some)
            }
            (Chore::Warn, _) => Ok(None),
        }
    }
}

fn cleaning_job(ledger: &Ledger) -> Result<Option<Job>> {
    let now = Time::now();
    let last: Option<Time> = ledger.recall(&StateOwner::Monitor, &slots::monitor::CLEANED)?;
    if last.is_some_and(|last| now - last < CLEAN_EVERY && !last.is_ahead_of(now)) {
        return Ok(None);
    }
    note(ledger, &slots::monitor::CLEANED, now)?;
    Ok(Some(Job {
        sources: vec![Stage::ours(&["oc-clean", "--apply"])],
        completion: None,
    }))
}

fn digest_job(
    ledger: &Ledger,
    settings: &Settings,
    clock: civil::Time,
    last: Option<Time>,
) -> Result<Option<Job>> {
    let now = Time::now();
    let sent: Vec<Time> = [
        last,
        ledger.recall(&StateOwner::Monitor, &slots::monitor::REPORTED_BEFORE)?,
    ]
    .into_iter()
    .flatten()
    .collect();
    if !is_digest_due(clock, &sent, &now.zoned()) {
        return Ok(None);
    }
    // With a time on record, however old, the digest stays due past midnight.
    let before = sent.into_iter().filter(|time| !time.is_ahead_of(now)).max();
    note(
        ledger,
        &slots::monitor::REPORTED_BEFORE,
        before.unwrap_or_default(),
    )?;
    let completion = Completion {
        slot: slots::monitor::REPORTED,
        time: now,
    };
    // oc-report puts the acks of its input on the digest.
    let mark = Stage::printing(&Mark {
        ack: completion.ack(settings)?,
    })?;
    let events = mark.followed_by(&Stage::ours(&["oc-tail", "--all", "--from", "48h"]));
    let sources = vec![events, Stage::ours(&["oc-report", "--period", "24h"])];
    Ok(Some(Job {
        sources,
        completion: Some(completion),
    }))
}

fn warning_job(settings: &Settings, warning: &Warning) -> Result<Job> {
    let completion = Completion {
        slot: slots::monitor::WARNED,
        time: warning.at,
    };
    let notice = Notice {
        ack: completion.ack(settings)?,
        ..Notice::new("⚠️ oc-monitor", &warning.text)
    };
    Ok(Job {
        sources: vec![Stage::printing(&notice)?],
        completion: Some(completion),
    })
}

struct Running {
    pipeline: Pipeline,
    completion: Option<Completion>,
}

struct Duty {
    chore: Chore,
    running: Option<Running>,
    failed_at: Option<Instant>,
}

impl Duty {
    fn reap(&mut self, ledger: &Ledger) -> Result<()> {
        let ended = self
            .running
            .take_if(|running| running.pipeline.wait(Duration::ZERO));
        let Some(Running {
            pipeline,
            completion: Some(completion),
        }) = ended
        else {
            return Ok(());
        };
        if ledger.recall(&StateOwner::Monitor, &completion.slot)? == Some(completion.time) {
            return Ok(());
        }
        // A failed oc-tail has still read the other stores.
        if pipeline
            .ends
            .iter()
            .any(|end| end.failed() && end.stage > 0)
        {
            bail!("{} was not sent", self.chore.name());
        }
        // A sink of the user's need not redeem acks.
        note(ledger, &completion.slot, completion.time)
    }

    fn start_if_due(
        &mut self,
        ledger: &Ledger,
        settings: &Settings,
        warning: Option<&Warning>,
        launcher: &Launcher,
    ) -> Result<()> {
        let waiting_to_retry = self.failed_at.is_some_and(|at| at.elapsed() < RETRY_AFTER);
        if self.running.is_some() || waiting_to_retry {
            return Ok(());
        }
        if let Some(Job {
            sources,
            completion,
        }) = self.chore.due_job(ledger, settings, warning)?
        {
            (launcher.tell)(&format!("oc-monitor: starting {}", self.chore.name()));
            let pipeline = launcher.start(&stages::to_chat(settings, sources))?;
            self.running = Some(Running {
                pipeline,
                completion,
            });
        }
        Ok(())
    }

    fn fail(&mut self, error: &anyhow::Error, launcher: &Launcher) {
        (launcher.tell)(&format!(
            "oc-monitor: {error:#}; trying again in {}",
            time::brief(RETRY_AFTER)
        ));
        self.failed_at = Some(Instant::now());
    }
}

pub struct Chores {
    duties: Vec<Duty>,
}

impl Chores {
    pub fn new(settings: &Settings) -> Result<Chores> {
        let mut chores = vec![Chore::Warn];
        if let Some(text) = settings
            .get("OC_REPORT_AT")
            .filter(|text| !text.eq_ignore_ascii_case("off"))
        {
            let wrong =
                || format!("OC_REPORT_AT is {text:?}: it must be a time of day such as 08:00");
            chores.push(Chore::Digest {
                clock: time::clock(&text).with_context(wrong)?,
                last_sent: None,
            });
        }
        if settings.is_on("OC_CLEAN")? {
            chores.push(Chore::Clean);
        }
        let duties = chores
            .into_iter()
            .map(|chore| Duty {
                chore,
                running: None,
                failed_at: None,
            })
            .collect();
        Ok(Chores { duties })
    }

    /// Reaps the chores that have ended, and starts those that are due.
    pub fn tick(
        &mut self,
        ledger: &Ledger,
        settings: &Settings,
        warning: Option<&Warning>,
        launcher: &Launcher,
    ) {
        self.reap(ledger, launcher);
        for duty in &mut self.duties {
            if let Err(error) = duty.start_if_due(ledger, settings, warning, launcher) {
                duty.fail(&error, launcher);
            }
        }
    }

    pub fn reap(&mut self, ledger: &Ledger, launcher: &Launcher) {
        for duty in &mut self.duties {
            if let Err(error) = duty.reap(ledger) {
                duty.fail(&error, launcher);
            }
        }
    }

    /// Ends the chores that run on a ledger which has gone. What is still due starts at the next tick.
    pub fn kill(&mut self) {
        for duty in &mut self.duties {
            duty.failed_at = None;
            if let Some(mut running) = duty.running.take() {
                running.pipeline.kill();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn berlin(time: &str) -> jiff::ZonedDateTime {
        let zone = jiff::tz::TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        time.parse::<civil::DateTime>()
            .unwrap()
            .to_zoned_datetime(zone)
            .unwrap()
    }

    fn due_after(sent: &[&str], now: &str) -> bool {
        let sent: Vec<_> = sent
            .iter()
            .map(|time| Time(berlin(time).timestamp().as_millisecond()))
            .collect();
        is_digest_due(civil::time(2, 30, 0, 0), &sent, &berlin(now))
    }

    #[test]
    fn a_digest_dated_ahead_neither_stops_the_next_nor_repeats_the_last() {
        let sent = ["2026-07-31T09:00", "2026-07-01T02:30"];
        assert!(!due_after(&sent, "2026-07-01T09:05"));
        assert!(due_after(&sent, "2026-07-02T02:30"));
        assert!(due_after(&sent[..1], "2026-07-02T02:30"));
    }

    #[test]
    fn the_digest_goes_once_a_day_even_after_sleep_or_a_skipped_hour() {
        let due = |last: &str, now: &str| due_after(&[last], now);
        assert!(!due("2026-07-01T02:30", "2026-07-02T02:29"));
        assert!(due("2026-07-01T02:30", "2026-07-02T11:00"));
        assert!(!due("2026-07-02T11:00", "2026-07-02T23:59"));
        assert!(due("2026-07-01T02:30", "2026-07-03T01:00"));
        assert!(due("2026-03-28T02:30", "2026-03-29T03:30"));
    }
}
