//! Reading a transcript's events once, for a program that keeps no position.

use std::rc::Rc;

use anyhow::Result;

use super::deduplicator::Deduplicator;
use super::keywords::Keywords;
use super::position::Position;
use super::reader::Reader;
use super::store::Store;
use crate::openclaw::Pricer;
use crate::sys::time::Time;
use crate::wire::{Event, Session};

/// Which events a reader has a use for. It may be given others too.
#[derive(Clone, Copy, Default)]
pub struct Selection<'a> {
    pub since: Option<Time>,
    pub keywords: Option<&'a Keywords>,
}

impl Store {
    /// The id of every transcript, also those that were reset or deleted, each once.
    pub fn ids_with_archives(&self) -> Vec<Rc<str>> {
        let mut ids = self.ids();
        ids.retain(|id| !self.is_leftover(id));
        ids
    }

    /// Visits the events of one of this store's sessions, each once.
    pub fn each_event(
        &self,
        session: &Session,
        selection: Selection,
        pricer: &mut Pricer,
        mut visit: impl FnMut(Event) -> Result<()>,
    ) -> Result<()> {
        let mut transcript = self.transcript(&session.session.id);
        let mut deduplicator = match selection.since {
            Some(since) => Deduplicator::new(Position::seek(&mut transcript, Some(since))?),
            None => Deduplicator::default(),
        };
        let mut reader =
            Reader::new(&mut transcript, &mut deduplicator).looking_for(selection.keywords);
        let mut take = |mut event: Event| {
            pricer.add_estimate(&mut event, Some(&self.location.sessions));
            // In a file of flat lines each line names its own session, which need not be the file's.
            let other_session = event
                .session
                .take_if(|named| named.id != session.session.id);
            let mut event = event.of(session);
            event.session = other_session.or(event.session);
            visit(event)
        };
        while reader.read(&mut |event, _| take(event))? {}
        Ok(())
    }
}
