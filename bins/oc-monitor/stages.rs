//! Which commands make up each pipeline.

use std::process::Command;

use oc::config::settings::Settings;
use oc::sys::process;
use oc::sys::time::Time;

/// The name under which the monitor's stages keep their positions and memory.
pub const NAME: &str = "monitor";

#[derive(Clone)]
pub enum Stage {
    Ours(Vec<String>),
    /// The user's, for the shell.
    Custom(String),
}

impl Stage {
    pub fn ours(words: &[&str]) -> Stage {
        Stage::Ours(words.iter().map(|word| (*word).to_owned()).collect())
    }

    /// A source that prints one record.
    pub fn printing(record: &impl serde::Serialize) -> serde_json::Result<Stage> {
        Ok(Stage::Custom(format!(
            "printf '%s\\n' {}",
            process::quote(&serde_json::to_string(record)?)
        )))
    }

    /// A source that prints what this one does, and then what `next` does.
    pub fn followed_by(&self, next: &Stage) -> Stage {
        Stage::Custom(format!("{}; exec {}", self.line(), next.line()))
    }

    pub fn line(&self) -> String {
        match self {
            Stage::Ours(words) => words
                .iter()
                .map(|word| process::quote(word))
                .collect::<Vec<_>>()
                .join(" "),
            Stage::Custom(line) if line.contains([';', '&', '#']) || line.contains("||") => {
                format!("sh -c {}", process::quote(line))
            }
            Stage::Custom(line) => line.clone(),
        }
    }

    /// The program alone, since the user's arguments may hold a secret.
    pub fn name(&self) -> &str {
        match self {
            Stage::Ours(words) => &words[0],
            Stage::Custom(line) => line
                .split_whitespace()
                .find(|word| !word.contains('='))
                .unwrap_or("sh"),
        }
    }

    /// The program whose exit status is the stage's own. `None` if a script of the user's may read it first.
    fn last_program(&self) -> Option<&str> {
        match self {
            Stage::Ours(words) => Some(&words[0]),
            Stage::Custom(line) if line.contains([';', '&', '\n']) || line.contains("||") => None,
            Stage::Custom(line) => {
                let last_command = line.rsplit('|').next()?;
                last_command
                    .split_whitespace()
                    .find(|word| !word.contains('='))
            }
        }
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(if let Stage::Ours(words) = self {
            process::sibling(&words[0])
        } else {
            "/bin/sh".into()
        });
        match self {
            Stage::Ours(words) => command.args(&words[1..]),
            Stage::Custom(line) => {
                // A service's PATH may lack our own directory.
                let ours = process::sibling("oc-tail")
                    .parent()
                    .map(std::path::Path::to_owned)
                    .filter(|dir| dir.is_absolute());
                let path = std::env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
                let path =
                    std::env::join_paths(ours.into_iter().chain(std::env::split_paths(&path)))
                        .unwrap_or(path);
                command.args(["-c", line]).env("PATH", path)
            }
        };
        if let Some(program) = self.last_program() {
            command.env(oc::sys::cli::SUPERVISED, program);
        }
        command
    }
}

/// The stage that a setting names, or else ours. `off` leaves out one that can be done without.
fn chosen(settings: &Settings, setting: &str, ours: &[&str]) -> Option<Stage> {
    match settings.get(setting) {
        Some(line)
            if line.eq_ignore_ascii_case("off")
                && matches!(setting, "OC_STAGE_HEALTH" | "OC_STAGE_FILTER") =>
        {
            None
        }
        Some(line) => Some(Stage::Custom(line)),
        None => (!ours.is_empty()).then(|| Stage::ours(ours)),
    }
}

/// From events and notices to ops.
pub fn wording(settings: &Settings) -> impl Iterator<Item = Stage> {
    [
        chosen(settings, "OC_STAGE_FILTER", &[]),
        chosen(settings, "OC_STAGE_FMT", &["oc-fmt"]),
        chosen(settings, "OC_STAGE_MERGE", &["oc-merge"]),
    ]
    .into_iter()
    .flatten()
}

/// `sources`, and the stages that take their records to the chat.
pub fn to_chat(settings: &Settings, sources: impl IntoIterator<Item = Stage>) -> Vec<Stage> {
    sources
        .into_iter()
        .chain(wording(settings))
        .chain(chosen(settings, "OC_STAGE_TG", &["oc-tg"]))
        .collect()
}

/// `resume_from` is where to begin if the ledger has no positions.
pub fn feed(settings: &Settings, resume_from: Option<Time>) -> Vec<Stage> {
    let resume_from = resume_from.map(|time| time.to_string());
    let mut our_tail = vec!["oc-tail", "--ack", "--name", NAME];
    if let Some(time) = &resume_from {
        our_tail.extend(["--from", time]);
    }
    let tail = chosen(settings, "OC_STAGE_TAIL", &our_tail);
    to_chat(
        settings,
        tail.into_iter().chain(chosen(
            settings,
            "OC_STAGE_HEALTH",
            &["oc-health", "--ack", "--name", NAME],
        )),
    )
}
