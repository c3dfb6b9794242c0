//! Child processes joined by pipes, in a group that cannot outlive us.

use std::io::{self, Read};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use oc::sys::lines::Lines;
use oc::sys::process::Group;
use rustix::process::{Pid, Signal, kill_process};

use crate::stages::Stage;

/// How a stage ended.
pub struct End {
    pub stage: usize,
    pub status: Option<ExitStatus>,
    /// The last line on its standard error.
    pub said: String,
}

impl End {
    pub fn failed(&self) -> bool {
        self.status.is_none_or(|status| !status.success())
    }

    pub fn describe(&self, stages: &[Stage]) -> String {
        let how = format!(
            "{} ended ({})",
            stages[self.stage].name(),
            self.status
                .map_or("unknown".into(), |status| status.to_string())
        );
        if self
            .status
            .is_some_and(|status| status.code().is_some_and(|code| code != 0))
            && !self.said.is_empty()
        {
            self.said.clone()
        } else {
            how
        }
    }
}

pub struct Pipeline {
    group: Option<Group>,
    source: Option<Pid>,
    news: Receiver<End>,
    running: usize,
    pub ends: Vec<End>,
}

pub type Tell = Arc<dyn Fn(&str) + Send + Sync>;

/// Starts the supervisor's pipelines, whose output nobody reads.
pub struct Launcher {
    pub tell: Tell,
    pub ended: Arc<dyn Fn() + Send + Sync>,
}

impl Launcher {
    pub fn start(&self, stages: &[Stage]) -> Result<Pipeline> {
        Pipeline::start(
            stages,
            Stdio::null(),
            |_| (),
            self.tell.clone(),
            self.ended.clone(),
        )
    }
}

fn relay(stderr: impl Read, tell: &Tell) -> String {
    let (mut lines, mut last) = (Lines::new(stderr, 4096), String::new());
    while lines.fill().unwrap_or(false) {
        while let Some(line) = lines.take() {
            last =
                String::from_utf8_lossy(line.bytes.unwrap_or(b"(a very long line)")).into_owned();
            tell(&last);
        }
    }
    last
}

impl Pipeline {
    /// `tell` gets each line of the stages' standard error, and `ended` is called as each stage ends.
    pub fn start(
        stages: &[Stage],
        out: Stdio,
        prepare: impl Fn(&mut Command),
        tell: Tell,
        ended: Arc<dyn Fn() + Send + Sync>,
    ) -> Result<Pipeline> {
        let (group, (report, news)) = (Group::new()?, mpsc::channel());
        let (mut input, mut out, mut source) = (Stdio::null(), Some(out), None);
        for (at, stage) in stages.iter().enumerate() {
            let mut command = stage.command();
            prepare(&mut command);
            let output = out
                .take_if(|_| at + 1 == stages.len())
                .unwrap_or_else(Stdio::piped);
            let spawned = group.spawn(command.stdin(input).stdout(output).stderr(Stdio::piped()));
            let mut child = spawned.map_err(|error| {
                anyhow!(
                    "cannot start {}: {error}: install it beside oc-monitor",
                    stage.name()
                )
            })?;
            input = child.stdout.take().map_or_else(Stdio::null, Stdio::from);
            source = source.or(Some(Pid::from_child(&child)));
            let (stderr, tell, report, ended) = (
                child.stderr.take().context("no stderr")?,
                tell.clone(),
                report.clone(),
                ended.clone(),
            );
            let (last, heard) = mpsc::channel();
            thread::spawn(move || last.send(relay(stderr, &tell)).ok());
            thread::spawn(move || {
                let status = child.wait().ok();
                // Something that it left running may hold its standard error open.
                let said = heard
                    .recv_timeout(Duration::from_millis(200))
                    .unwrap_or_default();
                report
                    .send(End {
                        stage: at,
                        status,
                        said,
                    })
                    .ok();
                ended();
            });
        }
        Ok(Pipeline {
            group: Some(group),
            source,
            news,
            running: stages.len(),
            ends: Vec::new(),
        })
    }

    /// Waits up to `limit` for every stage to end. Returns whether they have.
    pub fn wait(&mut self, limit: Duration) -> bool {
        let deadline = Instant::now() + limit;
        while self.running > 0
            && let Ok(end) = self
                .news
                .recv_timeout(deadline.saturating_duration_since(Instant::now()))
        {
            self.running -= 1;
            self.ends.push(end);
        }
        self.running == 0
    }

    /// Stops the source, gives the rest `limit` to pass on what they have, then kills and reaps them.
    pub fn drain(&mut self, limit: Duration) {
        self.wait(Duration::ZERO);
        // Only while the number is still in our group can it be nobody else's.
        if let Some(source) = self.source.filter(|source| {
            self.group
                .as_ref()
                .is_some_and(|group| group.holds(*source))
        }) {
            let _ = kill_process(source, Signal::TERM);
            if !self.wait(limit.min(Duration::from_secs(3)))
                && self.group.as_ref().is_some_and(|group| group.holds(source))
            {
                let _ = kill_process(source, Signal::KILL);
            }
        }
        self.wait(limit);
        self.kill();
    }

    /// Kills the stages, and reaps them.
    pub fn kill(&mut self) {
        self.group = None;
        self.wait(Duration::from_secs(5));
    }
}

/// Runs a pipeline to its end, with its complaints on our standard error.
pub fn show(stages: &[Stage], out: Stdio, prepare: impl Fn(&mut Command)) -> Result<()> {
    let tell: Tell = Arc::new(|line| {
        drop(io::Write::write_all(
            &mut io::stderr(),
            format!("{line}\n").as_bytes(),
        ))
    });
    let mut pipeline = Pipeline::start(stages, out, prepare, tell, Arc::new(|| ()))?;
    while !pipeline.wait(oc::sys::time::HOUR) {}
    pipeline
        .ends
        .iter()
        .find(|end| end.failed())
        .map_or(Ok(()), |end| {
            Err(anyhow!("{} failed", stages[end.stage].name()))
        })
}
