//! The `openclaw` command. The gateway owns every write, so this is the only way that we make one.
//!
//! Which gateway the command reaches depends on its environment and its configuration. [`OpenClaw::owning`]
//! tries each likely route, and keeps the one whose gateway lists what the store holds.

mod listing;
mod route;

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use serde_json::{Value, json};

use crate::config::settings::Settings;
use crate::openclaw::Store;
use crate::sys::process::{self, Unfinished};
use crate::text;
use crate::text::mask::Masker;
use crate::wire::{Session, key};

pub use listing::{Identity, Standing};
use route::Route;

/// The command takes seconds to start, on top of whatever it waits for.
const START: Duration = Duration::from_secs(60);
/// How long the gateway may take over a call that needs no model, and over one that does.
const CALL: Duration = Duration::from_secs(60);
const COMPACTION: Duration = Duration::from_secs(900);

pub struct OpenClaw {
    program: PathBuf,
    route: Route,
    masker: Masker,
}

/// The gateway did not answer.
#[derive(Debug)]
pub struct Down(String);

impl std::fmt::Display for Down {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(
            f,
            "the gateway is not running ({}): start it with `openclaw gateway start`",
            self.0
        )
    }
}

impl std::error::Error for Down {}

/// The command failed, in these words of OpenClaw's.
#[derive(Debug)]
struct Refused(String);

impl std::fmt::Display for Refused {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "openclaw: {}", self.0)
    }
}

impl std::error::Error for Refused {}

impl Refused {
    /// The parameter that the gateway will not take, if the call means the same without it.
    fn needless_field(&self, params: &Value) -> Option<&'static str> {
        // An older release refuses a field that it does not know, and names it.
        let mut optional = vec!["expectedSessionId", "expectedSessionUpdatedAt"];
        if params["key"]
            .as_str()
            .is_some_and(|key| key::parse(key).agent.is_some())
        {
            optional.push("agentId");
        }
        let is_refused = |field: &str| {
            // An agent that was taken out of the configuration still has sessions.
            let is_retired = field == "agentId" && self.0.contains("Unknown agent id");
            is_retired || self.0.contains(&format!("unexpected property '{field}'"))
        };
        optional
            .into_iter()
            .find(|field| !params[field].is_null() && is_refused(field))
    }
}

/// Whether a call failed for lack of time, so that it may yet take effect.
pub fn has_timed_out(error: &anyhow::Error) -> bool {
    let by_us = matches!(error.downcast_ref(), Some(Unfinished::TimedOut { .. }));
    let by_openclaw = error
        .downcast_ref()
        .is_some_and(|Refused(said)| said.contains("timeout") || said.contains("timed out"));
    by_us || by_openclaw
}

impl OpenClaw {
    fn new(settings: &Settings, route: Route) -> Result<OpenClaw> {
        let program = settings
            .place("OPENCLAW_BIN")
            .unwrap_or_else(|| "openclaw".into());
        Ok(OpenClaw {
            program,
            route,
            masker: crate::openclaw::masker(settings, &[])?,
        })
    }

    /// The command as the caller's shell would run it.
    pub fn inherited(settings: &Settings) -> Result<OpenClaw> {
        OpenClaw::new(settings, Route::inherited(settings))
    }

    /// The command for the gateway that has this very session, and the session's state there.
    pub fn owning(
        settings: &Settings,
        store: &mut Store,
        session: &Session,
    ) -> Result<(OpenClaw, Standing)> {
        let routes = Route::all(settings, &store.location);
        OpenClaw::first(settings, routes, |openclaw| {
            openclaw.standing(store, session)
        })
    }

    /// The command for starting a turn in a store. The gateway must have `witness`, one of the store's sessions.
    ///
    /// Asking takes seconds and a turn destroys nothing, so it is not asked when the route is beyond doubt.
    pub fn serving(
        settings: &Settings,
        store: &mut Store,
        witness: Option<&Session>,
    ) -> Result<OpenClaw> {
        if route::is_direct(settings, &store.location) {
            return OpenClaw::inherited(settings);
        }
        if let Some(session) = witness {
            return OpenClaw::owning(settings, store, session).map(|(openclaw, _)| openclaw);
        }
        let query = json!({ "limit": 1, "agentId": store.location.agent.as_deref() });
        let check = |openclaw: &OpenClaw| {
            listing::check_path(
                &openclaw.call("sessions.list", query.clone(), CALL)?,
                &store.location,
            )
        };
        OpenClaw::first(settings, Route::all(settings, &store.location), check)
            .map(|(openclaw, ())| openclaw)
    }

    /// The first route that passes a check, or else the error of the likeliest one.
    fn first<T>(
        settings: &Settings,
        routes: Vec<Route>,
        mut check: impl FnMut(&OpenClaw) -> Result<T>,
    ) -> Result<(OpenClaw, T)> {
        let mut first_error = None;
        for route in routes {
            let openclaw = OpenClaw::new(settings, route)?;
            match check(&openclaw) {
                Ok(found) => return Ok((openclaw, found)),
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        Err(first_error.context("there is no route to a gateway")?)
    }

    /// Asks the gateway about a session. It is an error if the gateway's is not the one in the store.
    pub fn standing(&self, store: &mut Store, session: &Session) -> Result<Standing> {
        let identity = Identity::read(store, session)?
            .context("the session was replaced or removed just now: try again")?;
        let listed = self.call("sessions.list", identity.query(), CALL)?;
        listing::check_path(&listed, &store.location)?;
        identity.standing(&listed, Identity::read(store, session)?)
    }

    /// Compacts by summary, or by keeping `lines`. Returns the tokens left, if OpenClaw says.
    ///
    /// No release takes an expected id for this.
    pub fn compact(&self, session: &Identity, lines: Option<u64>) -> Result<Option<u64>> {
        let lines = lines.map(|lines| lines.to_string());
        let mut args = vec!["sessions", "compact", &session.key, "--json"];
        args.extend(session.agent.iter().flat_map(|agent| ["--agent", agent]));
        args.extend(lines.iter().flat_map(|lines| ["--max-lines", lines]));
        let answer = self.run(&args, COMPACTION)?;
        if answer["compacted"] != true {
            return Err(anyhow!(
                "OpenClaw declined ({})",
                answer["reason"].as_str().unwrap_or("no reason given")
            ));
        }
        Ok(answer["result"]["tokensAfter"].as_u64())
    }

    pub fn reset(&self, session: &Identity) -> Result<()> {
        let mut params = json!({ "key": session.key, "agentId": session.agent, "reason": "reset" });
        // No release that writes JSONL takes the guard, and a refusal would put seconds between backup and reset.
        if session.in_sqlite {
            params["expectedSessionId"] = json!(session.id);
        }
        self.call("sessions.reset", params, CALL).map(drop)
    }

    pub fn delete(&self, session: &Identity) -> Result<()> {
        let params = json!({
            "key": session.key, "agentId": session.agent,
            "expectedSessionId": session.id, "expectedSessionUpdatedAt": session.updated_at,
        });
        self.call("sessions.delete", params, CALL).map(drop)
    }

    /// Starts a turn, and returns the run's id.
    pub fn send(&self, session: &Session, message: &str, once: &str) -> Result<String> {
        let key = session.session.handle();
        let mut params = json!({ "key": key, "message": message, "idempotencyKey": once });
        if key::parse(key).agent.is_none() {
            params["agentId"] = json!(listing::agent_of(session));
        }
        let answer = self.call("sessions.send", params, CALL)?;
        Ok(answer["runId"].as_str().unwrap_or(once).to_owned())
    }

    pub fn wait(&self, run: &str, limit: Duration) -> Result<()> {
        let answer = self.call(
            "agent.wait",
            json!({ "runId": run, "timeoutMs": limit.as_millis() as u64 }),
            limit + CALL,
        )?;
        match (
            answer["status"].as_str().unwrap_or("ok"),
            answer["error"].as_str(),
        ) {
            ("ok", _) => Ok(()),
            ("timeout", None) => Err(anyhow!(
                "run {run} has not ended after {}; it may still",
                crate::sys::time::brief(limit)
            )),
            (status, error) => Err(anyhow!(
                "run {run} failed: {}",
                self.masker.start(error.unwrap_or(status), 400)
            )),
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
        let answer = match self.call("sessions.create", params.clone(), CALL) {
            // 2026.7 refuses the field, and so does a gateway that knows its caller only by a shared
            // token. Labels are unique, so a repeat then fails instead of making a second session.
            Err(error)
                if error
                    .downcast_ref()
                    .is_some_and(|Refused(said)| said.contains("idempoten")) =>
            {
                params["idempotencyKey"] = Value::Null;
                self.call("sessions.create", params, CALL)?
            }
            answer => answer?,
        };
        let key = answer["key"]
            .as_str()
            .ok_or_else(|| anyhow!("openclaw did not say which session it made"))?;
        if answer["runStarted"] == false {
            let why = answer["runError"]["message"]
                .as_str()
                .or(answer["runError"].as_str())
                .unwrap_or("no reason given");
            return Err(anyhow!(
                "{key} was made, but its turn did not start: {}",
                self.masker.start(why, 400)
            ));
        }
        Ok((key.to_owned(), answer["runId"].as_str().map(str::to_owned)))
    }

    /// Calls a gateway method, waiting up to `limit` for its answer. Parameters that are null are left out.
    fn call(&self, method: &str, mut params: Value, limit: Duration) -> Result<Value> {
        let timeout = limit.as_millis().to_string();
        loop {
            if let Some(fields) = params.as_object_mut() {
                fields.retain(|_, value| !value.is_null());
            }
            let json = params.to_string();
            let answer = self.run(
                &[
                    "gateway",
                    "call",
                    method,
                    "--params",
                    &json,
                    "--timeout",
                    &timeout,
                    "--json",
                ],
                limit,
            );
            let refusal = answer
                .as_ref()
                .err()
                .and_then(|error| error.downcast_ref::<Refused>());
            match refusal.and_then(|refusal| refusal.needless_field(&params)) {
                Some(field) => params[field] = Value::Null,
                None => return answer,
            }
        }
    }

    /// Runs a subcommand that prints JSON.
    fn run(&self, args: &[&str], limit: Duration) -> Result<Value> {
        let mut command = Command::new(&self.program);
        command.args(args);
        self.route.apply(&mut command);
        let done =
            process::run(&mut command, limit + START, 64 << 20).map_err(|error| {
                match error.downcast_ref() {
                    Some(Unfinished::CannotStart { .. }) => {
                        anyhow!("{error}: put openclaw on PATH, or set OPENCLAW_BIN")
                    }
                    _ => error,
                }
            })?;
        // Plugins print notes before the answer.
        let mut starts = done
            .stdout
            .match_indices('{')
            .map(|(at, _)| at)
            .filter(|&at| at == 0 || done.stdout[..at].ends_with('\n'));
        let first = |at: usize| {
            serde_json::Deserializer::from_str(&crate::sys::json::mend(
                &done.stdout.as_bytes()[at..],
            ))
            .into_iter::<Value>()
            .next()?
            .ok()
        };
        let answer = starts.find_map(first);
        if let Some(answer) = answer
            .as_ref()
            .filter(|answer| done.status.success() && answer["ok"] != false)
        {
            return Ok(answer.clone());
        }
        let said = answer.as_ref().and_then(|answer| {
            ["/error/message", "/error", "/reason", "/results/0/error"]
                .iter()
                .find_map(|at| answer.pointer(at)?.as_str())
        });
        let said = [said.unwrap_or_default(), &done.stderr, &done.stdout]
            .into_iter()
            .find(|said| !said.trim().is_empty());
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
            None => Err(Refused(said).into()),
        }
    }
}
