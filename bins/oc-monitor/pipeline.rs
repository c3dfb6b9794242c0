//! Child processes joined by pipes, in a group that cannot outlive us.
//!
//! A [`Launcher`] starts stages as a [`Pipeline`], and passes on their complaints. The pipeline
//! collects an [`End`] for each stage, in the order in which they end.

use std::io::Read;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use oc::sys::cli;
use oc::sys::lines::Lines;
use oc::sys::process::Group;
use oc::sys::time::HOUR;
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::SIGPIPE;

use crate::complaints::{self, Complaints};
use crate::console::say_on_stderr;
use crate::stages::Stage;

const LONGEST_COMPLAINT: usize = 4096;
/// Something that a stage left running may hold its standard error open, so this wait has an end.
const TIME_FOR_LAST_COMPLAINT: Duration = Duration::from_millis(200);
const TIME_FOR_SOURCE_TO_STOP: Duration = Duration::from_secs(3);
const TIME_TO_DIE: Duration = Duration::from_secs(5);

const WRONG_USAGE: i32 = 2;
const NEEDS_OPERATOR: i32 = cli::NEEDS_OPERATOR as i32;
/// The shell's exit statuses for a command that it cannot run.
const NOT_EXECUTABLE: i32 = 126;
const NOT_FOUND: i32 = 127;
/// The shell adds this to the number of the signal that killed its command.
const KILLED_BY: i32 = 128;

/// How a stage ended.
pub struct End {
    /// The stage's place in the pipeline, from 0.
    index: usize,
    name: String,
    status: Option<ExitStatus>,
    /// The line on its standard error that best says why.
    last_complaint: String,
}

impl End {
    pub fn is_of_source(&self) -> bool {
        self.index == 0
    }

    /// Whether our sink has given up on its chat, or on the settings for it.
    pub fn is_refusal_by_chat(&self) -> bool {
        matches!(self.name.as_str(), "oc-tg" | "oc-post") && self.needs_operator()
    }

    pub fn failed(&self) -> bool {
        self.status.is_none_or(|status| !status.success())
    }

    /// Whether starting the stage again would only fail again.
    pub fn needs_operator(&self) -> bool {
        matches!(
            self.exit_code(),
            Some(WRONG_USAGE | NEEDS_OPERATOR | NOT_EXECUTABLE | NOT_FOUND)
        )
    }

    /// The stage's own words if it gave up, or else how it ended.
    pub fn describe(&self) -> String {
        let gave_up = self.exit_code().is_some_and(|code| code != 0);
        if gave_up && self.last_complaint.starts_with(complaints::OUR_PREFIX) {
            return self.last_complaint.clone();
        }
        if gave_up && !self.last_complaint.is_empty() {
            return format!("{} failed: {}", self.name, self.last_complaint);
        }
        match self.status {
            Some(status) => format!("{} ended ({status})", self.name),
            None => format!("{} ended (unknown)", self.name),
        }
    }

    fn lost_its_reader(&self) -> bool {
        let signal = self.status.and_then(|status| status.signal());
        signal == Some(SIGPIPE) || self.exit_code() == Some(KILLED_BY + SIGPIPE)
    }

    fn exit_code(&self) -> Option<i32> {
        self.status?.code()
    }
}

#[derive(Clone)]
pub struct Launcher {
    log: Arc<dyn Fn(&str) + Send + Sync>,
    on_end: Arc<dyn Fn() + Send + Sync>,
}

impl Launcher {
    /// `log` gets each line of the stages' standard error, and `on_end` is called as each one ends.
    pub fn new(
        log: impl Fn(&str) + Send + Sync + 'static,
        on_end: impl Fn() + Send + Sync + 'static,
    ) -> Launcher {
        Launcher {
            log: Arc::new(log),
            on_end: Arc::new(on_end),
        }
    }

    /// A launcher that puts `label` before each line that it logs.
    pub fn labelled(&self, label: String) -> Launcher {
        let log = self.log.clone();
        Launcher {
            log: Arc::new(move |line| log(&format!("{label}: {line}"))),
            on_end: self.on_end.clone(),
        }
    }

    pub fn log(&self, line: &str) {
        (self.log)(line);
    }

    /// Starts a pipeline whose output nobody reads.
    pub fn start(&self, stages: &[Stage]) -> Result<Pipeline> {
        self.start_with(stages, Stdio::null, |_| ())
    }

    /// As [`Launcher::start`], but `prepare` may change each command before it starts.
    pub fn start_prepared(
        &self,
        stages: &[Stage],
        prepare: impl Fn(&mut Command),
    ) -> Result<Pipeline> {
        self.start_with(stages, Stdio::null, prepare)
    }

    fn start_with(
        &self,
        stages: &[Stage],
        output: fn() -> Stdio,
        prepare: impl Fn(&mut Command),
    ) -> Result<Pipeline> {
        let group = Group::new()?;
        let (end_sender, end_receiver) = mpsc::channel();
        let mut source = None;
        let mut input = Stdio::null();
        for (index, stage) in stages.iter().enumerate() {
            let is_last = index + 1 == stages.len();
            let mut command = stage.command();
            prepare(&mut command);
            command
                .stdin(input)
                .stdout(if is_last { output() } else { Stdio::piped() })
                .stderr(Stdio::piped());
            let name = stage.name();
            let mut child = group.spawn(&mut command).map_err(|error| {
                anyhow!("cannot start {name}: {error}: install it beside oc-monitor")
            })?;
            input = child.stdout.take().map_or_else(Stdio::null, Stdio::from);
            source.get_or_insert(Pid::from_child(&child));
            self.watch(child, index, name.to_owned(), end_sender.clone())?;
        }
        Ok(Pipeline {
            group: Some(group),
            source,
            end_receiver,
            stage_count: stages.len(),
            ends: Vec::new(),
        })
    }

    /// Starts one thread that logs a stage's complaints, and one that reports its end.
    fn watch(&self, mut child: Child, index: usize, name: String, ends: Sender<End>) -> Result<()> {
        let stderr = child.stderr.take().context("no stderr")?;
        let (complaint_sender, complaint_receiver) = mpsc::channel();
        let launcher = self.clone();
        thread::spawn(move || {
            let last_complaint = launcher.log_all(stderr);
            let _ = complaint_sender.send(last_complaint);
        });
        let on_end = self.on_end.clone();
        thread::spawn(move || {
            let status = child.wait().ok();
            let last_complaint = complaint_receiver
                .recv_timeout(TIME_FOR_LAST_COMPLAINT)
                .unwrap_or_default();
            let _ = ends.send(End {
                index,
                name,
                status,
                last_complaint,
            });
            on_end();
        });
        Ok(())
    }

    /// Logs each line, and returns the one that best says what went wrong.
    fn log_all(&self, stderr: impl Read) -> String {
        let mut lines = Lines::new(stderr, LONGEST_COMPLAINT);
        let mut complaints = Complaints::default();
        while lines.fill().unwrap_or(false) {
            while let Some(line) = lines.take() {
                let bytes = line.bytes.unwrap_or(b"(a very long line)");
                let text = String::from_utf8_lossy(bytes);
                self.log(&text);
                complaints.push(&text, Instant::now());
            }
        }
        complaints.reason()
    }
}

pub struct Pipeline {
    /// Dropping the group kills every process in it.
    group: Option<Group>,
    /// The first stage.
    source: Option<Pid>,
    end_receiver: Receiver<End>,
    stage_count: usize,
    ends: Vec<End>,
}

impl Pipeline {
    /// The ends that [`Pipeline::wait`] has heard of.
    pub fn ends(&self) -> &[End] {
        &self.ends
    }

    /// The end that best explains the others so far. A stage that lost its reader is not to blame.
    pub fn culprit(&self) -> Option<&End> {
        let is_to_blame = |end: &&End| end.failed() && !end.lost_its_reader();
        self.ends.iter().find(is_to_blame).or(self.ends.first())
    }

    pub fn has_ended(&mut self) -> bool {
        self.wait(Duration::ZERO)
    }

    /// Waits up to `limit` for every stage to end. Returns whether they have.
    pub fn wait(&mut self, limit: Duration) -> bool {
        let deadline = Instant::now() + limit;
        while self.ends.len() < self.stage_count {
            let left = deadline.saturating_duration_since(Instant::now());
            match self.end_receiver.recv_timeout(left) {
                Ok(end) => self.ends.push(end),
                Err(_) => return false,
            }
        }
        true
    }

    /// Stops the source, gives the rest `limit` to pass on what they have, then kills them.
    pub fn drain(&mut self, limit: Duration) {
        self.wait(Duration::ZERO);
        if let Some(source) = self.living_source() {
            let _ = kill_process(source, Signal::TERM);
            let all_ended = self.wait(limit.min(TIME_FOR_SOURCE_TO_STOP));
            if !all_ended && let Some(source) = self.living_source() {
                let _ = kill_process(source, Signal::KILL);
            }
        }
        self.wait(limit);
        self.kill();
    }

    /// Kills the stages, and reaps them.
    pub fn kill(&mut self) {
        self.group = None;
        self.wait(TIME_TO_DIE);
    }

    /// Process ids are used again, so the source's is safe to signal only while it is in our group.
    fn living_source(&self) -> Option<Pid> {
        let group = self.group.as_ref()?;
        self.source.filter(|source| group.holds(*source))
    }
}

/// Runs a pipeline to its end, with its complaints on our standard error.
///
/// `output` is for the last stage, and `prepare` may change each command before it starts.
pub fn run_to_end(
    stages: &[Stage],
    output: fn() -> Stdio,
    prepare: impl Fn(&mut Command),
) -> Result<()> {
    let launcher = Launcher::new(say_on_stderr, || ());
    let mut pipeline = launcher.start_with(stages, output, prepare)?;
    while !pipeline.wait(HOUR) {}
    if let Some(failure) = pipeline.ends.iter().find(|end| end.failed()) {
        bail!("{} failed", failure.name);
    }
    Ok(())
}
