//! Running other programs.
//!
//! A [`Group`] keeps children from outliving us. [`run`] uses one to run a command within limits.

use std::io::{self, Read};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rustix::process::{Pid, Signal, kill_process_group};

/// One of our programs: the one installed beside this one, or else whichever is on PATH.
pub fn sibling(name: &str) -> PathBuf {
    match std::env::current_exe().map(|me| me.with_file_name(name)) {
        Ok(beside) if beside.is_file() => beside,
        _ => name.into(),
    }
}

/// A process group that cannot outlive us, even if we are killed.
///
/// Its leader waits on a pipe that only we hold, and kills the group when that closes.
pub struct Group {
    leader: Child,
}

impl Group {
    pub fn new() -> Result<Group> {
        let leader = Command::new("/bin/sh")
            .args(["-c", "trap '' TERM; read -r _; kill -s KILL 0"])
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .context("cannot start /bin/sh")?;
        Ok(Group { leader })
    }

    fn id(&self) -> Pid {
        Pid::from_child(&self.leader)
    }

    pub fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        command.process_group(self.id().as_raw_pid()).spawn()
    }

    pub fn holds(&self, process: Pid) -> bool {
        rustix::process::getpgid(Some(process)) == Ok(self.id())
    }

    pub fn signal(&self, signal: Signal) {
        let _ = kill_process_group(self.id(), signal);
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
        let _ = self.leader.wait();
    }
}

pub struct Finished {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

/// Why [`run`] has no result.
#[derive(Debug, thiserror::Error)]
pub enum Unfinished {
    #[error("cannot start {program}: {cause}")]
    CannotStart { program: String, cause: io::Error },
    #[error("{program} timed out after {}", humantime::format_duration(*.limit))]
    TimedOut { program: String, limit: Duration },
}

/// What the three threads that watch a child report, once each.
enum Report {
    Exit(io::Result<ExitStatus>),
    Stdout(Vec<u8>),
    Stderr(Vec<u8>),
}

/// Runs a command to its end, within `limit` and `most` bytes of output. Nothing it started is left.
pub fn run(command: &mut Command, limit: Duration, most: usize) -> Result<Finished> {
    let program = command.get_program().to_string_lossy().into_owned();
    command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let group = Group::new()?;
    let mut child = match group.spawn(command) {
        Ok(child) => child,
        Err(cause) => bail!(Unfinished::CannotStart { program, cause }),
    };

    let (sender, reports) = mpsc::channel();
    let stdout = child.stdout.take().context("no stdout")?;
    let stderr = child.stderr.take().context("no stderr")?;
    read_in_background(stdout, most, Report::Stdout, sender.clone());
    read_in_background(stderr, most, Report::Stderr, sender.clone());
    thread::spawn(move || sender.send(Report::Exit(child.wait())).ok());

    let deadline = Instant::now() + limit;
    let mut status = None;
    let mut stdout = None;
    let mut stderr = None;
    loop {
        match reports.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            Ok(Report::Exit(exit)) => {
                status = Some(exit?);
                // What it left in the background would hold the pipes open.
                group.signal(Signal::KILL);
            }
            Ok(Report::Stdout(bytes) | Report::Stderr(bytes)) if bytes.len() > most => {
                bail!("{program} printed more than {} MiB", most >> 20)
            }
            Ok(Report::Stdout(bytes)) => stdout = Some(bytes),
            Ok(Report::Stderr(bytes)) => stderr = Some(bytes),
            Err(_) => bail!(Unfinished::TimedOut { program, limit }),
        }
        if let (Some(status), Some(stdout), Some(stderr)) = (status, &stdout, &stderr) {
            return Ok(Finished {
                status,
                stdout: String::from_utf8_lossy(stdout).into_owned(),
                stderr: String::from_utf8_lossy(stderr).into_owned(),
            });
        }
    }
}

/// Reports all that comes through a pipe, or else one byte more than `most`.
fn read_in_background(
    pipe: impl Read + Send + 'static,
    most: usize,
    report: fn(Vec<u8>) -> Report,
    sender: Sender<Report>,
) {
    thread::spawn(move || {
        let mut bytes = Vec::new();
        let _ = pipe.take(most as u64 + 1).read_to_end(&mut bytes);
        sender.send(report(bytes)).ok()
    });
}
