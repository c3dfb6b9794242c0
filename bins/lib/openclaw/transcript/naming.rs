//! Finding the session that a person means.

use anyhow::{Result, bail};

use crate::wire::{Session, SessionRef, key};

/// The place among `sessions` of the one with this key, id, label, short key or start of an id.
pub fn find_session<'a>(sessions: impl Iterator<Item = &'a Session>, name: &str) -> Result<usize> {
    let (sessions, name): (Vec<_>, _) = (sessions.collect(), name.trim());
    let same =
        |word: Option<&str>| word.is_some_and(|word| word.to_lowercase() == name.to_lowercase());
    let tests: [&dyn Fn(&SessionRef) -> bool; 4] = [
        &|session| session.key.as_deref() == Some(name) || session.id == name,
        &|session| same(session.key.as_deref()) || same(session.label.as_deref()),
        &|session| {
            same(session.key.as_deref().map(|key| key::parse(key).rest))
                || same(session.name.as_deref())
        },
        &|session| !name.is_empty() && session.id.to_lowercase().starts_with(&name.to_lowercase()),
    ];
    for test in tests {
        let found: Vec<usize> = (0..sessions.len())
            .filter(|&at| test(&sessions[at].session))
            .collect();
        match found[..] {
            [] => {}
            [one] => return Ok(one),
            _ => {
                let line = |&at: &usize| {
                    format!(
                        "\n  {}  {}",
                        sessions[at].session.id,
                        sessions[at].session.handle()
                    )
                };
                bail!(
                    "{name:?} is ambiguous; give one of these:{}",
                    found.iter().take(20).map(line).collect::<String>()
                );
            }
        }
    }
    bail!("no session {name:?}: `oc-sessions list` shows them")
}
