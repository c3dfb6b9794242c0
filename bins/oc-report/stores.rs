//! Reading the events straight from OpenClaw's stores, with a progress bar if that takes long.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use oc::config::settings::Settings;
use oc::openclaw::{
    self, Coverage, OpenedStores, Pricer, Reach, Selection, Store, open_stores_within,
};
use oc::sys::time::Time;
use oc::wire::key;
use oc::{text, warn};

use crate::tally::Tally;

/// A shorter read shows no bar.
const QUICK_READ: Duration = Duration::from_millis(300);
/// One transcript can take long, so the bar also counts events, this many at a time.
const EVENTS_PER_STEP: u64 = 500;

/// Counts the period, and the one before it for the comparison. What cannot be read gets a warning.
pub fn read_all(tally: &mut Tally, paths: &[PathBuf], settings: &Settings) -> Result<Coverage> {
    let since = tally.period.map(|period| period.previous().start());
    let reach = since.map_or(Reach::All, Reach::Since);
    let OpenedStores { stores, coverage } = open_stores_within(reach, paths, settings)?;
    let ids: Vec<_> = stores.iter().map(Store::ids_with_archives).collect();
    let mut reading = Reading {
        since,
        tally,
        pricer: Pricer::default(),
        progress: Progress::new(ids.iter().map(Vec::len).sum())?,
        coverage,
    };
    for (mut store, ids) in stores.into_iter().zip(ids) {
        for id in ids {
            if let Err(error) = reading.read(&mut store, &id) {
                reading.complain(&error);
            }
            reading.progress.add_transcript();
        }
        for problem in &store.problems {
            reading.complain(problem);
        }
    }
    reading.progress.bar.finish_and_clear();
    Ok(reading.coverage)
}

struct Reading<'a> {
    tally: &'a mut Tally,
    since: Option<Time>,
    pricer: Pricer,
    progress: Progress,
    coverage: Coverage,
}

impl Reading<'_> {
    fn read(&mut self, store: &mut Store, id: &str) -> Result<()> {
        let session = store.session(&mut store.transcript(id))?;
        if key::is_internal(session.session.handle()) {
            return Ok(());
        }
        self.tally.add_session(session.clone());
        let selection = Selection {
            since: self.since,
            keywords: None,
        };
        store.each_event(&session, selection, &mut self.pricer, |event| {
            self.tally.add_event(&event);
            self.progress.add_event();
            Ok(())
        })
    }

    fn complain(&mut self, error: &anyhow::Error) {
        self.coverage = Coverage::Partial;
        let complaint = openclaw::explain(error);
        self.progress.bar.suspend(|| warn!("{complaint}"));
    }
}

/// The bar is drawn on standard error, and only if that is a terminal.
struct Progress {
    bar: ProgressBar,
    events: u64,
}

impl Progress {
    fn new(transcripts: usize) -> Result<Progress> {
        let style = ProgressStyle::with_template("{bar:24} {pos}/{len} transcripts{msg}")?;
        let bar = ProgressBar::hidden().with_style(style);
        bar.set_length(transcripts as u64);
        Ok(Progress { bar, events: 0 })
    }

    fn add_transcript(&mut self) {
        self.show_if_slow();
        self.bar.inc(1);
    }

    fn add_event(&mut self) {
        self.events += 1;
        if self.events.is_multiple_of(EVENTS_PER_STEP) {
            self.show_if_slow();
            let events = text::count(self.events);
            self.bar.set_message(format!(", {events} events"));
        }
    }

    fn show_if_slow(&self) {
        if self.bar.is_hidden() && self.bar.elapsed() > QUICK_READ {
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
        }
    }
}
