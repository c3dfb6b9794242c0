//! Hiding secrets before text leaves the machine.
//!
//! OpenClaw masks what it stores, but only as a best effort, and its user can turn that off.
//!
//! A [`Masker`] hides exact values, what the user's patterns match, and what has the shape of a
//! secret. `shapes` finds the last kind by handing each likely place to a rule: `assignment`,
//! `command`, `url`, `pem` or `provider`. `name` and `value` judge the two sides of `name = value`,
//! and `verdict` weighs the two.
//!
//! The rules are code and not regular expressions, which would be most of an idle filter's memory.
//! Each decides from at most [`SAMPLE`] bytes, and reads further only through what it hides. So
//! time is linear, and a part of a long text can be masked without reading the rest.

mod assignment;
mod command;
mod name;
mod pem;
mod provider;
mod shapes;
#[cfg(test)]
mod tests;
mod url;
mod value;
mod verdict;
mod words;

use std::ops::Range;

use anyhow::{Context, Result};
use memchr::memmem::Finder;
use regex::Regex;

use crate::text;
pub use name::is_secret_name;
use shapes::Shapes;
pub use url::password_in_url;
pub use value::is_placeholder;

/// How many bytes a rule reads to decide whether something is a secret.
const SAMPLE: usize = 200;
/// How far past a cut the text is read, so that a secret which starts before it is recognised.
const LOOKAHEAD: usize = 256;
/// How far before an excerpt the text is read. An indented 8192-bit private key fits.
const LOOKBEHIND: usize = 8192;

pub struct Masker {
    shapes: Shapes,
    values: Vec<Finder<'static>>,
    patterns: Vec<Regex>,
    /// [`LOOKAHEAD`], or the length of the longest value.
    lookahead: usize,
}

impl Masker {
    /// Masks the known shapes, each of `values` exactly, and what the regular expressions match.
    pub fn new(values: &[String], patterns: &[String]) -> Result<Masker> {
        let patterns = patterns.iter().map(|pattern| compile(pattern));
        Ok(Masker {
            patterns: patterns.collect::<Result<_>>()?,
            ..Masker::of_values(values.iter().map(String::as_str))
        })
    }

    fn of_values<'a>(values: impl Iterator<Item = &'a str>) -> Masker {
        let mut spellings = Vec::new();
        for value in values.filter(|value| !value.is_empty()) {
            // In a tool's arguments a value has JSON's escapes.
            let in_json = serde_json::Value::from(value).to_string();
            spellings.push(in_json[1..in_json.len() - 1].to_owned());
            spellings.push(value.to_owned());
        }
        spellings.sort();
        spellings.dedup();
        let finder = |value: &String| Finder::new(value).into_owned();
        let longest = spellings.iter().map(String::len).max().unwrap_or(0);
        Masker {
            shapes: Shapes::new(),
            values: spellings.iter().map(finder).collect(),
            patterns: Vec::new(),
            lookahead: longest.max(LOOKAHEAD),
        }
    }

    /// A masker for what is made from parts of `text`, where a secret may have lost the name before it.
    pub fn of_secrets_in(&self, text: &str) -> Masker {
        let text = text::clean(text);
        let secrets = self.secrets_near(&text, &(0..text.len()));
        Masker::of_values(secrets.into_iter().filter_map(|secret| text.get(secret)))
    }

    /// The whole text, without control characters or secrets.
    pub fn all(&self, text: &str) -> String {
        // Cleaned first, because a colour code can stand inside a key.
        let text = text::clean(text);
        self.hide(&text, 0..text.len())
    }

    pub fn finds_secret_in(&self, text: &str) -> bool {
        self.all(text) != text::clean(text)
    }

    /// Like [`all`](Self::all), trimmed and cut to `most` units. Of a long text only the start is read.
    pub fn start(&self, text: &str, most: usize) -> String {
        let text = text.trim();
        if !self.patterns.is_empty() {
            // A match of the user's pattern may end anywhere.
            return self.excerpt(&text::clean(text), 0, most);
        }
        fill(most, |size| {
            let end = text.floor_char_boundary(size.saturating_add(self.lookahead));
            let read = text::clean(&text[..end]);
            if end == text.len() {
                return Masked::ToTheEnd(self.hide(&read, 0..read.len()));
            }
            let certain = read.floor_char_boundary(read.len().saturating_sub(self.lookahead));
            Masked::Part(self.hide(&read, 0..certain))
        })
    }

    /// At most `most` units from byte `from` of a text that [`text::clean`] has made. Only the
    /// surroundings are read.
    pub fn excerpt(&self, clean: &str, from: usize, most: usize) -> String {
        let from = clean.floor_char_boundary(from);
        fill(most, |size| {
            let end = clean.floor_char_boundary(from.saturating_add(size));
            let safe = self.hide(clean, from..end);
            if end == clean.len() {
                Masked::ToTheEnd(safe)
            } else {
                Masked::Part(safe)
            }
        })
    }

    /// `text[shown]`, with each secret that reaches into it replaced.
    fn hide(&self, text: &str, shown: Range<usize>) -> String {
        let mut secrets = self.secrets_near(text, &shown);
        secrets.retain(|secret| {
            !secret.is_empty() && secret.start < shown.end && secret.end > shown.start
        });
        secrets.sort_by_key(|secret| secret.start);
        let mut out = String::with_capacity(shown.len());
        let mut copied = shown.start;
        for secret in secrets {
            if secret.start > copied || out.is_empty() {
                out.push_str(&text[copied..secret.start.max(copied)]);
                out.push_str("***");
            }
            copied = copied.max(secret.end);
        }
        out.push_str(&text[copied.min(shown.end)..shown.end]);
        out
    }

    fn secrets_near(&self, text: &str, shown: &Range<usize>) -> Vec<Range<usize>> {
        // An excerpt may start deep inside an encoded key, which only its beginning gives away.
        let before_encoded = text[..shown.start]
            .trim_end_matches(is_in_encoded_key)
            .len();
        let start =
            text.floor_char_boundary(before_encoded.saturating_sub(LOOKBEHIND.max(self.lookahead)));
        let near = &text[start..text.ceil_char_boundary(shown.end + self.lookahead)];
        let mut found = self.shapes.find(near);
        for value in &self.values {
            for at in value.find_iter(near.as_bytes()) {
                found.push(at..at + value.needle().len());
            }
        }
        let mut secrets: Vec<_> = found
            .into_iter()
            .map(|secret| start + secret.start..start + secret.end)
            .collect();
        for pattern in &self.patterns {
            let matches = pattern.find_iter(text).map(|found| found.range());
            secrets.extend(matches.take_while(|secret| secret.start < shown.end));
        }
        secrets
    }
}

fn compile(pattern: &str) -> Result<Regex> {
    Regex::new(pattern).context("a pattern in OC_MASK or --mask is not a regular expression")
}

fn is_in_encoded_key(c: char) -> bool {
    c.is_ascii_alphanumeric() || "+/=_-.\\\n".contains(c)
}

/// A stretch of masked text, and whether any of the source comes after it.
enum Masked {
    Part(String),
    ToTheEnd(String),
}

/// Masks more and more bytes until there are `most` units to show, since masking shortens a text.
fn fill(most: usize, mask_bytes: impl Fn(usize) -> Masked) -> String {
    // A little more than `most` is nearly always enough at the first try.
    let mut size = most.saturating_add(most / 8).saturating_add(8);
    loop {
        match mask_bytes(size) {
            Masked::Part(safe) if text::units(&safe) <= most => size = size.saturating_mul(3),
            Masked::Part(safe) | Masked::ToTheEnd(safe) => {
                return text::cut_in_place(safe, most);
            }
        }
    }
}

/// The start of `text` that a rule may decide from.
fn sample(text: &str) -> &str {
    &text[..text.floor_char_boundary(SAMPLE)]
}

/// The longest start of `text` whose characters all belong.
fn leading(text: &str, belongs: impl Fn(char) -> bool) -> &str {
    &text[..text.find(|c| !belongs(c)).unwrap_or(text.len())]
}

/// The part of the line before byte `at`, up to [`SAMPLE`] bytes of it.
fn line_before(text: &str, at: usize) -> &str {
    let before = &text[text.ceil_char_boundary(at.saturating_sub(SAMPLE))..at];
    before.rsplit('\n').next().unwrap_or(before)
}

/// Where `part`, which is a slice of `text`, lies in it.
fn range_of(part: &str, text: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start..start + part.len()
}

fn strip_any<'a>(text: &'a str, prefixes: &[&str]) -> Option<&'a str> {
    prefixes.iter().find_map(|prefix| text.strip_prefix(prefix))
}

/// Whether `word` is in the list, in any letter case.
fn is_among(word: &str, list: &[&str]) -> bool {
    list.iter().any(|listed| listed.eq_ignore_ascii_case(word))
}
