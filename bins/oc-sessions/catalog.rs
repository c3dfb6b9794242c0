//! The sessions that the caller may see, and reading their events.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use oc::config::policy::{Permissions, Policy};
use oc::config::settings::Settings;
use oc::ledger::{Ledger, StateOwner, slots};
use oc::openclaw::{self, Deduplicator, Reader, Store, find_session, open_stores};
use oc::warn;
use oc::wire::names::Names;
use oc::wire::{Event, Session, SessionRef, key};
use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Spawned {
    pub parent: Option<String>,
    /// The agent of `--as`.
    pub by: Option<String>,
}

/// A session, and which store it is in.
pub type Found = (usize, Session);

pub struct Catalog {
    pub settings: Settings,
    pub stores: Vec<Store>,
    pub actor: Option<(String, Permissions)>,
    names: Names,
    spawned: HashMap<String, Spawned>,
    /// False once something could not be read.
    pub whole: bool,
}

impl Catalog {
    pub fn open(settings: Settings, paths: &[PathBuf], actor: Option<String>) -> Result<Catalog> {
        let entry = |name: String| {
            let found = Policy::load(&settings)?
                .agents
                .into_iter()
                .find(|(agent, _)| agent.eq_ignore_ascii_case(&name));
            found.with_context(|| {
                format!("the policy file has no [agents.{name}]: add one, or do without --as")
            })
        };
        let actor = actor.map(entry).transpose()?;
        let openclaw::OpenedStores { stores, coverage } = open_stores(paths, &settings)?;
        let whole = coverage == openclaw::Coverage::Whole;
        let spawned = Ledger::existing(&settings.state_dir()).and_then(|ledger| {
            ledger
                .map(|ledger| ledger.recall_all(&StateOwner::Sessions, &slots::sessions::SPAWNED))
                .transpose()
        });
        let spawned = spawned
            .inspect_err(|error| warn!("{error:#}"))
            .into_iter()
            .flatten()
            .flatten()
            .collect();
        Ok(Catalog {
            names: Names::new(&settings)?,
            settings,
            stores,
            actor,
            spawned,
            whole,
        })
    }

    pub fn title(&self, of: &Session) -> String {
        self.names
            .title(of.agent.as_deref(), of.agent_name.as_deref(), &of.session)
    }

    /// One session for each key, or with `archives` one for each transcript. Newest first.
    pub fn sessions(&mut self, archives: bool) -> Vec<Found> {
        let mut found = Vec::new();
        for (at, store) in self.stores.iter_mut().enumerate() {
            let sessions: Vec<Result<Session>> = match archives {
                true => {
                    let ids: Vec<_> = store
                        .ids()
                        .into_iter()
                        .filter(|id| !store.is_leftover(id))
                        .collect();
                    ids.iter()
                        .map(|id| store.session(&mut store.transcript(id)))
                        .collect()
                }
                false => store.sessions().map_or_else(
                    |error| vec![Err(error)],
                    |sessions| sessions.into_iter().map(Ok).collect(),
                ),
            };
            for session in sessions
                .into_iter()
                .chain(store.problems.drain(..).map(Err))
            {
                self.whole &= session.is_ok();
                found.extend(
                    session
                        .inspect_err(|error| warn!("{error:#}"))
                        .ok()
                        .map(|session| (at, session)),
                );
            }
        }
        for (_, session) in &mut found {
            if let Some(spawned) = self
                .spawned
                .get(session.session.handle())
                .filter(|_| session.session.parent.is_none())
            {
                session.session = Arc::new(SessionRef {
                    parent: spawned.parent.clone(),
                    ..(*session.session).clone()
                });
            }
        }
        let parents: HashMap<String, String> = found
            .iter()
            .filter_map(|(_, of)| {
                Some((of.session.handle().to_owned(), of.session.parent.clone()?))
            })
            .collect();
        found.retain(|(_, of)| {
            !key::is_internal(of.session.handle()) && self.may_see(&of.session, &parents)
        });
        found.sort_by_key(|(_, session)| std::cmp::Reverse(session.updated));
        found
    }

    fn may_see(&self, session: &SessionRef, parents: &HashMap<String, String>) -> bool {
        let Some((actor, permissions)) = self
            .actor
            .as_ref()
            .filter(|(_, permissions)| permissions.sandboxed)
        else {
            return true;
        };
        let line = || {
            std::iter::successors(Some(session.handle()), |key| {
                parents.get(*key).map(String::as_str)
            })
            .take(32)
        };
        let is_actor =
            |agent: Option<&str>| agent.is_some_and(|agent| agent.eq_ignore_ascii_case(actor));
        permissions.allow_list.match_session(session)
            || line().any(|key| {
                self.spawned
                    .get(key)
                    .is_some_and(|spawned| is_actor(spawned.by.as_deref()))
            })
            || line()
                .skip(1)
                .any(|ancestor| is_actor(key::parse(ancestor).agent))
    }

    /// The session that a name means. With `archives`, one that OpenClaw no longer lists will do.
    pub fn find(&mut self, name: &str, archives: bool) -> Result<Found> {
        let mut sessions = self.sessions(false);
        match find_session(sessions.iter().map(|(_, session)| session), name) {
            Ok(at) => Ok(sessions.swap_remove(at)),
            Err(error) if archives && !error.to_string().contains("ambiguous") => {
                let mut sessions = self.sessions(true);
                Ok(sessions.swap_remove(find_session(
                    sessions.iter().map(|(_, session)| session),
                    name,
                )?))
            }
            Err(error) => Err(error),
        }
    }

    /// Every event of a session, each once.
    pub fn events(
        &self,
        (store, session): &Found,
        mut visit: impl FnMut(Event) -> Result<()>,
    ) -> Result<()> {
        let (mut chain, mut sieve) = (
            self.stores[*store].transcript(&session.session.id),
            Deduplicator::default(),
        );
        let mut reader = Reader::new(&mut chain, &mut sieve);
        while reader.read(&mut |event, _| visit(event.of(session)))? {}
        Ok(())
    }
}
