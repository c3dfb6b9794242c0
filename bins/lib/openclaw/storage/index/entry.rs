//! What OpenClaw records about a session key. Both eras store the same JSON.
//!
//! OpenClaw promises no format, so a field of a surprising type is read as missing.

use serde::Deserialize;

use crate::openclaw::decode::status::RunStatus;
use crate::sys::json;
use crate::sys::time::Time;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct IndexEntry {
    /// The key's current transcript.
    #[serde(deserialize_with = "json::mended")]
    pub session_id: Option<String>,
    /// The path of that transcript, which overrides the id in naming its file.
    #[serde(deserialize_with = "json::mended")]
    pub session_file: Option<String>,
    /// The transcripts that the key has had.
    #[serde(deserialize_with = "json::lenient")]
    pub usage_family_session_ids: Option<Vec<String>>,

    #[serde(deserialize_with = "json::mended")]
    pub label: Option<String>,
    /// A group's title.
    #[serde(deserialize_with = "json::mended")]
    pub subject: Option<String>,
    #[serde(deserialize_with = "json::mended")]
    pub display_name: Option<String>,
    #[serde(deserialize_with = "json::mended")]
    pub channel: Option<String>,
    #[serde(deserialize_with = "json::mended")]
    pub last_channel: Option<String>,
    #[serde(deserialize_with = "json::lenient")]
    origin: Option<Box<Origin>>,
    #[serde(deserialize_with = "json::lenient")]
    delivery: Option<Box<Delivery>>,
    /// The key of the session that started this one.
    #[serde(deserialize_with = "json::mended")]
    pub spawned_by: Option<String>,
    /// Present if a webhook started the session.
    #[serde(deserialize_with = "json::mended")]
    pub hook_external_content_source: Option<String>,

    #[serde(deserialize_with = "json::mended")]
    pub model: Option<String>,
    #[serde(deserialize_with = "json::mended")]
    pub model_provider: Option<String>,
    #[serde(deserialize_with = "json::mended")]
    pub model_override: Option<String>,
    /// `auto` if OpenClaw chose the override, and not a person.
    #[serde(deserialize_with = "json::mended")]
    pub model_override_source: Option<String>,
    /// The runtime of the last run. A CLI backend leaves it out.
    #[serde(deserialize_with = "json::mended")]
    pub agent_harness_id: Option<String>,
    /// The runtime that was chosen for this session.
    #[serde(deserialize_with = "json::mended")]
    pub agent_runtime_override: Option<String>,

    #[serde(deserialize_with = "json::mended")]
    pub status: Option<String>,
    /// Moves at any write to the entry, so it does not show activity.
    #[serde(deserialize_with = "json::lenient")]
    pub updated_at: Option<Time>,
    #[serde(deserialize_with = "json::lenient")]
    pub started_at: Option<Time>,
    #[serde(deserialize_with = "json::lenient")]
    pub ended_at: Option<Time>,
    #[serde(deserialize_with = "json::lenient")]
    pub archived_at: Option<Time>,
    /// The system prompt has been sent, so the session has had a turn.
    #[serde(deserialize_with = "json::lenient")]
    pub system_sent: Option<bool>,

    /// The size of the context at the last model call. A stale number stays in the entry.
    #[serde(deserialize_with = "json::lenient")]
    pub total_tokens: Option<u64>,
    #[serde(deserialize_with = "json::lenient")]
    pub total_tokens_fresh: Option<bool>,
    #[serde(deserialize_with = "json::lenient")]
    pub total_tokens_version: Option<u8>,
    /// The size of the model's context window.
    #[serde(deserialize_with = "json::lenient")]
    pub context_tokens: Option<u64>,
    /// What the last run used. A compaction removes it.
    #[serde(deserialize_with = "json::lenient")]
    pub input_tokens: Option<u64>,
    #[serde(deserialize_with = "json::lenient")]
    pub compaction_count: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct Delivery {
    #[serde(deserialize_with = "json::lenient")]
    origin: Option<Box<Origin>>,
}

/// The chat that a session's messages come from.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Origin {
    #[serde(deserialize_with = "json::mended")]
    pub label: Option<String>,
    /// The channel, such as `telegram`.
    #[serde(deserialize_with = "json::mended")]
    pub provider: Option<String>,
}

impl IndexEntry {
    /// 2026.9 keeps the origin under `delivery`, and 2026.7 at the top.
    pub fn origin(&self) -> Option<&Origin> {
        let nested = self
            .delivery
            .as_ref()
            .and_then(|delivery| delivery.origin.as_deref());
        nested.or(self.origin.as_deref())
    }

    /// What belongs to the key, and so also holds for another transcript that has had it.
    pub fn names_only(&self) -> IndexEntry {
        IndexEntry {
            label: self.label.clone(),
            subject: self.subject.clone(),
            display_name: self.display_name.clone(),
            channel: self.channel.clone(),
            last_channel: self.last_channel.clone(),
            origin: self.origin.clone(),
            delivery: self.delivery.clone(),
            spawned_by: self.spawned_by.clone(),
            context_tokens: self.context_tokens,
            ..IndexEntry::default()
        }
    }

    /// How the last run is going. Releases after 2026.9 store only its start until it has ended.
    pub fn status(&self) -> Option<&str> {
        let is_open = match self.ended_at {
            Some(ended_at) => self.started_at > Some(ended_at),
            None => self.started_at.is_some() && self.status.is_none(),
        };
        if is_open {
            Some(RunStatus::Running.into())
        } else {
            self.status.as_deref()
        }
    }

    pub fn is_running(&self) -> bool {
        RunStatus::of(self.status()) == Some(RunStatus::Running)
    }

    /// The last part of `session_file`.
    pub fn session_file_name(&self) -> Option<&str> {
        self.session_file.as_deref()?.rsplit('/').next()
    }
}

/// A session key, with the id of its current transcript.
pub struct CurrentTranscript {
    pub key: String,
    pub id: String,
}
