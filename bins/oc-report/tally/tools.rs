//! Counting and timing the calls of each tool. A call takes from its event to that of its result.
//! The files that a call writes are counted once it has succeeded.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use oc::openclaw::decode::tools::{self, Effect};
use oc::sys::time::Time;
use oc::wire::calls::OpenCalls;
use oc::wire::{Event, Kind, Tool};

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

pub(super) struct OpenCall {
    tool: String,
    at: Option<Time>,
    /// The files that it is to write.
    paths: Vec<String>,
}

impl OpenCall {
    fn new(tool: &Tool, at: Option<Time>) -> OpenCall {
        let paths = match tools::effect(tool) {
            Some(Effect::Writes(paths)) => paths,
            _ => Vec::new(),
        };
        OpenCall {
            tool: tool.name.clone(),
            at,
            paths,
        }
    }
}

/// Each agent has a workspace of its own, so one path may be several files.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct FileKey {
    pub path: String,
    pub agent: Option<Arc<str>>,
    pub host: Option<Arc<str>>,
}

#[derive(Default)]
pub struct FileWrites {
    pub count: u64,
    pub last: Option<Time>,
}

#[derive(Default)]
pub struct Tools {
    pub by_name: HashMap<String, ToolUse>,
    pub files: BTreeMap<FileKey, FileWrites>,
}

impl Tools {
    pub(super) fn add_event(&mut self, event: &Event, open_calls: &mut OpenCalls<OpenCall>) {
        let Some(tool) = &event.tool else {
            return;
        };
        match event.kind {
            Kind::ToolCall => {
                open_calls.open(tool, OpenCall::new(tool, event.ts));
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
        if !result.failed() {
            self.add_writes(result, call.paths);
        }
    }

    fn add_writes(&mut self, result: &Event, paths: Vec<String>) {
        for path in paths {
            let key = FileKey {
                path,
                agent: result.agent.clone(),
                host: result.host.clone(),
            };
            let writes = self.files.entry(key).or_default();
            writes.count += 1;
            writes.last = writes.last.max(result.ts);
        }
    }
}
