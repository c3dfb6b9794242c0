//! How one session's context has moved.

use std::cmp::{max_by_key, min_by_key};

use oc::openclaw::decode::runtime::Runtime;
use oc::sys::time::Time;
use oc::wire::{Event, Kind, Session};

/// Each stretch is two points, and a chart has no use for more.
const MOST_STRETCHES: usize = 128;

/// The size of the context at one call of the model.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ContextSize {
    pub at: Time,
    pub tokens: u64,
}

impl ContextSize {
    fn of(event: &Event, session: &Session) -> Option<ContextSize> {
        let at = event.ts?;
        let usage = event.usage?;
        let tokens = match Runtime::of(session.runtime.as_deref()) {
            Runtime::BuiltIn => usage.prompt(),
            // The usage may be the sum of a turn, and the record has the size after the last one.
            Runtime::External if session.updated <= Some(at) => session.context.used?,
            Runtime::External => return None,
        };
        // A model that reports only zeros says nothing of its context.
        (tokens > 0).then_some(ContextSize { at, tokens })
    }
}

/// Some calls in a row. Their lowest and highest sizes show both a peak and a compaction.
#[derive(Clone, Copy)]
struct Stretch {
    calls: u64,
    lowest: ContextSize,
    highest: ContextSize,
}

impl Stretch {
    fn of(size: ContextSize) -> Stretch {
        Stretch {
            calls: 1,
            lowest: size,
            highest: size,
        }
    }

    fn join(self, later: Stretch) -> Stretch {
        Stretch {
            calls: self.calls + later.calls,
            lowest: min_by_key(self.lowest, later.lowest, |size| size.tokens),
            highest: max_by_key(self.highest, later.highest, |size| size.tokens),
        }
    }
}

#[derive(Default)]
pub struct ContextHistory {
    /// At the last call before the period, or else at the first one in it.
    pub at_start: Option<u64>,
    pub compactions: Vec<Time>,
    resets: Vec<Time>,
    /// All but the last have equally many calls, so that no part of the period loses more detail.
    stretches: Vec<Stretch>,
    /// How often the stretches have been joined in pairs.
    doublings: u32,
    last: Option<ContextSize>,
}

impl ContextHistory {
    pub(super) fn add_earlier_event(&mut self, event: &Event, session: &Session) {
        if let Some(size) = ContextSize::of(event, session) {
            self.at_start = Some(size.tokens);
        }
    }

    pub(super) fn add_event(&mut self, event: &Event, session: &Session) {
        match event.kind {
            Kind::Compaction => self.compactions.push(event.ts.unwrap_or_default()),
            Kind::Reset => self.resets.extend(event.ts),
            _ => {}
        }
        if let Some(size) = ContextSize::of(event, session) {
            self.at_start.get_or_insert(size.tokens);
            self.add_size(size);
        }
    }

    fn add_size(&mut self, size: ContextSize) {
        self.last = self.last.max(Some(size));
        match self.stretches.last_mut() {
            Some(last) if last.calls < 1 << self.doublings => *last = last.join(Stretch::of(size)),
            _ => self.begin_stretch(size),
        }
    }

    fn begin_stretch(&mut self, size: ContextSize) {
        if self.stretches.len() == MOST_STRETCHES {
            let (pairs, _) = self.stretches.as_chunks();
            self.stretches = pairs.iter().map(|&[a, b]| a.join(b)).collect();
            self.doublings += 1;
        }
        self.stretches.push(Stretch::of(size));
    }

    /// The sizes at the calls, oldest first. They are thinned out when there are many.
    pub fn sizes(&self) -> Vec<ContextSize> {
        let mut sizes = Vec::from_iter(self.last);
        for stretch in &self.stretches {
            sizes.extend([stretch.lowest, stretch.highest]);
        }
        sizes.sort();
        sizes.dedup();
        sizes
    }

    pub fn peak(&self) -> Option<u64> {
        let stretches = self.stretches.iter();
        stretches.map(|stretch| stretch.highest.tokens).max()
    }

    /// The first compaction or reset from `since` on.
    pub fn next_cut(&self, since: Time) -> Option<Time> {
        let cuts = self.compactions.iter().chain(&self.resets);
        cuts.copied().filter(|&at| at >= since).min()
    }

    /// The size at the last call, unless a compaction or a reset has made that void.
    pub fn last_known(&self) -> Option<u64> {
        let last = self.last?;
        match self.next_cut(last.at) {
            Some(_) => None,
            None => Some(last.tokens),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thinning_keeps_every_peak_and_trough_of_a_long_history() {
        let mut history = ContextHistory::default();
        for call in 0..10_000 {
            history.add_size(ContextSize {
                at: Time(call as i64),
                tokens: 1 + call % 500,
            });
        }
        let sizes = history.sizes();
        let count_of = |tokens| sizes.iter().filter(|size| size.tokens == tokens).count();
        assert_eq!(count_of(1), 20);
        assert_eq!(count_of(500), 20);
        assert!(sizes.len() <= 2 * MOST_STRETCHES + 1);
    }
}
