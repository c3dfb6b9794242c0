//! One command of a pipeline: one of our programs, or a line for the shell.

use std::ffi::OsString;
use std::process::Command;

use anyhow::Result;
use oc::sys::{cli, process};

#[derive(Clone, PartialEq)]
pub enum Stage {
    /// One of our programs, run without a shell.
    Ours {
        program: &'static str,
        args: Vec<String>,
    },
    /// A line for the shell.
    Shell(String),
}

impl Stage {
    pub fn ours(program: &'static str, args: &[&str]) -> Stage {
        let args = args.iter().map(|arg| arg.to_string()).collect();
        Stage::Ours { program, args }
    }

    /// A source that prints one record.
    pub fn printing(record: &impl serde::Serialize) -> Result<Stage> {
        let json = serde_json::to_string(record)?;
        let word = shlex::try_quote(&json)?;
        Ok(Stage::Shell(format!("printf '%s\\n' {word}")))
    }

    /// A source that prints what this one does, and then what `next` does.
    pub fn followed_by(&self, next: &Stage) -> Result<Stage> {
        let line = format!("{}; exec {}", self.shell_line()?, next.shell_line()?);
        Ok(Stage::Shell(line))
    }

    /// The stage as it can be written between two `|`.
    pub fn shell_line(&self) -> Result<String> {
        match self {
            Stage::Ours { program, args } => {
                let mut words = vec![*program];
                words.extend(args.iter().map(String::as_str));
                Ok(shlex::try_join(words)?)
            }
            // A list of commands or a comment would reach into the next stage.
            Stage::Shell(line) if is_list(line) || line.contains('#') => {
                Ok(format!("sh -c {}", shlex::try_quote(line)?))
            }
            Stage::Shell(line) => Ok(line.clone()),
        }
    }

    /// The program alone, since the user's arguments may hold a secret.
    pub fn name(&self) -> &str {
        match self {
            Stage::Ours { program, .. } => program,
            Stage::Shell(line) => program_of(line).unwrap_or("sh"),
        }
    }

    pub fn command(&self) -> Command {
        let mut command = match self {
            Stage::Ours { program, args } => {
                let mut command = Command::new(process::sibling(program));
                command.args(args);
                command
            }
            Stage::Shell(line) => {
                let mut command = Command::new("/bin/sh");
                command.args(["-c", line]);
                command.env("PATH", path_with_our_programs());
                command
            }
        };
        // That program then tells us, by its exit status, whether a restart could help.
        if let Some(program) = self.last_program() {
            command.env(cli::SUPERVISED, program);
        }
        command
    }

    /// The program whose exit status is the stage's own. `None` if the user's line may read it first.
    fn last_program(&self) -> Option<&str> {
        match self {
            Stage::Ours { program, .. } => Some(program),
            Stage::Shell(line) if is_list(line) || line.contains('\n') => None,
            Stage::Shell(line) => program_of(line.rsplit('|').next()?),
        }
    }
}

/// Whether a line may join commands by something other than a pipe.
fn is_list(line: &str) -> bool {
    line.contains([';', '&']) || line.contains("||")
}

/// The first word of a command that does not set a variable.
fn program_of(command: &str) -> Option<&str> {
    for quote in ['"', '\''] {
        if let Some(quoted) = command.trim_start().strip_prefix(quote) {
            return quoted.split(quote).next();
        }
    }
    command.split_whitespace().find(|word| !word.contains('='))
}

/// `PATH` with our own directory first, since a service's may lack it.
fn path_with_our_programs() -> OsString {
    let path = std::env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
    let mut dirs = Vec::new();
    if let Some(ours) = process::sibling("oc-tail").parent()
        && ours.is_absolute()
    {
        dirs.push(ours.to_owned());
    }
    dirs.extend(std::env::split_paths(&path));
    std::env::join_paths(dirs).unwrap_or(path)
}
