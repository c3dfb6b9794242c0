//! The message in an entry: a prompt, a reply, a tool's result or a note.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::Content;
use crate::sys::json;
use crate::sys::time::Time;
use crate::wire::Usage;

#[serde_with::apply(Cow => #[serde(borrow, deserialize_with = "json::string")])]
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Message<'a> {
    /// `user`, `assistant`, `toolResult` and so on. It says which of the other fields are set.
    pub role: Cow<'a, str>,
    #[serde(borrow)]
    pub content: Content<'a>,
    #[serde(deserialize_with = "json::lenient")]
    pub timestamp: Option<Time>,
    /// False on a message that is for the model only.
    #[serde(deserialize_with = "json::lenient")]
    pub display: Option<bool>,

    // A prompt.
    #[serde(borrow, deserialize_with = "json::object", rename = "__openclaw")]
    pub meta: Option<Box<Meta<'a>>>,
    #[serde(borrow, deserialize_with = "json::object")]
    pub provenance: Option<Provenance<'a>>,
    pub sender_name: Cow<'a, str>,
    pub idempotency_key: Cow<'a, str>,
    /// See [`Message::media`].
    #[serde(borrow, rename = "MediaTypes")]
    pub media_types: Option<&'a RawValue>,

    // A reply.
    pub api: Cow<'a, str>,
    pub provider: Cow<'a, str>,
    pub model: Cow<'a, str>,
    pub stop_reason: Cow<'a, str>,
    pub error_message: Cow<'a, str>,
    #[serde(borrow, deserialize_with = "json::object")]
    pub usage: Option<Tokens<'a>>,
    /// What OpenClaw shows in the place of `content`.
    #[serde(borrow)]
    pub openclaw_display_content: Content<'a>,
    /// Present on a record of a delivery.
    #[serde(borrow)]
    pub openclaw_delivery_mirror: Option<&'a RawValue>,
    /// Present on the audio for an earlier reply.
    #[serde(borrow)]
    pub openclaw_tts_supplement: Option<&'a RawValue>,

    // A tool's result.
    pub tool_call_id: Cow<'a, str>,
    pub tool_name: Cow<'a, str>,
    #[serde(deserialize_with = "json::lenient")]
    pub is_error: Option<bool>,
    #[serde(borrow, deserialize_with = "json::object")]
    pub details: Option<Box<Details<'a>>>,

    /// What a `custom` message is. Such a message may have `details` too.
    pub custom_type: Cow<'a, str>,

    // A `bashExecution`.
    pub command: Cow<'a, str>,
    pub output: Cow<'a, str>,
    #[serde(deserialize_with = "json::lenient")]
    pub exit_code: Option<i64>,
}

/// How a tool ended, or the whole of a call that another tool made.
#[serde_with::apply(Cow => #[serde(borrow, deserialize_with = "json::string")])]
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Details<'a> {
    pub status: Cow<'a, str>,
    #[serde(deserialize_with = "json::lenient")]
    pub exit_code: Option<i64>,

    // A call that another tool made.
    pub parent_tool_call_id: Cow<'a, str>,
    pub tool_call_id: Cow<'a, str>,
    pub tool_name: Cow<'a, str>,
    #[serde(borrow)]
    pub input: Option<&'a RawValue>,
    #[serde(borrow, deserialize_with = "json::object")]
    pub result: Option<Box<Message<'a>>>,
    #[serde(deserialize_with = "json::lenient")]
    pub is_error: Option<bool>,
}

/// Where a prompt came from.
#[serde_with::apply(Cow => #[serde(borrow, deserialize_with = "json::string")])]
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Provenance<'a> {
    /// `external_user` for a person, or else `inter_session` or `internal_system`.
    pub kind: Cow<'a, str>,
    pub source_tool: Cow<'a, str>,
}

/// Who sent a prompt, as the channel told OpenClaw.
#[serde_with::apply(Cow => #[serde(borrow, deserialize_with = "json::string")])]
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Meta<'a> {
    pub sender_id: Cow<'a, str>,
    pub sender_name: Cow<'a, str>,
    pub sender_username: Cow<'a, str>,
    #[serde(borrow, deserialize_with = "json::object")]
    pub transport: Option<Transport<'a>>,
    #[serde(deserialize_with = "json::lenient")]
    pub sender_is_owner: Option<bool>,
    /// See [`Message::media`].
    #[serde(borrow)]
    pub media: Option<&'a RawValue>,
    /// Present on what OpenClaw has copied from Codex's own record.
    #[serde(borrow)]
    pub mirror_identity: Option<&'a RawValue>,
}

/// How a prompt travelled to OpenClaw.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Transport<'a> {
    #[serde(borrow, deserialize_with = "json::string")]
    pub message_id: Cow<'a, str>,
}

/// What one call to a model used.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Tokens<'a> {
    #[serde(deserialize_with = "json::lenient")]
    pub input: Option<u64>,
    #[serde(deserialize_with = "json::lenient")]
    pub output: Option<u64>,
    #[serde(deserialize_with = "json::lenient")]
    pub cache_read: Option<u64>,
    #[serde(deserialize_with = "json::lenient")]
    pub cache_write: Option<u64>,
    #[serde(deserialize_with = "json::object")]
    pub cost: Option<Cost>,
    #[serde(borrow, deserialize_with = "json::object")]
    pub context_usage: Option<ContextUsage<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Cost {
    /// In US dollars.
    #[serde(deserialize_with = "json::lenient")]
    pub total: Option<f64>,
}

/// The size of the context, from a runtime that reports its own figure.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ContextUsage<'a> {
    #[serde(borrow, deserialize_with = "json::string")]
    pub state: Cow<'a, str>,
    #[serde(deserialize_with = "json::lenient")]
    pub prompt_tokens: Option<u64>,
}

impl Message<'_> {
    /// The channel's or the client's name for this message. It is empty if neither gave one.
    pub fn delivery_id(&self) -> &str {
        let transport = self.meta.as_ref().and_then(|meta| meta.transport.as_ref());
        match transport {
            Some(transport) if !transport.message_id.is_empty() => &transport.message_id,
            _ => &self.idempotency_key,
        }
    }

    /// Whether OpenClaw wrote this reply itself, as a record of a delivery or as a note.
    pub fn is_mirror(&self) -> bool {
        matches!(&*self.model, "delivery-mirror" | "gateway-injected")
            || self.openclaw_delivery_mirror.is_some()
    }

    /// Whether this is one item of a Codex turn, such as a tool call, and no call to a model.
    pub fn is_codex_item(&self) -> bool {
        let meta = self.meta.as_ref();
        meta.is_some_and(|meta| meta.mirror_identity.is_some())
            || self.idempotency_key.starts_with("codex-app-server:")
    }

    /// What the call to the model used. A failed call is stored with only zeros, and gives `None`.
    pub fn usage(&self) -> Option<Usage> {
        if self.role != "assistant" || self.is_mirror() {
            return None;
        }
        let tokens = self.usage.as_ref()?;
        let cost = tokens.cost.as_ref().and_then(|cost| cost.total);
        let usage = Usage {
            input: tokens.input.unwrap_or(0),
            output: tokens.output.unwrap_or(0),
            cache_read: tokens.cache_read.unwrap_or(0),
            cache_write: tokens.cache_write.unwrap_or(0),
            // OpenClaw stores a cost of zero when it does not know the model's price.
            cost: cost.filter(|&total| total > 0.0),
            estimate: None,
        };
        if usage.total() > 0 { Some(usage) } else { None }
    }
}
