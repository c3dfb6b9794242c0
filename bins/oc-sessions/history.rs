//! `history`: the end of a session's active branch, a page at a time.

use std::io;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use oc::openclaw::transcript::history;
use oc::sys::cli::Format;
use oc::sys::process;
use oc::warn;
use oc::wire::{Event, Output, Session, print_all};

use crate::catalog::{Catalog, Scope};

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
        let found = catalog.find(&self.session, Scope::WithArchives)?;
        let mut transcript = catalog.stores[found.store_index].transcript(found.transcript_id());
        let events = history::page(&mut transcript, self.limit, self.before.as_deref())?;
        let is_full_page = events.len() == self.limit;
        let first_id = events.first().and_then(|event| event.id.clone());
        print_events(&found.session, events, format, &self.detail)?;
        if format == Format::Table
            && is_full_page
            && let Some(id) = first_id
        {
            warn!("for the page before: --before {id}");
        }
        Ok(())
    }
}

/// Prints events as records, or has `oc-fmt` word them with this `--detail`.
pub fn print_events(
    session: &Session,
    events: Vec<Event>,
    format: Format,
    detail: &str,
) -> Result<()> {
    let events = events.into_iter().map(|event| event.of(session));
    if format == Format::Json {
        return print_all(events);
    }
    let mut formatter = Command::new(process::sibling("oc-fmt"))
        .args(["--text", "--view", "all", "--detail", detail])
        .stdin(Stdio::piped())
        .spawn()
        .context("cannot start oc-fmt")?;
    let pipe = formatter.stdin.take().context("no stdin")?;
    let written = feed(Output::to(pipe), session, events);
    // If oc-fmt has failed, that is the cause of any failure to write to it.
    ensure!(formatter.wait()?.success(), "oc-fmt failed");
    Ok(written?)
}

/// Writes the session and its events, and closes the pipe.
fn feed(
    mut pipe: Output,
    session: &Session,
    events: impl Iterator<Item = Event>,
) -> io::Result<()> {
    pipe.put(session)?;
    for event in events {
        pipe.put(&event)?;
    }
    pipe.flush()
}
