//! Answering a request for approval.

use anyhow::Result;
use serde_json::json;

use super::{CALL_TIMEOUT, OpenClaw, check_not_agents_shell};
use crate::openclaw::gateway::approvals::{Decision, Family, Request};

impl OpenClaw {
    /// The open request with this very id. The gateway itself would take the start of one.
    pub fn open_approval(&self, id: &str) -> Result<Option<Request>> {
        let listing = self.call(Family::of(id).list, json!({}), CALL_TIMEOUT)?;
        let requests = Request::all_in(&listing)?;
        Ok(requests.into_iter().find(|request| request.id == id))
    }

    pub fn decide(&self, request: &Request, decision: Decision) -> Result<()> {
        if decision == Decision::AllowOnce {
            check_not_agents_shell()?;
        }
        let params = json!({ "id": request.id, "decision": decision.name() });
        self.call(Family::of(&request.id).resolve, params, CALL_TIMEOUT)?;
        Ok(())
    }
}
