//! Places in the stream that wait until the sink has stored all before them.

use std::collections::VecDeque;

/// Past this many, the newest gives way to the next. That makes one step longer, and loses nothing.
const MOST: usize = 1024;

/// Something for each of some sequence numbers, in rising order.
pub struct Checkpoints<T>(VecDeque<(u64, T)>);

impl<T> Checkpoints<T> {
    pub fn new() -> Checkpoints<T> {
        Checkpoints(VecDeque::new())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn push(&mut self, sequence: u64, value: T) {
        if self.0.len() == MOST {
            self.0.pop_back();
        }
        self.0.push_back((sequence, value));
    }

    /// Removes those up to `stored`, and returns the last of them.
    pub fn take_up_to(&mut self, stored: u64) -> Option<T> {
        let passed = self.0.partition_point(|(sequence, _)| *sequence <= stored);
        let (_, value) = self.0.drain(..passed).next_back()?;
        Some(value)
    }
}
