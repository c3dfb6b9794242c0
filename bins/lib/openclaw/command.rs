//! The `openclaw` command. The gateway owns every write, so this is the only way that we make one.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, anyhow};
use serde_json::Value;

use super::Location;
use crate::mask::Masker;
use crate::settings::Settings;
use crate::{process, text};

/// The command takes seconds to start, on top of whatever it waits for.
const START: Duration = Duration::from_secs(60);

pub struct OpenClaw {
    program: PathBuf,
    environment: Vec<(&'static str, PathBuf)>,
    masker: Masker,
}

/// The gateway did not answer.
#[derive(Debug)]
pub struct Down(String);

impl std::fmt::Display for Down {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "the gateway is not running ({}): start it with `openclaw gateway start`", self.0)
    }
}

impl std::error::Error for Down {}

impl OpenClaw {
    /// The command for the OpenClaw that owns a store. Another one may have the same keys.
    pub fn new(settings: &Settings, store: Option<&Location>) -> Result<OpenClaw> {
        let names = ["OPENCLAW_HOME", "OPENCLAW_STATE_DIR", "OPENCLAW_CONFIG_PATH"];
        let mut environment: Vec<_> =
            names.into_iter().filter_map(|name| Some((name, settings.place(name)?))).collect();
        let state = store
            .and_then(|store| store.path.parent())
            .filter(|agents| agents.ends_with("agents"))
            .and_then(Path::parent);
        if let Some(state) =
            state.filter(|state| super::home::state_dir(settings).canonicalize().ok().as_deref() != Some(state))
        {
            environment.push(("OPENCLAW_STATE_DIR", state.to_owned()));
        }
        let program = settings.place("OPENCLAW_BIN").unwrap_or_else(|| "openclaw".into());
        Ok(OpenClaw { program, environment, masker: Masker::new(settings, &[])? })
    }

    /// Calls a gateway method, waiting up to `limit` for its answer.
    pub fn call(&self, method: &str, params: &Value, limit: Duration) -> Result<Value> {
        self.run(
            &[
                "gateway",
                "call",
                method,
                "--params",
                &params.to_string(),
                "--timeout",
                &limit.as_millis().to_string(),
                "--json",
            ],
            limit,
        )
    }

    /// Runs a subcommand that prints JSON.
    pub fn run(&self, args: &[&str], limit: Duration) -> Result<Value> {
        let mut command = Command::new(&self.program);
        command.args(args).envs(self.environment.iter().cloned());
        let done = process::run(&mut command, limit + START, 64 << 20).map_err(|error| match error.to_string() {
            message if message.starts_with("cannot start") => {
                anyhow!("{message}: put openclaw on PATH, or set OPENCLAW_BIN")
            }
            _ => error,
        })?;
        // Plugins print notes before the answer.
        let mut starts =
            done.stdout.match_indices('{').map(|(at, _)| at).filter(|&at| at == 0 || done.stdout[..at].ends_with('\n'));
        let first = |at: usize| {
            serde_json::Deserializer::from_str(&crate::json::mend(&done.stdout.as_bytes()[at..]))
                .into_iter::<Value>()
                .next()?
                .ok()
        };
        let answer = starts.find_map(first);
        if let Some(answer) = answer.as_ref().filter(|answer| done.status.success() && answer["ok"] != false) {
            return Ok(answer.clone());
        }
        let said = answer.as_ref().and_then(|answer| {
            ["/error/message", "/error", "/reason", "/results/0/error"]
                .iter()
                .find_map(|at| answer.pointer(at)?.as_str())
        });
        let said =
            [said.unwrap_or_default(), &done.stderr, &done.stdout].into_iter().find(|said| !said.trim().is_empty());
        let said = said.map_or_else(
            || format!("no answer, {}", done.status),
            |said| self.masker.start(&text::one_line(said), 400),
        );
        let lower = said.to_lowercase();
        let signs = [
            "econnrefused",
            "gateway closed (1006",
            "not reachable",
            "unreachable",
            "gateway is not running",
            "couldn't connect",
            "could not connect",
        ];
        match signs.iter().find(|sign| lower.contains(*sign)) {
            Some(_) => Err(Down(text::cut(&said, 80).into_owned()).into()),
            None => Err(anyhow!("openclaw: {said}")),
        }
    }
}
