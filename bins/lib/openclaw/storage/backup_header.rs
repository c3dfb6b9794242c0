//! The first line of a backup, which says whose transcript follows.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::first_line::FirstLine;
use super::index::IndexEntry;
use crate::sys::time::Time;

/// The `type` that tells a backup's header from the entries of a transcript.
pub const TYPE: &str = "oc.backup";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Header {
    r#type: String,
    version: u32,
    /// The session's id.
    pub id: String,
    pub agent: Option<String>,
    pub key: String,
    pub made: Time,
    /// The session's index entry, whole.
    pub entry: Box<RawValue>,
    /// What it lacks of the stored transcript, in words, if it was made through a gateway.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lacks: Option<String>,
}

impl Header {
    /// The header of a backup that is being made now.
    pub(crate) fn new(
        id: String,
        agent: Option<String>,
        key: String,
        entry: Box<RawValue>,
    ) -> Header {
        Header {
            r#type: TYPE.into(),
            version: VERSION,
            id,
            agent,
            key,
            made: Time::now(),
            entry,
            lacks: None,
        }
    }

    /// The provider of the model that the session was using.
    pub fn provider(&self) -> Option<String> {
        let entry: IndexEntry = serde_json::from_str(self.entry.get()).ok()?;
        entry.model_provider
    }

    /// `None` if the file is not a backup.
    pub fn read(path: &Path) -> Option<Header> {
        let line = FirstLine::of(path).ok()?;
        let header: Header = serde_json::from_str(&line.text).ok()?;
        (header.r#type == TYPE).then_some(header)
    }
}
