//! The context window of a session whose index entry has none.
//!
//! OpenClaw writes the window when a turn ends, and a first turn can fill most of it. Until then the
//! window is the configured one, or else the one that the agent's last session with that model had.

use std::collections::HashMap;

use anyhow::Result;

use super::Store;
use crate::openclaw::storage::index::IndexEntry;
use crate::sys::time::Time;
use crate::wire::Session;

/// The newest window that the index has had for each model.
#[derive(Default)]
pub struct RecordedWindows {
    by_model: HashMap<Model, Recorded>,
    /// Every entry has been noted once. A later change is noted when its session is described.
    is_complete: bool,
}

/// One model may have different windows at two providers.
#[derive(PartialEq, Eq, Hash)]
struct Model {
    /// `None` stands for any.
    provider: Option<String>,
    name: String,
}

struct Recorded {
    window: u64,
    at: Option<Time>,
}

impl RecordedWindows {
    pub fn note(&mut self, entry: &IndexEntry) {
        let (Some(name), Some(window @ 1..)) = (&entry.model, entry.context_tokens) else {
            return;
        };
        let at = entry.updated_at;
        for provider in [entry.model_provider.clone(), None] {
            let name = name.clone();
            let model = Model { provider, name };
            if self.by_model.get(&model).is_none_or(|known| known.at <= at) {
                self.by_model.insert(model, Recorded { window, at });
            }
        }
    }
}

impl Store {
    /// The window of a session that has none of its own. `provider` is that of its model.
    pub(super) fn find_window(
        &mut self,
        session: &Session,
        provider: Option<String>,
    ) -> Result<Option<u64>> {
        let Some(name) = session.model.clone() else {
            return Ok(None);
        };
        let models = self.location.models.clone().unwrap_or_default();
        let configured = &models.windows;
        let of_model = match configured.of_model(provider.as_deref(), &name) {
            Some(window) => Some(window),
            None => self.recorded_window(&Model { provider, name })?,
        };
        let cap = configured.cap_of(session.agent.as_deref());
        Ok([of_model, cap].into_iter().flatten().min())
    }

    fn recorded_window(&mut self, model: &Model) -> Result<Option<u64>> {
        if !self.windows.is_complete {
            let transcripts = match &self.database {
                Some(database) => database.current_transcripts()?,
                None => self.index.current_transcripts(),
            };
            for current in transcripts {
                if let Some(entry) = self.entry(&current.key)? {
                    self.windows.note(&entry);
                }
            }
            self.windows.is_complete = true;
        }
        Ok(self.windows.by_model.get(model).map(|known| known.window))
    }
}
