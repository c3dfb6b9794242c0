//! What to do to a session, decided from the stores alone.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use oc::config::policy::{Action, Clean, Policy};
use oc::openclaw::Store;
use oc::openclaw::transcript::history;
use oc::sys::time::{self, DAY, HOUR, Time};
use oc::wire::{Session, SessionKind};

/// A trim that leaves more than this share of the threshold would soon be needed again.
const ENOUGH: f64 = 0.9;

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Report,
    Compact,
    /// Keep this many lines.
    Trim(u64),
    Reset,
    Delete,
    /// It cannot be done.
    Refuse,
}

pub struct Job {
    pub session: Session,
    /// The path of the store that it is in.
    pub store: PathBuf,
    pub step: Step,
    /// For a person: what the step keeps, or why it is not the one that was asked for.
    pub why: String,
    /// The transcript's stamp when this was decided.
    pub stamp: Option<u64>,
    pub notify: bool,
    /// `None` by hand.
    pub cool_down: Option<Duration>,
}

/// The tokens at which a rule applies to this session.
fn trigger(rule: &Clean, session: &Session) -> Option<f64> {
    let share = rule
        .threshold
        .zip(session.context.limit)
        .map(|(percent, limit)| percent * limit as f64 / 100.0);
    share
        .into_iter()
        .chain(rule.max_tokens.map(|tokens| tokens as f64))
        .reduce(f64::min)
}

impl Job {
    pub fn by_policy(
        store: &Store,
        session: Session,
        policy: &Policy,
        now: Time,
    ) -> Result<Option<Job>> {
        let Some(used) = session
            .context
            .used
            .filter(|_| !session.archived && session.session.key.is_some())
        else {
            return Ok(None);
        };
        let reached = |rule: &&Clean| match trigger(rule, &session) {
            Some(tokens) => used as f64 >= tokens,
            None => rule.action == Action::Keep && rule.threshold.is_none(),
        };
        let Some(rule) = policy
            .clean
            .iter()
            .filter(|rule| rule.covers(&session.session))
            .find(reached)
            .filter(|rule| rule.action != Action::Keep)
        else {
            return Ok(None);
        };
        let most = trigger(rule, &session).map(|tokens| (tokens * ENOUGH) as u64);
        let job = Job::new(
            store,
            session,
            rule.action,
            rule.retain_history.unwrap_or(DAY),
            most,
            now,
        )?;
        let cool_down = rule
            .cool_down
            .unwrap_or(if job.step == Step::Report { DAY } else { HOUR });
        Ok(Some(Job {
            notify: rule.notify != Some(false),
            cool_down: Some(cool_down),
            ..job
        }))
    }

    pub fn by_hand(
        store: &Store,
        session: Session,
        action: Action,
        retain: Duration,
        now: Time,
    ) -> Result<Job> {
        Job::new(store, session, action, retain, None, now)
    }

    /// A trim must leave no more than `most` tokens.
    fn new(
        store: &Store,
        session: Session,
        action: Action,
        retain: Duration,
        most: Option<u64>,
        now: Time,
    ) -> Result<Job> {
        let (id, is_main) = (
            &session.session.id,
            session.session.kind() == SessionKind::Main,
        );
        let span = time::brief(retain);
        let (step, why) = match action {
            Action::Keep | Action::Report if is_main => (
                Step::Report,
                "the main session, where direct chats live by default, is never cleaned automatically".into(),
            ),
            Action::Keep | Action::Report => (Step::Report, "the policy only reports it".into()),
            _ if session.session.key.is_none() => (Step::Refuse, "OpenClaw's index does not list it".into()),
            Action::Delete if is_main => {
                (Step::Refuse, "OpenClaw does not delete the main session: reset or compact it".into())
            }
            Action::Delete => (Step::Delete, "the session is removed".into()),
            Action::Reset => (Step::Reset, "the session starts afresh".into()),
            Action::Compact => (Step::Compact, "the model sums up the old turns, which costs tokens".into()),
            Action::Trim => match history::kept(&mut store.transcript(id), now - retain)? {
                Some(kept)
                    if most
                        .zip(session.context.used)
                        .is_none_or(|(most, used)| used.saturating_sub(kept.freed) <= most) =>
                {
                    (Step::Trim(kept.lines), format!("keeps the whole turns of the last {span}: {} lines", kept.lines))
                }
                _ => (Step::Compact, format!("a trim to the last {span} would not free enough")),
            },
        };
        let stamp = store.stamp(id);
        Ok(Job {
            stamp,
            store: store.location.path.clone(),
            session,
            step,
            why,
            notify: true,
            cool_down: None,
        })
    }

    pub fn verb(&self) -> &'static str {
        match self.step {
            Step::Report => "report",
            Step::Compact => "compact",
            Step::Trim(_) => "trim",
            Step::Reset => "reset",
            Step::Delete => "delete",
            Step::Refuse => "refuse",
        }
    }
}
