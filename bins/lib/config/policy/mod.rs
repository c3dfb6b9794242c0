//! The policy file: health thresholds, cleanup rules and session permissions. See oc-settings(5).

use std::collections::BTreeMap;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use serde::{Deserialize, Deserializer, de::Error};
use wildmatch::WildMatch;

use super::settings::{self, Settings};
use crate::config::subject::{SessionKind, Subject};

const DEFAULT: &str = include_str!("../../../../share/policy.toml");

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    pub health: Vec<Health>,
    pub clean: Vec<Clean>,
    pub agents: BTreeMap<String, Permissions>,
}

/// Shell patterns, of which one must match a session's key, id or label.
#[derive(Clone, Default)]
pub struct Globs(Vec<WildMatch>);

impl Globs {
    pub fn new(patterns: &[String]) -> Globs {
        Globs(
            patterns
                .iter()
                .map(|pattern| WildMatch::new_case_insensitive(pattern.trim()))
                .collect(),
        )
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn match_word(&self, word: &str) -> bool {
        self.0.iter().any(|pattern| pattern.matches(word))
    }

    pub fn match_session(&self, session: &impl Subject) -> bool {
        session.names().any(|name| self.match_word(name))
    }

    /// Whether a pattern spells out the key.
    fn name(&self, session: &impl Subject) -> bool {
        self.0.iter().any(|pattern| {
            pattern.to_string().ends_with(":main") && pattern.matches(session.handle())
        })
    }
}

impl std::fmt::Display for Globs {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(
            &self
                .0
                .iter()
                .map(WildMatch::to_string)
                .collect::<Vec<_>>()
                .join(", "),
        )
    }
}

impl<'de> Deserialize<'de> for Globs {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Globs, D::Error> {
        Ok(Globs::new(&words::<_, String>(from)?))
    }
}

/// One word or a list of words.
fn words<'de, D: Deserializer<'de>, T: FromStr<Err: std::fmt::Display>>(
    from: D,
) -> Result<Vec<T>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a string or a list of strings")]
    enum Words {
        One(String),
        Many(Vec<String>),
    }
    match Words::deserialize(from)? {
        Words::One(word) => vec![word],
        Words::Many(words) => words,
    }
    .iter()
    .map(|word| word.parse().map_err(D::Error::custom))
    .collect()
}

fn word<'de, D: Deserializer<'de>, T: FromStr<Err = String>>(from: D) -> Result<T, D::Error> {
    String::deserialize(from)?.parse().map_err(D::Error::custom)
}

fn duration<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Duration>, D::Error> {
    crate::sys::time::duration(&String::deserialize(from)?)
        .map(Some)
        .map_err(D::Error::custom)
}

fn percent<'de, D: Deserializer<'de>>(from: D) -> Result<Option<f64>, D::Error> {
    let percent = f64::deserialize(from)?;
    // 0.75 is far more likely to mean three quarters than to mean what it says.
    (1.0..=1000.0)
        .contains(&percent)
        .then_some(Some(percent))
        .ok_or_else(|| D::Error::custom("expected a percentage, such as 75"))
}

fn amount<'de, D: Deserializer<'de>>(from: D) -> Result<Option<f64>, D::Error> {
    let amount = f64::deserialize(from)?;
    (amount > 0.0)
        .then_some(Some(amount))
        .ok_or_else(|| D::Error::custom("expected a number above 0"))
}

fn hours<'de, D: Deserializer<'de>>(from: D) -> Result<Option<[jiff::civil::Time; 2]>, D::Error> {
    let text = String::deserialize(from)?;
    let pair = text.split_once(['-', '–']).and_then(|(from, to)| {
        Some([crate::sys::time::clock(from)?, crate::sys::time::clock(to)?])
    });
    pair.map(Some)
        .ok_or_else(|| D::Error::custom("expected local times, such as 08:00-22:00"))
}

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[strum(serialize_all = "snake_case")]
pub enum Rule {
    #[default]
    Context,
    Failure,
    Loop,
    Stall,
    Subagent,
    Heartbeat,
    Fallback,
    Spend,
}

impl Rule {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl std::str::FromStr for Rule {
    type Err = String;

    fn from_str(text: &str) -> Result<Rule, String> {
        crate::config::choice::parse(text)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Health {
    r#match: Globs,
    #[serde(deserialize_with = "words")]
    pub off: Vec<Rule>,
    #[serde(deserialize_with = "words")]
    pub on: Vec<Rule>,
    #[serde(deserialize_with = "percent")]
    pub warning: Option<f64>,
    #[serde(deserialize_with = "percent")]
    pub critical: Option<f64>,
    #[serde(deserialize_with = "percent")]
    pub emergency: Option<f64>,
    #[serde(deserialize_with = "duration")]
    pub failure_grace: Option<Duration>,
    pub loop_repeats: Option<std::num::NonZeroU8>,
    #[serde(deserialize_with = "duration")]
    pub stall_reply: Option<Duration>,
    #[serde(deserialize_with = "duration")]
    pub stall_tool: Option<Duration>,
    #[serde(deserialize_with = "duration")]
    pub subagent_silence: Option<Duration>,
    pub heartbeat_missed: Option<std::num::NonZeroU8>,
    #[serde(deserialize_with = "hours")]
    pub heartbeat_hours: Option<[jiff::civil::Time; 2]>,
    /// Models that may answer without an alert.
    pub fallback_allow: Globs,
    #[serde(deserialize_with = "amount")]
    pub tokens_per_hour: Option<f64>,
    #[serde(deserialize_with = "amount")]
    pub tokens_per_day: Option<f64>,
    #[serde(deserialize_with = "amount")]
    pub cost_per_hour: Option<f64>,
    #[serde(deserialize_with = "amount")]
    pub cost_per_day: Option<f64>,
}

impl Health {
    pub fn covers(&self, session: &impl Subject) -> bool {
        self.r#match.is_empty() || self.r#match.match_session(session)
    }

    /// The patterns as written, or an empty string for a rule about every session.
    pub fn scope(&self) -> String {
        self.r#match.to_string()
    }
}

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[strum(serialize_all = "snake_case")]
pub enum Action {
    #[default]
    Keep,
    Report,
    Compact,
    Trim,
    Reset,
    Delete,
}

impl std::str::FromStr for Action {
    type Err = String;

    fn from_str(text: &str) -> Result<Action, String> {
        crate::config::choice::parse(text)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Clean {
    #[serde(default)]
    r#match: Globs,
    #[serde(default, deserialize_with = "words")]
    kind: Vec<SessionKind>,
    #[serde(default, deserialize_with = "percent")]
    pub threshold: Option<f64>,
    pub max_tokens: Option<u64>,
    #[serde(deserialize_with = "word")]
    pub action: Action,
    #[serde(default, deserialize_with = "duration")]
    pub retain_history: Option<Duration>,
    #[serde(default, deserialize_with = "duration")]
    pub cool_down: Option<Duration>,
    pub notify: Option<bool>,
}

impl Clean {
    pub fn covers(&self, session: &impl Subject) -> bool {
        let kind = session.kind();
        let named =
            kind != SessionKind::Main || self.kind.contains(&kind) || self.r#match.name(session);
        (named || matches!(self.action, Action::Keep | Action::Report))
            && (self.kind.is_empty() || self.kind.contains(&kind))
            && (self.r#match.is_empty() || self.r#match.match_session(session))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Permissions {
    pub sandboxed: bool,
    pub allow_list: Globs,
    #[serde(deserialize_with = "kinds")]
    pub can_send: Option<Vec<SessionKind>>,
    pub can_spawn: Option<bool>,
}

fn kinds<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Vec<SessionKind>>, D::Error> {
    words(from).map(Some)
}

/// The percentages of a context at which each level begins.
#[derive(Clone, Copy, Debug)]
pub struct Thresholds {
    pub warning: f64,
    pub critical: f64,
    pub emergency: f64,
}

impl Policy {
    /// The user's policy, with the default cleanup rules if it has none.
    pub fn load(settings: &Settings) -> Result<Policy> {
        let chosen = settings.place("OC_POLICY");
        let path = chosen
            .clone()
            .unwrap_or_else(|| settings::config_home().join("oc/policy.toml"));
        let mut policy = match settings::read_optional(&path)? {
            Some(text) => {
                Policy::parse(&text).map_err(|error| anyhow!("{}:{error}", path.display()))?
            }
            None if chosen.is_some() => {
                bail!("{} does not exist: correct OC_POLICY", path.display())
            }
            None => Policy::default(),
        };
        if policy.clean.is_empty() {
            policy.clean = Policy::parse(DEFAULT)?.clean;
        }
        Ok(policy)
    }

    /// An error starts with the number of its line.
    pub fn parse(text: &str) -> Result<Policy> {
        let line = |at: usize| text.bytes().take(at).filter(|&byte| byte == b'\n').count() + 1;
        let explain = |error: toml::de::Error| {
            let at = line(error.span().map_or(0, |span| span.start));
            let has = |odd: &[char]| {
                text.lines()
                    .nth(at - 1)
                    .is_some_and(|line| line.contains(odd))
            };
            match error.message().trim() {
                _ if has(&['“', '”', '‘', '’']) => {
                    anyhow!("{at}: the quotes are curly: type straight ones")
                }
                _ if has(&['\u{a0}', '\u{3000}']) => {
                    anyhow!("{at}: a space is not an ordinary one: type it again")
                }
                message => anyhow!(
                    "{at}: {}",
                    message.replace("expected f64", "expected a number")
                ),
            }
        };
        let policy: Policy = toml::from_str(text).map_err(explain)?;
        #[derive(Deserialize)]
        struct Spans {
            #[serde(default)]
            clean: Vec<toml::Spanned<serde::de::IgnoredAny>>,
        }
        for (rule, span) in policy
            .clean
            .iter()
            .zip(toml::from_str::<Spans>(text).map_err(explain)?.clean)
        {
            if rule.threshold.is_none() && rule.max_tokens.is_none() && rule.action != Action::Keep
            {
                bail!(
                    "{}: this rule needs a threshold or max_tokens",
                    line(span.span().start)
                );
            }
        }
        Ok(policy)
    }

    /// A health setting for a session: that of the last rule that covers it and has one.
    pub fn tuning<T>(
        &self,
        session: &impl Subject,
        pick: impl Fn(&Health) -> Option<T>,
    ) -> Option<T> {
        self.health
            .iter()
            .rev()
            .find_map(|rule| pick(rule).filter(|_| rule.covers(session)))
    }

    /// The percentages at which a session's context is a warning, critical and an emergency.
    pub fn thresholds(&self, session: &impl Subject) -> Thresholds {
        let warning = self.tuning(session, |rule| rule.warning).unwrap_or(70.0);
        let critical = self
            .tuning(session, |rule| rule.critical)
            .unwrap_or(warning.max(80.0));
        let emergency = self
            .tuning(session, |rule| rule.emergency)
            .unwrap_or(critical.max(90.0));
        Thresholds {
            warning,
            critical,
            emergency,
        }
    }

    pub fn is_on(&self, rule: Rule, session: &impl Subject) -> bool {
        let choice = |health: &Health| {
            (health.on.contains(&rule) || health.off.contains(&rule))
                .then(|| health.on.contains(&rule))
        };
        self.tuning(session, choice).unwrap_or(true)
    }
}
