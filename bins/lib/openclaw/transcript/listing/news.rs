//! Fetching the messages that come after a position, and knowing when some may be missing.

use std::io;

use anyhow::{Context, Error, Result};

use super::Listing;
use crate::openclaw::remote::{Message, Page};
use crate::openclaw::storage::files::Role;
use crate::openclaw::transcript::position::{ListedAs, Position};
use crate::openclaw::transcript::segments::{Fetch, Transcript};

/// Why the messages just after a position may be missing.
#[derive(Clone, Copy, PartialEq)]
pub enum Gap {
    /// The gateway gives only the last 8 MiB of a session.
    TooFarBack,
    /// The session was reset or trimmed while no event could reach us.
    CutUnheard,
}

impl Listing {
    /// Fetches what is new in a session into its transcript, and moves the position to its place there.
    ///
    /// If the key has just gone to another session, [`Transcript::has_moved`] knows the error.
    pub fn fetch_news(
        &mut self,
        transcript: &mut Transcript,
        position: &mut Position,
    ) -> Result<Option<Gap>> {
        let id = transcript.id.clone();
        let fetch = self.fetch(&id).context("the gateway does not list it")?;
        if self.sessions[&*id].role != Role::Live {
            let messages = self.heard.take_all(&id);
            position.listed_as = None;
            place(&fetch, &messages, 0, transcript, position)?;
            return Ok(None);
        }

        let mut page = self.page_back_to(&fetch, position)?;
        let is_cut = self.add_part_before_reset(&fetch, &mut page, position)?;
        let read_count = position
            .read_by_identity(&page.messages)
            .unwrap_or_else(|| position.read_by_time(&page.messages));
        let has_lost_its_place = read_count == 0 && !page.messages.is_empty();
        let was_trimmed = has_lost_its_place && position.newest_message_at.is_some();
        let gap = if has_lost_its_place && page.has_older {
            Some(Gap::TooFarBack)
        } else if (is_cut || was_trimmed) && self.changed_unheard.contains(&*id) {
            Some(Gap::CutUnheard)
        } else {
            None
        };

        if self.agent.gateway.is_followed() {
            let news = &mut page.messages[read_count..];
            if let Some(awaited) = self.heard.replace_placeholders(&id, news) {
                page.messages.truncate(read_count + awaited);
                self.read_again_soon(&id);
            }
        }
        let last_stored = page.messages.last().and_then(|last| last.id.clone());
        let last_before = position.listed_as.take().and_then(|mark| mark.last_entry);
        self.heard.fill_in(&id, &mut page.messages, read_count);
        place(&fetch, &page.messages, read_count, transcript, position)?;
        position.listed_as = Some(ListedAs {
            key: fetch.row.key.clone(),
            last_entry: last_stored.or(last_before),
        });
        Ok(gap)
    }

    /// Drops what was heard of a session that nobody wants read.
    pub fn pass_over(&mut self, id: &str) {
        self.heard.forget(id);
    }

    fn page_back_to(&mut self, fetch: &Fetch, position: &Position) -> Result<Page> {
        let page = if position.is_at_start() {
            self.agent.page(&fetch.key, fetch.depth)?
        } else {
            let is_enough = |messages: &[Message]| position.is_among(messages);
            self.agent.page_until(&fetch.key, is_enough)?
        };
        // The gateway is asked by key, and does not say whose messages it has given.
        let is_surely_its_own = page.messages.is_empty()
            || fetch.key != fetch.row.key
            || position.read_by_identity(&page.messages).is_some();
        if !is_surely_its_own && !self.still_has_its_key(fetch)? {
            let moved = Error::from(io::Error::from(io::ErrorKind::NotFound));
            return Err(moved.context(format!("{} was replaced as it was read", fetch.key)));
        }
        Ok(page)
    }

    fn still_has_its_key(&mut self, fetch: &Fetch) -> Result<bool> {
        let row = self.agent.row(&fetch.key)?;
        if row.is_some_and(|row| row.session_id() == Some(&fetch.id)) {
            return Ok(true);
        }
        self.look_up(&fetch.key)?;
        Ok(false)
    }

    /// Puts the unread end of the conversation before a reset in front of the page that starts with
    /// that reset. Returns whether some of it is out of reach.
    fn add_part_before_reset(
        &self,
        fetch: &Fetch,
        page: &mut Page,
        position: &Position,
    ) -> Result<bool> {
        let Some(reset) = page.messages.first().filter(|first| first.is_reset) else {
            return Ok(false);
        };
        if position.is_among(&page.messages) || position.read_by_time(&page.messages) > 0 {
            return Ok(false);
        }
        let mark = position.listed_as.as_ref();
        let Some(known) = mark.and_then(|mark| mark.last_entry.as_deref()) else {
            return Ok(true);
        };
        let mut earlier = self.agent.up_to_reset(&fetch.key, known)?;
        // With two resets since, the part between them has no entry that we could ask for.
        let same_reset = earlier.iter().position(|message| message.id == reset.id);
        if let Some(index) = same_reset {
            earlier.truncate(index);
        }
        page.messages.splice(..0, earlier);
        Ok(same_reset.is_none())
    }
}

/// Makes the messages the transcript's lines, and puts the position after the first `read_count`.
fn place(
    fetch: &Fetch,
    messages: &[Message],
    read_count: usize,
    transcript: &mut Transcript,
    position: &mut Position,
) -> Result<()> {
    transcript.put_source(fetch.source_of(messages)?);
    // A seek also shows the old entries to the decoder, which then knows a repeat of them.
    if read_count > 0 && !position.has_read_an_entry() {
        *position = Position::seek(transcript, position.time())?;
        return Ok(());
    }
    let mut walk = transcript.source(0)?.walk_from(0);
    // The header comes before the messages.
    for _ in 0..=read_count {
        position.last_line = walk.next_line()?.map(|line| line.place);
    }
    Ok(())
}
