//! `--output trigger`: one look for an OpenClaw trigger script.
//!
//! The ledger is not used. OpenClaw keeps the state, and the script hands it back in `--previous`.

use std::process::ExitCode;

use anyhow::Result;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use oc::openclaw::gateway::jobs::{self, TriggerAnswer};
use oc::sys::{cli, json};
use oc::warn;
use oc::wire::print_all;
use serde::{Deserialize, Serialize};

use crate::change;
use crate::judge::{self, Belief, Failure, Gate};
use crate::printer::with_name;
use crate::probe::{Look, Probe};

/// How much of an output the state holds. Base64 makes it a third longer, and it must still fit.
const KEPT_BYTES: usize = 9000;
const _: () = assert!(KEPT_BYTES * 4 / 3 < jobs::TRIGGER_STATE_LIMIT);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct State {
    #[serde(flatten)]
    gate: Gate,
    /// The believed output. It is in base64, because it comes back through a shell's command line.
    text: String,
}

impl State {
    /// Records a look that worked, and returns the lines that there are to say.
    fn saw(&mut self, look: &Look, probe: &Probe) -> Vec<String> {
        probe.prime(&mut self.gate);
        let verdict = self.gate.saw(&look.hash, probe.confirm);
        let mut news = Vec::new();
        if verdict.has_recovered {
            news.push(judge::RECOVERY_TEXT.to_owned());
        }
        if let Belief::Changed { .. } = verdict.belief {
            news.push(probe.describe(self.believed_text().as_deref(), look, KEPT_BYTES));
        }
        if verdict.belief != Belief::Unchanged {
            self.text = BASE64.encode(change::kept_part(&look.text, KEPT_BYTES));
        }
        news
    }

    /// Records a look that failed, and returns the lines that there are to say.
    fn failed(&mut self, reason: &str) -> Vec<String> {
        match self.gate.failed() {
            Failure::Alert => vec![self.gate.alert_text(reason)],
            Failure::First | Failure::Repeated => Vec::new(),
        }
    }

    fn believed_text(&self) -> Option<String> {
        let bytes = BASE64.decode(&self.text).ok()?;
        String::from_utf8(bytes).ok()
    }
}

/// Prints the trigger's answer. The exit status says whether the look worked.
pub fn run(probe: &Probe, name: Option<&str>, previous: &str) -> Result<ExitCode> {
    let mut state: State = jobs::parse_trigger_state(previous).map_err(|error| {
        cli::usage(format!(
            "--previous is not a state: {}",
            json::reason(&error)
        ))
    })?;
    let look = probe.look();
    let news = match &look {
        Ok(look) => state.saw(look, probe),
        Err(reason) => {
            warn!("{}", with_name(name, reason));
            state.failed(reason)
        }
    };
    let answer = if news.is_empty() {
        TriggerAnswer::stay_quiet(state)
    } else {
        TriggerAnswer::fire(with_name(name, &news.join("\n")), state)
    };
    print_all([answer])?;
    match look {
        Ok(_) => Ok(ExitCode::SUCCESS),
        Err(_) => Ok(ExitCode::FAILURE),
    }
}
