//! Calling a gateway's methods, over our own connection or else through the `openclaw` command.

use std::time::Duration;

use anyhow::{Error, Result};
use serde_json::Value;

use super::command::{OpenClawCommand, reason_in};
use super::route::Route;
use super::{ControlError, NO_REASON, OpenClaw, OptionalParam, QUOTE_LIMIT};
use crate::config::settings::Settings;
use crate::openclaw::gateway::client::{Address, Connection, Endpoint, Fault, GatewayError, Scope};
use crate::text;
use crate::wire::key;

pub(super) enum Link {
    Socket {
        connection: Connection,
        address: Address,
    },
    Command(OpenClawCommand),
}

impl Link {
    /// The command is for whoever has chosen it, and for when only it has a way to log in: the secret
    /// may be in OpenClaw's own store or in a container, or the gateway may know only its device key.
    pub(super) fn open(settings: &Settings, route: Route) -> Result<Link> {
        let settings = route.applied_to(settings);
        let command = |why_not_socket: Option<String>| {
            let command = OpenClawCommand::new(&settings, route.clone(), why_not_socket);
            Ok(Link::Command(command))
        };
        if settings.get("OPENCLAW_BIN").is_some() || route.leads_into_container() {
            return command(None);
        }
        let endpoint = match Endpoint::find(&settings) {
            Ok(Some(endpoint)) => endpoint,
            Ok(None) => return command(Some("OpenClaw has no openclaw.json here".to_owned())),
            Err(error) => return command(Some(format!("{error:#}"))),
        };
        let address = endpoint.address.clone();
        match Connection::open(&endpoint, Scope::Admin, &[]) {
            Ok(connection) => Ok(Link::Socket {
                connection,
                address,
            }),
            Err(error @ GatewayError::NoCredentials) => command(Some(at(&address, &error))),
            Err(error @ GatewayError::PairingRequired { .. }) => {
                let why = Some(at(&address, &error));
                let mut command = OpenClawCommand::new(&settings, route.clone(), why);
                command.awaits_approval = true;
                Ok(Link::Command(command))
            }
            Err(error) if error.fault() == Fault::Absent => Err(ControlError::GatewayDown {
                said: format!("{address}: {error}"),
            }
            .into()),
            Err(error) => Err(ControlError::Unusable(at(&address, &error)).into()),
        }
    }
}

fn at(address: &Address, error: &GatewayError) -> String {
    format!("the gateway at {address}: {error}")
}

impl OpenClaw {
    /// Calls a gateway method, and waits up to `timeout` for its answer.
    ///
    /// Parameters that are null are left out. If the gateway refuses a parameter that the call can
    /// do without, the call is made again without it.
    pub(super) fn call(
        &self,
        method: &'static str,
        mut params: Value,
        timeout: Duration,
    ) -> Result<Value> {
        loop {
            if let Some(fields) = params.as_object_mut() {
                fields.retain(|_, value| !value.is_null());
            }
            let error = match self.call_once(method, &params, timeout) {
                Ok(answer) => return Ok(answer),
                Err(error) => error,
            };
            let Some(ControlError::ParamsRefused {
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

    fn call_once(&self, method: &'static str, params: &Value, timeout: Duration) -> Result<Value> {
        let (connection, address) = match &self.link {
            Link::Command(command) => return command.call(method, params, timeout, &self.masker),
            Link::Socket {
                connection,
                address,
            } => (connection, address),
        };
        if !connection.is_open() {
            let said = format!("{address}: {}", GatewayError::Closed);
            return Err(ControlError::GatewayDown { said }.into());
        }
        match connection.call::<Value>(method, params, timeout) {
            Ok(answer) if answer["ok"] == false => {
                Err(self.refusal(reason_in(&answer).unwrap_or(NO_REASON)))
            }
            Ok(answer) => Ok(answer),
            Err(GatewayError::CallRefused { message, .. }) => Err(self.refusal(&message)),
            // The request may have arrived before the connection was lost.
            Err(error) => Err(ControlError::Unanswered(at(address, &error)).into()),
        }
    }

    fn refusal(&self, words: &str) -> Error {
        ControlError::from_refusal(self.quote(words)).into()
    }

    /// OpenClaw's words, fit for an error of ours.
    pub(super) fn quote(&self, words: &str) -> String {
        self.masker.start(&text::one_line(words), QUOTE_LIMIT)
    }
}

/// Whether a call has this parameter, and is about the same session without it.
fn can_drop(param: OptionalParam, params: &Value) -> bool {
    use OptionalParam::*;
    if params[param.name()].is_null() {
        return false;
    }
    match param {
        ExpectedSessionId | ExpectedSessionUpdatedAt | ActiveOnly | ClearQueued => true,
        // Every agent may have a key such as `global`, which then needs the agent beside it.
        AgentId => params["key"]
            .as_str()
            .is_some_and(|key| key::parse(key).agent.is_some()),
    }
}
