//! A gateway's list of sessions. It has a row for each key, the newest first.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::RemoteAgent;
use super::connection::is_refusal;
use crate::openclaw::decode::status::RunStatus;
use crate::openclaw::gateway::client::{Connection, GatewayError};
use crate::openclaw::hashing::hash;
use crate::openclaw::storage::index::IndexEntry;
use crate::sys::json;
use crate::sys::time::Time;
use crate::wire::key;

/// A row has 2 to 5 KB.
const LARGE_PAGE: usize = 500;
const SMALL_PAGE: usize = 20;

/// One session, as the gateway lists it.
#[derive(Clone, Default)]
pub struct Row {
    pub key: String,
    /// 2026.7 lists a job without a session id while it runs.
    pub entry: IndexEntry,
    pub is_running: bool,
    /// 2026.7 does not say.
    pub created_at: Option<Time>,
    /// It began as a copy of another session.
    pub is_fork: bool,
    /// It changes when a run begins or ends, but not during one.
    pub stamp: u64,
}

/// What a row has beyond the fields of an index entry.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Extras {
    #[serde(deserialize_with = "json::mended")]
    key: Option<String>,
    #[serde(deserialize_with = "json::lenient")]
    has_active_run: Option<bool>,
    #[serde(deserialize_with = "json::lenient")]
    created_at: Option<Time>,
    #[serde(deserialize_with = "json::lenient")]
    last_activity_at: Option<Time>,
    #[serde(deserialize_with = "json::lenient")]
    forked_from_parent: Option<bool>,
    #[serde(deserialize_with = "json::lenient")]
    agent_runtime: Option<AgentRuntime>,
}

#[derive(Deserialize)]
struct AgentRuntime {
    id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Answer {
    sessions: Vec<Box<RawValue>>,
    #[serde(default, deserialize_with = "json::lenient")]
    has_more: Option<bool>,
    #[serde(default, deserialize_with = "json::lenient")]
    ts: Option<Time>,
}

/// Some or all of an agent's rows.
pub struct Rows {
    pub rows: Vec<Row>,
    pub has_more: bool,
    /// When the first of them were listed, by the gateway's clock.
    pub listed_at: Time,
}

/// The gateway lists its archived sessions apart.
#[derive(Clone, Copy, PartialEq)]
enum Shelf {
    Current,
    Archived,
}

impl Row {
    fn parse(raw: &RawValue) -> Option<Row> {
        let extras: Extras = serde_json::from_str(raw.get()).ok()?;
        let mut entry: IndexEntry = serde_json::from_str(raw.get()).ok()?;
        let is_running = extras.has_active_run == Some(true);
        if is_running && entry.status.is_none() {
            entry.status = Some(<&str>::from(RunStatus::Running).to_owned());
        }
        if entry.model_override_source.as_deref() == Some("user") {
            entry.model_override = entry.model.clone();
        }
        if let Some(runtime) = extras.agent_runtime {
            entry.agent_harness_id = Some(runtime.id);
        }
        let state = json!([
            entry.updated_at,
            entry.ended_at,
            entry.archived_at,
            entry.status,
            entry.total_tokens,
            entry.label,
            extras.last_activity_at,
            is_running,
        ]);
        Some(Row {
            key: extras.key?,
            entry,
            is_running,
            created_at: extras.created_at,
            is_fork: extras.forked_from_parent == Some(true),
            stamp: hash(state.to_string()),
        })
    }

    pub fn session_id(&self) -> Option<&str> {
        self.entry.session_id.as_deref()
    }

    /// Whether its messages all date from before `time`, as far as the row tells.
    pub fn is_idle_since(&self, time: Time) -> bool {
        let last_write = self.entry.updated_at.max(self.entry.ended_at);
        !self.is_running && last_write.is_some_and(|last_write| last_write < time)
    }
}

impl RemoteAgent {
    /// Whether a key is this agent's, and is to be read. OpenClaw stores no incognito session.
    pub fn shows(&self, key: &str) -> bool {
        let parts = key::parse(key);
        let is_own = parts.agent.is_none_or(|agent| agent == self.id);
        is_own && !parts.rest.contains(":incognito-") && !key::is_internal(key)
    }

    /// The rows that were last written to.
    pub fn newest_rows(&self) -> Result<Rows> {
        let answer = self.list(Shelf::Current, None, 0, SMALL_PAGE)?;
        Ok(self.rows_in(&answer))
    }

    pub fn all_rows(&self) -> Result<Rows> {
        let mut all = Rows {
            rows: Vec::new(),
            has_more: false,
            listed_at: Time::now(),
        };
        let mut first_listed_at = None;
        let mut keys = BTreeSet::new();
        for shelf in [Shelf::Current, Shelf::Archived] {
            let mut offset = 0;
            loop {
                let answer = self.list(shelf, None, offset, LARGE_PAGE)?;
                offset += answer.sessions.len();
                let mut page = self.rows_in(&answer);
                first_listed_at.get_or_insert(page.listed_at);
                // A write moves a row to the top, and so pushes one onto the next page.
                page.rows.retain(|row| keys.insert(row.key.clone()));
                all.rows.append(&mut page.rows);
                if !page.has_more {
                    break;
                }
            }
        }
        all.listed_at = first_listed_at.unwrap_or(all.listed_at);
        Ok(all)
    }

    /// The row of one key, if there is one.
    pub fn row(&self, key: &str) -> Result<Option<Row>> {
        Ok(self.raw_row(key)?.and_then(|raw| Row::parse(&raw)))
    }

    pub fn raw_row(&self, key: &str) -> Result<Option<Box<RawValue>>> {
        let is_it = |raw: &RawValue| Row::parse(raw).is_some_and(|row| row.key == key);
        for shelf in [Shelf::Current, Shelf::Archived] {
            // A search also finds every longer key that contains this one.
            for limit in [SMALL_PAGE, LARGE_PAGE * 2] {
                let answer = self.list(shelf, Some(key), 0, limit)?;
                let has_more = answer.has_more == Some(true);
                if let Some(raw) = answer.sessions.into_iter().find(|raw| is_it(raw)) {
                    return Ok(Some(raw));
                }
                if !has_more {
                    break;
                }
            }
        }
        Ok(None)
    }

    fn rows_in(&self, answer: &Answer) -> Rows {
        let rows = answer.sessions.iter().filter_map(|raw| Row::parse(raw));
        Rows {
            rows: rows.filter(|row| self.shows(&row.key)).collect(),
            has_more: answer.has_more == Some(true) && !answer.sessions.is_empty(),
            listed_at: answer.ts.unwrap_or_else(Time::now),
        }
    }

    fn list(
        &self,
        shelf: Shelf,
        search: Option<&str>,
        offset: usize,
        limit: usize,
    ) -> Result<Answer> {
        let mut params = json!({ "limit": limit });
        if self.is_configured {
            params["agentId"] = self.id.as_str().into();
            params["includeGlobal"] = true.into();
            params["includeUnknown"] = true.into();
        } else {
            params["search"] = format!("agent:{}:", self.id).into();
        }
        if let Some(search) = search {
            params["search"] = search.into();
        }
        if offset > 0 {
            params["offset"] = offset.into();
        }
        if shelf == Shelf::Archived {
            params["archived"] = true.into();
        }
        match self.gateway.call("sessions.list", &params) {
            // A release that archives no session does not know the parameter.
            Err(error) if shelf == Shelf::Archived && is_refusal(&error) => Ok(Answer {
                sessions: Vec::new(),
                has_more: None,
                ts: None,
            }),
            answer => answer,
        }
    }
}

/// The ids of the agents that have the newest sessions.
pub(super) fn agents_lately_active(
    connection: &Connection,
    timeout: Duration,
) -> Result<BTreeSet<String>, GatewayError> {
    let params: Value = json!({ "limit": LARGE_PAGE });
    let answer: Answer = connection.call("sessions.list", &params, timeout)?;
    let rows = answer.sessions.iter().filter_map(|raw| Row::parse(raw));
    let agents = rows.filter_map(|row| key::parse(&row.key).agent.map(str::to_owned));
    Ok(agents.collect())
}
