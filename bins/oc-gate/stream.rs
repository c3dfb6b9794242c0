//! With no command: picking lines or records from standard input, and gathering them into notices.
//!
//! An ack says that all before it has been dealt with. So while a burst is being gathered, the
//! acks of the input wait, and they leave on the burst's notice.

use anyhow::Result;
use oc::ledger::{PendingAcks, StateStore, slots};
use oc::sys::time::{HOUR, MINUTE, Time};
use oc::text;
use oc::text::mask::Masker;
use oc::wire::self_wake::SelfWakeGuard;
use oc::wire::{Input, Record};
use regex::Regex;

use crate::batch::Batcher;
use crate::offer::Offer;
use crate::printer::Printer;
use crate::stats::Stats;

/// The most characters that one line, and its session's key, add to a notice.
const MAX_LINE: usize = 1000;
const MAX_PREFIX: usize = 200;

/// Decides which lines are wanted, and how each is shown.
pub struct Picker {
    /// With no pattern, every line is picked.
    pub patterns: Vec<Regex>,
    pub guard: SelfWakeGuard,
    pub masker: Masker,
}

impl Picker {
    /// The byte at which `text` matches, if it is picked.
    fn find(&self, text: &str) -> Option<usize> {
        if self.patterns.is_empty() {
            return Some(0);
        }
        let found = self
            .patterns
            .iter()
            .find_map(|pattern| pattern.find(text))?;
        Some(found.start())
    }

    fn line(&self, prefix: &str, text: &str, match_start: usize, max_length: usize) -> String {
        let excerpt = self.excerpt(text, match_start, max_length);
        if prefix.is_empty() {
            return excerpt;
        }
        let prefix = text::one_line(&self.masker.start(prefix, MAX_PREFIX));
        format!("{prefix} {excerpt}")
    }

    /// The masked start of a clean text, or the part around the match if the start would not show it.
    fn excerpt(&self, text: &str, match_start: usize, max_length: usize) -> String {
        if match_start < max_length / 2 {
            return self.masker.start(text, max_length);
        }
        let earliest = text.floor_char_boundary(match_start - max_length / 4);
        let start = match text[earliest..match_start].rfind('\n') {
            Some(line_end) => earliest + line_end + 1,
            None => earliest,
        };
        format!("…{}", self.masker.excerpt(text, start, max_length))
    }
}

pub struct StreamGate {
    picker: Picker,
    batcher: Batcher,
    printer: Printer,
    acks: PendingAcks,
    /// Where the statistics are kept. Without `--name` they are not.
    state: Option<StateStore>,
    stats: Stats,
    stats_saved_at: Time,
}

impl StreamGate {
    pub fn new(
        picker: Picker,
        batcher: Batcher,
        printer: Printer,
        state: Option<StateStore>,
    ) -> Result<StreamGate> {
        let stats = match &state {
            Some(state) => state.get(&slots::gate::STATS)?.unwrap_or_default(),
            None => Stats::default(),
        };
        Ok(StreamGate {
            picker,
            batcher,
            printer,
            acks: PendingAcks::default(),
            state,
            stats,
            stats_saved_at: Time(0),
        })
    }

    /// Reads standard input to its end.
    pub fn run(mut self) -> Result<()> {
        let mut input = Input::stdin();
        loop {
            let patience = self.batcher.due().map_or(HOUR, |due| due - Time::now());
            let has_ended = input.ready(patience) && !input.fill()?;
            let now = Time::now();
            while let Some(record) = input.take() {
                self.consider(&record, now);
            }
            if has_ended {
                self.print_burst(now)?;
                return self.save_stats(now);
            }
            self.print_what_is_due(now)?;
        }
    }

    fn consider(&mut self, record: &Record, now: Time) {
        let Some(offer) = Offer::read(record, &mut self.picker.guard, &mut self.acks) else {
            return;
        };
        if offer.text.trim().is_empty() {
            return;
        }
        self.stats.looks += 1;
        let text = text::clean(&offer.text);
        if let Some(match_start) = self.picker.find(&text) {
            let max_length = self.batcher.max_bytes().min(MAX_LINE);
            self.batcher.add(now, || {
                self.picker
                    .line(&offer.prefix, &text, match_start, max_length)
            });
        }
    }

    fn print_what_is_due(&mut self, now: Time) -> Result<()> {
        match self.batcher.due() {
            Some(due) if due <= now => {
                self.print_burst(now)?;
                return self.save_stats(now);
            }
            Some(_) => {}
            None => self.pass_acks_on()?,
        }
        if now - self.stats_saved_at > MINUTE {
            self.save_stats(now)?;
        }
        Ok(())
    }

    /// Prints the burst with the acks that waited for it. With no burst, the acks go on alone.
    fn print_burst(&mut self, now: Time) -> Result<()> {
        let Some(text) = self.batcher.take(now) else {
            return self.pass_acks_on();
        };
        self.printer.notice(text, self.acks.take())?;
        self.printer.flush()?;
        self.stats.changes += 1;
        Ok(())
    }

    fn pass_acks_on(&mut self) -> Result<()> {
        self.printer.mark(self.acks.take())?;
        self.printer.flush()?;
        Ok(())
    }

    fn save_stats(&mut self, now: Time) -> Result<()> {
        self.stats_saved_at = now;
        match &mut self.state {
            Some(state) => state.save(&slots::gate::STATS, &self.stats),
            None => Ok(()),
        }
    }
}
