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

    /// Parses an age such as `2h`, or a date with an optional time, local unless it names an offset.
    pub fn parse(text: &str) -> Result<Time, String> {
        if let Ok(instant) = text.parse::<Timestamp>() {
            return Ok(Time(instant.as_millisecond()));
        }
        if let Ok(local) = text.parse::<civil::DateTime>()
            && let Ok(zoned) = local.to_zoned_datetime(TimeZone::system())
        {
            return Ok(Time(zoned.timestamp().as_millisecond()));
        }
        match duration(text) {
            Ok(age) => Ok(Time::now() - age),
            Err(_) => Err("expected a date such as 2026-07-01T12:30, or an age such as 2h".into()),
        }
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
