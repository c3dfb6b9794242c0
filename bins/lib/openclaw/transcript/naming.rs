//! Finding the session that a person means.

use anyhow::Result;

use crate::wire::{Session, SessionRef, key};

/// How many of the sessions that an ambiguous name fits are listed.
const CANDIDATES_SHOWN: usize = 20;

/// Why a name does not stand for one session.
#[derive(Debug, thiserror::Error)]
pub enum LookupError {
    #[error("no session {name:?}: `oc-sessions list` shows them")]
    NotFound { name: String },
    #[error("{name:?} is ambiguous; give one of these:\n  {}", candidates.join("\n  "))]
    Ambiguous {
        name: String,
        /// The id and the key of each session that the name fits.
        candidates: Vec<String>,
    },
}

/// How well a name fits a session, from the best fit to the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    ExactKeyOrId,
    KeyOrLabel,
    ShortKeyOrPeerName,
    StartOfId,
}

impl Fit {
    fn of(name: &str, session: &SessionRef) -> Option<Fit> {
        let key = session.key.as_deref();
        let short_key = key.map(|key| key::parse(key).rest);
        let lowercase_name = name.to_lowercase();
        let is_name =
            |word: Option<&str>| word.is_some_and(|word| word.to_lowercase() == lowercase_name);
        if key == Some(name) || session.id == name {
            Some(Fit::ExactKeyOrId)
        } else if is_name(key) || is_name(session.label.as_deref()) {
            Some(Fit::KeyOrLabel)
        } else if is_name(short_key) || is_name(session.name.as_deref()) {
            Some(Fit::ShortKeyOrPeerName)
        } else if !name.is_empty() && session.id.to_lowercase().starts_with(&lowercase_name) {
            Some(Fit::StartOfId)
        } else {
            None
        }
    }
}

/// The index among `sessions` of the one with this key, id, label, short key or start of an id.
///
/// The error is a [`LookupError`].
pub fn find_session<'a>(sessions: impl Iterator<Item = &'a Session>, name: &str) -> Result<usize> {
    let name = name.trim().to_owned();
    let sessions: Vec<&SessionRef> = sessions.map(|session| &*session.session).collect();
    let fits: Vec<Option<Fit>> = sessions
        .iter()
        .map(|session| Fit::of(&name, session))
        .collect();
    let Some(&best_fit) = fits.iter().flatten().min() else {
        return Err(LookupError::NotFound { name }.into());
    };
    let best: Vec<usize> = (0..fits.len())
        .filter(|&index| fits[index] == Some(best_fit))
        .collect();
    if let [only] = best[..] {
        return Ok(only);
    }
    let candidates = best
        .iter()
        .take(CANDIDATES_SHOWN)
        .map(|&index| format!("{}  {}", sessions[index].id, sessions[index].handle()))
        .collect();
    Err(LookupError::Ambiguous { name, candidates }.into())
}
