//! Starting a turn: in a session that exists, or in a new one.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use super::{CALL_TIMEOUT, ControlError, NO_REASON, OpenClaw, listing};
use crate::openclaw::gateway::fields::items;
use crate::sys::time;
use crate::wire::Session;

/// The most bytes that a message or a task may have as a JSON string. With the `openclaw` command it
/// travels in one argument, which Linux limits to 128 KiB.
pub const MAX_TEXT_BYTES: usize = 100_000;
/// A message is looked for among this many of a session's last ones.
const SEARCHED_MESSAGES: u32 = 500;
/// OpenClaw sets this to `exec` for the commands that an agent runs.
const SHELL_VARIABLE: &str = "OPENCLAW_SHELL";

/// The caller may be an agent, which must not be able to speak as its owner.
#[derive(Debug, thiserror::Error)]
#[error(
    "an agent's own shell (OPENCLAW_SHELL=exec) may not send, spawn or approve. An agent has its \
     sessions_send and sessions_spawn tools; for orders from a phone, run the monitor as a service"
)]
pub struct AgentsShell;

/// The rule is in OpenClaw's command and not in its gateway, and 2026.7 lacks it, so we keep it ourselves.
pub fn check_not_agents_shell() -> Result<(), AgentsShell> {
    match std::env::var(SHELL_VARIABLE) {
        Ok(shell) if shell.trim().eq_ignore_ascii_case("exec") => Err(AgentsShell),
        _ => Ok(()),
    }
}

pub fn fits_in_message(text: &str) -> bool {
    Value::from(text).to_string().len() <= MAX_TEXT_BYTES
}

/// A session that is to be made.
pub struct NewSession<'a> {
    pub agent: Option<&'a str>,
    pub parent_key: Option<&'a str>,
    pub label: &'a str,
    pub task: &'a str,
}

/// A session that has been made, and whose first turn has started.
pub struct CreatedSession {
    pub key: String,
    pub run_id: Option<String>,
}

impl OpenClaw {
    /// Starts a turn, and returns the run's id. The reply is not posted to the session's own chat.
    pub fn send(&self, session: &Session, message: &str, idempotency_key: &str) -> Result<String> {
        check_not_agents_shell()?;
        let params = json!({
            "key": session.session.handle(),
            "message": message,
            "idempotencyKey": idempotency_key,
            "agentId": listing::agent_beside_key(session),
        });
        let answer = self.call("sessions.send", params, CALL_TIMEOUT)?;
        let run_id = answer["runId"].as_str().unwrap_or(idempotency_key);
        Ok(run_id.to_owned())
    }

    /// Whether the message that was sent under this key is in the session's transcript.
    pub fn has_message(&self, session: &Session, idempotency_key: &str) -> Result<bool> {
        let params = json!({
            "key": session.session.handle(),
            "limit": SEARCHED_MESSAGES,
            "agentId": listing::agent_beside_key(session),
        });
        let answer = self.call("sessions.get", params, CALL_TIMEOUT)?;
        let stored_key = format!("{idempotency_key}:user");
        let is_it = |message: &Value| message["idempotencyKey"] == *stored_key;
        Ok(items(&answer["messages"]).iter().any(is_it))
    }

    /// Waits for a run to end. It is an error if it fails, or is still going after `timeout`.
    pub fn wait(&self, run_id: &str, timeout: Duration) -> Result<()> {
        let params = json!({ "runId": run_id, "timeoutMs": timeout.as_millis() as u64 });
        let answer = self.call("agent.wait", params, timeout + CALL_TIMEOUT)?;
        let status = answer["status"].as_str().unwrap_or("ok");
        let error = answer["error"].as_str();
        if status == "ok" {
            return Ok(());
        }
        // With an error, it is the run that timed out. With none, it is only our wait.
        if status == "timeout" && error.is_none() {
            bail!(
                "run {run_id} has not ended after {}; it may still",
                time::brief(timeout)
            );
        }
        let reason = self.quote(error.unwrap_or(status));
        bail!("run {run_id} failed: {reason}")
    }

    /// With several agents, `sessions.create` of 2026.8 and later wants to be told which.
    pub fn default_agent(&self) -> Result<Option<String>> {
        let answer = self.call("agents.list", json!({}), CALL_TIMEOUT)?;
        Ok(answer["defaultId"].as_str().map(str::to_owned))
    }

    /// Makes a session and starts its first turn.
    pub fn spawn(&self, new: &NewSession, idempotency_key: &str) -> Result<CreatedSession> {
        check_not_agents_shell()?;
        let answer = self.create(new, idempotency_key)?;
        let key = answer["key"]
            .as_str()
            .context("openclaw did not say which session it made")?;
        if answer["runStarted"] == false {
            let error = &answer["runError"];
            let reason = error["message"]
                .as_str()
                .or(error.as_str())
                .unwrap_or(NO_REASON);
            let reason = self.quote(reason);
            bail!("{key} was made, but its turn did not start: {reason}");
        }
        Ok(CreatedSession {
            key: key.to_owned(),
            run_id: answer["runId"].as_str().map(str::to_owned),
        })
    }

    fn create(&self, new: &NewSession, idempotency_key: &str) -> Result<Value> {
        let mut params = json!({
            "agentId": new.agent,
            "parentSessionKey": new.parent_key,
            "label": new.label,
            "task": new.task,
            "idempotencyKey": idempotency_key,
        });
        let answer = self.call("sessions.create", params.clone(), CALL_TIMEOUT);
        // 2026.7 refuses the key, and so does a gateway that knows its caller only by a shared
        // secret. Labels are unique, so without a key a repeat fails and makes no second session.
        if let Err(error) = &answer
            && let Some(ControlError::IdempotencyKeyRefused { .. }) = error.downcast_ref()
        {
            params["idempotencyKey"] = Value::Null;
            return self.call("sessions.create", params, CALL_TIMEOUT);
        }
        answer
    }
}
