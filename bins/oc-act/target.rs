//! Finding the session that a command names, on its gateway or in its store.
//!
//! Nothing is done to a key that is not found, since some of OpenClaw's methods would make a session of it.

use std::sync::Arc;

use anyhow::Result;
use oc::openclaw::gateway::control::{Listed, OpenClaw};
use oc::openclaw::{Store, open_stores};
use oc::wire::{Session, SessionRef, key};

use crate::context::Context;
use crate::rules::{Refusal, refuse};

pub struct Stored {
    pub store: Store,
    pub session: Session,
}

/// The session as its gateway lists it.
///
/// The caller's gateway is asked first, because reading the stores can take longer than a stop may.
/// They are read only if its answer leaves a doubt: other OpenClaws have the same keys, and every
/// agent may have the key `global`.
pub fn on_gateway(context: &Context, wanted: &Arc<SessionRef>) -> Result<Listed> {
    let first_answer = on_own_gateway(context, wanted);
    if let Ok(listed) = &first_answer
        && is_beyond_doubt(wanted, &listed.live.session.session)
    {
        return first_answer;
    }
    // The gateway may be on another host, with no store here.
    let mut candidates = stored_candidates(context, wanted).unwrap_or_default();
    if candidates.is_empty() {
        return first_answer;
    }
    let Stored { mut store, session } = the_only(&mut candidates, wanted)?;
    OpenClaw::listing(&context.settings, &mut store, &session)
}

fn on_own_gateway(context: &Context, wanted: &Arc<SessionRef>) -> Result<Listed> {
    let listed = OpenClaw::listing_unstored(&context.settings, wanted.clone())?;
    Ok(listed.ok_or_else(|| not_found(wanted))?)
}

fn is_beyond_doubt(wanted: &SessionRef, found: &SessionRef) -> bool {
    let names_its_agent = key::parse(found.handle()).agent.is_some();
    // 2026.7 lists a job without an id while it runs.
    let ids_agree = wanted.id.is_empty() || found.id.is_empty() || wanted.id == found.id;
    names_its_agent && ids_agree
}

/// The session that the key has at present, and its store.
pub fn in_store(context: &Context, wanted: &SessionRef) -> Result<Stored> {
    the_only(&mut stored_candidates(context, wanted)?, wanted)
}

fn the_only(candidates: &mut Vec<Stored>, wanted: &SessionRef) -> Result<Stored> {
    if candidates.len() > 1 {
        let count = candidates.len();
        return refuse(format!(
            "{count} sessions have the key {}: give the id too",
            wanted.handle()
        ));
    }
    Ok(candidates.pop().ok_or_else(|| not_found(wanted))?)
}

/// The listed sessions that fit. A store that has a transcript with the given id rules out the others.
fn stored_candidates(context: &Context, wanted: &SessionRef) -> Result<Vec<Stored>> {
    let mut stores = open_stores(&[], &context.settings)?.stores;
    let has_transcript = |store: &Store| store.ids().iter().any(|id| **id == wanted.id);
    if stores.iter().any(has_transcript) {
        stores.retain(has_transcript);
    }
    let fits = |session: &Session| match (&wanted.key, &session.session.key) {
        (_, None) => false,
        (Some(wanted), Some(key)) => key.eq_ignore_ascii_case(key::job_key(wanted.trim())),
        (None, Some(_)) => session.session.id == wanted.id,
    };
    let mut candidates = Vec::new();
    for mut store in stores {
        if let Some(session) = store.sessions()?.into_iter().find(fits) {
            candidates.push(Stored { store, session });
        }
    }
    Ok(candidates)
}

fn not_found(wanted: &SessionRef) -> Refusal {
    match &wanted.key {
        Some(key) => Refusal(format!("OpenClaw has no session {key}")),
        None => Refusal(format!("no session has the id {} at present", wanted.id)),
    }
}
