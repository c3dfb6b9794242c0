//! Instants as the wire has them, and durations as people type them.

use std::fmt;
use std::ops::{Add, Sub};
use std::time::Duration;

use jiff::{Timestamp, civil, tz::TimeZone};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

pub const MINUTE: Duration = Duration::from_secs(60);
pub const HOUR: Duration = Duration::from_secs(3600);
pub const DAY: Duration = Duration::from_secs(86_400);
/// How far two clocks that are both right may differ.
const CLOCK_SKEW: Duration = MINUTE;
/// The longest duration that a person may give: a century, which is safe to add to any time.
const LONGEST: Duration = DAY.saturating_mul(36_500);

/// Milliseconds since 1970. Written as RFC 3339 of fixed width, so that times sort as text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(pub i64);

impl Time {
    pub fn now() -> Time {
        Time(Timestamp::now().as_millisecond())
    }

    /// Whether this is so far after `now` that some clock is or was wrong.
    pub fn is_ahead_of(self, now: Time) -> bool {
        self - now > CLOCK_SKEW
    }

    /// Parses an age such as `2h`, a date with an optional time, `yesterday`, `today 9:00` or `22:00`.
    /// It is local unless it names an offset.
    pub fn parse(text: &str) -> Result<Time, String> {
        const EXPECTED: &str = "expected a date such as 2026-07-01T12:30, an age such as 2h, \
                                a time of day such as 22:00, today or yesterday";
        Time::parse_from(text.trim(), &Time::now().zoned()).ok_or_else(|| EXPECTED.to_owned())
    }

    fn parse_from(text: &str, now: &jiff::ZonedDateTime) -> Option<Time> {
        if let Ok(instant) = text.parse::<Timestamp>() {
            return Some(Time(instant.as_millisecond()));
        }
        if let Ok(age) = duration(text) {
            return Some(Time(now.timestamp().as_millisecond()) - age);
        }
        let local = match text.parse::<civil::DateTime>() {
            Ok(local) => local,
            Err(_) => recent_moment(&text.to_lowercase(), now.datetime())?,
        };
        let zoned = local.to_zoned_datetime(now.time_zone().clone()).ok()?;
        Some(Time(zoned.timestamp().as_millisecond()))
    }

    /// Formats in the local time zone, as strftime(3) does.
    pub fn local(self, format: &str) -> String {
        self.zoned().strftime(format).to_string()
    }

    /// `14:05`, or `Jul 2, 14:05` if that is not on the day of `now`.
    pub fn clock_from(self, now: Time) -> String {
        if self.start_of_day() == now.start_of_day() {
            self.local("%R")
        } else {
            self.local("%b %-d, %R")
        }
    }

    /// The last local midnight.
    pub fn start_of_day(self) -> Time {
        match self.zoned().start_of_day() {
            Ok(midnight) => Time(midnight.timestamp().as_millisecond()),
            Err(_) => self,
        }
    }

    pub fn zoned(self) -> jiff::ZonedDateTime {
        self.in_zone(TimeZone::system())
    }

    pub fn in_zone(self, zone: TimeZone) -> jiff::ZonedDateTime {
        self.timestamp().to_zoned_datetime(zone)
    }

    fn timestamp(self) -> Timestamp {
        Timestamp::from_millisecond(self.0).unwrap_or(Timestamp::UNIX_EPOCH)
    }
}

/// `today` or `yesterday` with an optional time of day, or else the last time that the clock read so.
fn recent_moment(text: &str, now: civil::DateTime) -> Option<civil::DateTime> {
    let today = now.date();
    let yesterday = today.yesterday().ok()?;
    for (word, day) in [("today", today), ("yesterday", yesterday)] {
        match text.strip_prefix(word).map(str::trim_start) {
            Some("") => return Some(day.to_datetime(civil::Time::midnight())),
            Some("24:00") => return Some(day.tomorrow().ok()?.into()),
            Some(rest) => return Some(day.to_datetime(clock(rest)?)),
            None => {}
        }
    }
    let time = clock(text)?;
    let day = if time <= now.time() { today } else { yesterday };
    Some(day.to_datetime(time))
}

/// When old things were last looked for, so that one wrong reading of the clock deletes nothing.
///
/// A sweep deletes only what was old at the sweep before it, half a day or more earlier.
#[derive(Default, Serialize, Deserialize)]
pub struct Sweeps {
    last: Option<Time>,
}

impl Sweeps {
    /// Begins a sweep if one is due, and returns the time of the one before.
    pub fn begin(&mut self, now: Time) -> Option<Time> {
        match self.last {
            Some(last) if now - last >= DAY / 2 => self.last.replace(now),
            Some(last) if last <= now => None,
            // This is the first call, or the clock has been set back.
            _ => {
                self.last = Some(now);
                None
            }
        }
    }
}

fn millis(duration: Duration) -> i64 {
    duration.as_millis().try_into().unwrap_or(i64::MAX)
}

impl Add<Duration> for Time {
    type Output = Time;
    fn add(self, later: Duration) -> Time {
        Time(self.0.saturating_add(millis(later)))
    }
}

impl Sub<Duration> for Time {
    type Output = Time;
    fn sub(self, earlier: Duration) -> Time {
        Time(self.0.saturating_sub(millis(earlier)))
    }
}

/// The time from `earlier` to `self`, or zero.
impl Sub for Time {
    type Output = Duration;
    fn sub(self, earlier: Time) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0).try_into().unwrap_or(0))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:.3}", self.timestamp())
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(self)
    }
}

/// OpenClaw writes both forms: RFC 3339, and milliseconds.
impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Time, D::Error> {
        from.deserialize_any(TimeVisitor)
    }
}

struct TimeVisitor;

impl de::Visitor<'_> for TimeVisitor {
    type Value = Time;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an RFC 3339 time")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Time, E> {
        match text.parse::<Timestamp>() {
            Ok(instant) => Ok(Time(instant.as_millisecond())),
            Err(_) => Err(E::custom("a time is not RFC 3339")),
        }
    }

    fn visit_u64<E>(self, millis: u64) -> Result<Time, E> {
        Ok(Time(millis.try_into().unwrap_or(i64::MAX)))
    }

    fn visit_f64<E>(self, millis: f64) -> Result<Time, E> {
        Ok(Time(millis as i64))
    }
}

/// Parses `0`, `250ms`, `90s`, `1h30m` or `7d`.
pub fn duration(text: &str) -> Result<Duration, String> {
    match humantime::parse_duration(&text.trim().to_lowercase()) {
        Ok(duration) if duration <= LONGEST => Ok(duration),
        _ => Err("expected a duration such as 30s, 5m, 2h or 7d".to_owned()),
    }
}

/// A duration in its largest unit or two: `45s`, `12m`, `3h 5m`, `2d`.
pub fn brief(duration: Duration) -> String {
    let seconds = duration.as_secs();
    let minutes = seconds / 60;
    let hours = minutes / 60;
    if minutes == 0 {
        format!("{seconds}s")
    } else if hours == 0 {
        format!("{minutes}m")
    } else if duration >= 2 * DAY {
        format!("{}d", hours / 24)
    } else if minutes.is_multiple_of(60) {
        format!("{hours}h")
    } else {
        format!("{hours}h {}m", minutes % 60)
    }
}

/// The wait before another try: it doubles from `first` up to `most`, less up to a quarter at random.
pub fn backoff(
    failures: u32,
    first: Duration,
    most: Duration,
    random: &mut fastrand::Rng,
) -> Duration {
    // More doublings would be past any `most`, and could overflow the shift.
    const MOST_DOUBLINGS: u32 = 20;
    let doublings = failures.saturating_sub(1).min(MOST_DOUBLINGS);
    let wait = first.saturating_mul(1 << doublings).min(most);
    wait.mul_f64(1.0 - random.f64() / 4.0)
}

/// Parses a time of day: `8:00`, `08:00` or `24:00`.
pub fn clock(text: &str) -> Option<civil::Time> {
    let (hour, minute) = text.trim().split_once([':', '：'])?;
    let hour: i8 = hour.parse().ok()?;
    let minute: i8 = minute.parse().ok()?;
    let hour = if hour == 24 && minute == 0 { 0 } else { hour };
    civil::Time::new(hour, minute, 0, 0).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// In Berlin the clocks went forward that morning, at 02:00.
    fn parsed(text: &str) -> Option<String> {
        let berlin = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        let now = Time::parse("2026-03-29T08:30:00+02:00").unwrap();
        let time = Time::parse_from(text, &now.in_zone(berlin))?;
        Some(time.to_string())
    }

    #[test]
    fn days_and_times_of_day_are_local_and_recent() {
        for (text, utc) in [
            ("today", "28T23:00"),
            ("Yesterday", "27T23:00"),
            ("yesterday 9:15", "28T08:15"),
            ("yesterday 24:00", "28T23:00"),
            ("today 22:00", "29T20:00"),
            ("22:00", "28T21:00"),
            ("8:30", "29T06:30"),
            ("08：31", "28T07:31"),
            ("2h", "29T04:30"),
            ("2026-03-01 12:30", "01T11:30"),
        ] {
            let expected = format!("2026-03-{utc}:00.000Z");
            assert_eq!(parsed(text), Some(expected), "{text}");
        }
        for text in ["", "25:00", "2200", "tomorrow", "todays", "today noon"] {
            assert_eq!(parsed(text), None, "{text}");
        }
    }
}
