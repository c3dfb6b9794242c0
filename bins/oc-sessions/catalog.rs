//! The sessions that the caller may see, and reading their events.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::path::PathBuf;

use anyhow::Result;
use oc::config::policy::Globs;
use oc::config::settings::Settings;
use oc::openclaw::transcript::history;
use oc::openclaw::transcript::naming::LookupError;
use oc::openclaw::{
    self, Coverage, OpenedStores, Pricer, Reach, Selection, Store, find_session, open_stores_within,
};
use oc::text::mask::Masker;
use oc::warn;
use oc::wire::names::Names;
use oc::wire::{Event, Session, SessionKind, key};

use crate::actor::Actor;
use crate::ancestry::Ancestry;

/// The status of a run whose transcript shows no end. It goes on, or it was cut short.
const UNFINISHED: &str = "unfinished";

/// Which sessions count.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    /// One for each key that OpenClaw lists.
    Listed,
    /// One for each transcript, so also those that were reset or deleted.
    WithArchives,
}

/// A session, and which of the catalog's stores it is in.
pub struct Found {
    pub store_index: usize,
    pub session: Session,
}

impl Found {
    pub fn key(&self) -> &str {
        self.session.session.handle()
    }

    pub fn parent_key(&self) -> Option<&str> {
        self.session.session.parent.as_deref()
    }

    /// Whether a pattern fits its agent's id or name. No pattern means every agent.
    pub fn is_of_any(&self, agents: &Globs) -> bool {
        let session = &self.session;
        let mut names = [&session.agent, &session.agent_name].into_iter().flatten();
        agents.is_empty() || names.any(|name| agents.match_word(name))
    }

    pub fn transcript_id(&self) -> &str {
        &self.session.session.id
    }
}

pub struct Catalog {
    pub settings: Settings,
    pub stores: Vec<Store>,
    pub actor: Option<Actor>,
    /// It becomes partial as soon as something cannot be read.
    pub coverage: Coverage,
    names: Names,
    ancestry: Ancestry,
    pricer: RefCell<Pricer>,
}

impl Catalog {
    pub fn open(
        settings: Settings,
        paths: &[PathBuf],
        actor: Option<&str>,
        reach: Reach,
    ) -> Result<Catalog> {
        let actor = match actor {
            Some(name) => Some(Actor::load(&settings, name)?),
            None => None,
        };
        let OpenedStores { stores, coverage } = open_stores_within(reach, paths, &settings)?;
        // The stores can still be read when the ledger cannot.
        let ancestry = Ancestry::load(&settings.state_dir()).unwrap_or_else(|error| {
            warn!("{error:#}");
            Ancestry::default()
        });
        Ok(Catalog {
            names: Names::new(&settings)?,
            settings,
            stores,
            actor,
            coverage,
            ancestry,
            pricer: RefCell::default(),
        })
    }

    /// The masker for what is shown on a terminal.
    pub fn masker(&self) -> Result<Masker> {
        openclaw::masker(&self.settings, &[])
    }

    pub fn title(&self, session: &Session) -> String {
        self.names.title(
            session.agent.as_deref(),
            session.agent_name.as_deref(),
            &session.session,
        )
    }

    /// The sessions that the caller may see, newest first. What cannot be read gets a warning.
    pub fn sessions(&mut self, scope: Scope) -> Vec<Found> {
        let mut all = Vec::new();
        for (store_index, store) in self.stores.iter_mut().enumerate() {
            for result in read_sessions(store, scope) {
                match result {
                    Ok(session) => all.push(Found {
                        store_index,
                        session,
                    }),
                    Err(error) => {
                        warn!("{error:#}");
                        self.coverage = Coverage::Partial;
                    }
                }
            }
        }
        self.ancestry
            .link(all.iter_mut().map(|found| &mut found.session));
        all.retain(|found| self.is_visible(found));
        all.sort_by_key(|found| Reverse(found.session.updated));
        all
    }

    fn is_visible(&self, found: &Found) -> bool {
        if key::is_internal(found.key()) {
            return false;
        }
        match &self.actor {
            Some(actor) => actor.may_see(&found.session.session, &self.ancestry),
            None => true,
        }
    }

    /// The session that a name means. An archive will do only if no listed session fits.
    pub fn find(&mut self, name: &str, scope: Scope) -> Result<Found> {
        let listed = self.find_among(name, Scope::Listed);
        if scope == Scope::WithArchives
            && let Err(error) = &listed
            && let Some(LookupError::NotFound { .. }) = error.downcast_ref()
        {
            return self.find_among(name, Scope::WithArchives);
        }
        listed
    }

    fn find_among(&mut self, name: &str, scope: Scope) -> Result<Found> {
        let mut sessions = self.sessions(scope);
        let index = find_session(sessions.iter().map(|found| &found.session), name)?;
        Ok(sessions.swap_remove(index))
    }

    /// Visits a session's events, each once.
    pub fn each_event(
        &self,
        found: &Found,
        selection: Selection,
        visit: impl FnMut(Event) -> Result<()>,
    ) -> Result<()> {
        let store = &self.stores[found.store_index];
        store.each_event(
            &found.session,
            selection,
            &mut self.pricer.borrow_mut(),
            visit,
        )
    }

    /// Gives a job or a webhook the status that its transcript shows, if OpenClaw has kept none.
    pub fn fill_in_status(&mut self, found: &mut Found) {
        let kind = found.session.session.kind();
        let is_run = matches!(kind, SessionKind::Cron | SessionKind::Hook);
        if !is_run || found.session.status.is_some() {
            return;
        }
        let mut transcript = self.stores[found.store_index].transcript(found.transcript_id());
        match history::ending(&mut transcript) {
            Ok(ending) => {
                let status = ending.map_or(UNFINISHED, <&str>::from);
                found.session.status = Some(status.to_owned());
            }
            Err(error) => {
                warn!("{error:#}");
                self.coverage = Coverage::Partial;
            }
        }
    }
}

/// A store's sessions, and after them an error for each thing in it that cannot be read.
fn read_sessions(store: &mut Store, scope: Scope) -> Vec<Result<Session>> {
    let mut results = Vec::new();
    match scope {
        Scope::Listed => match store.sessions() {
            Ok(sessions) => results.extend(sessions.into_iter().map(Ok)),
            Err(error) => results.push(Err(error)),
        },
        Scope::WithArchives => {
            for id in store.ids_with_archives() {
                let mut transcript = store.transcript(&id);
                results.push(store.session(&mut transcript));
            }
        }
    }
    results.extend(store.problems.drain(..).map(Err));
    results
}
