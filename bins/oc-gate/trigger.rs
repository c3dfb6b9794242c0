//! `--output trigger`: one look for an OpenClaw trigger script, which keeps the state.
//!
//! OpenClaw saves the state of a fired trigger only if its turn succeeds, so a failed turn fires again.

use anyhow::Result;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use oc::sys::{cli, json};
use oc::warn;
use oc::wire::Output;
use serde::{Deserialize, Serialize};

use crate::judge::{self, Gate};
use crate::probe::Probe;
use crate::{change, say};

/// In base64 this is 12 kB of the 16 that OpenClaw allows.
const KEPT: usize = 9000;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct State {
    #[serde(flatten)]
    gate: Gate,
    /// The believed output, in base64: the state comes back through a shell's command line.
    text: String,
}

/// Returns false if the look failed.
pub fn run(probe: &Probe, name: Option<&str>, previous: &str) -> Result<bool> {
    let mut state = match previous.trim() {
        "" | "null" | "undefined" => State::default(),
        json => serde_json::from_str(json).map_err(|error| {
            cli::usage(format!(
                "--previous is not a state: {}",
                json::reason(&error)
            ))
        })?,
    };
    let (look, mut said) = (probe.look(), Vec::new());
    match &look {
        Ok(look) => {
            let (first, verdict) = (
                state.gate.believed.is_none(),
                state.gate.saw(&look.hash, probe.confirm),
            );
            said.extend(verdict.mended.then(|| judge::MENDED.to_owned()));
            if verdict.changed_from.is_some() {
                let old = BASE64
                    .decode(&state.text)
                    .ok()
                    .and_then(|old| String::from_utf8(old).ok());
                said.push(change::describe(old.as_deref(), &look.text, KEPT));
            }
            if first || verdict.changed_from.is_some() {
                state.text = BASE64.encode(change::keep(&look.text, KEPT));
            }
        }
        Err(why) => {
            warn!("{}", say::named(name, why));
            said.extend(state.gate.failed().broken.then(|| state.gate.broken(why)));
        }
    }
    let mut answer = serde_json::json!({ "fire": !said.is_empty(), "message": "", "state": state });
    if !said.is_empty() {
        answer["message"] = say::named(name, &said.join("\n")).into();
    }
    let mut out = Output::stdout()?;
    out.put(&answer)?;
    out.flush()?;
    Ok(look.is_ok())
}
