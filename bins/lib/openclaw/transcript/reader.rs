//! Reading on from a position, wherever OpenClaw has moved the entry that it names.

use anyhow::Result;

use super::deduplicator::{DISORDER, Emit, identity, with_entry};
use super::segments::Segment;
use crate::openclaw::decode::entry::Entry;
use crate::openclaw::storage::files::Role;
use crate::openclaw::storage::source::{Place, Source};
use crate::openclaw::{Deduplicator, Position, Transcript, is_future};
use crate::sys::json;
use crate::sys::time::Time;
use crate::warn;

/// How many entries before a new position are read, so that it knows their echoes.
const RUN_UP: usize = 6;

pub struct Reader<'a> {
    pub chain: &'a mut Transcript,
    pub sieve: &'a mut Deduplicator,
    /// The link being read, once the position has been found in it.
    link: Option<usize>,
    /// The lines of that link before this offset were copied from the chain's originals.
    copied_until: Option<u64>,
    /// False if a half-written line was left for later.
    pub complete: bool,
}

impl<'a> Reader<'a> {
    pub fn new(chain: &'a mut Transcript, sieve: &'a mut Deduplicator) -> Reader<'a> {
        Reader {
            chain,
            sieve,
            link: None,
            copied_until: None,
            complete: true,
        }
    }

    /// Reads one page. Returns false at the end of the transcript.
    ///
    /// An archive that is refused is an error, but only once the rest has been read.
    pub fn read(&mut self, emit: &mut Emit) -> Result<bool> {
        if self.read_page(emit)? {
            return Ok(true);
        }
        match self.chain.refused.take() {
            Some(refused) => Err(refused.into()),
            None => Ok(false),
        }
    }

    fn read_page(&mut self, emit: &mut Emit) -> Result<bool> {
        let link = match self.link {
            Some(link) => link,
            None => match self.locate()? {
                Some(link) => link,
                None => return Ok(false),
            },
        };
        self.link = Some(link);
        let id = self.chain.id.clone();
        let originals = self.chain.originals.clone();
        let source = self.chain.source(link)?;
        let Some(page) = source.after(self.sieve.position.place)? else {
            self.link = None;
            self.copied_until = None;
            return Ok(true);
        };
        self.complete = !page.held;
        self.sieve.now = Time::now();
        if let Some(originals) = &originals
            && let Some((first, _)) = page.lines.first()
            && self.copied_until.is_none()
        {
            self.copied_until = Some(originals.borrow_mut().copied_until(source, first.at)?);
        }
        for (place, line) in page.iter() {
            let line = line.map(json::mend);
            let entry = line
                .as_ref()
                .map_err(|why| why.to_string())
                .and_then(|line| Ok((Entry::parse(line)?, line)));
            match entry {
                Ok((entry, line)) => {
                    let copied = match &originals {
                        // A copy that is still being written has lines past `copied_until`.
                        Some(originals) => {
                            Some(place.at) < self.copied_until
                                || originals.borrow_mut().hold(&entry, line)?
                        }
                        None => false,
                    };
                    let emit: &mut Emit = if copied {
                        &mut |_, _| Ok(())
                    } else {
                        &mut *emit
                    };
                    self.sieve
                        .step(&id, entry, line, place, Some(source), emit)?;
                }
                Err(why) => {
                    if !line.is_ok_and(|line| line.is_empty()) {
                        warn!("{}: skipped: {why}", source.name_of(place));
                    }
                    self.sieve.position.place = Some(place);
                }
            }
        }
        if !page.lines.is_empty() {
            return Ok(true);
        }
        self.next_link(link, emit)
    }

    fn next_link(&mut self, mut link: usize, emit: &mut Emit) -> Result<bool> {
        loop {
            let (role, time) = (self.chain.links[link].role, self.chain.links[link].time);
            if let Some(time) = time
                && role != Role::Trimmed
                && self.chain.readable(link)?.is_some()
            {
                self.sieve
                    .seal(&self.chain.id, time, role == Role::Reset, emit)?;
            }
            link += 1;
            if link == self.chain.links.len() {
                return Ok(false);
            }
            if self.find_trail(link)? || self.find_news(link)? {
                self.link = Some(link);
                self.copied_until = None;
                return Ok(true);
            }
        }
    }

    /// Finds the link to go on in, and the place in it. `None` if nothing in the chain is new.
    fn locate(&mut self) -> Result<Option<usize>> {
        self.sieve.now = Time::now();
        self.sieve.position.correct(self.sieve.now);
        let position = &self.sieve.position;
        let is_read = |link: &Segment| link.time.is_some_and(|time| position.is_sealed(time));
        // An archive with a name from the future would otherwise come after those made since.
        self.chain.move_to_front(is_read);
        if self.chain.links.last().is_none_or(is_read) {
            return Ok(None);
        }
        let last = self.chain.links.len() - 1;
        // A header is the same in every link, so a position with no trail starts again.
        if let Some(place) = position
            .place
            .filter(|_| last == 0 || !position.trail.is_empty())
            && let Some(source) = self.chain.readable(last)?
            && source.holds(place)?
        {
            return Ok(Some(last));
        }
        self.chain.drop_strays()?;
        let links = 0..self.chain.links.len();
        for link in links.clone().rev() {
            if self.find_trail(link)? {
                return Ok(Some(link));
            }
        }
        for link in links {
            if self.find_news(link)? {
                return Ok(Some(link));
            }
        }
        // The file may be in the middle of a rewrite, so the position stays as it is.
        Ok(None)
    }

    /// Moves to the last entry of the trail that this link has.
    fn find_trail(&mut self, link: usize) -> Result<bool> {
        let (position, mut found) = (&mut self.sieve.position, None);
        if !position.trail.is_empty()
            && let Some(source) = self.chain.readable(link)?
        {
            source.walk_back(u64::MAX, |place, line| {
                let known = |entry: Entry, line: &str| {
                    let (id, print) = (identity(&entry, line), entry.fingerprint());
                    // Other tools number the entries of every file from one.
                    let dated_before = entry.time() <= position.time
                        || entry
                            .time()
                            .is_some_and(|time| position.future.covers(time))
                        || position.future.holds(&entry);
                    let same_content = |seen: u64| print.is_some_and(|(_, print)| print == seen);
                    position
                        .trail
                        .iter()
                        .any(|seen| seen.0 == id && (dated_before || same_content(seen.1)))
                };
                found = with_entry(line, known)
                    .filter(|known| *known)
                    .map(|_| place);
                Ok(found.is_none())
            })?;
        }
        position.place = found.or(position.place);
        Ok(found.is_some())
    }

    /// Moves to just before the first entry that is not older than the position.
    fn find_news(&mut self, link: usize) -> Result<bool> {
        let (position, mut before, mut found) = (&mut self.sieve.position, None, false);
        let Some(source) = self.chain.readable(link)? else {
            return Ok(false);
        };
        if position.trail.is_empty() && position.time.is_none() {
            position.place = None;
            return Ok(true);
        }
        source.walk(0, |place, line| {
            let new = |entry: Entry, _: &str| {
                !entry.is_header() && !position.is_past(&entry, self.sieve.now)
            };
            found = with_entry(line, new) == Some(true);
            before = if found { before } else { Some(place) };
            Ok(!found)
        })?;
        if found {
            position.place = before;
            // None of these ids is in the file, so one that comes now names another entry.
            position.trail.iter_mut().for_each(|(id, _)| *id = 0);
        }
        Ok(found)
    }
}

impl Position {
    /// The position before the first entry from `since` on, or at the end if there is no `since`.
    pub fn seek(chain: &mut Transcript, since: Option<Time>) -> Result<Position> {
        let old =
            |time: Option<Time>| since.is_none_or(|since| time.is_some_and(|time| time < since));
        let mut sieve = Deduplicator::default();
        sieve.now = Time::now();
        for link in chain.links.iter().filter(|link| link.role != Role::Trimmed) {
            if let Some(time) = link.time.filter(|&time| old(Some(time))) {
                sieve.position.seal(time, sieve.now);
            }
        }
        if let Some(time) = chain.links.last().and_then(|link| link.time)
            && sieve.position.is_sealed(time)
        {
            return Ok(Position {
                time: Some(time.min(sieve.now)),
                ..sieve.position
            });
        }
        if since.is_some() {
            chain.drop_strays()?;
        }
        let (id, margin) = (
            chain.id.clone(),
            if old(chain.modified) {
                RUN_UP
            } else {
                DISORDER
            },
        );
        for link in (0..chain.links.len()).rev() {
            let Some(source) = chain.readable(link)? else {
                continue;
            };
            run_up(source, &id, &mut sieve, margin, since.is_some(), &old)?;
            if !sieve.position.trail.is_empty() || since.is_none() {
                break;
            }
        }
        if chain.refused.is_some() && sieve.position.trail.is_empty() {
            // Its entries may come back as rows, and would then pass for news.
            sieve.position.time = since.or(Some(sieve.now));
        }
        let Position { high, time, .. } = sieve.position;
        Ok(Position {
            high: high.max(time),
            ..sieve.position
        })
    }
}

/// Passes `sieve` silently over the last of the entries that are `old`.
fn run_up(
    source: &Source,
    id: &str,
    sieve: &mut Deduplicator,
    margin: usize,
    with_header: bool,
    old: &dyn Fn(Option<Time>) -> bool,
) -> Result<()> {
    let now = sieve.now;
    let ahead = |entry: &Entry| entry.time().is_some_and(|time| is_future(time, now));
    let mut start = 0;
    let mut old_in_a_row = 0;
    let mut last_old = None;
    source.walk_back(u64::MAX, |place, line| {
        start = place.at;
        with_entry(line, |entry, _| {
            if old(entry.time()) {
                old_in_a_row += 1;
                last_old = last_old.or(Some(place.at));
            } else if !ahead(&entry) {
                old_in_a_row = 0;
            }
        });
        Ok(old_in_a_row < margin)
    })?;
    // An entry from the future is old if an old one was written after it.
    let is_old = |entry: &Entry, place: Place| {
        old(entry.time()) || ahead(entry) && Some(place.at) < last_old
    };
    let mut step = |place: Place, line: crate::openclaw::storage::source::Line| {
        let stepped = with_entry(line, |entry, line| {
            match entry.is_header() || is_old(&entry, place) {
                true => sieve
                    .step(
                        id,
                        entry,
                        line,
                        place,
                        with_header.then_some(source),
                        &mut |_, _| Ok(()),
                    )
                    .map(|()| true),
                false => Ok(false),
            }
        });
        if stepped.is_none() && old(None) {
            sieve.position.place = Some(place);
        }
        stepped.unwrap_or(Ok(true))
    };
    if with_header && start > 0 {
        source.walk(0, |place, line| step(place, line).map(|_| false))?;
    }
    source.walk(start, step)
}
