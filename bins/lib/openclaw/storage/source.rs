//! The lines of one file, or of one transcript's rows, behind one interface.
//!
//! A [`Source`] gives a follower the [`Page`] after the last line that it read. For a search it gives
//! a [`Walk`], which goes through the lines one by one, forwards or backwards.

use std::fs::File;
use std::rc::Rc;

use anyhow::{Context, Result};

use super::database::{Database, Order};
pub use super::file_pages::UnendedLine;
use super::file_pages::{self, LineCounter};
use super::page::{Line, PAGE_SIZE, Page, Place};
use super::stored_rows::StoredRows;

/// Most searches end within a few lines, so a walk starts with a small page and lets it grow.
const FIRST_WALK_PAGE_SIZE: usize = 2048;
const WALK_PAGE_GROWTH: usize = 4;

pub struct Source {
    medium: Medium,
    /// What messages call it.
    name: String,
}

enum Medium {
    File {
        file: File,
        unended: UnendedLine,
        counter: LineCounter,
    },
    Rows(Rows),
}

/// One transcript's rows in a database.
pub struct Rows {
    pub database: Rc<Database>,
    pub session: String,
}

/// A page that has been read, but may still have to be unpacked. Any thread can do that.
pub enum StoredPage {
    Lines(Page),
    Rows(StoredRows),
}

impl StoredPage {
    /// In bytes, once it is unpacked.
    pub fn size(&self) -> usize {
        match self {
            StoredPage::Lines(page) => page.bytes().len(),
            StoredPage::Rows(rows) => rows.size(),
        }
    }

    pub fn is_empty(&self) -> bool {
        match self {
            StoredPage::Lines(page) => page.is_empty(),
            StoredPage::Rows(rows) => rows.size() == 0,
        }
    }

    /// The place of its last line. `None` if the page is not full, and so is the last for now.
    pub fn end_if_full(&self) -> Option<Place> {
        if self.size() < PAGE_SIZE {
            return None;
        }
        match self {
            StoredPage::Lines(page) => page.spans.last().map(|last| last.place),
            StoredPage::Rows(rows) => rows.last_place(),
        }
    }

    pub fn unpack(self) -> Page {
        match self {
            StoredPage::Lines(page) => page,
            StoredPage::Rows(rows) => rows.unpack(),
        }
    }
}

impl Source {
    pub fn from_file(file: File, name: String, unended: UnendedLine) -> Source {
        let counter = LineCounter::default();
        Source {
            medium: Medium::File {
                file,
                unended,
                counter,
            },
            name,
        }
    }

    pub fn from_rows(database: Rc<Database>, session: &str) -> Source {
        let name = format!("{}: session {session}", database.path.display());
        let session = session.to_owned();
        Source {
            medium: Medium::Rows(Rows { database, session }),
            name,
        }
    }

    /// `None` for a file.
    pub fn rows(&self) -> Option<&Rows> {
        match &self.medium {
            Medium::Rows(rows) => Some(rows),
            Medium::File { .. } => None,
        }
    }

    /// Whether the line is still where it was.
    pub fn holds(&self, place: Place) -> Result<bool> {
        match &self.medium {
            Medium::File { file, .. } => {
                let found = file_pages::checksum_at(file, place.at..place.next)
                    .with_context(|| self.unreadable())?;
                Ok(found == Some(place.checksum))
            }
            Medium::Rows(rows) => {
                let page = rows.database.row(&rows.session, place.at)?;
                Ok(page.line(0).is_some_and(|line| line.place == place))
            }
        }
    }

    /// The lines after `last_read`, or else the first lines. `None` if that line has moved.
    pub fn page_after(&self, last_read: Option<Place>) -> Result<Option<StoredPage>> {
        let from = last_read.map_or(0, |place| place.next);
        let page = self.page_from(from, PAGE_SIZE)?;
        // The check comes after the read, so that it also catches a rewrite during the read.
        if let Some(place) = last_read
            && !self.holds(place)?
        {
            return Ok(None);
        }
        Ok(Some(page))
    }

    /// About `size` bytes of lines from `from` on, and at least one line if there is any.
    fn page_from(&self, from: u64, size: usize) -> Result<StoredPage> {
        match &self.medium {
            Medium::File { file, unended, .. } => {
                let page = file_pages::read_page(file, from, size, *unended)
                    .with_context(|| self.unreadable())?;
                Ok(StoredPage::Lines(page))
            }
            Medium::Rows(Rows { database, session }) => {
                let rows =
                    database.stored_rows(session, from..u64::MAX, Order::OldestFirst, size)?;
                Ok(StoredPage::Rows(rows))
            }
        }
    }

    /// The lines from the offset or `seq` given on.
    pub fn walk_from(&self, from: u64) -> Walk<'_> {
        Walk::new(self, Order::OldestFirst, from)
    }

    /// All the lines, newest first.
    pub fn walk_back(&self) -> Walk<'_> {
        self.walk_back_from(u64::MAX)
    }

    /// The lines that start before the offset or `seq` given, newest first.
    pub fn walk_back_from(&self, before: u64) -> Walk<'_> {
        Walk::new(self, Order::NewestFirst, before)
    }

    /// Names a line for a warning, as `file:line` or by its `seq`.
    pub fn name_of(&mut self, place: Place) -> String {
        match &mut self.medium {
            Medium::File { file, counter, .. } => {
                format!("{}:{}", self.name, counter.number_at(file, place.at))
            }
            Medium::Rows(_) => format!("{}, seq {}", self.name, place.at),
        }
    }

    fn unreadable(&self) -> String {
        format!("cannot read {}", self.name)
    }
}

/// Goes through a source's lines. It is not an `Iterator`, because each line borrows from its page.
pub struct Walk<'a> {
    source: &'a Source,
    order: Order,
    /// The offset or `seq` at which the next page starts or, going backwards, ends.
    boundary: u64,
    page_size: usize,
    /// Its lines are in the order of the walk.
    page: Page,
    lines_taken: usize,
}

impl Walk<'_> {
    fn new(source: &Source, order: Order, boundary: u64) -> Walk<'_> {
        Walk {
            source,
            order,
            boundary,
            page_size: FIRST_WALK_PAGE_SIZE,
            page: Page::default(),
            lines_taken: 0,
        }
    }

    pub fn next_line(&mut self) -> Result<Option<Line<'_>>> {
        if self.lines_taken >= self.page.len() {
            self.page = Page::default();
            self.lines_taken = 0;
            match self.order {
                Order::OldestFirst => self.read_later_page()?,
                Order::NewestFirst => self.read_earlier_page()?,
            }
            self.page_size = PAGE_SIZE.min(self.page_size * WALK_PAGE_GROWTH);
        }
        let line = self.page.line(self.lines_taken);
        self.lines_taken += 1;
        Ok(line)
    }

    fn read_later_page(&mut self) -> Result<()> {
        self.page = self
            .source
            .page_from(self.boundary, self.page_size)?
            .unpack();
        if let Some(last) = self.page.spans.last() {
            self.boundary = last.place.next;
        }
        Ok(())
    }

    fn read_earlier_page(&mut self) -> Result<()> {
        // A page at the end of a file may have only a half-written line, with whole ones before it.
        while self.page.is_empty() && self.boundary > 0 {
            match &self.source.medium {
                Medium::File { file, unended, .. } => {
                    let earlier =
                        file_pages::read_page_before(file, self.boundary, self.page_size, *unended)
                            .with_context(|| self.source.unreadable())?;
                    self.boundary = earlier.start;
                    self.page = earlier.page;
                    self.page.spans.reverse();
                }
                Medium::Rows(rows) => {
                    self.page = rows.database.page(
                        &rows.session,
                        0..self.boundary,
                        Order::NewestFirst,
                        self.page_size,
                    )?;
                    self.boundary = self.page.spans.last().map_or(0, |oldest| oldest.place.at);
                }
            }
        }
        Ok(())
    }
}
