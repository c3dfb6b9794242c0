//! Counting and timing the calls of each tool. A call takes from its event to that of its result.

use std::collections::HashMap;
use std::time::Duration;

use oc::sys::time::Time;
use oc::wire::{Event, Kind, Tool};

/// Some calls never get a result, so the oldest are dropped beyond this many.
const MOST_OPEN_CALLS: usize = 64;

#[derive(Default)]
pub struct ToolUse {
    pub calls: u64,
    pub failures: u64,
    pub longest: Duration,
    /// How many calls make up `total_time`.
    timed_calls: u32,
    total_time: Duration,
}

impl ToolUse {
    pub fn mean(&self) -> Option<Duration> {
        self.total_time.checked_div(self.timed_calls)
    }

    fn add_time(&mut self, took: Duration) {
        self.timed_calls += 1;
        self.total_time = self.total_time.saturating_add(took);
        self.longest = self.longest.max(took);
    }
}

struct OpenCall {
    id: Option<String>,
    tool: String,
    at: Option<Time>,
}

/// One session's calls that have had no result, oldest first.
#[derive(Default)]
pub(super) struct OpenCalls(Vec<OpenCall>);

impl OpenCalls {
    fn open(&mut self, tool: &Tool, at: Option<Time>) {
        if self.0.len() == MOST_OPEN_CALLS {
            self.0.remove(0);
        }
        self.0.push(OpenCall {
            id: tool.id.clone(),
            tool: tool.name.clone(),
            at,
        });
    }

    fn close(&mut self, tool: &Tool) -> Option<OpenCall> {
        let index = self.0.iter().position(|call| call.id == tool.id)?;
        Some(self.0.remove(index))
    }
}

#[derive(Default)]
pub struct Tools {
    pub by_name: HashMap<String, ToolUse>,
}

impl Tools {
    pub(super) fn add_event(&mut self, event: &Event, open_calls: &mut OpenCalls) {
        let Some(tool) = &event.tool else {
            return;
        };
        match event.kind {
            Kind::ToolCall => {
                open_calls.open(tool, event.ts);
                self.by_name.entry(tool.name.clone()).or_default().calls += 1;
            }
            Kind::ToolResult => self.add_result(event, tool, open_calls.close(tool)),
            _ => {}
        }
    }

    fn add_result(&mut self, result: &Event, tool: &Tool, call: Option<OpenCall>) {
        let name = call.as_ref().map_or(&tool.name, |call| &call.tool);
        let used = self.by_name.entry(name.clone()).or_default();
        if result.failed() {
            used.failures += 1;
        }
        let Some(call) = call else {
            // The call was not seen, so its result stands for it.
            used.calls += 1;
            return;
        };
        if let (Some(called), Some(answered)) = (call.at, result.ts) {
            used.add_time(answered - called);
        }
    }
}
