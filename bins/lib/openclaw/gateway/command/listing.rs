//! Comparing what a gateway lists with what a store holds.
//!
//! Every OpenClaw has the same keys, and a copy of a store has the same ids too. So a session counts
//! as the gateway's only if the store's path, the id and the time of the last write all agree.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use crate::openclaw::{Location, Store};
use crate::text;
use crate::wire::{Session, key};

const WAY_OUT: &str =
    "use that gateway's own store, or set OPENCLAW_STATE_DIR and OPENCLAW_CONFIG_PATH for this one";

/// A session as a gateway knows it, taken from the store's index at one moment.
#[derive(Clone, Debug, PartialEq)]
pub struct Identity {
    pub(crate) key: String,
    pub(crate) agent: Option<String>,
    pub(crate) id: String,
    pub(crate) updated_at: Option<u64>,
    is_archived: bool,
    says_running: bool,
    pub(crate) in_sqlite: bool,
}

/// The state of a session that the gateway and the store have in common.
pub enum Standing {
    Idle(Identity),
    /// A run is active or queued.
    Busy,
    /// The store was written to while the gateway was being asked.
    Changed,
}

/// The agent that a session belongs to. Each agent may have the keys `global` and `unknown`.
pub(crate) fn agent_of(session: &Session) -> Option<&str> {
    key::parse(session.session.handle())
        .agent
        .or(session.agent.as_deref())
}

impl Identity {
    /// `None` if the key has been removed, or has moved on to another transcript.
    pub(crate) fn read(store: &mut Store, session: &Session) -> Result<Option<Identity>> {
        let key = session.session.handle();
        store.scan()?;
        let Some(entry) = store.raw_entry(key)? else {
            return Ok(None);
        };
        let entry: Value = serde_json::from_str(&crate::sys::json::mend(entry.get().as_bytes()))
            .with_context(|| format!("the index entry of {key} cannot be read"))?;
        let Some(id) = entry["sessionId"].as_str() else {
            return Ok(None);
        };
        // An entry's `sessionFile` can name a transcript that has another id.
        if id != session.session.id
            && store
                .session(&mut store.transcript(&session.session.id))?
                .archived
        {
            return Ok(None);
        }
        Ok(Some(Identity {
            key: key.to_owned(),
            agent: agent_of(session).map(str::to_owned),
            id: id.to_owned(),
            updated_at: entry["updatedAt"].as_u64(),
            is_archived: !entry["archivedAt"].is_null(),
            says_running: entry["status"] == "running",
            in_sqlite: store.is_sqlite(),
        }))
    }

    /// The parameters with which `sessions.list` includes this session.
    pub(crate) fn query(&self) -> Value {
        let mut query = json!({ "search": self.key, "limit": 1000, "includeGlobal": true });
        if self.key == "unknown" {
            // 2026.7 leaves this key out of any one agent's list.
            query["includeUnknown"] = true.into();
        } else {
            query["agentId"] = json!(self.agent);
        }
        if self.is_archived {
            query["archived"] = true.into();
        }
        query
    }

    /// Finds the session in a list that was made after `self` was read and before `later` was.
    pub(crate) fn standing(self, listed: &Value, later: Option<Identity>) -> Result<Standing> {
        let rows = listed["sessions"]
            .as_array()
            .map(Vec::as_slice)
            .unwrap_or_default();
        let is_this = |row: &&Value| row["key"] == *self.key && row["sessionId"] == *self.id;
        let has_changed = later.as_ref() != Some(&self);
        let Some(row) = rows.iter().find(is_this) else {
            if later.is_none_or(|later| later.id != self.id) {
                bail!("the session was replaced or removed just now: try again");
            }
            bail!("the gateway does not list the session that this store holds: {WAY_OUT}");
        };
        // A stored status outlives a crash, so it counts only where the gateway tells nothing better.
        let says_running = row["status"]
            .as_str()
            .map_or(self.says_running, |status| status == "running");
        if row["hasActiveRun"].as_bool().unwrap_or(says_running) {
            return Ok(Standing::Busy);
        }
        if has_changed {
            return Ok(Standing::Changed);
        }
        if row["updatedAt"]
            .as_u64()
            .zip(self.updated_at)
            .is_some_and(|(listed, stored)| listed != stored)
        {
            bail!(
                "the gateway last wrote the session at another time, so this store is a copy: {WAY_OUT}"
            );
        }
        Ok(Standing::Idle(self))
    }
}

/// Fails if a list says that it comes from a file other than the store's.
///
/// A path that does not exist here tells nothing: a gateway in a container has its own name for our file.
pub(crate) fn check_path(listed: &Value, store: &Location) -> Result<()> {
    let Some(path) = listed["path"]
        .as_str()
        .filter(|path| Path::new(path).is_absolute())
    else {
        return Ok(());
    };
    let Some(theirs) = Place::of(Path::new(path)) else {
        return Ok(());
    };
    let mut ours = store
        .database
        .iter()
        .chain([&store.index])
        .filter_map(|file| Place::of(file));
    if !ours.any(|place| place == theirs) {
        bail!(
            "the gateway keeps its sessions in {}, not in this store: {WAY_OUT}",
            text::one_line(path)
        );
    }
    Ok(())
}

/// Where a file is, by whichever link or mount it was reached.
///
/// The file's own inode would not do, since `sessions.json` is replaced at each write.
#[derive(PartialEq)]
struct Place {
    device: u64,
    directory: u64,
    name: PathBuf,
}

impl Place {
    fn of(file: &Path) -> Option<Place> {
        let file = file.canonicalize().ok()?;
        let directory = file.parent()?.metadata().ok()?;
        Some(Place {
            device: directory.dev(),
            directory: directory.ino(),
            name: file.file_name()?.into(),
        })
    }
}
