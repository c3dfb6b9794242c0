//! The `openclaw` command. The gateway owns every write, so this is the only way that we make one.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, anyhow};
use serde_json::{Value, json};

use super::Location;
use crate::mask::Masker;
use crate::settings::Settings;
use crate::wire::Session;
use crate::{process, text};

/// The command takes seconds to start, on top of whatever it waits for.
const START: Duration = Duration::from_secs(60);
/// How long the gateway may take over a call that needs no model, and over one that does.
const CALL: Duration = Duration::from_secs(60);
const COMPACTION: Duration = Duration::from_secs(900);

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

    /// Whether a run is active or queued. Only the gateway knows: a stored status outlives a crash.
    pub fn is_busy(&self, session: &Session) -> Result<bool> {
        let key = session.session.handle();
        let listed = self.call("sessions.list", &json!({ "search": key, "limit": 1000 }), CALL)?;
        let row =
            listed["sessions"].as_array().into_iter().flatten().find(|row| row["key"] == key).unwrap_or(&Value::Null);
        Ok(row["hasActiveRun"]
            .as_bool()
            .unwrap_or_else(|| row["status"].as_str().or(session.status.as_deref()) == Some("running")))
    }

    /// Compacts by summary, or by keeping `lines`. Returns the tokens left, if OpenClaw says.
    pub fn compact(&self, session: &Session, lines: Option<u64>) -> Result<Option<u64>> {
        let lines = lines.map(|lines| lines.to_string());
        let mut args = vec!["sessions", "compact", session.session.handle(), "--json"];
        args.extend(session.agent.iter().flat_map(|agent| ["--agent", agent]));
        args.extend(lines.iter().flat_map(|lines| ["--max-lines", lines]));
        let answer = self.run(&args, COMPACTION)?;
        if answer["compacted"] != true {
            return Err(anyhow!("OpenClaw declined ({})", answer["reason"].as_str().unwrap_or("no reason given")));
        }
        Ok(answer["result"]["tokensAfter"].as_u64())
    }

    pub fn reset(&self, session: &Session) -> Result<()> {
        self.call("sessions.reset", &json!({ "key": session.session.handle(), "reason": "reset" }), CALL).map(drop)
    }

    pub fn delete(&self, session: &Session) -> Result<()> {
        self.call("sessions.delete", &json!({ "key": session.session.handle() }), CALL).map(drop)
    }

    /// Starts a turn, and returns the run's id.
    pub fn send(&self, key: &str, message: &str, once: &str) -> Result<String> {
        let answer =
            self.call("sessions.send", &json!({ "key": key, "message": message, "idempotencyKey": once }), CALL)?;
        Ok(answer["runId"].as_str().unwrap_or(once).to_owned())
    }

    pub fn wait(&self, run: &str, limit: Duration) -> Result<()> {
        let answer =
            self.call("agent.wait", &json!({ "runId": run, "timeoutMs": limit.as_millis() as u64 }), limit + CALL)?;
        match (answer["status"].as_str().unwrap_or("ok"), answer["error"].as_str()) {
            ("ok", _) => Ok(()),
            ("timeout", None) => {
                Err(anyhow!("run {run} has not ended after {}; it may still", crate::time::brief(limit)))
            }
            (status, error) => Err(anyhow!("run {run} failed: {}", self.masker.start(error.unwrap_or(status), 400))),
        }
    }

    /// Makes a session and starts its first turn. Returns its key and the run's id.
    pub fn spawn(
        &self,
        agent: Option<&str>,
        parent: Option<&str>,
        label: &str,
        task: &str,
        once: &str,
    ) -> Result<(String, Option<String>)> {
        let mut params = json!({
            "agentId": agent, "parentSessionKey": parent, "label": label, "task": task, "idempotencyKey": once,
        });
        params.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
        let answer = match self.call("sessions.create", &params, CALL) {
            // 2026.7 refuses the field, and so does a gateway that knows its caller only by a shared
            // token. Labels are unique, so a repeat then fails instead of making a second session.
            Err(error) if error.to_string().contains("idempoten") => {
                params.as_object_mut().and_then(|fields| fields.remove("idempotencyKey"));
                self.call("sessions.create", &params, CALL)?
            }
            answer => answer?,
        };
        let key = answer["key"].as_str().ok_or_else(|| anyhow!("openclaw did not say which session it made"))?;
        if answer["runStarted"] == false {
            let why =
                answer["runError"]["message"].as_str().or(answer["runError"].as_str()).unwrap_or("no reason given");
            return Err(anyhow!("{key} was made, but its turn did not start: {}", self.masker.start(why, 400)));
        }
        Ok((key.to_owned(), answer["runId"].as_str().map(str::to_owned)))
    }

    /// Calls a gateway method, waiting up to `limit` for its answer.
    fn call(&self, method: &str, params: &Value, limit: Duration) -> Result<Value> {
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
    fn run(&self, args: &[&str], limit: Duration) -> Result<Value> {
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
