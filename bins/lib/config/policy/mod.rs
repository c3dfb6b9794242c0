//! The policy file. oc-settings(5) is the reference.
//!
//! A [`Policy`] has a part for each of three programs: [`Health`] for `oc-health`, [`Clean`] for
//! `oc-clean` and [`Permissions`] for `oc-sessions`. Each says with [`Globs`] which sessions it means.
//! It also lists each [`Pipeline`] that `oc-monitor` keeps running, and the user's own [`Prices`]
//! and [`Risk`] rules.

mod clean;
mod globs;
mod health;
mod permissions;
mod pipeline;
mod prices;
mod risk;
mod thresholds;
mod values;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Error, Result, anyhow, bail};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::settings::{self, Settings};
pub use clean::{Action, Clean};
pub use globs::Globs;
pub use health::{Health, Rule};
pub use permissions::Permissions;
pub use pipeline::Pipeline;
pub use prices::{Price, Prices};
pub use risk::{Act, Risk, RiskLevel};
pub use thresholds::Thresholds;
pub use values::Hours;

const DEFAULT: &str = include_str!("../../../../share/policy.toml");

/// What a word processor or an input method puts in the place of TOML's quotes and spaces.
const CURLY_QUOTES: [char; 4] = ['“', '”', '‘', '’'];
const UNUSUAL_SPACES: [char; 2] = ['\u{a0}', '\u{3000}'];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    pub health: Vec<Health>,
    pub clean: Vec<Clean>,
    pub agents: BTreeMap<String, Permissions>,
    pub pipeline: Vec<Pipeline>,
    pub prices: Prices,
    pub risk: Vec<Risk>,
}

/// Where in the file each `[[clean]]`, `[[pipeline]]` and `[[risk]]` table is.
#[derive(Deserialize)]
struct Places {
    #[serde(default)]
    clean: Vec<toml::Spanned<IgnoredAny>>,
    #[serde(default)]
    pipeline: Vec<toml::Spanned<IgnoredAny>>,
    #[serde(default)]
    risk: Vec<toml::Spanned<IgnoredAny>>,
}

impl Policy {
    /// The user's policy file, which need not exist.
    pub fn path(settings: &Settings) -> PathBuf {
        let chosen = settings.place("OC_POLICY");
        chosen.unwrap_or_else(|| settings::config_home().join("oc/policy.toml"))
    }

    /// The user's policy, with the default cleanup rules if it has none.
    pub fn load(settings: &Settings) -> Result<Policy> {
        let must_exist = settings.get("OC_POLICY").is_some();
        let path = Policy::path(settings);
        let mut policy = match settings::read_optional(&path)? {
            Some(text) => {
                Policy::parse(&text).map_err(|error| anyhow!("{}:{error}", path.display()))?
            }
            None if must_exist => bail!("{} does not exist: correct OC_POLICY", path.display()),
            None => Policy::default(),
        };
        if policy.clean.is_empty() {
            policy.clean = Policy::parse(DEFAULT)?.clean;
        }
        Ok(policy)
    }

    /// An error starts with the number of its line.
    pub fn parse(text: &str) -> Result<Policy> {
        let policy: Policy = from_toml(text)?;
        let places: Places = from_toml(text)?;
        for (rule, place) in policy.clean.iter().zip(places.clean) {
            if rule.lacks_a_limit() {
                let number = line_number(text, place.span().start);
                bail!("{number}: this rule needs a threshold, max_tokens or turns_left");
            }
        }
        for (index, (entry, place)) in policy.pipeline.iter().zip(places.pipeline).enumerate() {
            if let Err(error) = entry.check(&policy.pipeline[..index]) {
                bail!("{}: {error}", line_number(text, place.span().start));
            }
        }
        for (rule, place) in policy.risk.iter().zip(places.risk) {
            if let Err(error) = rule.check() {
                bail!("{}: {error}", line_number(text, place.span().start));
            }
        }
        Ok(policy)
    }
}

fn from_toml<T: DeserializeOwned>(text: &str) -> Result<T> {
    toml::from_str(text).map_err(|error| explain(text, &error))
}

fn explain(text: &str, error: &toml::de::Error) -> Error {
    let number = line_number(text, error.span().map_or(0, |span| span.start));
    let line = text.lines().nth(number - 1).unwrap_or_default();
    if line.contains(CURLY_QUOTES) {
        anyhow!("{number}: the quotes are curly: type straight ones")
    } else if line.contains(UNUSUAL_SPACES) {
        anyhow!("{number}: a space is not an ordinary one: type it again")
    } else {
        let message = error
            .message()
            .trim()
            .replace("expected f64", "expected a number");
        anyhow!("{number}: {message}")
    }
}

/// The number, from 1, of the line that has byte `at`.
fn line_number(text: &str, at: usize) -> usize {
    text.bytes().take(at).filter(|&byte| byte == b'\n').count() + 1
}
