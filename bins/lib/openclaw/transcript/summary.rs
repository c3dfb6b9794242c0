//! The `session` record: an index entry and the end of a transcript, put in the wire's terms.

use std::sync::{Arc, LazyLock};

use super::gauge::Latest;
use crate::openclaw::storage::index::IndexEntry;
use crate::openclaw::{Location, is_future};
use crate::sys::time::Time;
use crate::wire::{Context, Session, SessionKind, SessionRef, key};

pub static HOST: LazyLock<Arc<str>> =
    LazyLock::new(|| rustix::system::uname().nodename().to_string_lossy().into());

pub struct Facts<'a> {
    pub id: &'a str,
    pub key: Option<String>,
    /// The key's entry, which may by now be about a later transcript.
    pub entry: IndexEntry,
    pub current: bool,
    pub put_aside: bool,
    pub sqlite: bool,
}

pub fn session(location: &Location, facts: Facts, latest: Latest) -> Session {
    let Facts {
        id,
        key,
        entry,
        current,
        put_aside,
        sqlite,
    } = facts;
    let reference = reference(id, key, &entry);
    let agent = key::parse(reference.key.as_deref().unwrap_or_default())
        .agent
        .map(Arc::from);
    let superseded = !current && entry.session_id.is_some();
    let limit = entry.context_tokens.filter(|&limit| limit > 0);
    let entry = if current {
        entry
    } else {
        IndexEntry::default()
    };
    // The index's own time moves at any write, so it is not activity.
    let times = [latest.time, entry.updated_at];
    let now = Time::now();
    let updated = match times
        .into_iter()
        .flatten()
        .find(|&time| !is_future(time, now))
    {
        None if times != [None, None] => Some(now),
        time => time,
    };
    Session {
        context: Context {
            used: latest.used(&entry, sqlite),
            limit,
        },
        agent: location.agent.clone().or(agent),
        agent_name: location.name.clone(),
        host: Some(HOST.clone()),
        model: latest.model.or(entry.model),
        chosen_model: entry
            .model_override
            .filter(|_| entry.model_override_source.as_deref() != Some("auto")),
        updated,
        started: entry.started_at,
        ended: entry.ended_at,
        archived: put_aside || superseded || entry.archived_at.is_some(),
        status: entry.status,
        session: Arc::new(reference),
        ack: Vec::new(),
    }
}

fn reference(id: &str, key: Option<String>, entry: &IndexEntry) -> SessionRef {
    let parsed = key::parse(key.as_deref().unwrap_or_default());
    let kind = match parsed.kind {
        // Since 2026.8 a webhook's turn is stored under a cron key.
        SessionKind::Cron if entry.hook_external_content_source.is_some() => SessionKind::Hook,
        SessionKind::Other if entry.spawned_by.is_some() => SessionKind::Subagent,
        kind => kind,
    };
    let origin = entry.origin();
    let channel = [&entry.last_channel, &entry.channel]
        .into_iter()
        .flatten()
        .next()
        .or(origin.and_then(|origin| origin.provider.as_ref()));
    // `Alice (@alice_w) id:1001`, or `Release Crew id:-1002000000001 topic:42`.
    let stored = origin
        .and_then(|origin| origin.label.as_deref())
        .map(|label| {
            let name = label.rsplit_once(" id:").map_or(label, |(name, _)| name);
            name.rsplit_once(" (@").map_or(name, |(name, _)| name)
        });
    let name = match kind {
        SessionKind::Group => entry
            .subject
            .as_deref()
            .or(stored)
            .or(entry.display_name.as_deref()),
        SessionKind::Direct => stored.or(entry.display_name.as_deref()),
        _ => None,
    };
    let label = entry.label.as_deref().map(|label| {
        ["Cron: ", "Automation: "]
            .iter()
            .find_map(|word| label.strip_prefix(word))
            .unwrap_or(label)
    });
    SessionRef {
        id: id.to_owned(),
        kind: Some(kind),
        channel: parsed.channel.map(str::to_owned).or(channel.cloned()),
        peer: parsed.peer.map(str::to_owned),
        label: label.map(str::to_owned),
        parent: entry.spawned_by.clone(),
        name: name.map(str::to_owned),
        key,
    }
}
