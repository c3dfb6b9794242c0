//! When the cleaning and the digest are due. These rules take the time as an argument.

use std::time::Duration;

use jiff::{ZonedDateTime, civil};
use oc::sys::time::Time;

const CLEAN_EVERY: Duration = Duration::from_secs(30 * 60);

pub fn is_cleaning_due(last: Option<Time>, now: Time) -> bool {
    last.is_none_or(|last| now - last >= CLEAN_EVERY || last.is_ahead_of(now))
}

/// Whether the digest that goes daily at `clock` is due. `sent` has the times of the last digests.
pub fn is_digest_due(clock: civil::Time, sent: &[Time], now: &ZonedDateTime) -> bool {
    match newest_past(sent, instant(now)) {
        Some(last) => last_showed(clock, now).is_some_and(|due| last < due),
        None => now.time() >= clock,
    }
}

/// The newest time that is not in the future. One in the future came from a wrong clock.
pub fn newest_past(times: &[Time], now: Time) -> Option<Time> {
    let past = times.iter().filter(|time| !time.is_ahead_of(now));
    past.max().copied()
}

/// The last moment at which the local clock showed `clock`.
fn last_showed(clock: civil::Time, now: &ZonedDateTime) -> Option<Time> {
    let on = |date: civil::Date| {
        let zone = now.time_zone().clone();
        date.to_datetime(clock).to_zoned_datetime(zone).ok()
    };
    if let Some(today) = on(now.date())
        && today <= *now
    {
        return Some(instant(&today));
    }
    let yesterday = on(now.date().yesterday().ok()?)?;
    Some(instant(&yesterday))
}

fn instant(zoned: &ZonedDateTime) -> Time {
    Time(zoned.timestamp().as_millisecond())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn berlin(time: &str) -> ZonedDateTime {
        let zone = jiff::tz::TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        time.parse::<civil::DateTime>()
            .unwrap()
            .to_zoned_datetime(zone)
            .unwrap()
    }

    fn due_after(sent: &[&str], now: &str) -> bool {
        let sent: Vec<_> = sent.iter().map(|time| instant(&berlin(time))).collect();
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
