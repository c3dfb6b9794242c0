//! What the monitor does by the clock: cleaning, and the daily digest.

use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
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

pub struct Chores(Vec<(Chore, Option<Pipeline>, Time)>, Option<Ledger>);

impl Chores {
    pub fn new(settings: &Settings) -> Result<Chores> {
        let clock = |text: String| {
            time::clock(&text)
                .with_context(|| format!("OC_REPORT_AT is {text:?}: it must be a time of day such as 08:00"))
        };
        let report = settings
            .get("OC_REPORT_AT")
            .filter(|text| !text.eq_ignore_ascii_case("off"))
            .map(clock)
            .transpose()?
            .map(Chore::Report);
        let chores: Vec<_> = settings
            .is_on("OC_CLEAN")?
            .then_some(Chore::Clean)
            .into_iter()
            .chain(report)
            .map(|chore| (chore, None, Time(0)))
            .collect();
        Ok(Chores(chores, None))
    }

    /// Starts the chores that are due, and reaps those that have ended.
    pub fn tick(&mut self, settings: &Settings, tell: &Tell) {
        let now = Time::now();
        for (chore, running, not_before) in &mut self.0 {
            let mut attend = || {
                let ledger = match &mut self.1 {
                    Some(ledger) => ledger,
                    none => none.insert(Ledger::open(&settings.state_dir())?),
                };
                let mark = |time: Option<Time>| ledger.amend(OWNER, chore.slot(), |last| *last = time);
                if let Some(pipeline) = running.take_if(|pipeline| pipeline.wait(Duration::ZERO)) {
                    // If only oc-tg failed, the digest waits in the outbox.
                    let lost = pipeline
                        .ends
                        .iter()
                        .any(|end| end.failed() && end.stage > 0 && end.stage + 1 < pipeline.ends.len());
                    if lost && matches!(chore, Chore::Report(_)) {
                        *not_before = now + 30 * MINUTE;
                        mark(Some(Time(0)))?;
                    }
                }
                if running.is_none()
                    && now >= *not_before
                    && chore.is_due(ledger.recall::<Option<Time>>(OWNER, chore.slot())?.flatten(), &now.zoned())
                {
                    let stages = stages::to_chat(settings, chore.sources());
                    *running = Some(Pipeline::start(&stages, Stdio::null(), |_| (), tell.clone(), Arc::new(|| ()))?);
                    mark(Some(now))?;
                }
                anyhow::Ok(())
            };
            if let Err(error) = attend() {
                tell(&format!("oc-monitor: {error:#}"));
                *not_before = now + 30 * MINUTE;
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
