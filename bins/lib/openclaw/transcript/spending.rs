//! Reading a store's recent calls of a model, with their estimates.

use anyhow::Result;

use super::deduplicator::Deduplicator;
use super::position::Position;
use super::reader::Reader;
use super::store::Store;
use crate::openclaw::Pricer;
use crate::sys::time::Time;
use crate::wire::{Event, key};

impl Store {
    /// The `usage` events of one transcript from `since` on, as `oc-tail` would print them.
    pub fn calls_since(
        &mut self,
        id: &str,
        since: Time,
        pricer: &mut Pricer,
    ) -> Result<Vec<Event>> {
        let mut calls = Vec::new();
        if self.is_leftover(id) {
            return Ok(calls);
        }
        let mut transcript = self.transcript(id);
        let mut deduplicator = Deduplicator::new(Position::seek(&mut transcript, Some(since))?);
        let mut reader = Reader::new(&mut transcript, &mut deduplicator);
        let mut take = |mut event: Event| {
            if event.usage.is_some() && event.ts >= Some(since) {
                pricer.add_estimate(&mut event, Some(&self.location.sessions));
                calls.push(event);
            }
            Ok(())
        };
        while reader.read(&mut |event, _| take(event))? {}
        // Most transcripts are old, and finding whose one is may mean unpacking an archive.
        if calls.is_empty() {
            return Ok(calls);
        }
        let session = self.session(&mut transcript)?;
        if key::is_internal(session.session.handle()) {
            return Ok(Vec::new());
        }
        Ok(calls.into_iter().map(|call| call.of(&session)).collect())
    }
}
