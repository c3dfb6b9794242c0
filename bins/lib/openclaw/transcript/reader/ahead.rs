//! Using a second core for a long read.
//!
//! Unpacking and parsing take most of the time, and need nothing but the page. So once a page comes
//! full, a [`ReadAhead`] reads the pages after it, and has a helper thread prepare them. Only the
//! reader's own thread touches the store. When it would have to wait, it prepares a page too.
//!
//! Reading ahead stops at the end, at a rewrite and at an error, and reports none of them. Once the
//! waiting pages are taken, the reader reads that place itself and deals with what it finds.

use std::collections::VecDeque;
use std::sync::mpsc::{self, Receiver, Sender};
use std::{io, thread};

use rustix::fs::{FileType, fstat};

use super::parse::PreparedPage;
use crate::openclaw::storage::page::{PAGE_SIZE, Place};
use crate::openclaw::storage::source::{Source, StoredPage};
use crate::openclaw::transcript::keywords::Keywords;

/// No more is read while the waiting pages have this many bytes.
const MOST_BYTES_AHEAD: usize = 8 * PAGE_SIZE;
/// The helper is given this many pages at a time, so that it has work while the reader decodes one.
const HELPERS_SHARE: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Threads {
    One,
    Two,
}

impl Threads {
    /// For a program that prints records. On two cores, the stages after a pipe need the second.
    pub fn for_printing() -> Threads {
        let is_piped = fstat(io::stdout())
            .is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode) == FileType::Fifo);
        let cores = thread::available_parallelism().map_or(1, usize::from);
        if is_piped && cores <= 2 {
            Threads::One
        } else {
            Threads::Two
        }
    }
}

pub(super) struct ReadAhead {
    keywords: Option<Keywords>,
    to_helper: Sender<StoredPage>,
    from_helper: Receiver<PreparedPage>,
    /// In the order of the transcript.
    waiting: VecDeque<WaitingPage>,
    /// The last line that has been read ahead. `None` once there is nothing after it.
    goes_on_after: Option<Place>,
}

struct WaitingPage {
    /// The line before its first.
    follows: Place,
    size: usize,
    /// `None` while the helper has it.
    prepared: Option<PreparedPage>,
}

impl ReadAhead {
    /// Begins with the page after this line. `None` if no thread can be had.
    pub fn start(source: &Source, after: Place, keywords: Option<&Keywords>) -> Option<ReadAhead> {
        let (to_helper, stored_pages) = mpsc::channel();
        let (to_reader, from_helper) = mpsc::channel();
        let helpers_keywords = keywords.cloned();
        let help = move || {
            for stored in stored_pages {
                let prepared = PreparedPage::new(stored, helpers_keywords.as_ref());
                if to_reader.send(prepared).is_err() {
                    return;
                }
            }
        };
        thread::Builder::new().spawn(help).ok()?;
        let mut ahead = ReadAhead {
            keywords: keywords.cloned(),
            to_helper,
            from_helper,
            waiting: VecDeque::new(),
            goes_on_after: Some(after),
        };
        ahead.feed_helper(source)?;
        Some(ahead)
    }

    /// The page after `last_read`. `None` if it does not have that page, and is of no more use.
    pub fn take(&mut self, source: &Source, last_read: Option<Place>) -> Option<PreparedPage> {
        loop {
            while let Ok(prepared) = self.from_helper.try_recv() {
                self.put_back(prepared)?;
            }
            self.feed_helper(source)?;
            let next = self.waiting.front()?;
            if Some(next.follows) != last_read {
                return None;
            }
            if next.prepared.is_some() {
                return self.waiting.pop_front()?.prepared;
            }
            if let Some(stored) = self.read_another(source) {
                let prepared = PreparedPage::new(stored, self.keywords.as_ref());
                self.waiting.back_mut()?.prepared = Some(prepared);
            } else {
                let prepared = self.from_helper.recv().ok()?;
                self.put_back(prepared)?;
            }
        }
    }

    /// `None` if the helper has gone.
    fn feed_helper(&mut self, source: &Source) -> Option<()> {
        while self.with_helper().count() < HELPERS_SHARE
            && let Some(stored) = self.read_another(source)
        {
            self.to_helper.send(stored).ok()?;
        }
        Some(())
    }

    /// The helper gives its pages back in the order in which it got them.
    fn put_back(&mut self, prepared: PreparedPage) -> Option<()> {
        self.with_helper().next()?.prepared = Some(prepared);
        Some(())
    }

    fn with_helper(&mut self) -> impl Iterator<Item = &mut WaitingPage> {
        let waiting = self.waiting.iter_mut();
        waiting.filter(|page| page.prepared.is_none())
    }

    /// Reads a page, if there is one and there is room, and keeps a place for it at the end.
    fn read_another(&mut self, source: &Source) -> Option<StoredPage> {
        let bytes_ahead: usize = self.waiting.iter().map(|page| page.size).sum();
        if bytes_ahead >= MOST_BYTES_AHEAD {
            return None;
        }
        let follows = self.goes_on_after.take()?;
        let stored = source.page_after(Some(follows)).ok()??;
        // An empty page would be out of date by the time it is taken, if more has been written.
        if stored.is_empty() {
            return None;
        }
        self.goes_on_after = stored.end_if_full();
        self.waiting.push_back(WaitingPage {
            follows,
            size: stored.size(),
            prepared: None,
        });
        Some(stored)
    }
}
