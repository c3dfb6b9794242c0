//! Making room in a session: what we ask a gateway to do, and what its answers mean.

use std::time::Duration;

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::link::Link;
use super::{CALL_TIMEOUT, Identity, NO_REASON, OpenClaw};

/// A compaction waits for a model to write a summary.
const COMPACTION_TIMEOUT: Duration = Duration::from_secs(900);

impl OpenClaw {
    /// Has the model sum up the old turns. Returns the tokens left, if OpenClaw says.
    pub fn compact(&self, session: &Identity) -> Result<Option<u64>> {
        if let Link::Socket { connection, .. } = &self.link
            && !connection.hello().compacts_by_summary()
        {
            bail!(
                "before 2026.4.7 OpenClaw cannot be asked to: send /compact in the session's chat, or trim or reset it"
            );
        }
        self.shorten(session, None)
    }

    /// Keeps only the last `lines` of the transcript. Returns the tokens left, if OpenClaw says.
    pub fn trim(&self, session: &Identity, lines: u64) -> Result<Option<u64>> {
        self.shorten(session, Some(lines))
    }

    /// Unlike a reset or a delete, this takes no expected session id in any release.
    fn shorten(&self, session: &Identity, max_lines: Option<u64>) -> Result<Option<u64>> {
        let answer = self.call_compact(session, max_lines)?;
        if answer["compacted"] != true {
            let reason = self.quote(answer["reason"].as_str().unwrap_or(NO_REASON));
            bail!("OpenClaw declined ({reason})");
        }
        Ok(answer["result"]["tokensAfter"].as_u64())
    }

    fn call_compact(&self, session: &Identity, max_lines: Option<u64>) -> Result<Value> {
        let Link::Command(command) = &self.link else {
            let params =
                json!({ "key": session.key, "agentId": session.agent, "maxLines": max_lines });
            return self.call("sessions.compact", params, COMPACTION_TIMEOUT);
        };
        let mut args = vec!["sessions", "compact", &session.key, "--json"];
        if let Some(agent) = &session.agent {
            args.extend(["--agent", agent]);
        }
        let max_lines = max_lines.map(|lines| lines.to_string());
        if let Some(lines) = &max_lines {
            args.extend(["--max-lines", lines]);
        }
        command.run(&args, COMPACTION_TIMEOUT, &self.masker)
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
}
