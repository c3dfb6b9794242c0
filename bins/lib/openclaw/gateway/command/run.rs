//! Running the `openclaw` command, and reading its answer.

use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use serde_json::Value;

use super::error::{CommandError, OptionalParam};
use super::{OpenClaw, QUOTE_LIMIT};
use crate::sys::json;
use crate::sys::process::{self, Finished};
use crate::text;
use crate::wire::key;

/// The command takes seconds to start, on top of whatever it waits for.
const START_TIMEOUT: Duration = Duration::from_secs(60);
const OUTPUT_LIMIT: usize = 64 << 20;
/// Where the subcommands put the reason for a failure, as JSON pointers.
const REASON_FIELDS: [&str; 4] = ["/error/message", "/error", "/reason", "/results/0/error"];

impl OpenClaw {
    /// Calls a gateway method, and waits up to `timeout` for its answer.
    ///
    /// Parameters that are null are left out. If the gateway refuses a parameter that the call can
    /// do without, the call is made again without it.
    pub(super) fn call(&self, method: &str, mut params: Value, timeout: Duration) -> Result<Value> {
        let timeout_ms = timeout.as_millis().to_string();
        loop {
            if let Some(fields) = params.as_object_mut() {
                fields.retain(|_, value| !value.is_null());
            }
            let json = params.to_string();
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
            let error = match self.run(&args, timeout) {
                Ok(answer) => return Ok(answer),
                Err(error) => error,
            };
            let Some(CommandError::ParamsRefused {
                params: refused, ..
            }) = error.downcast_ref()
            else {
                return Err(error);
            };
            match refused.iter().find(|param| can_drop(**param, &params)) {
                Some(param) => params[param.name()] = Value::Null,
                None => return Err(error),
            }
        }
    }

    /// Runs a subcommand that prints JSON.
    pub(super) fn run(&self, args: &[&str], timeout: Duration) -> Result<Value> {
        let mut command = Command::new(&self.program);
        command.args(args);
        self.route.apply(&mut command);
        let finished = process::run(&mut command, timeout + START_TIMEOUT, OUTPUT_LIMIT)
            .map_err(CommandError::from_unfinished)?;
        match find_answer(&finished.stdout) {
            Some(answer) if finished.status.success() && answer["ok"] != false => Ok(answer),
            answer => {
                let said = self.reason_for_failure(answer.as_ref(), &finished);
                Err(CommandError::from_words(said).into())
            }
        }
    }

    fn reason_for_failure(&self, answer: Option<&Value>, finished: &Finished) -> String {
        let in_answer = REASON_FIELDS
            .iter()
            .find_map(|pointer| answer?.pointer(pointer)?.as_str());
        let places = [
            in_answer.unwrap_or_default(),
            &finished.stderr,
            &finished.stdout,
        ];
        match places.iter().find(|said| !said.trim().is_empty()) {
            Some(said) => self.masker.start(&text::one_line(said), QUOTE_LIMIT),
            None => format!("no answer, {}", finished.status),
        }
    }
}

/// Whether a call has this parameter, and is about the same session without it.
fn can_drop(param: OptionalParam, params: &Value) -> bool {
    if params[param.name()].is_null() {
        return false;
    }
    match param {
        OptionalParam::ExpectedSessionId | OptionalParam::ExpectedSessionUpdatedAt => true,
        // Every agent may have a key such as `global`, which then needs the agent beside it.
        OptionalParam::AgentId => params["key"]
            .as_str()
            .is_some_and(|key| key::parse(key).agent.is_some()),
    }
}

/// The first JSON object that starts a line. Plugins print their notes before it.
fn find_answer(stdout: &str) -> Option<Value> {
    for (offset, _) in stdout.match_indices('{') {
        let starts_line = offset == 0 || stdout[..offset].ends_with('\n');
        if !starts_line {
            continue;
        }
        let rest = json::mend(&stdout.as_bytes()[offset..]);
        let mut values = serde_json::Deserializer::from_str(&rest).into_iter();
        if let Some(Ok(answer)) = values.next() {
            return Some(answer);
        }
    }
    None
}
