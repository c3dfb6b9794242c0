//! The rules, one in each file. A rule reads what is known and the time, and returns a [`Verdict`].
//!
//! Most rules are about one session, and are given a [`Case`]. [`heartbeat`] is about an agent and
//! [`spend`] about all the sessions under a budget, so those two keep their own figures. The
//! spend of one session is judged in [`turn`].

pub mod context;
mod failure;
mod fallback;
pub mod heartbeat;
mod repetition;
pub mod spend;
mod stall;
mod subagent;
mod turn;

use std::time::Duration;

use oc::config::policy::{Health, Policy, Rule};
use oc::openclaw::decode::status::RunStatus;
use oc::sys::time::Time;
use oc::wire::verdict::Verdict;
use oc::wire::{Level, SessionKind, SessionRef};

use crate::facts::Facts;

/// OpenClaw dates a run's end and its last entry separately, so the end may seem to come first.
const END_TOLERANCE: Duration = Duration::from_secs(1);
/// How long the trouble of a job waits for `oc-pulse` to report it.
const WAIT_FOR_JOB_ALERT: Duration = Duration::from_secs(10);

/// Whether a later record could still mend things.
#[derive(Clone, Copy, PartialEq)]
pub enum Outlook {
    MoreMayCome,
    /// The input has ended, but a later run will go on from there.
    InputPaused,
    InputEnded,
}

/// All that a rule may look at to judge one session.
pub struct Case<'a> {
    pub facts: &'a Facts,
    pub session: &'a SessionRef,
    /// The session that spawned this one, if it is in the input.
    pub parent: Option<&'a Facts>,
    pub policy: &'a Policy,
    pub now: Time,
    pub outlook: Outlook,
}

impl Case<'_> {
    /// `raised` is the level that was last said for this rule and session.
    pub fn verdict(&self, rule: Rule, raised: Level) -> Verdict {
        if !self.policy.is_on(rule, self.session) {
            return Verdict::fine("The policy has turned this rule off.");
        }
        if self.facts.archived {
            return Verdict::fine("The session was reset or put away.");
        }
        match rule {
            Rule::Context => context::verdict(self, raised),
            // The subagent rule reports the failure, and one alert is enough.
            Rule::Failure if self.is_watched_as_subagent() => Verdict::fine("It is a subagent."),
            Rule::Failure => self.leave_to_job_alert(failure::verdict(self)),
            Rule::Loop => repetition::verdict(self),
            Rule::Stall => self.leave_to_job_alert(stall::verdict(self)),
            Rule::Subagent => subagent::verdict(self),
            Rule::Fallback => fallback::verdict(self),
            Rule::Spend => turn::verdict(self),
            Rule::Heartbeat | Rule::Risk => Verdict::Unchanged,
            // These are oc-pulse's.
            Rule::Gateway | Rule::Channel | Rule::Cron | Rule::Quota => Verdict::Unchanged,
        }
    }

    /// Whether a turn is going on, as far as the transcript and the index show.
    pub fn is_running(&self) -> bool {
        let has_ended = self.end_of_run(self.facts.latest_event_at()).is_some();
        self.facts.is_in_turn() && !self.facts.archived && !has_ended
    }

    pub fn is_looping(&self) -> bool {
        matches!(repetition::verdict(self), Verdict::Trouble(..))
    }

    pub fn has_passed_a_set_limit(&self) -> bool {
        turn::has_passed_a_set_limit(self)
    }

    fn is_job(&self) -> bool {
        self.session.kind() == SessionKind::Cron
    }

    /// Holds back a job's trouble while it has a `cron` alert, or may be about to get one.
    fn leave_to_job_alert(&self, verdict: Verdict) -> Verdict {
        let is_job = self.is_job() || self.facts.is_run_without_key();
        if !is_job || !matches!(verdict, Verdict::Trouble(..)) {
            return verdict;
        }
        if self.facts.job_alerted_at.is_some() {
            return Verdict::Unchanged;
        }
        let has_waited = self.now - self.facts.last_record_at >= WAIT_FOR_JOB_ALERT;
        if self.outlook == Outlook::MoreMayCome && !has_waited {
            return Verdict::Pending;
        }
        verdict
    }

    /// The cause of the trouble that a rule has just found, if other sessions may share it.
    pub fn cause(&self, rule: Rule) -> Option<String> {
        match rule {
            Rule::Failure => failure::cause(self),
            Rule::Stall => Some(stall::cause(self)),
            Rule::Subagent => subagent::cause(self),
            Rule::Fallback => fallback::cause(self),
            _ => None,
        }
    }

    /// Whether the session must be judged again even if no record of its own comes.
    pub fn may_change_without_a_record(&self, rule: Rule, verdict: &Verdict) -> bool {
        match verdict {
            Verdict::Pending => true,
            // The news of a turn that is over gets old.
            Verdict::Trouble(..) if rule == Rule::Spend => !self.is_running(),
            // What clears an ignored subagent is in its parent's records.
            Verdict::Trouble(..) => rule == Rule::Subagent && self.facts.finished_at.is_some(),
            Verdict::Fine(_) => rule == Rule::Stall && self.facts.approvals.is_waiting(self.now),
            Verdict::Unchanged => false,
        }
    }

    fn is_watched_as_subagent(&self) -> bool {
        self.session.parent.is_some() && self.policy.is_on(Rule::Subagent, self.session)
    }

    /// What the policy sets for this session, if anything.
    fn setting<T>(&self, pick: impl Fn(&Health) -> Option<T>) -> Option<T> {
        self.policy.tuning(self.session, pick)
    }

    /// How the run that was going on at `at` ended, if OpenClaw's index says that it has.
    fn end_of_run(&self, at: Time) -> Option<RunStatus> {
        let status = self.facts.run_status()?;
        let ended_since = match (status, self.facts.ended) {
            (RunStatus::Running, _) => false,
            (_, Some(ended)) => ended + END_TOLERANCE >= at,
            // With no time, `done` may well be left from the run before.
            (RunStatus::Done, None) => false,
            (_, None) => true,
        };
        ended_since.then_some(status)
    }
}
