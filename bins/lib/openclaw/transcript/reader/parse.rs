//! The work on a page that needs nothing but the page, and so can be done on any thread.

use std::borrow::Cow;

use anyhow::Result;
use self_cell::self_cell;

use crate::openclaw::decode::entry::Entry;
use crate::openclaw::storage::page::{Line, Page};
use crate::openclaw::storage::source::StoredPage;
use crate::openclaw::transcript::keywords::Keywords;

pub(super) enum PreparedPage {
    Parsed(ParsedPage),
    /// It has nothing that is looked for.
    Unwanted(Page),
}

impl PreparedPage {
    pub fn new(stored: StoredPage, keywords: Option<&Keywords>) -> PreparedPage {
        let page = stored.unpack();
        if keywords.is_some_and(|words| !words.may_be_in(page.bytes())) {
            return PreparedPage::Unwanted(page);
        }
        PreparedPage::Parsed(ParsedPage::new(page, |page| {
            page.lines().map(ParsedLine::new).collect()
        }))
    }

    pub fn page(&self) -> &Page {
        match self {
            PreparedPage::Parsed(parsed) => parsed.borrow_owner(),
            PreparedPage::Unwanted(page) => page,
        }
    }
}

self_cell! {
    /// A page, with the entries that borrow from it.
    pub(super) struct ParsedPage {
        owner: Page,
        #[not_covariant]
        dependent: ParsedLines,
    }
}

type ParsedLines<'a> = Vec<ParsedLine<'a>>;

/// A line's entry, or why it is none.
pub(super) type Parsed<'a> = Result<Entry<'a>, String>;

enum ParsedLine<'a> {
    AsStored {
        text: &'a str,
        /// Only an entry is boxed, so that a page of blank lines takes little memory.
        parsed: Result<Box<Entry<'a>>, String>,
    },
    /// The entry of this rare line cannot borrow from the page, so it is parsed when it is taken.
    Mended(String),
}

impl<'a> ParsedLine<'a> {
    fn new(line: Line<'a>) -> ParsedLine<'a> {
        match line.text() {
            Cow::Borrowed(text) => ParsedLine::AsStored {
                text,
                parsed: Entry::parse(text).map(Box::new),
            },
            Cow::Owned(text) => ParsedLine::Mended(text),
        }
    }
}

impl ParsedPage {
    /// Gives `take` each line in order, with its text and its entry.
    pub fn each_entry(
        mut self,
        mut take: impl FnMut(Line, &str, Parsed) -> Result<()>,
    ) -> Result<()> {
        self.with_dependent_mut(|page, parsed_lines| {
            for (line, parsed_line) in page.lines().zip(parsed_lines.drain(..)) {
                match parsed_line {
                    ParsedLine::AsStored { text, parsed } => {
                        take(line, text, parsed.map(|entry| *entry))?;
                    }
                    ParsedLine::Mended(text) => take(line, &text, Entry::parse(&text))?,
                }
            }
            Ok(())
        })
    }
}
