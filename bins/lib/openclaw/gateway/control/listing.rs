//! Comparing what a gateway lists with what a store holds.
//!
//! Every OpenClaw has the same keys, and a copy of a store has the same ids too. So a session counts
//! as the gateway's only if the store's path, the id and the time of the last write all agree.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use crate::openclaw::decode::status::RunStatus;
use crate::openclaw::{Location, Store};
use crate::sys::json;
use crate::text;
use crate::wire::{Session, key};

const WAY_OUT: &str =
    "use that gateway's own store, or set OPENCLAW_STATE_DIR and OPENCLAW_CONFIG_PATH for this one";
pub(super) const JUST_REPLACED: &str = "the session was replaced or removed just now: try again";
/// A search for a key also finds every longer key that contains it.
const SEARCH_LIMIT: u32 = 1000;

/// A session as a gateway knows it, taken from the store's index at one moment.
#[derive(Clone, Debug, PartialEq)]
pub struct Identity {
    pub(super) key: String,
    pub(super) agent: Option<String>,
    pub(super) id: String,
    pub(super) updated_at: Option<u64>,
    is_archived: bool,
    says_running: bool,
    pub(super) is_in_sqlite: bool,
}

/// The state of a session that the gateway and the store have in common.
pub enum Standing {
    /// Nothing is running, so the session may be changed under this identity.
    Idle(Identity),
    /// A run is active or queued.
    Busy,
    /// The store was written to while the gateway was being asked.
    Changed,
}

/// The agent that a session belongs to. Each agent may have the keys `global` and `unknown`.
fn agent_of(session: &Session) -> Option<&str> {
    key::parse(session.session.handle())
        .agent
        .or(session.agent.as_deref())
}

/// The agent to name beside a session's key, which is none if the key names its own.
pub(super) fn agent_beside_key(session: &Session) -> Option<&str> {
    match key::parse(session.session.handle()).agent {
        Some(_) => None,
        None => session.agent.as_deref(),
    }
}

fn is_running(status: Option<&str>) -> bool {
    RunStatus::of(status) == Some(RunStatus::Running)
}

impl Identity {
    /// `None` if the key has been removed, or has moved on to another transcript.
    pub(super) fn read(store: &mut Store, session: &Session) -> Result<Option<Identity>> {
        let key = session.session.handle();
        store.scan()?;
        let Some(entry) = store.raw_entry(key)? else {
            return Ok(None);
        };
        let entry: Value = serde_json::from_str(&json::mend(entry.get().as_bytes()))
            .with_context(|| format!("the index entry of {key} cannot be read"))?;
        let Some(id) = entry["sessionId"].as_str() else {
            return Ok(None);
        };
        // An entry's `sessionFile` can name a transcript that has another id, so a different id
        // alone does not show that the key has moved on.
        if id != session.session.id {
            let mut transcript = store.transcript(&session.session.id);
            if store.session(&mut transcript)?.archived {
                return Ok(None);
            }
        }
        Ok(Some(Identity {
            key: key.to_owned(),
            agent: agent_of(session).map(str::to_owned),
            id: id.to_owned(),
            updated_at: entry["updatedAt"].as_u64(),
            is_archived: !entry["archivedAt"].is_null(),
            says_running: is_running(entry["status"].as_str()),
            is_in_sqlite: store.is_of_sqlite_release(),
        }))
    }

    /// The parameters with which `sessions.list` includes this session.
    pub(super) fn query(&self) -> Value {
        let mut query = json!({ "search": self.key, "limit": SEARCH_LIMIT, "includeGlobal": true });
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

    /// Finds the session in a listing that was made after `self` was read and before `later` was.
    pub(super) fn standing(self, listing: &Value, later: Option<Identity>) -> Result<Standing> {
        let Some(row) = self.find_row(listing) else {
            if later.is_none_or(|later| later.id != self.id) {
                bail!(JUST_REPLACED);
            }
            bail!("the gateway does not list the session that this store holds: {WAY_OUT}");
        };
        if self.is_busy(row) {
            return Ok(Standing::Busy);
        }
        if later.as_ref() != Some(&self) {
            return Ok(Standing::Changed);
        }
        if let Some(listed) = row["updatedAt"].as_u64()
            && let Some(stored) = self.updated_at
            && listed != stored
        {
            bail!(
                "the gateway last wrote the session at another time, so this store is a copy: {WAY_OUT}"
            );
        }
        Ok(Standing::Idle(self))
    }

    fn find_row<'a>(&self, listing: &'a Value) -> Option<&'a Value> {
        let rows = listing["sessions"].as_array()?;
        rows.iter()
            .find(|row| row["key"] == *self.key && row["sessionId"] == *self.id)
    }

    /// A stored status outlives a crash, so it counts only where the gateway tells nothing better.
    fn is_busy(&self, row: &Value) -> bool {
        if let Some(has_active_run) = row["hasActiveRun"].as_bool() {
            return has_active_run;
        }
        match row["status"].as_str() {
            Some(status) => is_running(Some(status)),
            None => self.says_running,
        }
    }
}

/// Fails if a listing says that it comes from a file other than the store's.
///
/// A path that does not exist here tells nothing: a gateway in a container has its own name for our file.
pub(super) fn check_path(listing: &Value, store: &Location) -> Result<()> {
    let path = listing["path"].as_str().unwrap_or_default();
    if store.is_remote() || !Path::new(path).is_absolute() {
        return Ok(());
    }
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
