//! `search`: the events of every session and archive that match a pattern.

use anyhow::Result;
use oc::sys::cli::{self, Format};
use oc::text::mask::Masker;
use oc::text::{self, table};
use oc::wire::{Event, Kind, Output};
use regex::{Regex, RegexBuilder};

use crate::catalog::{Catalog, Scope};

/// How many bytes before a match are shown.
const LEAD_IN: usize = 40;
/// The most characters that are shown of a text, and of a key.
const EXCERPT_WIDTH: usize = 120;
const KEY_WIDTH: usize = 120;

#[derive(clap::Args)]
pub struct Search {
    /// A regular expression; letter case counts only if it has a capital
    pattern: String,
    /// Take the pattern as plain text
    #[arg(long, short = 'F')]
    fixed_strings: bool,
    /// Never count letter case
    #[arg(long, short)]
    ignore_case: bool,
}

impl Search {
    pub fn run(&self, catalog: &mut Catalog, format: Format) -> Result<()> {
        let pattern = self.compile().map_err(cli::usage)?;
        let masker = catalog.masker()?;
        let mut out = Output::stdout()?;
        let newest_first = catalog.sessions(Scope::WithArchives);
        for found in newest_first.iter().rev() {
            catalog.each_event(found, |event| {
                let Some(text) = matching_text(&event, &pattern) else {
                    return Ok(());
                };
                match format {
                    Format::Json => out.put(&event)?,
                    Format::Table => {
                        let time = event.ts.map(|time| time.local("%F %T")).unwrap_or_default();
                        let key = table::cell(&masker, found.key(), KEY_WIDTH);
                        let excerpt = excerpt(text, &pattern, &masker);
                        out.line(&format!("{time}  {key}  {}: {excerpt}", event.kind.name()))?;
                    }
                }
                Ok(())
            })?;
            out.flush()?;
        }
        Ok(())
    }

    fn compile(&self) -> Result<Regex, regex::Error> {
        let pattern = if self.fixed_strings {
            regex::escape(&self.pattern)
        } else {
            self.pattern.clone()
        };
        let has_capital = self.pattern.contains(char::is_uppercase);
        RegexBuilder::new(&pattern)
            .case_insensitive(self.ignore_case || !has_capital)
            .multi_line(true)
            .build()
    }
}

/// The event's text if that matches, or else its tool's arguments if they do.
fn matching_text<'a>(event: &'a Event, pattern: &Regex) -> Option<&'a str> {
    if event.kind == Kind::Usage {
        return None;
    }
    let arguments = event.tool.as_ref().and_then(|tool| tool.args.as_ref());
    let texts = [event.text.as_deref(), arguments.map(|json| json.0.get())];
    texts
        .into_iter()
        .flatten()
        .find(|text| pattern.is_match(text))
}

/// The part of a text around its first match, masked and on one line.
fn excerpt(text: &str, pattern: &Regex, masker: &Masker) -> String {
    let text = text::clean(text);
    let match_start = pattern.find(&text).map_or(0, |found| found.start());
    let start = match_start.saturating_sub(LEAD_IN);
    let excerpt = text::one_line(&masker.excerpt(&text, start, EXCERPT_WIDTH));
    if start > 0 {
        format!("…{excerpt}")
    } else {
        excerpt
    }
}
