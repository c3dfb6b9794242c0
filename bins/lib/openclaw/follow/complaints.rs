//! The problems that a run has reported, so that a lasting one is reported once and not at each look.

use std::collections::HashSet;

use anyhow::Error;

use crate::openclaw::storage::errors::explain;
use crate::warn;

/// Past this many, new problems go unreported until the list is cleared.
const MOST: usize = 1000;

#[derive(Default)]
pub struct Complaints {
    made: HashSet<String>,
}

impl Complaints {
    pub fn report(&mut self, error: &Error) {
        let message = explain(error);
        if self.made.len() < MOST && !self.made.contains(&message) {
            warn!("{message}");
            self.made.insert(message);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.made.is_empty()
    }

    pub fn clear(&mut self) {
        self.made.clear();
    }
}
