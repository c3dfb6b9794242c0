//! Deciding what to do to a session, from the stores alone. Nothing is changed.

use std::time::Duration;

use anyhow::Result;
use oc::config::policy::{Action, Clean, Policy};
use oc::openclaw::Store;
use oc::openclaw::decode::runtime::{self, Runtime};
use oc::openclaw::transcript::history;
use oc::sys::time::{self, DAY, HOUR, Time};
use oc::wire::{Forecast, Session, SessionKind};

use crate::job::{Change, Job, Origin, Step};

/// A trim that leaves more than this share of the threshold would soon be needed again.
const MAX_SHARE_AFTER_TRIM: f64 = 0.9;

/// These apply where a rule does not say.
const DEFAULT_RETAIN: Duration = DAY;
const DEFAULT_REPORT_COOL_DOWN: Duration = DAY;
const DEFAULT_CHANGE_COOL_DOWN: Duration = HOUR;

/// A session that may get a job.
pub struct Candidate<'a> {
    pub session: Session,
    pub store: &'a Store,
    pub store_index: usize,
}

/// What a rule or a person asks for.
pub struct Request {
    pub action: Action,
    /// A trim keeps the turns of this last stretch of time.
    pub retain: Duration,
    /// A trim that would leave more tokens than this gives way to a compaction.
    pub max_tokens_left: Option<u64>,
}

struct Decision {
    step: Step,
    why: String,
}

impl Decision {
    fn new(step: Step, why: impl Into<String>) -> Decision {
        Decision {
            step,
            why: why.into(),
        }
    }
}

impl Candidate<'_> {
    pub fn plan_by_hand(self, request: &Request, now: Time) -> Result<Job> {
        let decision = self.decide(request, now)?;
        Ok(self.into_job(decision, Origin::ByHand))
    }

    pub fn plan_by_policy(self, policy: &Policy, now: Time) -> Result<Option<Job>> {
        let forecast = self.forecast_if_needed(policy, now)?;
        let Some(rule) = first_rule_reached(policy, &self.session, forecast) else {
            return Ok(None);
        };
        if rule.action == Action::Keep {
            return Ok(None);
        }
        let threshold = threshold_in_tokens(rule, &self.session, forecast);
        let request = Request {
            action: rule.action,
            retain: rule.retain_history.unwrap_or(DEFAULT_RETAIN),
            max_tokens_left: threshold.map(|tokens| (tokens * MAX_SHARE_AFTER_TRIM) as u64),
        };
        let mut decision = self.decide(&request, now)?;
        let can_be_compacted = runtime::compacts_on_request(self.session.runtime.as_deref());
        if decision.step == Step::Change(Change::Compact) && !can_be_compacted {
            decision = Decision::new(Step::Report, "its runtime compacts only by itself");
        }
        if let Some(forecast) = forecast
            && rule.turns_left >= Some(forecast.turns_left)
        {
            decision.why = format!("{}; {}", forecast.describe(now), decision.why);
        }
        let default_cool_down = match decision.step {
            Step::Report => DEFAULT_REPORT_COOL_DOWN,
            Step::Refuse | Step::Change(_) => DEFAULT_CHANGE_COOL_DOWN,
        };
        let origin = Origin::Policy {
            cool_down: rule.cool_down.unwrap_or(default_cool_down),
            notify: rule.notify.unwrap_or(true),
        };
        Ok(Some(self.into_job(decision, origin)))
    }

    /// A forecast reads the session's last turns, so it is made only if a rule asks about it.
    fn forecast_if_needed(&self, policy: &Policy, now: Time) -> Result<Option<Forecast>> {
        let asks = |rule: &Clean| rule.turns_left.is_some() && rule.covers(&self.session.session);
        if policy.clean.iter().any(asks) {
            self.store.forecast(&self.session, now)
        } else {
            Ok(None)
        }
    }

    fn decide(&self, request: &Request, now: Time) -> Result<Decision> {
        let is_main = self.session.session.kind() == SessionKind::Main;
        let is_listed = self.session.session.key.is_some();
        let decision = match request.action {
            Action::Keep | Action::Report if is_main => Decision::new(
                Step::Report,
                "the main session, where direct chats live by default, is never cleaned automatically",
            ),
            Action::Keep | Action::Report => {
                Decision::new(Step::Report, "the policy only reports it")
            }
            _ if !is_listed => Decision::new(Step::Refuse, "OpenClaw's index does not list it"),
            Action::Delete if is_main => Decision::new(
                Step::Refuse,
                "OpenClaw does not delete the main session: reset or compact it",
            ),
            Action::Delete => Decision::new(Step::Change(Change::Delete), "the session is removed"),
            Action::Reset => {
                Decision::new(Step::Change(Change::Reset), "the session starts afresh")
            }
            Action::Compact => Decision::new(
                Step::Change(Change::Compact),
                "the model sums up the old turns, which costs tokens",
            ),
            Action::Trim => self.trim_or_compact(request, now)?,
        };
        Ok(decision)
    }

    /// A trim costs no tokens, so it is chosen whenever it frees enough.
    fn trim_or_compact(&self, request: &Request, now: Time) -> Result<Decision> {
        if Runtime::of(self.session.runtime.as_deref()) == Runtime::External {
            return Ok(Decision::new(
                Step::Change(Change::Compact),
                "its runtime keeps the context itself, so a trim would free nothing",
            ));
        }
        // OpenClaw cuts by the number of lines, which includes those that a gateway does not show.
        if self.store.location.is_remote() {
            return Ok(Decision::new(
                Step::Change(Change::Compact),
                "a gateway does not show where a trim would cut",
            ));
        }
        let mut transcript = self.store.transcript(&self.session.session.id);
        let kept = history::kept(&mut transcript, now - request.retain)?;
        let frees_enough = |freed: u64| match (self.session.context.used, request.max_tokens_left) {
            (Some(used), Some(max_left)) => used.saturating_sub(freed) <= max_left,
            _ => true,
        };
        let span = time::brief(request.retain);
        Ok(match kept {
            Some(kept) if frees_enough(kept.freed) => Decision::new(
                Step::Change(Change::Trim {
                    kept_lines: kept.lines,
                }),
                format!(
                    "keeps the whole turns of the last {span}: {} lines",
                    kept.lines
                ),
            ),
            _ => Decision::new(
                Step::Change(Change::Compact),
                format!("a trim to the last {span} would not free enough"),
            ),
        })
    }

    fn into_job(self, decision: Decision, origin: Origin) -> Job {
        Job {
            stamp: self.store.stamp(&self.session.session.id),
            store_index: self.store_index,
            store_path: self.store.location.path.clone(),
            session: self.session,
            step: decision.step,
            why: decision.why,
            origin,
        }
    }
}

/// The first rule that covers the session and whose threshold it has reached. The policy applies
/// only to a session that OpenClaw lists and whose size is known.
fn first_rule_reached<'a>(
    policy: &'a Policy,
    session: &Session,
    forecast: Option<Forecast>,
) -> Option<&'a Clean> {
    if session.archived || session.session.key.is_none() {
        return None;
    }
    let used = session.context.used?;
    let is_reached = |rule: &Clean| match threshold_in_tokens(rule, session, forecast) {
        Some(threshold) => used as f64 >= threshold,
        // A `keep` with no threshold protects a session at any size.
        None => rule.action == Action::Keep && !rule.has_a_limit(),
    };
    policy
        .clean
        .iter()
        .find(|rule| rule.covers(&session.session) && is_reached(rule))
}

/// The size at which a rule applies to this session: the lowest that any of its limits comes to.
fn threshold_in_tokens(rule: &Clean, session: &Session, forecast: Option<Forecast>) -> Option<f64> {
    let by_percent = match (rule.threshold, session.context.limit) {
        (Some(percent), Some(limit)) => Some(percent * limit as f64 / 100.0),
        _ => None,
    };
    let by_tokens = rule.max_tokens.map(|tokens| tokens as f64);
    let by_turns = match (rule.turns_left, forecast, session.context.limit) {
        (Some(turns), Some(forecast), Some(limit)) => {
            // The first size at which one more turn than that does not fit.
            let room = forecast
                .tokens_per_turn
                .saturating_mul(turns.saturating_add(1));
            Some(limit.saturating_add(1).saturating_sub(room) as f64)
        }
        _ => None,
    };
    [by_percent, by_tokens, by_turns]
        .into_iter()
        .flatten()
        .reduce(f64::min)
}
