//! Readers of the policy's values, for `deserialize_with`. Each error says what was expected.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::Duration;

use jiff::civil;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

use crate::sys::time;

/// Below 1 is refused, because 0.75 far more likely means three quarters than what it says.
const PERCENTAGES: RangeInclusive<f64> = 1.0..=1000.0;

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a string or a list of strings")]
enum Words {
    One(String),
    Many(Vec<String>),
}

pub fn word<'de, D, T>(from: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: FromStr<Err: Display>,
{
    String::deserialize(from)?.parse().map_err(D::Error::custom)
}

/// One word or a list of words.
pub fn words<'de, D, T>(from: D) -> Result<Vec<T>, D::Error>
where
    D: Deserializer<'de>,
    T: FromStr<Err: Display>,
{
    let words = match Words::deserialize(from)? {
        Words::One(word) => vec![word],
        Words::Many(words) => words,
    };
    words
        .iter()
        .map(|word| word.parse().map_err(D::Error::custom))
        .collect()
}

/// [`words`], where an empty list does not mean the same as no list.
pub fn optional_words<'de, D, T>(from: D) -> Result<Option<Vec<T>>, D::Error>
where
    D: Deserializer<'de>,
    T: FromStr<Err: Display>,
{
    words(from).map(Some)
}

pub fn duration<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Duration>, D::Error> {
    let text = String::deserialize(from)?;
    time::duration(&text).map(Some).map_err(D::Error::custom)
}

pub fn percent<'de, D: Deserializer<'de>>(from: D) -> Result<Option<f64>, D::Error> {
    let percent = f64::deserialize(from)?;
    if PERCENTAGES.contains(&percent) {
        Ok(Some(percent))
    } else {
        Err(D::Error::custom("expected a percentage, such as 75"))
    }
}

pub fn amount<'de, D: Deserializer<'de>>(from: D) -> Result<Option<f64>, D::Error> {
    let amount = f64::deserialize(from)?;
    if amount > 0.0 {
        Ok(Some(amount))
    } else {
        Err(D::Error::custom("expected a number above 0"))
    }
}

pub fn price<'de, D: Deserializer<'de>>(from: D) -> Result<f64, D::Error> {
    let price = f64::deserialize(from)?;
    if price.is_finite() && price >= 0.0 {
        Ok(price)
    } else {
        Err(D::Error::custom(
            "expected dollars for a million tokens, such as 2.5",
        ))
    }
}

pub fn optional_price<'de, D: Deserializer<'de>>(from: D) -> Result<Option<f64>, D::Error> {
    price(from).map(Some)
}

/// A part of the day, in local time.
#[derive(Clone, Copy, Debug)]
pub struct Hours {
    pub start: civil::Time,
    pub end: civil::Time,
}

impl Hours {
    /// Reads `08:00-22:00`.
    pub fn parse(text: &str) -> Option<Hours> {
        let (start, end) = text.split_once(['-', '–', '—', '－', '~', '～'])?;
        Some(Hours {
            start: time::clock(start)?,
            end: time::clock(end)?,
        })
    }

    /// They may span midnight. Those that end when they start last all day.
    pub fn contain(self, moment: time::Time) -> bool {
        let clock = moment.zoned().time();
        if self.start < self.end {
            self.start <= clock && clock < self.end
        } else {
            self.start <= clock || clock < self.end
        }
    }
}

pub fn hours<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Hours>, D::Error> {
    if let Some(hours) = Hours::parse(&String::deserialize(from)?) {
        return Ok(Some(hours));
    }
    Err(D::Error::custom(
        "expected local times, such as 08:00-22:00",
    ))
}
