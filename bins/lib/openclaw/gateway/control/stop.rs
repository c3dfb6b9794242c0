//! Stopping: which runs an order is meant for, and what came of it.

use anyhow::{Result, bail};

use super::{ControlError, LiveSession, OpenClaw, Run};
use crate::config::settings::Settings;
use crate::sys::time::Time;
use crate::text;
use crate::wire::key;

/// Which run a stop is meant for.
#[derive(Clone, Copy, Default)]
pub struct StopOrder<'a> {
    /// The key as it was given, which may name one run of a job.
    pub key: Option<&'a str>,
    /// A run that began after this is not meant.
    pub as_of: Option<Time>,
}

/// What is running is not what the stop was meant for. Nothing was stopped.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("that run is over, and the one that is going began later")]
pub struct LaterRun;

/// What a stop has ended. The gateway has shown each as no longer running.
#[derive(Debug, PartialEq)]
pub enum Stopped {
    Nothing,
    Run { subagents: usize },
    OnlySubagents(usize),
    Runs(usize),
}

impl Stopped {
    /// What was checked, as a clause.
    pub fn describe(&self) -> String {
        let have_ended = |count: usize, noun: &str| {
            let verb = if count == 1 { "has" } else { "have" };
            format!("{} {verb} ended", text::plural(count, noun))
        };
        match *self {
            Stopped::Nothing => "nothing was running".to_owned(),
            Stopped::Run { subagents: 0 } => "the run has ended".to_owned(),
            Stopped::Run { subagents } => {
                let subagents = text::plural(subagents, "subagent");
                format!("the run has ended, and {subagents}")
            }
            Stopped::OnlySubagents(count) => have_ended(count, "subagent"),
            Stopped::Runs(count) => have_ended(count, "run"),
        }
    }
}

impl StopOrder<'_> {
    fn is_before(&self, began: Option<Time>) -> bool {
        self.as_of.is_some_and(|as_of| began > Some(as_of))
    }

    /// Whether the order names one run of a job, and the job has gone on to another.
    fn names_earlier_run(&self, root: &LiveSession) -> bool {
        let id = &root.session.session.id;
        !id.is_empty() && self.key.is_some_and(|given| key::is_other_run(given, id))
    }

    /// The runs under a session that the order is meant for.
    ///
    /// A subagent belongs to the run that started it, however much later. But once the session has
    /// begun another run, only those that were there at the order's time are known to be meant.
    fn select(&self, root: &LiveSession, mut runs: Vec<Run>) -> Result<Vec<Run>, LaterRun> {
        if runs.is_empty() {
            return Ok(runs);
        }
        let own_run = runs.iter().find(|run| run.key() == root.key());
        let began = own_run.map_or(root.session.started, |run| run.session.started);
        if self.names_earlier_run(root) || (own_run.is_some() && self.is_before(began)) {
            return Err(LaterRun);
        }
        if self.is_before(began) {
            runs.retain(|run| !self.is_before(run.session.started));
        }
        if runs.is_empty() {
            Err(LaterRun)
        } else {
            Ok(runs)
        }
    }
}

impl OpenClaw {
    /// Ends a session's run and those of its subagents. `root` is what the gateway has just listed.
    pub fn stop(&self, root: &LiveSession, order: StopOrder) -> Result<Stopped> {
        let runs = self.runs_under(root)?;
        let meant = order.select(root, runs.clone())?;
        let is_meant = |key: &&str| meant.iter().any(|run| run.key() == *key);
        let spared: Vec<&str> = runs
            .iter()
            .map(Run::key)
            .filter(|key| !is_meant(key))
            .collect();
        let look = || {
            let Some(root) = self.find(&root.session)? else {
                return Ok(Vec::new());
            };
            let mut runs = self.runs_under(&root)?;
            runs.retain(|run| !spared.contains(&run.key()));
            Ok(runs)
        };
        let subagents = meant.iter().filter(|run| run.key() != root.key()).count();
        let stopped = match meant.len() {
            0 => Stopped::Nothing,
            count if count > subagents => Stopped::Run { subagents },
            count => Stopped::OnlySubagents(count),
        };
        let covers_parent = |run: &Run| spared.is_empty() && run.key() != root.key();
        self.end_runs(meant, look, covers_parent)?;
        Ok(stopped)
    }

    /// Does the same on the caller's gateway and on those of the other OpenClaws in the settings.
    fn on_every_gateway<T>(
        settings: &Settings,
        work: impl Fn(OpenClaw) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut results = vec![OpenClaw::inherited(settings).and_then(&work)];
        for other in OpenClaw::others(settings)? {
            results.push(other.and_then(&work));
        }
        // A gateway that is down runs nothing. But if none answers, nothing has been checked.
        if results.iter().any(Result::is_ok) {
            results.retain(|result| !result.as_ref().is_err_and(ControlError::is_gateway_down));
        }
        results.into_iter().collect()
    }

    /// The runs that [`stop_everything`](Self::stop_everything) would end.
    pub fn runs_everywhere(settings: &Settings) -> Result<Vec<Run>> {
        let runs = OpenClaw::on_every_gateway(settings, |openclaw| openclaw.runs())?;
        Ok(runs.concat())
    }

    /// Ends every run on every gateway.
    pub fn stop_everything(settings: &Settings, as_of: Option<Time>) -> Result<Stopped> {
        let counts = OpenClaw::on_every_gateway(settings, |openclaw| openclaw.stop_all(as_of))?;
        match counts.into_iter().sum() {
            0 => Ok(Stopped::Nothing),
            count => Ok(Stopped::Runs(count)),
        }
    }

    /// Returns how many runs have ended.
    fn stop_all(&self, as_of: Option<Time>) -> Result<usize> {
        let order = StopOrder { key: None, as_of };
        let meant_among = |mut runs: Vec<Run>| {
            runs.retain(|run| !order.is_before(run.session.started));
            runs
        };
        let runs = self.runs()?;
        let any_is_running = !runs.is_empty();
        let meant = meant_among(runs);
        if any_is_running && meant.is_empty() {
            bail!(LaterRun);
        }
        let look = || self.runs().map(meant_among);
        let count = meant.len();
        self.end_runs(meant, look, |_| as_of.is_none())?;
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const PARENT: &str = "agent:a:main";

    fn live(key: &str, started: i64) -> LiveSession {
        let row =
            json!({ "key": key, "sessionId": "2", "startedAt": started, "hasActiveRun": true });
        LiveSession::of_row(&row).unwrap()
    }

    fn run(key: &str, started: i64) -> Run {
        Run::of_row(&live(key, started))
    }

    fn select(parent_began: i64, runs: &[Run]) -> Result<Vec<String>, LaterRun> {
        let order = StopOrder {
            key: None,
            as_of: Some(Time(100)),
        };
        let meant = order.select(&live(PARENT, parent_began), runs.to_vec())?;
        Ok(meant.iter().map(|run| run.key().to_owned()).collect())
    }

    #[test]
    fn an_order_covers_the_run_of_its_time_with_all_its_subagents() {
        let runs = [run(PARENT, 100), run("late", 200)];
        assert_eq!(select(100, &runs).unwrap(), [PARENT, "late"]);
        assert_eq!(select(100, &runs[1..]).unwrap(), ["late"]);
    }

    #[test]
    fn an_order_spares_a_later_run_and_its_subagents() {
        let runs = [run(PARENT, 101), run("late", 200), run("early", 50)];
        assert_eq!(select(101, &runs), Err(LaterRun));
        assert_eq!(select(101, &runs[1..]).unwrap(), ["early"]);
        assert_eq!(select(101, &runs[1..2]), Err(LaterRun));
        assert_eq!(select(101, &[]), Ok(Vec::new()));
    }

    #[test]
    fn the_key_of_a_jobs_run_covers_only_that_run() {
        let job = "agent:a:cron:job";
        let covers = |key| {
            let order = StopOrder {
                key: Some(key),
                as_of: None,
            };
            order.select(&live(job, 1), vec![run(job, 1)]).is_ok()
        };
        assert!(covers(job));
        assert!(covers("agent:a:cron:job:run:2"));
        assert!(!covers("agent:a:cron:job:run:1"));
    }
}
