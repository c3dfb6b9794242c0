//! The rules about one session. Each reads the facts and the time, and changes nothing.

use std::time::Duration;

use oc::config::policy::{Policy, Rule};
use oc::openclaw::decode::tools;
use oc::sys::process;
use oc::sys::time::{self, MINUTE, Time};
use oc::text;
use oc::wire::{Context, Level, SessionRef};

use crate::facts::{Facts, Failure};

/// How far below a threshold a context must fall to leave its level.
const HYSTERESIS: f64 = 5.0;

pub enum Verdict {
    /// With the words for a `resolved`.
    Fine(String),
    /// No reason to say anything new.
    Unchanged,
    /// The same, but time alone may change it.
    Pending,
    Trouble(Level, String),
}

fn fine(text: &str) -> Verdict {
    Verdict::Fine(text.to_owned())
}

pub struct Case<'a> {
    pub facts: &'a Facts,
    pub parent: Option<&'a Facts>,
    pub policy: &'a Policy,
    pub now: Time,
    /// The input has ended, so no retry will come.
    pub closing: bool,
}

pub fn context_text(session: &SessionRef, context: Context, turns_left: Option<u64>) -> String {
    let [used, limit] =
        [context.used, context.limit].map(|tokens| text::count(tokens.unwrap_or(0)));
    let pace = turns_left
        .map(|turns| format!(", about {} left at this pace", text::plural(turns, "turn")))
        .unwrap_or_default();
    let remedy = format!(
        "oc-clean {} --action compact --apply",
        process::quote(session.handle())
    );
    format!(
        "The context is {} full ({used} of {limit}){pace}. To back it up and free it: `{remedy}`",
        context.share()
    )
}

/// What kind of error it is, and whether no retry can mend it.
fn cause(error: &str) -> Option<(&'static str, bool)> {
    let lower = error.to_lowercase();
    let has = |words: &[&str]| words.iter().any(|word| lower.contains(word));
    let status = |codes: &[&str]| {
        lower
            .split(|c: char| !c.is_alphanumeric())
            .take(3)
            .any(|word| codes.contains(&word))
    };
    if lower
        .trim_start_matches(['*', '`'])
        .starts_with("automation_failed")
    {
        Some(("The job says that it failed", true))
    } else if has(&[
        "context length",
        "context_length",
        "context window",
        "context overflow",
        "prompt is too long",
        "too many tokens",
    ]) {
        Some(("Context overflow", false))
    } else if status(&["402"]) || has(&["credit balance", "insufficient_quota", "billing"]) {
        Some(("Out of credit", true))
    } else if status(&["429"]) || has(&["rate limit", "rate_limit", "too many requests"]) {
        Some(("Rate limit", false))
    } else if status(&["401", "403"])
        || has(&[
            "api key",
            "api-key",
            "api_key",
            "unauthorized",
            "authentication",
            "credential",
        ])
    {
        // OpenClaw may still have another profile or model to try.
        Some(("Bad credentials", false))
    } else {
        None
    }
}

impl Case<'_> {
    /// `raised` is the level that was last said.
    pub fn verdict(&self, rule: Rule, raised: Level) -> Verdict {
        let session = self.facts.session();
        match rule {
            _ if !self.policy.is_on(rule, &session) => fine("The policy has turned this rule off."),
            _ if self.facts.archived => fine("The session was reset or put away."),
            Rule::Context => self.context(&session, raised),
            Rule::Failure
                if session.parent.is_some() && self.policy.is_on(Rule::Subagent, &session) =>
            {
                fine("It is a subagent.")
            }
            Rule::Failure => self.failure(&session),
            Rule::Loop => self.repetition(&session),
            Rule::Stall => self.stall(&session),
            Rule::Subagent => self.subagent(&session),
            Rule::Fallback => self.fallback(&session),
            Rule::Heartbeat | Rule::Spend => Verdict::Unchanged,
        }
    }

    fn context(&self, session: &SessionRef, raised: Level) -> Verdict {
        let context = self.facts.context;
        let Some(percent) = context.percent() else {
            return Verdict::Unchanged;
        };
        let held =
            Level::of_context(percent + HYSTERESIS, self.policy.thresholds(session)).min(raised);
        match Level::of_context(percent, self.policy.thresholds(session)).max(held) {
            Level::Resolved => {
                Verdict::Fine(format!("The context is down to {}.", context.share()))
            }
            level => Verdict::Trouble(
                level,
                context_text(session, context, self.facts.turns_left()),
            ),
        }
    }

    /// Whether the index says that the run which was going on at `at` ended in one of these ways.
    fn ended(&self, at: Time, ways: &[&str]) -> bool {
        self.facts.status.as_deref().is_some_and(|status| {
            ways.contains(&status)
                && self.facts.ended.map_or(status != "done", |ended| {
                    ended + Duration::from_secs(1) >= at
                })
        })
    }

    fn failure(&self, session: &SessionRef) -> Verdict {
        let Some(Failure { at, text, last }) = &self.facts.failure else {
            return fine("The model answers again.");
        };
        // OpenClaw's retries are up to half a minute apart.
        let grace = self
            .policy
            .tuning(session, |rule| rule.failure_grace)
            .unwrap_or(MINUTE);
        let (name, hopeless) = cause(text).unwrap_or(("The turn failed", false));
        match *last
            || hopeless
            || self.closing
            || self.now - *at >= grace
            || self.ended(*at, &["failed", "timeout"])
        {
            true => Verdict::Trouble(
                Level::Critical,
                format!("{name}: {}", text.replace('`', "'")),
            ),
            false => Verdict::Pending,
        }
    }

    fn repetition(&self, session: &SessionRef) -> Verdict {
        let repeats = self
            .policy
            .tuning(session, |rule| rule.loop_repeats)
            .map_or(5, |repeats| repeats.get().into());
        let over = self.ended(self.facts.latest, &["killed", "failed", "timeout"]);
        match self.facts.calls.cycle(repeats).filter(|_| !over) {
            Some((tool, length, rounds)) => {
                let what = if length == 1 {
                    format!("The same {tool} call")
                } else {
                    format!("A cycle of {length} calls, ending in {tool},")
                };
                let level = if rounds * length >= 4 * repeats {
                    Level::Critical
                } else {
                    Level::Warning
                };
                Verdict::Trouble(
                    level,
                    format!(
                        "{what} has given the same result {rounds} times. `/stop` in its chat ends the run."
                    ),
                )
            }
            None if over || self.facts.calls.is_calm() => fine("The calls have stopped repeating."),
            None => Verdict::Unchanged,
        }
    }

    fn stall(&self, session: &SessionRef) -> Verdict {
        let open = self
            .facts
            .open
            .iter()
            .find(|open| !tools::waits(&open.tool));
        let (at, limit, what) = match (open, self.facts.unanswered) {
            (Some(open), _) => (
                open.at,
                self.policy
                    .tuning(session, |rule| rule.stall_tool)
                    .unwrap_or(15 * MINUTE),
                format!("A call of {}", open.tool),
            ),
            (None, Some(at)) => (
                at,
                self.policy
                    .tuning(session, |rule| rule.stall_reply)
                    .unwrap_or(5 * MINUTE),
                "A person's message".into(),
            ),
            (None, None) => return fine("The session is moving again."),
        };
        match self.now - at {
            _ if self.ended(at, &["killed"])
                || open.is_some()
                    && self.ended(at + Duration::from_secs(1), &["done", "failed", "timeout"]) =>
            {
                fine("The run has ended.")
            }
            waited if waited >= limit => Verdict::Trouble(
                Level::Warning,
                format!("{what} has had no answer for {}.", time::brief(waited)),
            ),
            _ => Verdict::Pending,
        }
    }

    fn subagent(&self, session: &SessionRef) -> Verdict {
        let Some(parent_key) = &session.parent else {
            return Verdict::Unchanged;
        };
        let child = format!(
            "Subagent {}",
            session
                .label
                .as_deref()
                .unwrap_or(text::prefix(&session.id, 8))
        );
        match self.failure(session) {
            Verdict::Trouble(_, why) => {
                return Verdict::Trouble(Level::Warning, format!("{child} failed. {why}"));
            }
            Verdict::Pending => return Verdict::Pending,
            _ if self.ended(self.facts.latest, &["failed"]) => {
                return Verdict::Trouble(Level::Warning, format!("{child} failed."));
            }
            _ if self.ended(self.facts.latest, &["timeout"]) => {
                return Verdict::Trouble(
                    Level::Warning,
                    format!("{child} failed: it ran out of time."),
                );
            }
            _ => {}
        }
        // A parent that is not in the input may have answered where we cannot see.
        let (Some(finished), Some(parent)) = (self.facts.finished, self.parent) else {
            return fine("The subagent is at work again.");
        };
        let silence = self
            .policy
            .tuning(session, |rule| rule.subagent_silence)
            .unwrap_or(5 * MINUTE);
        match self.now - finished {
            _ if parent.acted >= Some(finished) || parent.archived => {
                fine("Its parent has taken over.")
            }
            waited if waited >= silence => Verdict::Trouble(
                Level::Warning,
                format!(
                    "{child} finished {} ago, and {parent_key} has said nothing since.",
                    time::brief(waited)
                ),
            ),
            _ => Verdict::Pending,
        }
    }

    fn fallback(&self, session: &SessionRef) -> Verdict {
        let usual = self
            .facts
            .usual_model
            .as_deref()
            .unwrap_or("The chosen model");
        let allowed = |model: &str| {
            self.policy
                .tuning(session, |rule| {
                    rule.fallback_allow.match_word(model).then_some(())
                })
                .is_some()
        };
        match &self.facts.fallback {
            Some((model, _)) if !allowed(model) => Verdict::Trouble(
                Level::Warning,
                format!("{model} is answering instead of {usual}, and nobody asked for it."),
            ),
            _ => Verdict::Fine(format!("{usual} is answering.")),
        }
    }
}
