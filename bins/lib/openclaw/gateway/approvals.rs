//! What agents may do only if a person allows it: the requests, and how each has ended.
//!
//! Only a connection with [`Scope::Approvals`](super::client::Scope) is told of them. The texts are an
//! agent's, so they are untrusted and may hold secrets.

use std::time::Duration;

use serde_json::{Value, json};

use super::client::{Connection, Event, GatewayError, Topic};
use super::fields::{items, text, time};
use crate::sys::time::Time;
use crate::wire::ApprovalState;

const CALL_TIMEOUT: Duration = Duration::from_secs(15);
/// A timer may fire a little early.
const EXPIRY_SLACK: Duration = Duration::from_secs(1);
/// What the gateway calls a client that has no name, which says nothing of who answered.
const NAMELESS_CLIENT: &str = "cli";

/// The topics of the events that [`ApprovalNews::of`] reads.
pub const APPROVAL_TOPICS: [Topic; 4] = [
    EXEC.requested,
    EXEC.resolved,
    PLUGIN.requested,
    PLUGIN.resolved,
];

/// Commands and plugins each have their own methods and events.
pub(super) struct Family {
    pub(super) list: &'static str,
    pub(super) resolve: &'static str,
    wait: &'static str,
    requested: Topic,
    resolved: Topic,
}

const EXEC: Family = Family {
    list: "exec.approval.list",
    resolve: "exec.approval.resolve",
    wait: "exec.approval.waitDecision",
    requested: Topic("exec.approval.requested"),
    resolved: Topic("exec.approval.resolved"),
};
const PLUGIN: Family = Family {
    list: "plugin.approval.list",
    resolve: "plugin.approval.resolve",
    wait: "plugin.approval.waitDecision",
    requested: Topic("plugin.approval.requested"),
    resolved: Topic("plugin.approval.resolved"),
};

impl Family {
    pub(super) fn of(id: &str) -> Family {
        if id.starts_with("plugin:") {
            PLUGIN
        } else {
            EXEC
        }
    }
}

/// The answers that we give. To allow for ever is left to OpenClaw's own screens.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Decision {
    AllowOnce,
    Deny,
}

impl Decision {
    pub(super) fn name(self) -> &'static str {
        match self {
            Decision::AllowOnce => "allow-once",
            Decision::Deny => "deny",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Request {
    pub id: String,
    /// All that would be run or done.
    pub text: String,
    pub cwd: Option<String>,
    pub agent: Option<String>,
    pub session_key: Option<String>,
    pub created: Option<Time>,
    pub expires: Option<Time>,
    /// Those of our answers that the gateway would take.
    pub decisions: Vec<Decision>,
}

impl Request {
    fn of(entry: &Value) -> Option<Request> {
        let request = &entry["request"];
        let mut decisions = vec![Decision::AllowOnce, Decision::Deny];
        if let Some(allowed) = request["allowedDecisions"].as_array() {
            decisions.retain(|decision| allowed.contains(&decision.name().into()));
        }
        Some(Request {
            id: text(&entry["id"])?,
            text: describe(request),
            cwd: text(&request["cwd"]),
            agent: text(&request["agentId"]),
            session_key: text(&request["sessionKey"]),
            created: time(&entry["createdAtMs"]),
            expires: time(&entry["expiresAtMs"]),
            decisions,
        })
    }

    /// An answer that is no list must not read as "none is open".
    pub(super) fn all_in(listing: &Value) -> Result<Vec<Request>, GatewayError> {
        let Some(entries) = listing.as_array() else {
            let what = "its list of approvals is no list";
            return Err(GatewayError::Malformed(what.to_owned()));
        };
        Ok(entries.iter().filter_map(Request::of).collect())
    }
}

/// A command, or a plugin's words, and then whatever else changes what would happen.
fn describe(request: &Value) -> String {
    let fields = ["command", "title", "description", "detail"];
    let mut lines: Vec<String> = fields
        .iter()
        .filter_map(|field| text(&request[field]))
        .collect();
    let variables: Vec<String> = items(&request["envKeys"]).iter().filter_map(text).collect();
    if !variables.is_empty() {
        lines.push(format!("# with its own {}", variables.join(", ")));
    }
    if let Some(node) = text(&request["nodeId"]) {
        lines.push(format!("# on the node {node}"));
    }
    lines.join("\n")
}

/// How a request has ended.
#[derive(Clone, Debug, PartialEq)]
pub struct Ending {
    pub state: ApprovalState,
    pub by: Option<String>,
    pub at: Option<Time>,
}

impl Ending {
    pub const EXPIRED: Ending = Ending {
        state: ApprovalState::Expired,
        by: None,
        at: None,
    };

    fn of_decision(answer: &Value) -> Ending {
        let state = match answer["decision"].as_str() {
            Some(decision) if decision.starts_with("allow") => ApprovalState::Allowed,
            Some(_) => ApprovalState::Denied,
            None => ApprovalState::Expired,
        };
        Ending {
            state,
            by: text(&answer["resolvedBy"]),
            at: time(&answer["ts"]),
        }
    }

    /// `None` while the request is open.
    fn of_snapshot(approval: &Value) -> Option<Ending> {
        let state = match approval["status"].as_str()? {
            "pending" => return None,
            "allowed" => ApprovalState::Allowed,
            "denied" => ApprovalState::Denied,
            "cancelled" if approval["reason"] == "run-aborted" => ApprovalState::Denied,
            _ => ApprovalState::Expired,
        };
        Some(Ending {
            state,
            by: None,
            at: time(&approval["resolvedAtMs"]),
        })
    }

    /// The ending of a request that was to expire at this time. 2026.9 announces an expiry as a denial
    /// by nobody.
    pub fn given_expiry(mut self, expires: Option<Time>) -> Ending {
        let is_at_expiry = match (self.at, expires) {
            (Some(at), Some(expires)) => at + EXPIRY_SLACK >= expires,
            _ => false,
        };
        if self.state == ApprovalState::Denied && self.by.is_none() && is_at_expiry {
            self.state = ApprovalState::Expired;
        }
        self.by.take_if(|by| by == NAMELESS_CLIENT);
        self
    }
}

/// What a gateway tells of approvals without being asked.
pub enum ApprovalNews {
    Requested(Request),
    Ended { id: String, ending: Ending },
}

impl ApprovalNews {
    pub fn of(event: &Event) -> Option<ApprovalNews> {
        let payload: Value = event.decode().ok()?;
        if [EXEC.requested, PLUGIN.requested].contains(&event.topic) {
            return Request::of(&payload).map(ApprovalNews::Requested);
        }
        Some(ApprovalNews::Ended {
            id: text(&payload["id"])?,
            ending: Ending::of_decision(&payload),
        })
    }
}

impl Connection {
    /// The open requests of commands and of plugins.
    pub fn open_approvals(&self) -> Result<Vec<Request>, GatewayError> {
        let mut requests = Vec::new();
        for family in [EXEC, PLUGIN] {
            let listing = self.call(family.list, &json!({}), CALL_TIMEOUT)?;
            requests.extend(Request::all_in(&listing)?);
        }
        Ok(requests)
    }

    /// How a request ended that is no longer listed.
    ///
    /// 2026.9 keeps a history. 2026.7 remembers for 15 seconds, and after that it counts as expired.
    pub fn approval_ending(&self, id: &str) -> Result<Option<Ending>, GatewayError> {
        let params = json!({ "id": id });
        match self.call::<Value>("approval.get", &params, CALL_TIMEOUT) {
            Ok(answer) => return Ok(Ending::of_snapshot(&answer["approval"])),
            Err(GatewayError::CallRefused { .. }) => {}
            Err(error) => return Err(error),
        }
        match self.call(Family::of(id).wait, &params, CALL_TIMEOUT) {
            Ok(answer) => Ok(Some(Ending::of_decision(&answer))),
            Err(GatewayError::CallRefused { .. }) => Ok(Some(Ending::EXPIRED)),
            Err(error) => Err(error),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_denial_by_nobody_at_the_end_of_the_wait_is_an_expiry() {
        let state = |by: Value, ts: i64| {
            let event = json!({ "decision": "deny", "resolvedBy": by, "ts": ts });
            let ending = Ending::of_decision(&event).given_expiry(Some(Time(60_000)));
            ending.state
        };
        assert_eq!(state(Value::Null, 59_990), ApprovalState::Expired);
        assert_eq!(state(Value::Null, 5000), ApprovalState::Denied);
        assert_eq!(state("cli".into(), 59_990), ApprovalState::Denied);
    }

    #[test]
    fn a_command_is_shown_with_its_variables_and_its_node() {
        let request = json!({ "command": "ls", "envKeys": ["LD_PRELOAD"], "nodeId": "pi" });
        assert_eq!(
            describe(&request),
            "ls\n# with its own LD_PRELOAD\n# on the node pi"
        );
    }
}
