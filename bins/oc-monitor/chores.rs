//! What the monitor does by the clock: cleaning, and the daily digest.

use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use jiff::civil;
use oc::ledger::Ledger;
use oc::settings::Settings;
use oc::time::{self, MINUTE, Time};

use crate::pipeline::{Pipeline, Tell};
use crate::stages::{self, Stage};

const OWNER: &str = "monitor/default";
const CLEAN_EVERY: Duration = Duration::from_secs(30 * 60);

#[derive(Clone, Copy)]
enum Chore {
    Clean,
    Report(civil::Time),
}

/// The last moment at which the local clock showed `clock`.
fn latest(clock: civil::Time, now: &jiff::ZonedDateTime) -> Option<Time> {
    let on = |date: civil::Date| date.to_datetime(clock).to_zoned_datetime(now.time_zone().clone()).ok();
    let at = on(now.date()).filter(|at| at <= now).or_else(|| on(now.date().yesterday().ok()?))?;
    Some(Time(at.timestamp().as_millisecond()))
}

impl Chore {
    fn slot(self) -> &'static str {
        if let Chore::Clean = self { "cleaned" } else { "reported" }
    }

    fn is_due(self, last: Option<Time>, now: &jiff::ZonedDateTime) -> bool {
        let instant = Time(now.timestamp().as_millisecond());
        match (self, last) {
            (Chore::Clean, last) => {
                last.is_none_or(|last| instant - last >= CLEAN_EVERY || last - instant >= CLEAN_EVERY)
            }
            (Chore::Report(clock), Some(last)) => Some(last) < latest(clock, now),
            (Chore::Report(clock), None) => now.time() >= clock,
        }
    }

    fn sources(self) -> Vec<Stage> {
        match self {
            Chore::Clean => vec![Stage::ours(&["oc-clean", "--apply"])],
            Chore::Report(_) => vec![
                Stage::ours(&["oc-tail", "--all", "--from", "48h"]),
                Stage::ours(&["oc-report", "--period", "24h"]),
            ],
        }
    }
}

struct Duty {
    chore: Chore,
    running: Option<Pipeline>,
    /// After a failure.
    not_before: Time,
}

impl Duty {
    fn attend(&mut self, ledger: &Ledger, settings: &Settings, tell: &Tell, now: Time) -> Result<()> {
        let mark = |time: Time| ledger.amend(OWNER, self.chore.slot(), |last| *last = Some(time));
        if let Some(pipeline) = self.running.take_if(|pipeline| pipeline.wait(Duration::ZERO)) {
            // A failed oc-tail has still read the other stores, and a failed oc-tg has kept its rows.
            let middle = 1..pipeline.ends.len() - 1;
            let lost = pipeline.ends.iter().any(|end| end.failed() && middle.contains(&end.stage));
            if lost && matches!(self.chore, Chore::Report(_)) {
                mark(Time(0))?;
                bail!("the digest was not made");
            }
        }
        if self.running.is_none() && self.chore.is_due(ledger.recall(OWNER, self.chore.slot())?, &now.zoned()) {
            let stages = stages::to_chat(settings, self.chore.sources());
            self.running = Some(Pipeline::start(&stages, Stdio::null(), |_| (), tell.clone(), Arc::new(|| ()))?);
            mark(now)?;
        }
        Ok(())
    }
}

pub struct Chores {
    duties: Vec<Duty>,
    /// Opened only if there is a duty.
    ledger: Option<Ledger>,
}

impl Chores {
    pub fn new(settings: &Settings) -> Result<Chores> {
        let mut chores = Vec::from_iter(settings.is_on("OC_CLEAN")?.then_some(Chore::Clean));
        if let Some(text) = settings.get("OC_REPORT_AT").filter(|text| !text.eq_ignore_ascii_case("off")) {
            let wrong = || format!("OC_REPORT_AT is {text:?}: it must be a time of day such as 08:00");
            chores.push(Chore::Report(time::clock(&text).with_context(wrong)?));
        }
        let ledger = (!chores.is_empty()).then(|| Ledger::open(&settings.state_dir())).transpose()?;
        let duties = chores.into_iter().map(|chore| Duty { chore, running: None, not_before: Time(0) }).collect();
        Ok(Chores { duties, ledger })
    }

    /// Starts the chores that are due, and reaps those that have ended.
    pub fn tick(&mut self, settings: &Settings, tell: &Tell) {
        let (Some(ledger), now) = (&self.ledger, Time::now()) else { return };
        for duty in self.duties.iter_mut().filter(|duty| now >= duty.not_before) {
            if let Err(error) = duty.attend(ledger, settings, tell, now) {
                tell(&format!("oc-monitor: {error:#}; trying again in 30 minutes"));
                duty.not_before = now + 30 * MINUTE;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn berlin(time: &str) -> jiff::ZonedDateTime {
        let zone = jiff::tz::TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        time.parse::<civil::DateTime>().unwrap().to_zoned_datetime(zone).unwrap()
    }

    #[test]
    fn the_digest_goes_once_a_day_even_after_sleep_or_a_skipped_hour() {
        let due = |last: &str, now: &str| {
            Chore::Report(civil::time(2, 30, 0, 0))
                .is_due(Some(Time(berlin(last).timestamp().as_millisecond())), &berlin(now))
        };
        assert!(!due("2026-07-01T02:30", "2026-07-02T02:29"));
        assert!(due("2026-07-01T02:30", "2026-07-02T11:00"));
        assert!(!due("2026-07-02T11:00", "2026-07-02T23:59"));
        assert!(due("2026-07-01T02:30", "2026-07-03T01:00"));
        assert!(due("2026-03-28T02:30", "2026-03-29T03:30"));
    }
}
