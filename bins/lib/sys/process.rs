//! Running other programs.

use std::fmt;
use std::io::{self, Read};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rustix::process::{Pid, Signal, kill_process_group};

/// One of our programs: the one installed beside this one, or else whichever is on PATH.
pub fn sibling(name: &str) -> PathBuf {
    let beside = std::env::current_exe().map(|me| me.with_file_name(name));
    beside
        .ok()
        .filter(|path| path.is_file())
        .unwrap_or_else(|| name.into())
}

/// A word as the shell needs it.
pub fn quote(word: &str) -> String {
    if !word.is_empty()
        && word
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_./:=@,+".contains(c))
    {
        return word.to_owned();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// A process group that cannot outlive us, even if we are killed.
///
/// Its leader waits on a pipe that only we hold, and kills the group when that closes.
pub struct Group(Child);

impl Group {
    pub fn new() -> Result<Group> {
        let mut leader = Command::new("/bin/sh");
        leader
            .args(["-c", "trap '' TERM; read -r _; kill -s KILL 0"])
            .process_group(0)
            .stdin(Stdio::piped());
        Ok(Group(
            leader
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .context("cannot start /bin/sh")?,
        ))
    }

    pub fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        command
            .process_group(Pid::from_child(&self.0).as_raw_pid())
            .spawn()
    }

    pub fn holds(&self, process: Pid) -> bool {
        rustix::process::getpgid(Some(process)) == Ok(Pid::from_child(&self.0))
    }

    pub fn signal(&self, signal: Signal) {
        let _ = kill_process_group(Pid::from_child(&self.0), signal);
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
        let _ = self.0.wait();
    }
}

pub struct Finished {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

/// Why [`run`] has no result.
#[derive(Debug)]
pub enum Unfinished {
    CannotStart { program: String, cause: io::Error },
    TimedOut { program: String, limit: Duration },
}

impl fmt::Display for Unfinished {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Unfinished::CannotStart { program, cause } => {
                write!(f, "cannot start {program}: {cause}")
            }
            Unfinished::TimedOut { program, limit } => {
                write!(
                    f,
                    "{program} timed out after {}",
                    humantime::format_duration(*limit)
                )
            }
        }
    }
}

impl std::error::Error for Unfinished {}

/// Runs a command to its end, within `limit` and `most` bytes of output. Nothing it started is left.
pub fn run(command: &mut Command, limit: Duration, most: usize) -> Result<Finished> {
    enum News {
        Exit(io::Result<ExitStatus>),
        Output(usize, Vec<u8>),
    }
    let name = command.get_program().to_string_lossy().into_owned();
    let group = Group::new()?;
    let mut child = group
        .spawn(
            command
                .stdin(Stdio::null())
                .stdout(Stdio::piped())
                .stderr(Stdio::piped()),
        )
        .map_err(|cause| Unfinished::CannotStart {
            program: name.clone(),
            cause,
        })?;
    let (tell, news) = mpsc::channel();
    let pipes: [Box<dyn Read + Send>; 2] = [
        Box::new(child.stdout.take().context("no stdout")?),
        Box::new(child.stderr.take().context("no stderr")?),
    ];
    for (stream, pipe) in pipes.into_iter().enumerate() {
        let tell = tell.clone();
        thread::spawn(move || {
            let mut bytes = Vec::new();
            let _ = pipe.take(most as u64 + 1).read_to_end(&mut bytes);
            tell.send(News::Output(stream, bytes)).ok()
        });
    }
    thread::spawn(move || tell.send(News::Exit(child.wait())).ok());
    let (deadline, mut status, mut output) =
        (Instant::now() + limit, None, [String::new(), String::new()]);
    for _ in 0..3 {
        match news.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            Ok(News::Exit(exit)) => {
                status = Some(exit?);
                // What it left in the background would hold the pipes open.
                group.signal(Signal::KILL);
            }
            Ok(News::Output(_, bytes)) if bytes.len() > most => {
                bail!("{name} printed more than {} MiB", most >> 20)
            }
            Ok(News::Output(stream, bytes)) => {
                output[stream] = String::from_utf8_lossy(&bytes).into_owned()
            }
            Err(_) => bail!(Unfinished::TimedOut {
                program: name,
                limit
            }),
        }
    }
    let [stdout, stderr] = output;
    Ok(Finished {
        status: status.context("no exit status")?,
        stdout,
        stderr,
    })
}
