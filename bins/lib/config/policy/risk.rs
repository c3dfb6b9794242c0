//! The `[[risk]]` tables: tool calls that a person should hear of. share/risk.toml has the default ones.

use std::str::FromStr;
use std::sync::OnceLock;

use anyhow::{Result, bail};
use regex::Regex;
use serde::Deserialize;
use strum::{IntoStaticStr, VariantArray};

use super::{Globs, Policy, from_toml, values};
use crate::config::choice;

const DEFAULT: &str = include_str!("../../../../share/risk.toml");

/// One `[[risk]]` table. All that it sets must hold of one thing that a call does.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Risk {
    pub name: String,
    #[serde(default, deserialize_with = "values::word")]
    pub level: RiskLevel,
    #[serde(default)]
    tool: Globs,
    #[serde(default = "arguments_and_commands", deserialize_with = "values::words")]
    on: Vec<Act>,
    /// For the path, or for whatever else the act is done to.
    #[serde(default, rename = "match")]
    globs: Globs,
    #[serde(default)]
    except: Globs,
    pattern: Option<Pattern>,
    /// What keeps the rule from matching, if it is anywhere in the call's arguments.
    unless: Option<Pattern>,
}

fn arguments_and_commands() -> Vec<Act> {
    vec![Act::Call, Act::Run]
}

/// Something that a tool call does.
#[derive(Clone, Copy, Debug, PartialEq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Act {
    /// It has this text as an argument.
    Call,
    /// It runs this one command, given without its path and without the likes of `sudo`.
    Run,
    Read,
    /// It passes what is in this file to another machine or to a chat.
    Send,
    Write,
    /// It deletes this one file.
    Delete,
    /// It deletes this directory, or all that fits this wildcard.
    DeleteTree,
    /// It runs what it has just downloaded.
    RunDownload,
    /// It runs what it has just decoded, as from Base64.
    RunEncoded,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr, VariantArray,
)]
#[strum(serialize_all = "snake_case")]
pub enum RiskLevel {
    /// Turns off the default rules of this name.
    Off,
    #[default]
    Warning,
    Critical,
    Emergency,
}

impl FromStr for Act {
    type Err = String;

    fn from_str(text: &str) -> Result<Act, String> {
        choice::parse(text)
    }
}

impl FromStr for RiskLevel {
    type Err = String;

    fn from_str(text: &str) -> Result<RiskLevel, String> {
        choice::parse(text)
    }
}

/// A regular expression that is compiled at its first use, since most are never needed.
#[derive(Clone, Deserialize)]
#[serde(transparent)]
struct Pattern {
    source: String,
    #[serde(skip)]
    compiled: OnceLock<Result<Regex, regex::Error>>,
}

impl Pattern {
    fn regex(&self) -> &Result<Regex, regex::Error> {
        self.compiled.get_or_init(|| Regex::new(&self.source))
    }

    fn is_in(&self, text: &str) -> bool {
        self.regex()
            .as_ref()
            .is_ok_and(|regex| regex.is_match(text))
    }
}

impl Risk {
    pub(super) fn check(&self) -> Result<()> {
        if self.name.trim().is_empty() {
            bail!("this rule needs a name, which its alerts show");
        }
        for pattern in [&self.pattern, &self.unless].into_iter().flatten() {
            if let Err(error) = pattern.regex() {
                // The lines before the last one draw the pattern, which may hold a secret.
                let error = error.to_string();
                let reason = error.lines().last().unwrap_or_default();
                let reason = reason.trim_start_matches("error: ");
                bail!("this rule has a faulty regular expression: {reason}");
            }
        }
        let matches_every_call = self.pattern.is_none()
            && self.globs.is_empty()
            && self.tool.is_empty()
            && self.watches(Act::Call);
        if matches_every_call && self.level != RiskLevel::Off {
            bail!("this rule needs a tool, a pattern or a match");
        }
        Ok(())
    }

    pub fn is_for_tool(&self, tool: &str) -> bool {
        self.tool.is_empty() || self.tool.match_word(tool)
    }

    pub fn watches(&self, act: Act) -> bool {
        self.on.contains(&act)
    }

    /// Whether the rule is about what an act is done to.
    pub fn matches(&self, object: &str) -> bool {
        (self.globs.is_empty() || self.globs.match_word(object))
            && !self.except.match_word(object)
            && self
                .pattern
                .as_ref()
                .is_none_or(|pattern| pattern.is_in(object))
    }

    pub fn is_excused_by(&self, arguments: &str) -> bool {
        self.unless
            .as_ref()
            .is_some_and(|unless| unless.is_in(arguments))
    }
}

impl Policy {
    /// The default rules that the user has not turned off, and then the user's own.
    pub fn risk_rules(&self) -> Result<Vec<Risk>> {
        let is_turned_off = |rule: &Risk| {
            let has_its_name = |own: &&Risk| own.name.trim().eq_ignore_ascii_case(&rule.name);
            let mut namesakes = self.risk.iter().filter(has_its_name);
            namesakes.any(|own| own.level == RiskLevel::Off)
        };
        let mut rules = from_toml::<Policy>(DEFAULT)?.risk;
        rules.retain(|rule| !is_turned_off(rule));
        let own_rules = self.risk.iter().filter(|own| own.level != RiskLevel::Off);
        rules.extend(own_rules.cloned());
        Ok(rules)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_rules_are_a_sound_policy() {
        assert!(!Policy::parse(DEFAULT).unwrap().risk.is_empty());
    }
}
