//! Running the `openclaw` command, and reading its answer.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Error, Result};
use serde_json::Value;

use super::route::Route;
use super::{ControlError, QUOTE_LIMIT};
use crate::config::settings::Settings;
use crate::sys::json;
use crate::sys::process::{self, Finished, Unfinished};
use crate::text::{self, mask::Masker};

/// The command takes seconds to start, on top of whatever it waits for.
const START_TIMEOUT: Duration = Duration::from_secs(60);
const OUTPUT_LIMIT: usize = 64 << 20;
/// Where methods and subcommands put the reason for a failure, as JSON pointers.
const REASON_FIELDS: [&str; 4] = ["/error/message", "/error", "/reason", "/results/0/error"];

pub(super) struct OpenClawCommand {
    program: PathBuf,
    route: Route,
    /// What kept us from connecting ourselves, unless the command was chosen.
    why_not_socket: Option<String>,
    /// The gateway wants our key approved. That is the way out if the command gets no further.
    pub(super) awaits_approval: bool,
}

impl OpenClawCommand {
    pub(super) fn new(settings: &Settings, route: Route, why_not_socket: Option<String>) -> Self {
        let program = settings.place("OPENCLAW_BIN");
        OpenClawCommand {
            program: program.unwrap_or_else(|| "openclaw".into()),
            route,
            why_not_socket,
            awaits_approval: false,
        }
    }

    pub(super) fn call(
        &self,
        method: &str,
        params: &Value,
        timeout: Duration,
        masker: &Masker,
    ) -> Result<Value> {
        let json = params.to_string();
        let timeout_ms = timeout.as_millis().to_string();
        let args = [
            "gateway",
            "call",
            method,
            "--params",
            &json,
            "--timeout",
            &timeout_ms,
            "--json",
        ];
        self.run(&args, timeout, masker)
    }

    /// Runs a subcommand that prints JSON.
    pub(super) fn run(&self, args: &[&str], timeout: Duration, masker: &Masker) -> Result<Value> {
        let mut command = Command::new(&self.program);
        command.args(args);
        self.route.apply(&mut command);
        let finished = process::run(&mut command, timeout + START_TIMEOUT, OUTPUT_LIMIT)
            .map_err(|error| self.explain_unfinished(error))?;
        match find_answer(&finished.stdout) {
            Some(answer) if finished.status.success() && answer["ok"] != false => Ok(answer),
            answer => {
                let said = reason_for_failure(answer.as_ref(), &finished, masker);
                let error = Error::from(ControlError::from_command(said));
                match &self.why_not_socket {
                    Some(why) if self.awaits_approval => {
                        Err(error.context(format!("{why}; and the command failed too")))
                    }
                    _ => Err(error),
                }
            }
        }
    }

    fn explain_unfinished(&self, error: Error) -> Error {
        match (error.downcast_ref(), &self.why_not_socket) {
            (Some(Unfinished::CannotStart { .. }), None) => {
                ControlError::CannotStart(error.to_string()).into()
            }
            (Some(Unfinished::CannotStart { .. }), Some(why)) => {
                ControlError::CannotStart(format!("{why}; and {error}")).into()
            }
            (Some(Unfinished::TimedOut { .. }), _) => {
                ControlError::Unanswered(error.to_string()).into()
            }
            (None, _) => error,
        }
    }
}

pub(super) fn reason_in(answer: &Value) -> Option<&str> {
    REASON_FIELDS
        .iter()
        .find_map(|pointer| answer.pointer(pointer)?.as_str())
}

fn reason_for_failure(answer: Option<&Value>, finished: &Finished, masker: &Masker) -> String {
    let places = [
        answer.and_then(reason_in).unwrap_or_default(),
        &finished.stderr,
        &finished.stdout,
    ];
    match places.iter().find(|said| !said.trim().is_empty()) {
        Some(said) => masker.start(&text::one_line(said), QUOTE_LIMIT),
        None => format!("no answer, {}", finished.status),
    }
}

/// The first JSON object, or list of them, that starts a line. Plugins print their notes before it.
fn find_answer(stdout: &str) -> Option<Value> {
    for (offset, _) in stdout.match_indices(['{', '[']) {
        let starts_line = offset == 0 || stdout[..offset].ends_with('\n');
        if !starts_line {
            continue;
        }
        let rest = json::mend(&stdout.as_bytes()[offset..]);
        match serde_json::Deserializer::from_str(&rest).into_iter().next() {
            Some(Ok(Value::Array(items))) if !items.iter().all(Value::is_object) => {}
            Some(Ok(answer)) => return Some(answer),
            _ => {}
        }
    }
    None
}
