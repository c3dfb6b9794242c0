//! What OpenClaw's scheduled jobs expect from a command that they run.
//!
//! A job with a *command payload* delivers whatever the command prints. A job with a *trigger
//! script* starts its turn only if the script's [`TriggerAnswer`] says so.

use serde::Serialize;
use serde::de::DeserializeOwned;

/// What a command payload prints so that nothing is delivered.
pub const NOTHING_TO_DELIVER: &str = "NO_REPLY";

/// The most bytes of JSON that OpenClaw keeps as a trigger's state.
pub const TRIGGER_STATE_LIMIT: usize = 16 << 10;

/// What a trigger script returns.
///
/// OpenClaw saves the state of a trigger that fired only if its turn succeeds, so after a failed
/// turn the same change fires again.
#[derive(Serialize)]
pub struct TriggerAnswer<State> {
    fire: bool,
    message: String,
    state: State,
}

impl<State> TriggerAnswer<State> {
    /// Starts the job's turn, and adds `message` to its prompt.
    pub fn fire(message: String, state: State) -> Self {
        TriggerAnswer {
            fire: true,
            message,
            state,
        }
    }

    /// Starts no turn.
    pub fn stay_quiet(state: State) -> Self {
        TriggerAnswer {
            fire: false,
            message: String::new(),
            state,
        }
    }
}

/// Parses the state that a trigger script hands on. The script is JavaScript, so on its first run
/// the state arrives as `null` or `undefined`.
pub fn parse_trigger_state<State: Default + DeserializeOwned>(
    text: &str,
) -> serde_json::Result<State> {
    match text.trim() {
        "" | "null" | "undefined" => Ok(State::default()),
        json => serde_json::from_str(json),
    }
}
