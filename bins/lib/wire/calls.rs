//! Matching each result of a tool with its call.

use super::Tool;

/// Some calls never get a result, so the oldest are dropped beyond this many.
const MOST_OPEN_CALLS: usize = 64;

struct OpenCall<T> {
    id: Option<String>,
    note: T,
}

/// One session's calls that have had no result, each with what the caller has noted of it.
pub struct OpenCalls<T>(Vec<OpenCall<T>>);

impl<T> Default for OpenCalls<T> {
    fn default() -> OpenCalls<T> {
        OpenCalls(Vec::new())
    }
}

impl<T> OpenCalls<T> {
    pub fn open(&mut self, call: &Tool, note: T) {
        if self.0.len() == MOST_OPEN_CALLS {
            self.0.remove(0);
        }
        let id = call.id.clone();
        self.0.push(OpenCall { id, note });
    }

    /// The note of the call that this is the result of.
    pub fn close(&mut self, result: &Tool) -> Option<T> {
        let index = self.0.iter().position(|call| call.id == result.id)?;
        Some(self.0.remove(index).note)
    }
}
