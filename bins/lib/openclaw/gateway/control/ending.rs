//! Telling runs to end, and looking until they have.
//!
//! No one call ends every kind of run:
//!
//! - Most are aborted. But 2026.7 answers that a run from a chat channel does not exist, and ends it
//!   only when it is steered.
//! - A job's run is cancelled as a task.
//! - 2026.9 ends subagents quietly when their parent is aborted, even an idle parent. Failing that, a
//!   subagent is cancelled as a task. OpenClaw then wakes the parent to tell it, and the parent may
//!   well start the work again, so that turn is waited for and ended too.

use std::collections::HashMap;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Error, Result, anyhow, bail};
use serde_json::{Value, json};

use super::{CALL_TIMEOUT, NO_REASON, OpenClaw, Run, listing};
use crate::sys::time;

/// How long runs may take to end.
const PATIENCE: Duration = Duration::from_secs(20);
const LOOK_INTERVAL: Duration = Duration::from_millis(200);
/// A run takes a moment to wind down, and is told again only after this long.
const REPEAT_AFTER: Duration = Duration::from_secs(2);
/// A parent is woken within about a second.
const WAKE_UP_TIME: Duration = Duration::from_secs(3);

/// How a run has been told to end.
#[derive(Clone, Copy, PartialEq)]
enum Told {
    Directly,
    /// The next look shows whether that was enough.
    ThroughParent,
    /// Its parent, which is to be stopped too, is about to be woken.
    WakingParent,
}

struct Attempt {
    at: Instant,
    told: Told,
}

impl Attempt {
    fn is_due_again(&self) -> bool {
        self.told == Told::ThroughParent || self.at.elapsed() >= REPEAT_AFTER
    }

    fn may_yet_wake_parent(&self) -> bool {
        self.told == Told::WakingParent && self.at.elapsed() < WAKE_UP_TIME
    }
}

impl OpenClaw {
    /// Ends `runs`, and any others that `look` finds meanwhile.
    ///
    /// `covers_parent` says of a subagent's run whether its parent, and all under that, is to stop too.
    pub(super) fn end_runs(
        &self,
        runs: Vec<Run>,
        look: impl Fn() -> Result<Vec<Run>>,
        covers_parent: impl Fn(&Run) -> bool,
    ) -> Result<()> {
        let tell = |run: &Run, is_first_try: bool| {
            let Some(task) = &run.task else {
                self.interrupt(run)?;
                return Ok(Told::Directly);
            };
            match &task.requester {
                Some(parent) if is_first_try && covers_parent(run) => {
                    // If this fails, the next try cancels the task.
                    self.abort(parent, None).ok();
                    Ok(Told::ThroughParent)
                }
                Some(_) if covers_parent(run) => {
                    self.cancel_task(run, &task.id)?;
                    Ok(Told::WakingParent)
                }
                _ => {
                    self.cancel_task(run, &task.id)?;
                    Ok(Told::Directly)
                }
            }
        };
        tell_until_ended(runs, look, tell, PATIENCE)
    }

    fn abort(&self, key: &str, agent: Option<&str>) -> Result<Value> {
        let params = json!({ "key": key, "agentId": agent, "clearQueued": true });
        self.call("sessions.abort", params, CALL_TIMEOUT)
    }

    fn interrupt(&self, run: &Run) -> Result<()> {
        let agent = listing::agent_beside_key(&run.session);
        if self.abort(run.key(), agent)?["status"] == "no-active-run" {
            // The gateway reads this message itself, so it starts no turn.
            let params = json!({ "key": run.key(), "agentId": agent, "message": "/stop" });
            self.call("sessions.steer", params, CALL_TIMEOUT)?;
        }
        Ok(())
    }

    fn cancel_task(&self, run: &Run, id: &str) -> Result<()> {
        let answer = self.call("tasks.cancel", json!({ "taskId": id }), CALL_TIMEOUT);
        if answer
            .as_ref()
            .is_ok_and(|answer| answer["cancelled"] == true)
        {
            return Ok(());
        }
        if run.is_in_row {
            return self.interrupt(run);
        }
        let reason = self.quote(answer?["reason"].as_str().unwrap_or(NO_REASON));
        bail!("openclaw: {reason}")
    }
}

/// A call may fail only because its run has just ended, so an error counts only if a run goes on.
///
/// A look through the `openclaw` command takes many seconds, and so `patience` may be overrun.
fn tell_until_ended(
    mut runs: Vec<Run>,
    look: impl Fn() -> Result<Vec<Run>>,
    tell: impl Fn(&Run, bool) -> Result<Told>,
    patience: Duration,
) -> Result<()> {
    let began = Instant::now();
    let mut attempts: HashMap<String, Attempt> = HashMap::new();
    let mut last_error = None;
    while !runs.is_empty() || attempts.values().any(Attempt::may_yet_wake_parent) {
        // A session that was seen idle and runs again has a new run, which has not been told.
        attempts.retain(|key, attempt| {
            attempt.may_yet_wake_parent() || runs.iter().any(|run| run.key() == key)
        });
        for run in &runs {
            let earlier = attempts.get(run.key());
            if !earlier.is_none_or(Attempt::is_due_again) {
                continue;
            }
            let told = tell(run, earlier.is_none()).unwrap_or_else(|error| {
                last_error = Some(error);
                Told::Directly
            });
            let at = Instant::now();
            attempts.insert(run.key().to_owned(), Attempt { at, told });
        }
        sleep(LOOK_INTERVAL);
        runs = look()?;
        if !runs.is_empty() && began.elapsed() >= patience {
            return Err(still_running(&runs, began.elapsed(), last_error));
        }
    }
    Ok(())
}

fn still_running(runs: &[Run], waited: Duration, cause: Option<Error>) -> Error {
    let waited = time::brief(waited);
    let finding = match runs {
        [only] => format!("{} is still running after {waited}", only.key()),
        _ => format!("{} runs are still going after {waited}", runs.len()),
    };
    match cause {
        Some(cause) => cause.context(finding),
        None => anyhow!(finding),
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::super::LiveSession;
    use super::*;

    fn run(key: &str) -> Run {
        Run::of_row(&LiveSession::of_row(&json!({ "key": key })).unwrap())
    }

    #[test]
    fn a_run_that_goes_on_is_a_failure_whatever_the_gateway_answered() {
        let look = || Ok(vec![run("main")]);
        let tell = |_: &Run, _| Ok(Told::Directly);
        let error = tell_until_ended(vec![run("main")], look, tell, Duration::ZERO).unwrap_err();
        assert!(error.to_string().starts_with("main is still running"));
    }

    #[test]
    fn a_run_that_starts_meanwhile_is_ended_too_and_an_error_about_an_ended_one_is_no_failure() {
        let looks = RefCell::new(vec![Vec::new(), vec![run("child")]]);
        let look = || Ok(looks.borrow_mut().pop().unwrap());
        let told = RefCell::new(Vec::new());
        let tell = |run: &Run, _| {
            told.borrow_mut().push(run.key().to_owned());
            bail!("it has ended")
        };
        tell_until_ended(vec![run("main")], look, tell, PATIENCE).unwrap();
        assert_eq!(told.into_inner(), ["main", "child"]);
    }
}
