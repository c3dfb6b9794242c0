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
        let local = || {
            text.parse::<civil::DateTime>()
                .ok()?
                .to_zoned_datetime(TimeZone::system())
                .ok()
        };
        match text
            .parse::<Timestamp>()
            .ok()
            .or_else(|| local().map(|zoned| zoned.timestamp()))
        {
            Some(at) => Ok(Time(at.as_millisecond())),
            None => duration(text).map(|age| Time::now() - age).map_err(|_| {
                "expected a date such as 2026-07-01T12:30, or an age such as 2h".to_owned()
            }),
        }
    }

    /// Formats in the local time zone, as strftime(3) does.
    pub fn local(self, format: &str) -> String {
        self.zoned().strftime(format).to_string()
    }

    pub fn zoned(self) -> jiff::ZonedDateTime {
        self.timestamp().to_zoned_datetime(TimeZone::system())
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
        struct Either;
        impl de::Visitor<'_> for Either {
            type Value = Time;
            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("an RFC 3339 time")
            }
            fn visit_str<E: de::Error>(self, text: &str) -> Result<Time, E> {
                let at = text
                    .parse::<Timestamp>()
                    .map_err(|_| E::custom("a time is not RFC 3339"))?;
                Ok(Time(at.as_millisecond()))
            }
            fn visit_u64<E>(self, millis: u64) -> Result<Time, E> {
                Ok(Time(millis.try_into().unwrap_or(i64::MAX)))
            }
            fn visit_f64<E>(self, millis: f64) -> Result<Time, E> {
                Ok(Time(millis as i64))
            }
        }
        from.deserialize_any(Either)
    }
}

/// Parses `0`, `250ms`, `90s`, `1h30m` or `7d`.
pub fn duration(text: &str) -> Result<Duration, String> {
    match humantime::parse_duration(&text.trim().to_lowercase()) {
        Ok(duration) if duration <= 36_500 * DAY => Ok(duration),
        _ => Err("expected a duration such as 30s, 5m, 2h or 7d".to_owned()),
    }
}

/// A duration in its largest unit or two: `45s`, `12m`, `3h 5m`, `2d`.
pub fn brief(duration: Duration) -> String {
    match duration.as_secs() {
        s @ ..60 => format!("{s}s"),
        s @ ..3600 => format!("{}m", s / 60),
        s @ ..172_800 if s % 3600 < 60 => format!("{}h", s / 3600),
        s @ ..172_800 => format!("{}h {}m", s / 3600, s % 3600 / 60),
        s => format!("{}d", s / 86_400),
    }
}

/// The wait before another try: it doubles from `first` up to `most`, less up to a quarter at random.
pub fn backoff(
    failures: u32,
    first: Duration,
    most: Duration,
    random: &mut fastrand::Rng,
) -> Duration {
    first
        .saturating_mul(1 << failures.saturating_sub(1).min(20))
        .min(most)
        .mul_f64(1.0 - random.f64() / 4.0)
}

/// Parses a time of day: `8:00`, `08:00` or `24:00`.
pub fn clock(text: &str) -> Option<civil::Time> {
    let (hour, minute) = text.trim().split_once([':', '：'])?;
    let (hour, minute) = (hour.parse::<i8>().ok()?, minute.parse().ok()?);
    civil::Time::new(
        if (hour, minute) == (24, 0) { 0 } else { hour },
        minute,
        0,
        0,
    )
    .ok()
}
