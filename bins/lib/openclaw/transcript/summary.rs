//! The `session` record: an index entry and the end of a transcript, put in the wire's terms.

use std::sync::{Arc, LazyLock};

use super::gauge::{Era, Latest};
use crate::config::host;
use crate::config::settings::Settings;
use crate::openclaw::decode::runtime::Runtime;
use crate::openclaw::discover::location::Location;
use crate::openclaw::storage::index::IndexEntry;
use crate::openclaw::values::is_future;
use crate::sys::time::Time;
use crate::wire::{Context, Session, SessionKind, SessionRef, key};

/// This host's name in records. A faulty settings file is for the program's own loading to report.
pub static HOST: LazyLock<Arc<str>> =
    LazyLock::new(|| host::name(&Settings::load().unwrap_or_default()).into());

/// What OpenClaw puts before a job's name to make the label of its session.
const JOB_LABEL_PREFIXES: [&str; 2] = ["Cron: ", "Automation: "];

/// What a store knows of one transcript.
pub(super) struct Facts<'a> {
    pub id: &'a str,
    pub key: Option<String>,
    /// The key's entry.
    pub entry: IndexEntry,
    pub entry_is_about: EntrySubject,
    pub lifecycle: Lifecycle,
    pub era: Era,
    pub latest: Latest,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum EntrySubject {
    ThisTranscript,
    /// The key has moved on to a later transcript, or has no entry.
    Other,
}

/// What the transcript's own files and rows say of its session.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Lifecycle {
    Open,
    /// It was reset or deleted.
    Ended,
}

pub(super) fn session(location: &Location, facts: Facts) -> Session {
    let reference = reference(facts.id, facts.key, &facts.entry);
    let agent_in_key = key::parse(reference.key.as_deref().unwrap_or_default())
        .agent
        .map(Arc::from);
    let limit = facts.entry.context_tokens.filter(|&limit| limit > 0);
    let is_superseded =
        facts.entry_is_about == EntrySubject::Other && facts.entry.session_id.is_some();
    // Names and the window belong to the key, but the rest of an entry describes only one transcript.
    let entry = match facts.entry_is_about {
        EntrySubject::ThisTranscript => facts.entry,
        EntrySubject::Other => IndexEntry::default(),
    };
    let agent = location.agent.clone().or(agent_in_key);
    let mut runtime = facts.latest.runtime(&entry);
    if runtime.is_none() && entry.model_override.is_none() {
        runtime = location.configured_runtime(agent.as_deref());
    }
    let runtime_kind = Runtime::of(runtime.as_deref());
    let used = facts.latest.used_tokens(&entry, facts.era, runtime_kind);
    let status = entry.status().map(str::to_owned);
    let chosen_model = match entry.model_override_source.as_deref() {
        Some("auto") => None,
        _ => entry.model_override,
    };
    Session {
        context: Context { used, limit },
        agent,
        agent_name: location.name.clone(),
        host: Some(HOST.clone()),
        model: facts.latest.model.or(entry.model),
        chosen_model,
        runtime,
        updated: last_activity(facts.latest.time, entry.updated_at),
        started: entry.started_at,
        ended: entry.ended_at,
        archived: facts.lifecycle == Lifecycle::Ended
            || is_superseded
            || entry.archived_at.is_some(),
        status,
        session: Arc::new(reference),
        ack: Vec::new(),
    }
}

/// The index's own time moves at any write, so it stands in only when the transcript has no usable one.
fn last_activity(last_entry_at: Option<Time>, index_updated_at: Option<Time>) -> Option<Time> {
    if last_entry_at.is_none() && index_updated_at.is_none() {
        return None;
    }
    let now = Time::now();
    let mut times = [last_entry_at, index_updated_at].into_iter().flatten();
    Some(times.find(|&time| !is_future(time, now)).unwrap_or(now))
}

pub(in crate::openclaw) fn reference(
    id: &str,
    key: Option<String>,
    entry: &IndexEntry,
) -> SessionRef {
    let parsed = key::parse(key.as_deref().unwrap_or_default());
    let kind = match parsed.kind {
        // Since 2026.8 a webhook's turn is stored under a cron key.
        SessionKind::Cron if entry.hook_external_content_source.is_some() => SessionKind::Hook,
        SessionKind::Other if entry.spawned_by.is_some() => SessionKind::Subagent,
        kind => kind,
    };
    let channel = parsed
        .channel
        .or(entry.last_channel.as_deref())
        .or(entry.channel.as_deref())
        .or(entry.origin().and_then(|origin| origin.provider.as_deref()));
    SessionRef {
        host: None,
        id: id.to_owned(),
        kind: Some(kind),
        channel: channel.map(str::to_owned),
        peer: parsed.peer.map(str::to_owned),
        label: entry
            .label
            .as_deref()
            .map(without_job_prefix)
            .map(str::to_owned),
        parent: entry.spawned_by.clone(),
        name: peer_name(kind, entry).map(str::to_owned),
        key,
    }
}

/// The name of the person or the group that the session talks with.
fn peer_name(kind: SessionKind, entry: &IndexEntry) -> Option<&str> {
    let origin_label = entry.origin().and_then(|origin| origin.label.as_deref());
    let name = origin_label
        .map(name_in_origin_label)
        .or(entry.display_name.as_deref());
    match kind {
        SessionKind::Group => entry.subject.as_deref().or(name),
        SessionKind::Direct => name,
        _ => None,
    }
}

/// The label is like `Alice (@alice_w) id:1001`, or `Release Crew id:-1002000000001 topic:42`.
fn name_in_origin_label(label: &str) -> &str {
    let name = label.rsplit_once(" id:").map_or(label, |(name, _)| name);
    name.rsplit_once(" (@").map_or(name, |(name, _)| name)
}

fn without_job_prefix(label: &str) -> &str {
    JOB_LABEL_PREFIXES
        .iter()
        .find_map(|prefix| label.strip_prefix(prefix))
        .unwrap_or(label)
}
