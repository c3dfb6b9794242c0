//! How every program starts, complains and ends.
//!
//! A program's `main` calls [`main`], which prints the error that ends it. The error's type, such as
//! [`Usage`] or [`Transient`], decides the exit status.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::process::{self, ExitCode};
use std::sync::OnceLock;

use anyhow::{Error, Result};
use rustix::event::{PollFd, PollFlags, poll};

use super::terminal;

static PROGRAM: OnceLock<&'static str> = OnceLock::new();

/// Prints one line on stderr, after the program's name.
#[macro_export]
macro_rules! warn {
    ($($arg:tt)*) => { $crate::sys::cli::complain(&format!($($arg)*)) };
}

/// What [`warn!`] calls.
pub fn complain(message: &str) {
    // Outside a program, this is a test, and its harness captures only the macro.
    let Some(program) = PROGRAM.get() else {
        eprintln!("{message}");
        return;
    };
    let line = format!("{program}: {}\n", terminal::without_controls(message));
    // One write, so that the stages of a pipeline do not interleave their lines.
    let _ = io::stderr().write_all(line.as_bytes());
}

/// A mistake on the command line: exit status 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}; try --help")]
pub struct Usage(String);

pub fn usage(message: impl Display) -> Error {
    Usage(message.to_string()).into()
}

/// A failure that may pass by itself, such as a full disk, so that a supervisor should try again.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Transient(pub String);

/// `oc-monitor` sets this variable to the name of a program whose exit status only it will see.
pub const SUPERVISED: &str = "OC_SUPERVISED";

/// The exit status, in place of 1, of a supervised program that would only fail again. It is
/// `EX_CONFIG` in sysexits(3).
pub const NEEDS_OPERATOR: u8 = 78;

fn exit_status(program: &str, error: &Error) -> u8 {
    let is_supervised = std::env::var_os(SUPERVISED).is_some_and(|name| name == program);
    if error.is::<Usage>() {
        2
    } else if is_supervised && !error.is::<Transient>() {
        NEEDS_OPERATOR
    } else {
        1
    }
}

/// Runs a program and turns its result into an exit status. A closed pipe is success.
pub fn main(program: &'static str, run: impl FnOnce() -> Result<ExitCode>) -> ExitCode {
    PROGRAM.get_or_init(|| program);
    match run() {
        Ok(status) => status,
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            warn!("{error:#}");
            ExitCode::from(exit_status(program, &error))
        }
    }
}

/// Whether a write failed because the next stage has gone, as `head` does.
pub fn is_closed_pipe(error: &Error) -> bool {
    error
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// Parses the command line, or answers `--completions SHELL`.
pub fn parse<T: clap::Parser>() -> T {
    let args: Vec<_> = std::env::args_os().collect();
    if let [_, flag, shell] = &args[..]
        && flag == "--completions"
        && let Ok(shell) = shell.to_string_lossy().parse::<clap_complete::Shell>()
    {
        let mut command = T::command();
        let name = command.get_name().to_owned();
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut command, name, &mut script);
        let _ = io::stdout().write_all(&script);
        process::exit(0);
    }
    T::parse_from(args)
}

/// Prints help or a version, and ends the program.
pub fn answer(text: &str) -> ! {
    let _ = writeln!(io::stdout(), "{}", text.trim_end());
    process::exit(0)
}

/// Ends the program as soon as nobody reads its output, even while it has nothing to write.
pub fn exit_when_unread() {
    std::thread::spawn(|| {
        let stdout = io::stdout();
        // macOS reports a closed pipe only if asked for some event; a pipe never has this one.
        let mut fds = [PollFd::new(&stdout, PollFlags::RDBAND)];
        while poll(&mut fds, None) == Err(rustix::io::Errno::INTR) {}
        if fds[0].revents().intersects(PollFlags::ERR | PollFlags::HUP) {
            process::exit(0);
        }
    });
}

/// The exit statuses that a monitoring system expects of a plugin.
#[derive(Clone, Copy)]
pub enum CheckStatus {
    Fine = 0,
    Warning = 1,
    Critical = 2,
    /// Something could not be checked.
    Unknown = 3,
}

impl CheckStatus {
    /// An error must not end in the usual status 1, which to a monitoring system means a warning.
    pub fn exit_code(checked: Result<CheckStatus>) -> ExitCode {
        let status = checked.unwrap_or_else(|error| {
            warn!("{error:#}");
            CheckStatus::Unknown
        });
        ExitCode::from(status as u8)
    }
}

/// How a listing is printed.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Table,
    Json,
}

impl Format {
    /// The choice made, or else a table on a terminal and records in a pipe.
    pub fn or_by_stdout(choice: Option<Format>) -> Format {
        match choice {
            Some(format) => format,
            None if io::stdout().is_terminal() => Format::Table,
            None => Format::Json,
        }
    }
}
