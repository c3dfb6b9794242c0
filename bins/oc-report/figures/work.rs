//! What was done in the period: what failed, which jobs ran, which files were written, and which
//! sessions cost most.
//!
//! Each run of a job has a transcript of its own, and so has a session after each reset. These lists
//! join them.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use oc::sys::time::Time;
use oc::text::mask::Masker;
use oc::wire::key;
use oc::wire::names::Names;
use serde::Serialize;

use super::{NamedSum, SessionFigures, label, sentence};
use crate::sum::Sum;
use crate::tally::Tally;

/// A session or a job whose turns have failed.
#[derive(Default, Serialize)]
pub struct Failed {
    pub name: String,
    pub key: Option<String>,
    pub times: u64,
    /// The time and the reason of the last failure.
    pub last: Option<Time>,
    pub reason: String,
}

#[derive(Default, Serialize)]
pub struct Job {
    pub name: String,
    /// The job's own name, without its agent's.
    #[serde(skip)]
    pub short_name: String,
    pub key: Option<String>,
    pub runs: u64,
    pub failures: u64,
    pub last: Option<Time>,
    #[serde(flatten)]
    pub sum: Sum,
}

#[derive(Serialize)]
pub struct WrittenFile {
    pub path: String,
    pub agent: Option<String>,
    pub host: Option<Arc<str>>,
    /// The agent, after its host if that is another machine.
    #[serde(skip)]
    pub writer: String,
    /// The end of the path, likewise.
    #[serde(skip)]
    pub short_name: String,
    pub writes: u64,
    pub last: Option<Time>,
}

/// The key of the session, or of the job that it is a run of.
fn job_key(session: &SessionFigures) -> Option<String> {
    let key = session.session.key.as_deref()?;
    Some(key::job_key(key).to_owned())
}

pub(super) fn failed(sessions: &[SessionFigures], masker: &Masker) -> Vec<Failed> {
    let mut by_thread = BTreeMap::<String, Failed>::new();
    for session in sessions {
        let outcomes = &session.tally.outcomes;
        let Some(failure) = &outcomes.last_failure else {
            continue;
        };
        let failed = by_thread.entry(session.thread()).or_default();
        failed.times += outcomes.failures;
        if failure.at >= failed.last {
            failed.name = session.name.clone();
            failed.key = job_key(session);
            failed.last = failure.at;
            failed.reason = sentence(masker, &failure.reason);
        }
    }
    let mut all: Vec<_> = by_thread.into_values().collect();
    all.sort_by_key(|failed| Reverse(failed.last));
    all
}

pub(super) fn jobs(sessions: &[SessionFigures], names: &Names, masker: &Masker) -> Vec<Job> {
    let mut by_thread = BTreeMap::<String, Job>::new();
    for session in sessions {
        let runs = session.tally.outcomes.job;
        if runs.runs == 0 {
            continue;
        }
        let job = by_thread.entry(session.thread()).or_default();
        job.runs += runs.runs;
        job.failures += runs.failures;
        job.sum.add(runs.sum);
        if runs.last >= job.last {
            job.name = session.name.clone();
            job.short_name = match &session.session.label {
                Some(name) => label(masker, &names.on_host(session.host.as_deref(), name)),
                None => job.name.clone(),
            };
            job.key = job_key(session);
            job.last = runs.last;
        }
    }
    let mut all: Vec<_> = by_thread.into_values().collect();
    all.sort_by_key(|job| (job.failures == 0, job.sum.rank()));
    all
}

pub(super) fn costliest(sessions: &[SessionFigures]) -> Vec<NamedSum> {
    let mut by_thread = BTreeMap::<String, NamedSum>::new();
    for session in sessions.iter().filter(|session| session.sum.calls > 0) {
        let joined = by_thread.entry(session.thread()).or_insert(NamedSum {
            name: session.name.clone(),
            sum: Sum::default(),
        });
        joined.sum.add(session.sum);
    }
    let mut all: Vec<_> = by_thread.into_values().collect();
    all.sort_by_key(|joined| joined.sum.rank());
    all
}

pub(super) fn files(tally: &Tally, names: &Names, masker: &Masker) -> Vec<WrittenFile> {
    let mut files = Vec::new();
    for (key, writes) in &tally.tools.files {
        let agent = key.agent.as_deref().unwrap_or_default();
        let path = sentence(masker, &key.path);
        let file_name = path.rsplit(['/', '\\']).next().unwrap_or_default();
        files.push(WrittenFile {
            short_name: names.on_host(key.host.as_deref(), file_name),
            writer: label(masker, &names.on_host(key.host.as_deref(), agent)),
            path,
            agent: key.agent.as_deref().map(|agent| label(masker, agent)),
            host: key.host.clone(),
            writes: writes.count,
            last: writes.last,
        });
    }
    files.sort_by_key(|file| Reverse((file.writes, file.last)));
    files
}
