//! What we ask a gateway to do, and what its answers mean.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use super::{CALL_TIMEOUT, CommandError, Identity, OpenClaw, QUOTE_LIMIT, listing};
use crate::sys::time;
use crate::wire::{Session, key};

/// A compaction waits for a model to write a summary.
const COMPACTION_TIMEOUT: Duration = Duration::from_secs(900);
const NO_REASON: &str = "no reason given";

/// The most bytes that a message or a task may have as a JSON string. It travels in one argument,
/// which Linux limits to 128 KiB.
pub const MAX_TEXT_BYTES: usize = 100_000;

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
    /// Has the model sum up the old turns. Returns the tokens left, if OpenClaw says.
    pub fn compact(&self, session: &Identity) -> Result<Option<u64>> {
        self.run_compact(session, &[])
    }

    /// Keeps only the last `lines` of the transcript. Returns the tokens left, if OpenClaw says.
    pub fn trim(&self, session: &Identity, lines: u64) -> Result<Option<u64>> {
        self.run_compact(session, &["--max-lines", &lines.to_string()])
    }

    /// Unlike a reset or a delete, this takes no expected session id in any release.
    fn run_compact(&self, session: &Identity, flags: &[&str]) -> Result<Option<u64>> {
        let mut args = vec!["sessions", "compact", &session.key, "--json"];
        if let Some(agent) = &session.agent {
            args.extend(["--agent", agent]);
        }
        args.extend(flags);
        let answer = self.run(&args, COMPACTION_TIMEOUT)?;
        if answer["compacted"] != true {
            let reason = answer["reason"].as_str().unwrap_or(NO_REASON);
            bail!("OpenClaw declined ({reason})");
        }
        Ok(answer["result"]["tokensAfter"].as_u64())
    }

    pub fn reset(&self, session: &Identity) -> Result<()> {
        let mut params = json!({ "key": session.key, "agentId": session.agent, "reason": "reset" });
        // No release that writes JSONL takes the expected id. Trying it anyway would cost a second
        // call, and put seconds between the backup and the reset.
        if session.is_in_sqlite {
            params["expectedSessionId"] = json!(session.id);
        }
        self.call("sessions.reset", params, CALL_TIMEOUT)?;
        Ok(())
    }

    pub fn delete(&self, session: &Identity) -> Result<()> {
        let params = json!({
            "key": session.key,
            "agentId": session.agent,
            "expectedSessionId": session.id,
            "expectedSessionUpdatedAt": session.updated_at,
        });
        self.call("sessions.delete", params, CALL_TIMEOUT)?;
        Ok(())
    }

    /// Starts a turn, and returns the run's id.
    pub fn send(&self, session: &Session, message: &str, idempotency_key: &str) -> Result<String> {
        let key = session.session.handle();
        let mut params =
            json!({ "key": key, "message": message, "idempotencyKey": idempotency_key });
        if key::parse(key).agent.is_none() {
            params["agentId"] = json!(listing::agent_of(session));
        }
        let answer = self.call("sessions.send", params, CALL_TIMEOUT)?;
        let run_id = answer["runId"].as_str().unwrap_or(idempotency_key);
        Ok(run_id.to_owned())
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
        let reason = self.masker.start(error.unwrap_or(status), QUOTE_LIMIT);
        bail!("run {run_id} failed: {reason}")
    }

    /// Makes a session and starts its first turn.
    pub fn spawn(&self, new: &NewSession, idempotency_key: &str) -> Result<CreatedSession> {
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
            let reason = self.masker.start(reason, QUOTE_LIMIT);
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
            && let Some(CommandError::IdempotencyKeyRefused { .. }) = error.downcast_ref()
        {
            params["idempotencyKey"] = Value::Null;
            return self.call("sessions.create", params, CALL_TIMEOUT);
        }
        answer
    }
}
