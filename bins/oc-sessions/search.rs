//! `search`: the events of every session and archive that match a pattern.

use anyhow::Result;
use oc::config::policy::Globs;
use oc::openclaw::{Keywords, Selection};
use oc::sys::cli::{self, Format};
use oc::sys::time::Time;
use oc::text::mask::Masker;
use oc::text::{self, table};
use oc::wire::{Event, Kind, Output};
use regex::{Regex, RegexBuilder};

use crate::catalog::{Catalog, Scope};

/// How many bytes before a match are shown.
const LEAD_IN: usize = 40;
/// The most characters that are shown of a text, a key and a tool's name.
const EXCERPT_WIDTH: usize = 120;
const KEY_WIDTH: usize = 120;
const TOOL_WIDTH: usize = 40;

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
    /// Only from this time on: a date, yesterday, 22:00, or an age such as 2h
    #[arg(long, value_name = "TIME", value_parser = Time::parse)]
    from: Option<Time>,
    /// Only before this time
    #[arg(long, value_name = "TIME", value_parser = Time::parse)]
    until: Option<Time>,
    /// Only this agent, by id or name
    #[arg(long, value_name = "GLOB")]
    agent: Vec<String>,
}

impl Search {
    pub fn run(&self, catalog: &mut Catalog, format: Format) -> Result<()> {
        let pattern = self.compile().map_err(cli::usage)?;
        if let (Some(from), Some(until)) = (self.from, self.until)
            && from >= until
        {
            return Err(cli::usage("--from must be before --until"));
        }
        let keywords = Keywords::of_pattern(pattern.as_str());
        let selection = Selection {
            since: self.from,
            keywords: keywords.as_ref(),
        };
        let masker = catalog.masker()?;
        let mut out = Output::stdout()?;
        let agents = Globs::new(&self.agent);
        let mut newest_first = catalog.sessions(Scope::WithArchives);
        newest_first.retain(|found| found.is_of_any(&agents));
        for found in newest_first.iter().rev() {
            catalog.each_event(found, selection, |event| {
                if !self.time_fits(event.ts) {
                    return Ok(());
                }
                let Some(text) = matching_text(&event, &pattern) else {
                    return Ok(());
                };
                match format {
                    Format::Json => out.put(&event)?,
                    Format::Table => {
                        let time = event.ts.map(|time| time.local("%F %T")).unwrap_or_default();
                        let key = table::cell(&masker, found.key(), KEY_WIDTH);
                        let excerpt = excerpt(text, &pattern, &masker);
                        let what = kind_and_tool(&event, &masker);
                        out.line(&format!("{time}  {key}  {what}: {excerpt}"))?;
                    }
                }
                Ok(())
            })?;
            out.flush()?;
        }
        Ok(())
    }

    /// An event without a time is in no period.
    fn time_fits(&self, time: Option<Time>) -> bool {
        let Some(time) = time else {
            return self.from.is_none() && self.until.is_none();
        };
        self.from.is_none_or(|from| from <= time) && self.until.is_none_or(|until| time < until)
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

/// Such as `user`, or `tool_call exec`.
fn kind_and_tool(event: &Event, masker: &Masker) -> String {
    let kind = event.kind.name();
    match &event.tool {
        Some(tool) if !tool.name.is_empty() => {
            format!("{kind} {}", table::cell(masker, &tool.name, TOOL_WIDTH))
        }
        _ => kind.to_owned(),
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
