//! `history` and `search`.

use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use oc::openclaw::transcript::history;
use oc::sys::cli::{self, Format};
use oc::sys::process;
use oc::text::{self, table};
use oc::wire::{Event, Kind, Output, Session};
use oc::{openclaw, warn};
use regex::RegexBuilder;

use crate::catalog::Catalog;

#[derive(clap::Args)]
pub struct History {
    /// A key, a label or the start of an id
    session: String,
    /// How many events to show
    #[arg(long, value_name = "N", default_value = "50")]
    limit: usize,
    /// End before this event: the first id of the page after
    #[arg(long, value_name = "ID")]
    before: Option<String>,
    /// How much of each event a terminal shows
    #[arg(long, default_value = "normal", value_parser = ["brief", "normal", "full"])]
    detail: String,
}

impl History {
    pub fn run(&self, catalog: &mut Catalog, format: Format) -> Result<()> {
        let (store, session) = catalog.find(&self.session, true)?;
        let events = history::page(
            &mut catalog.stores[store].transcript(&session.session.id),
            self.limit,
            self.before.as_deref(),
        )?;
        let earlier = events
            .first()
            .and_then(|event| event.id.clone())
            .filter(|_| events.len() == self.limit);
        show(&session, events, format, &self.detail)?;
        if let Some(id) = earlier.filter(|_| format == Format::Table) {
            warn!("for the page before: --before {id}");
        }
        Ok(())
    }
}

/// Prints events as records, or has `oc-fmt` say them.
pub fn show(session: &Session, events: Vec<Event>, format: Format, detail: &str) -> Result<()> {
    let put = |mut out: Output| {
        (format == Format::Table)
            .then(|| out.put(session))
            .transpose()?;
        events
            .into_iter()
            .try_for_each(|event| out.put(&event.of(session)))?;
        out.flush()
    };
    if format == Format::Json {
        return Ok(put(Output::stdout()?)?);
    }
    let mut fmt = Command::new(process::sibling("oc-fmt"))
        .args(["--text", "--detail", detail])
        .stdin(Stdio::piped())
        .spawn()
        .context("cannot start oc-fmt")?;
    let written = put(Output::to(fmt.stdin.take().context("no stdin")?));
    ensure!(fmt.wait()?.success(), "oc-fmt failed");
    Ok(written?)
}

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
        let pattern = if self.fixed_strings {
            regex::escape(&self.pattern)
        } else {
            self.pattern.clone()
        };
        let any_case = self.ignore_case || !self.pattern.contains(char::is_uppercase);
        let pattern = RegexBuilder::new(&pattern)
            .case_insensitive(any_case)
            .multi_line(true)
            .build()
            .map_err(cli::usage)?;
        let (masker, mut out) = (openclaw::masker(&catalog.settings, &[])?, Output::stdout()?);
        for found in catalog.sessions(true).iter().rev() {
            catalog.events(found, |event| {
                let args = event
                    .tool
                    .as_ref()
                    .and_then(|tool| tool.args.as_ref())
                    .map(|args| args.0.get());
                let mut texts = [event.text.as_deref(), args].into_iter().flatten();
                let Some(hit) =
                    texts.find(|text| event.kind != Kind::Usage && pattern.is_match(text))
                else {
                    return Ok(());
                };
                if format == Format::Json {
                    return Ok(out.put(&event)?);
                }
                let hit = text::clean(hit);
                let from = pattern
                    .find(&hit)
                    .map_or(0, |found| found.start())
                    .saturating_sub(40);
                let ellipsis = if from > 0 { "…" } else { "" };
                let around = text::one_line(&masker.excerpt(&hit, from, 120));
                let time = event.ts.map(|time| time.local("%F %T")).unwrap_or_default();
                let key = table::cell(&masker, found.1.session.handle(), 120);
                Ok(out.line(&format!(
                    "{time}  {key}  {}: {ellipsis}{around}",
                    event.kind.name()
                ))?)
            })?;
            out.flush()?;
        }
        Ok(())
    }
}
