//! Which sessions a gateway has, and which of them are working. No store is read.
//!
//! A session's row says whether it has an active run, but 2026.7 shows a job that is running as idle.
//! The gateway's list of tasks has that run, so both are asked.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{CALL_TIMEOUT, ControlError, OpenClaw, listing};
use crate::openclaw::gateway::fields::{items, text, time};
use crate::openclaw::storage::index::IndexEntry;
use crate::openclaw::transcript::summary;
use crate::sys::time::Time;
use crate::wire::{Session, SessionKind, SessionRef, key};

/// The most rows asked for. The newest come first, and the start of a run makes a row new.
const MOST_ROWS: u32 = 1000;
/// The most that the gateway gives at once.
const MOST_TASKS: u32 = 500;

/// A session as its gateway lists it.
#[derive(Clone)]
pub struct LiveSession {
    /// Its `started` is when its present or last run began, as near as the row tells.
    pub session: Session,
    pub is_running: bool,
    has_children: bool,
}

/// A session that is working.
#[derive(Clone)]
pub struct Run {
    /// Its `started` is when the run began.
    pub session: Session,
    /// The session's row shows the run, so it can be aborted by its key.
    pub(super) is_in_row: bool,
    /// The task that the run belongs to, if it is a job's or a subagent's.
    pub(super) task: Option<Task>,
}

#[derive(Clone)]
pub(super) struct Task {
    pub(super) id: String,
    /// The key of the session that asked for a subagent. A job has none.
    pub(super) requester: Option<String>,
}

impl LiveSession {
    pub fn key(&self) -> &str {
        self.session.session.handle()
    }

    pub(super) fn of_row(row: &Value) -> Option<LiveSession> {
        let key = text(&row["key"])?;
        // A row has the fields of an index entry, which can be read only from text.
        let entry: IndexEntry = serde_json::from_str(&row.to_string()).ok()?;
        let id = entry.session_id.as_deref().unwrap_or_default();
        let agent = key::parse(&key).agent.or(row["agentId"].as_str());
        let is_running = row["hasActiveRun"] == true;
        let session = Session {
            agent: agent.map(Arc::from),
            started: run_began(row, is_running),
            updated: entry.updated_at,
            session: summary::reference(id, Some(key), &entry).into(),
            ..Session::default()
        };
        Some(LiveSession {
            session,
            is_running,
            has_children: !items(&row["childSessions"]).is_empty(),
        })
    }
}

/// A job's row has no start. And until a new run has written its start, the row has the times of the
/// one before. In both cases the row was last written when the run was asked for.
fn run_began(row: &Value, is_running: bool) -> Option<Time> {
    let started = time(&row["startedAt"]);
    let has_recorded_end = time(&row["endedAt"]) >= started;
    if is_running && has_recorded_end {
        time(&row["updatedAt"]).max(started)
    } else {
        started
    }
}

/// The run of a job or a subagent.
fn run_of_task(task: &Value) -> Option<Run> {
    let (key, requester) = match task["runtime"].as_str()? {
        // A job's child key may be missing, or be that of the session in which the job was made.
        "cron" => {
            let job = format!("cron:{}", task["sourceId"].as_str()?);
            match task["agentId"].as_str() {
                Some(agent) => (format!("agent:{agent}:{job}"), None),
                None => (job, None),
            }
        }
        "subagent" | "acp" => (text(&task["childSessionKey"])?, text(&task["sessionKey"])),
        _ => return None,
    };
    let reference = SessionRef {
        key: Some(key),
        label: text(&task["title"]),
        ..SessionRef::default()
    };
    Some(Run {
        session: Session {
            session: reference.into(),
            started: time(&task["startedAt"]).or(time(&task["createdAt"])),
            ..Session::default()
        },
        is_in_row: false,
        task: Some(Task {
            id: text(&task["id"])?,
            requester,
        }),
    })
}

impl Run {
    pub fn key(&self) -> &str {
        self.session.session.handle()
    }

    pub(super) fn of_row(live: &LiveSession) -> Run {
        Run {
            session: live.session.clone(),
            is_in_row: live.is_running,
            task: None,
        }
    }
}

/// What tells a session from all others. A job's task may not name its agent, but its id is enough.
fn identity(key: &str) -> &str {
    let parts = key::parse(key::job_key(key));
    match parts.kind {
        SessionKind::Cron => parts.rest,
        _ => key,
    }
}

/// One run for each session that a task or its row shows at work.
fn merge(rows: &[LiveSession], tasks: Vec<Run>) -> Vec<Run> {
    let is_same = |task: &Run, live: &LiveSession| identity(task.key()) == identity(live.key());
    let mut runs = Vec::new();
    for live in rows.iter().filter(|live| live.is_running) {
        if !tasks.iter().any(|task| is_same(task, live)) {
            runs.push(Run::of_row(live));
        }
    }
    for task in tasks {
        let Some(live) = rows.iter().find(|live| is_same(&task, live)) else {
            runs.push(task);
            continue;
        };
        let mut run = Run::of_row(live);
        run.session.started = task.session.started;
        run.task = task.task;
        runs.push(run);
    }
    runs
}

/// Keeps the tasks of these sessions, and those that they have asked for, directly or not.
fn tasks_under(keys: HashSet<String>, mut tasks: Vec<Run>) -> Vec<Run> {
    let mut keys: HashSet<String> = keys.iter().map(|key| identity(key).to_owned()).collect();
    let mut kept = Vec::new();
    loop {
        let belongs = |run: &Run| {
            let requester = run.task.as_ref().and_then(|task| task.requester.as_deref());
            keys.contains(identity(run.key()))
                || requester.is_some_and(|key| keys.contains(identity(key)))
        };
        let Some(index) = tasks.iter().position(belongs) else {
            return kept;
        };
        let task = tasks.remove(index);
        keys.insert(identity(task.key()).to_owned());
        kept.push(task);
    }
}

impl OpenClaw {
    fn rows(&self, mut query: Value) -> Result<Vec<LiveSession>> {
        query["includeGlobal"] = true.into();
        query["includeUnknown"] = true.into();
        if query["limit"].is_null() {
            query["limit"] = MOST_ROWS.into();
        }
        let listing = self.call("sessions.list", query, CALL_TIMEOUT)?;
        let rows = listing["sessions"].as_array();
        let rows = rows.context("the gateway's list has no sessions field")?;
        let mut sessions: Vec<_> = rows.iter().filter_map(LiveSession::of_row).collect();
        sessions.retain(|live| !key::is_internal(live.key()));
        Ok(sessions)
    }

    /// The sessions that were last written to, newest first.
    pub fn newest(&self, count: usize) -> Result<Vec<LiveSession>> {
        self.rows(json!({ "limit": count }))
    }

    /// The session that has this key or else this id. The key of a job's run stands for the job.
    pub fn find(&self, wanted: &Session) -> Result<Option<LiveSession>> {
        let name = key::job_key(wanted.session.handle().trim());
        let agent = listing::agent_beside_key(wanted);
        let rows = self.rows(json!({ "search": name, "agentId": agent }))?;
        let is_it = |live: &LiveSession| match wanted.session.key {
            Some(_) => live.key().eq_ignore_ascii_case(name) || identity(live.key()) == name,
            None => live.session.session.id == name,
        };
        let exact = rows.iter().find(|live| live.key() == name);
        let mut found = exact.or(rows.iter().find(|live| is_it(live))).cloned();
        if found.is_none() && key::parse(name).kind == SessionKind::Cron {
            found = self.job_without_row(name)?;
        }
        if let Some(live) = &mut found {
            // The rows of 2026.7 do not name their agent.
            live.session.agent = live.session.agent.take().or(wanted.agent.clone());
            live.session.agent_name = wanted.agent_name.clone();
        }
        Ok(found)
    }

    /// A job that runs a command has no session, and is known only while its task lasts.
    fn job_without_row(&self, key: &str) -> Result<Option<LiveSession>> {
        let mut tasks = self.tasks()?.into_iter();
        let task = tasks.find(|task| identity(task.key()) == identity(key));
        Ok(task.map(|task| LiveSession {
            session: task.session,
            is_running: false,
            has_children: false,
        }))
    }

    pub fn find_by_label(&self, label: &str) -> Result<Option<LiveSession>> {
        Ok(self.rows(json!({ "label": label }))?.into_iter().next())
    }

    /// Every run.
    pub fn runs(&self) -> Result<Vec<Run>> {
        let rows = self.rows(json!({ "activeOnly": true }))?;
        Ok(merge(&rows, self.tasks()?))
    }

    /// The runs of a session, of its subagents, and of theirs.
    pub fn runs_under(&self, root: &LiveSession) -> Result<Vec<Run>> {
        let mut family = vec![root.clone()];
        let mut keys = HashSet::from([root.key().to_owned()]);
        let mut next = 0;
        while let Some(member) = family.get(next) {
            next += 1;
            if !member.has_children {
                continue;
            }
            for child in self.rows(json!({ "spawnedBy": member.key() }))? {
                // The list also has the sessions that a person merely filed under this one.
                let is_subagent = child.session.session.parent.is_some();
                if is_subagent && keys.insert(child.key().to_owned()) {
                    family.push(child);
                }
            }
        }
        Ok(merge(&family, tasks_under(keys, self.tasks()?)))
    }

    fn tasks(&self) -> Result<Vec<Run>> {
        let query = json!({ "status": ["queued", "running"], "limit": MOST_TASKS });
        match self.call("tasks.list", query, CALL_TIMEOUT) {
            Ok(answer) => Ok(items(&answer["tasks"])
                .iter()
                .filter_map(run_of_task)
                .collect()),
            // A release that keeps no such list must still let us stop what its rows show.
            Err(error) if matches!(error.downcast_ref(), Some(ControlError::Refused { .. })) => {
                Ok(Vec::new())
            }
            Err(error) => Err(error),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_that_has_not_written_its_start_is_dated_by_the_rows_last_write() {
        let going = json!({ "startedAt": 10, "updatedAt": 30 });
        let ended = json!({ "startedAt": 10, "endedAt": 20, "updatedAt": 30 });
        assert_eq!(run_began(&going, true), Some(Time(10)));
        assert_eq!(run_began(&ended, false), Some(Time(10)));
        assert_eq!(run_began(&ended, true), Some(Time(30)));
        assert_eq!(run_began(&json!({ "updatedAt": 30 }), true), Some(Time(30)));
    }

    fn task(runtime: &str, parent: &str, child: &str) -> Run {
        let task = json!({
            "id": "t", "runtime": runtime, "sourceId": "job", "sessionKey": parent, "childSessionKey": child,
        });
        run_of_task(&task).unwrap()
    }

    #[test]
    fn a_job_has_its_own_key_and_the_subagents_of_its_runs() {
        let tasks = vec![
            task("subagent", "agent:a:subagent:1", "agent:a:subagent:2"),
            task("subagent", "agent:a:cron:job:run:7", "agent:a:subagent:1"),
            task("subagent", "agent:a:main", "agent:a:subagent:3"),
            task("cron", "", "agent:a:main"),
        ];
        let under = |key: &str| -> Vec<String> {
            let kept = tasks_under(HashSet::from([key.to_owned()]), tasks.clone());
            kept.iter().map(|run| run.key().to_owned()).collect()
        };
        assert_eq!(under("agent:a:main"), ["agent:a:subagent:3"]);
        assert_eq!(
            under("agent:a:cron:job"),
            ["agent:a:subagent:1", "agent:a:subagent:2", "cron:job"]
        );
    }
}
