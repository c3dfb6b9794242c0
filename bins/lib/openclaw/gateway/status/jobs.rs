//! The scheduled jobs, which OpenClaw calls cron jobs or automations, and their runs.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{CALL_TIMEOUT, items, lacking, text, time};
use crate::openclaw::gateway::client::{Connection, GatewayError};
use crate::sys::time::Time;
use crate::wire::{SessionKind, SessionRef};

/// The most that the gateway gives in one answer.
const PAGE_SIZE: usize = 200;
const MOST_PAGES: usize = 50;
/// 2026.7 disables a job after this many errors in its schedule, and leaves no other sign.
const SCHEDULE_ERROR_LIMIT: u64 = 3;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JobName {
    pub id: String,
    pub name: String,
    pub agent: String,
}

impl JobName {
    fn new(id: String, name: Option<String>, agent: Option<String>) -> JobName {
        JobName {
            name: name.unwrap_or_else(|| id.clone()),
            agent: agent.unwrap_or_else(|| "main".to_owned()),
            id,
        }
    }

    /// The session that the job's runs belong to.
    pub fn session(&self) -> SessionRef {
        SessionRef {
            key: Some(format!("agent:{}:cron:{}", self.agent, self.id)),
            kind: Some(SessionKind::Cron),
            label: Some(self.name.clone()),
            ..SessionRef::default()
        }
    }

    /// The command that lists the job's runs.
    pub fn history_command(&self) -> String {
        format!("openclaw cron runs --id {}", self.quoted_id())
    }

    pub fn enable_command(&self) -> String {
        format!("openclaw cron enable {}", self.quoted_id())
    }

    fn quoted_id(&self) -> String {
        shlex::try_quote(&self.id).unwrap_or_default().into_owned()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Job {
    pub name: JobName,
    pub kind: JobKind,
    pub state: JobState,
    pub last_run: Option<JobRun>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum JobKind {
    /// It runs by itself, so a skipped run means that something was missing.
    Standalone,
    /// It rides on a heartbeat or is OpenClaw's own, and is skipped as a matter of course.
    Incidental,
}

#[derive(Clone, Debug, PartialEq)]
pub enum JobState {
    Running,
    /// A job that waits for something other than a time is never due.
    Waiting {
        due: Option<Time>,
    },
    /// It is enabled, but the whole scheduler is not.
    Unscheduled {
        due: Option<Time>,
    },
    /// It was to run once, and has.
    Finished,
    /// A person disabled it.
    TurnedOff,
    /// OpenClaw disabled it, because it kept failing.
    GivenUp {
        at: Time,
        error: Option<String>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct JobRun {
    pub job: JobName,
    pub started: Time,
    pub finished: Time,
    pub outcome: RunOutcome,
}

/// Each bad outcome has OpenClaw's reason.
#[derive(Clone, Debug, PartialEq)]
pub enum RunOutcome {
    Succeeded,
    /// It ended in an error, or timed out.
    Failed(String),
    /// It did its work, and the result reached nobody.
    Undelivered(String),
    Skipped(String),
}

/// A run as a job's state and the history both have it, under different names.
struct RunFields<'a> {
    status: &'a Value,
    error: &'a Value,
    /// What a command printed, or more about the error.
    diagnosis: &'a Value,
    delivery_status: &'a Value,
    delivery_error: &'a Value,
}

impl RunFields<'_> {
    fn outcome(&self) -> Option<RunOutcome> {
        // A job with nothing to say is "not-delivered" too, but without an error.
        let delivery_error = text(self.delivery_error).or_else(|| text(self.error));
        Some(match (self.status.as_str()?, delivery_error) {
            ("error", _) => RunOutcome::Failed(self.reason()),
            ("skipped", _) => RunOutcome::Skipped(self.reason()),
            ("ok", Some(error)) if self.delivery_status == "not-delivered" => {
                RunOutcome::Undelivered(error)
            }
            ("ok", _) => RunOutcome::Succeeded,
            _ => return None,
        })
    }

    fn reason(&self) -> String {
        match (text(self.error), text(self.diagnosis)) {
            (Some(error), Some(more)) if !error.contains(&more) && !more.contains(&error) => {
                format!("{error}: {more}")
            }
            (Some(reason), _) | (None, Some(reason)) => reason,
            (None, None) => "OpenClaw gave no reason".to_owned(),
        }
    }
}

impl JobRun {
    /// Reads an entry of the history, or an event, which has the same fields.
    pub(super) fn of_entry(entry: &Value) -> Option<JobRun> {
        if entry["action"] != "finished" {
            return None;
        }
        let fields = RunFields {
            status: &entry["status"],
            error: &entry["error"],
            diagnosis: &entry["diagnostics"]["summary"],
            delivery_status: &entry["deliveryStatus"],
            delivery_error: &entry["deliveryError"],
        };
        let name = text(&entry["jobName"]).or_else(|| text(&entry["job"]["name"]));
        let session_key = entry["sessionKey"].as_str().unwrap_or_default();
        let agent = text(&entry["job"]["agentId"]).or_else(|| {
            crate::wire::key::parse(session_key)
                .agent
                .map(str::to_owned)
        });
        let started = time(&entry["runAtMs"]).or_else(|| time(&entry["ts"]))?;
        Some(JobRun {
            job: JobName::new(text(&entry["jobId"])?, name, agent),
            started,
            finished: finish_time(started, &entry["durationMs"]),
            outcome: fields.outcome()?,
        })
    }

    fn of_state(job: &JobName, state: &Value) -> Option<JobRun> {
        let fields = RunFields {
            status: &state["lastRunStatus"],
            error: &state["lastError"],
            diagnosis: &state["lastDiagnosticSummary"],
            delivery_status: &state["lastDeliveryStatus"],
            delivery_error: &state["lastDeliveryError"],
        };
        let started = time(&state["lastRunAtMs"])?;
        Some(JobRun {
            job: job.clone(),
            started,
            finished: finish_time(started, &state["lastDurationMs"]),
            outcome: fields.outcome()?,
        })
    }
}

fn finish_time(started: Time, millis: &Value) -> Time {
    started + std::time::Duration::from_millis(millis.as_u64().unwrap_or(0))
}

impl Job {
    fn of_listing(job: &Value, scheduler: &Value) -> Option<Job> {
        let agent = text(&job["effectiveAgentId"]).or_else(|| text(&job["agentId"]));
        let name = JobName::new(text(&job["id"])?, text(&job["name"]), agent);
        let is_openclaws_own = job["declarationKey"].is_string();
        let kind = if is_openclaws_own || job["sessionTarget"] == "main" {
            JobKind::Incidental
        } else {
            JobKind::Standalone
        };
        let state = match job_state(job) {
            JobState::Waiting { due } if scheduler["enabled"] == false => {
                // Whoever turns the scheduler off does not miss OpenClaw's own jobs.
                let due = if is_openclaws_own { None } else { due };
                JobState::Unscheduled { due }
            }
            state => state,
        };
        Some(Job {
            last_run: JobRun::of_state(&name, &job["state"]),
            name,
            kind,
            state,
        })
    }
}

fn job_state(job: &Value) -> JobState {
    let state = &job["state"];
    if state["runningAtMs"].is_number() {
        return JobState::Running;
    }
    let has_lost_its_stream = state["streamRestartExhausted"] == true;
    if job["enabled"] != false && !has_lost_its_stream {
        let due = time(&state["nextRunAtMs"]);
        return JobState::Waiting { due };
    }
    let has_bad_schedule = state["scheduleErrorCount"].as_u64() >= Some(SCHEDULE_ERROR_LIMIT);
    if state["autoDisabled"].is_object() || has_bad_schedule || has_lost_its_stream {
        let at = time(&state["autoDisabled"]["atMs"])
            .or_else(|| time(&state["streamLastExitAtMs"]))
            .or_else(|| time(&job["updatedAtMs"]));
        JobState::GivenUp {
            at: at.unwrap_or_default(),
            error: text(&state["streamError"]).or_else(|| text(&state["lastError"])),
        }
    } else if job["schedule"]["kind"] == "at" {
        JobState::Finished
    } else {
        JobState::TurnedOff
    }
}

impl Connection {
    /// Every job, with the disabled ones.
    pub fn jobs(&self) -> Result<Vec<Job>, GatewayError> {
        // Only the advice in an alert depends on the scheduler's state.
        let scheduler = match self.call("cron.status", &json!({}), CALL_TIMEOUT) {
            Err(GatewayError::CallRefused { .. }) => Value::Null,
            answer => answer?,
        };
        let mut jobs = Vec::new();
        for page in 0..MOST_PAGES {
            // The usual order, by the next run, would move jobs between pages as they run.
            let params = json!({
                "includeDisabled": true,
                "sortBy": "name",
                "limit": PAGE_SIZE,
                "offset": page * PAGE_SIZE,
            });
            let answer: Value = self.call("cron.list", &params, CALL_TIMEOUT)?;
            let Some(listed) = answer["jobs"].as_array() else {
                return Err(lacking("cron.list", "jobs"));
            };
            let read = |job| Job::of_listing(job, &scheduler);
            jobs.extend(listed.iter().filter_map(read));
            if answer["hasMore"] != true {
                break;
            }
        }
        Ok(jobs)
    }

    /// The latest 200 runs that failed and the latest 200 that were not delivered, oldest first.
    pub fn bad_runs(&self) -> Result<Vec<JobRun>, GatewayError> {
        let failed = json!({ "scope": "all", "limit": PAGE_SIZE, "statuses": ["error"] });
        let undelivered = json!({
            "scope": "all",
            "limit": PAGE_SIZE,
            "statuses": ["ok"],
            "deliveryStatuses": ["not-delivered"],
        });
        let mut runs = Vec::new();
        for params in [failed, undelivered] {
            let answer: Value = self.call("cron.runs", &params, CALL_TIMEOUT)?;
            let entries = items(&answer["entries"]).iter();
            runs.extend(entries.filter_map(JobRun::of_entry));
        }
        runs.retain(|run| run.outcome != RunOutcome::Succeeded);
        runs.sort_by_key(|run| run.started);
        runs.dedup();
        Ok(runs)
    }
}
