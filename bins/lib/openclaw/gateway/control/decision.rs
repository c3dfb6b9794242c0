//! Answering a request for approval.

use anyhow::{Result, bail};
use serde_json::json;

use super::link::Link;
use super::{CALL_TIMEOUT, OpenClaw, check_not_agents_shell};
use crate::openclaw::gateway::approvals::{Decision, Family, Request};

impl OpenClaw {
    /// The open request with this very id. The gateway itself would take the start of one.
    pub fn open_approval(&self, id: &str) -> Result<Option<Request>> {
        let request = self.listed_approval(id)?;
        // The command asks for too few rights to be shown an agent's requests, so its list proves nothing.
        if request.is_none() && matches!(self.link, Link::Command(_)) {
            bail!(
                "the openclaw command is not shown the request: unset OPENCLAW_BIN, and see that `oc-monitor doctor` can log in to the gateway"
            );
        }
        Ok(request)
    }

    fn listed_approval(&self, id: &str) -> Result<Option<Request>> {
        let listing = self.call(Family::of(id).list, json!({}), CALL_TIMEOUT)?;
        let requests = Request::all_in(&listing)?;
        Ok(requests.into_iter().find(|request| request.id == id))
    }

    /// Gives the answer, and checks that it has closed the request.
    pub fn decide(&self, request: &Request, decision: Decision) -> Result<()> {
        if decision == Decision::AllowOnce {
            check_not_agents_shell()?;
        }
        let params = json!({ "id": request.id, "decision": decision.name() });
        self.call(Family::of(&request.id).resolve, params, CALL_TIMEOUT)?;
        if self.listed_approval(&request.id)?.is_some() {
            bail!("OpenClaw said yes, but the request is still open");
        }
        Ok(())
    }
}
