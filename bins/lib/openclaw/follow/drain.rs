//! Printing what is new in the transcripts that have changed.

use std::rc::Rc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::positions::{self, Begin};
use super::{Followed, Follower};
use crate::openclaw::{Deduplicator, Reader, Transcript};
use crate::wire::Event;
use anyhow::{Error, Result};

/// How many of a store's sessions are kept ready to go on, and are watched for changes in the index.
const RECENT: usize = 6;
/// How often a long read saves its position.
const SAVE_EVERY: Duration = Duration::from_millis(200);

/// A failure of ours, as opposed to one in a store, after which the other stores go on.
#[derive(Debug)]
struct Fatal;

impl std::fmt::Display for Fatal {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("cannot go on")
    }
}

impl Follower {
    /// Prints everything that the looks have found.
    pub fn drain(&mut self) -> Result<()> {
        let mut work = Vec::new();
        for (at, followed) in self
            .stores
            .iter_mut()
            .enumerate()
            .filter(|(_, followed)| followed.readable && followed.begin == Begin::Start)
        {
            for id in followed.store.changes() {
                let position = self.positions.get(&positions::slot(&followed.store, &id))?;
                let read = position.as_ref().is_some_and(|position| {
                    position.stamp.is_some() && position.stamp == followed.store.stamp(&id)
                });
                if !(read && followed.found
                    || position.is_none() && followed.store.is_leftover(&id))
                {
                    work.push((position.and_then(|position| position.time()), at, id));
                }
            }
        }
        if work.len() > 1 {
            for (time, at, id) in &mut work {
                *time = time.or_else(|| self.stores[*at].store.transcript(id).started());
            }
            work.sort();
        }
        for (_, at, id) in work {
            match self.read(at, &id) {
                Ok(()) => {}
                Err(error) if error.is::<Fatal>() => return Err(error),
                Err(error) => {
                    self.stores[at].store.put_back(id);
                    if self.options.once || !Transcript::has_moved(&error) {
                        self.complain(&error);
                    }
                }
            }
        }
        for at in 0..self.stores.len() {
            let followed = &mut self.stores[at];
            (followed.found, followed.begun) = (followed.found && !followed.readable, false);
            std::mem::take(&mut followed.store.problems)
                .iter()
                .for_each(|problem| self.complain(problem));
        }
        self.out.flush()?;
        self.positions.save()
    }

    /// Prints what is new in one transcript.
    fn read(&mut self, at: usize, id: &Rc<str>) -> Result<()> {
        let Follower {
            stores,
            options,
            positions,
            announcer,
            out,
            stop,
            saved,
            ..
        } = self;
        let Followed {
            store,
            recent,
            begun,
            ..
        } = &mut stores[at];
        let (slot, stamp, mut chain) = (
            positions::slot(store, id),
            store.stamp(id),
            store.transcript(id),
        );
        chain.last_look = options.once;
        let mut sieve = match recent
            .iter()
            .position(|(recent, _)| recent == id)
            .and_then(|found| recent.remove(found))
        {
            Some((_, sieve)) => sieve,
            None if stamp.is_none() => return Ok(()),
            None => match positions.get(&slot).map_err(fatal)? {
                Some(position) => Deduplicator::new(position),
                None => Deduplicator::new(positions.of_newcomer(&mut chain)?),
            },
        };
        let session = store.session(&mut chain)?;
        let wanted = options.wants(&session);
        // With no key it may be a file of flat lines, which name their own sessions.
        if stop.load(Ordering::Relaxed) || !wanted && session.session.key.is_some() {
            return Ok(());
        }
        sieve.raw = options.raw;
        let (before, mut announced, mut any) = (sieve.position.clone(), false, false);
        let mut reader = Reader::new(&mut chain, &mut sieve);
        let mut more = stamp.is_some() && before.stamp != stamp;
        let mut outcome = Ok(());
        while more && !stop.load(Ordering::Relaxed) {
            let read = reader.read(&mut |event, position| {
                any = true;
                let print =
                    || match announcer.introduce(event, &session, &mut announced, options, out)? {
                        Some(event) => Ok(out.put(&Event {
                            ack: positions.token(&slot, position)?,
                            ..event
                        })?),
                        None => Ok(()),
                    };
                print().map_err(fatal)
            });
            match read {
                Ok(again) => more = again,
                Err(error) if error.is::<Fatal>() => return Err(error),
                Err(error) => {
                    outcome = Err(error);
                    break;
                }
            }
            if saved.elapsed() > SAVE_EVERY {
                let save = out
                    .flush()
                    .map_err(Error::from)
                    .and_then(|()| positions.advance(&slot, &reader.sieve.position));
                save.and_then(|()| positions.save()).map_err(fatal)?;
                *saved = Instant::now();
            }
        }
        if !more && reader.complete {
            sieve.position.stamp = stamp;
        }
        let mut finish = || {
            if wanted && !any && !*begun {
                announcer.announce(&session, out)?;
            }
            if sieve.position != before {
                out.mark(positions.token(&slot, &sieve.position)?)?;
                positions.advance(&slot, &sieve.position)?;
            }
            Ok(())
        };
        finish().map_err(fatal)?;
        // A session that was only looked at does not push out one that is active.
        // An archive has no more to say, and looking at it again means unpacking it again.
        if stamp.is_some() && !session.archived && (any || recent.len() < RECENT) {
            recent.insert(if any { 0 } else { recent.len() }, (id.clone(), sieve));
            recent.truncate(RECENT);
        }
        outcome
    }
}

fn fatal(error: Error) -> Error {
    error.context(Fatal)
}
