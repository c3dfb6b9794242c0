//! Reading the stores through the programs that are made for it.
//!
//! A question is thus answered as it would be in a shell, and the memory that it takes is given back.

use std::io::{BufRead, BufReader};
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use oc::openclaw::Coverage;
use oc::sys::process::{self, Group};
use oc::sys::time::{MINUTE, Time};
use oc::wire::Record;

const LONGEST_OUTPUT: usize = 16 << 20;

fn command(program: &str, args: &[&str]) -> Command {
    let mut command = Command::new(process::sibling(program));
    command.args(args);
    command
}

/// What a program prints. If it fails, its complaint is the error.
pub fn output(program: &str, args: &[&str]) -> Result<String> {
    let done = process::run(&mut command(program, args), MINUTE, LONGEST_OUTPUT)?;
    if !done.status.success() && done.stdout.is_empty() {
        let complaint = done.stderr.lines().next().unwrap_or("it failed");
        bail!("{}", complaint.trim_start_matches(&format!("{program}: ")));
    }
    Ok(done.stdout)
}

/// A program that prints records. It does not outlive us, and its complaints go where ours do.
pub struct Source {
    group: Group,
    child: Child,
}

impl Source {
    /// Every listed session, newest first.
    pub fn sessions() -> Result<Source> {
        Source::start("oc-sessions", &["list", "--format", "json"])
    }

    pub fn events_since(start: Time) -> Result<Source> {
        Source::start("oc-tail", &["--all", "--from", &start.to_string()])
    }

    fn start(program: &str, args: &[&str]) -> Result<Source> {
        let group = Group::new()?;
        let child = group
            .spawn(
                command(program, args)
                    .stdin(Stdio::null())
                    .stdout(Stdio::piped()),
            )
            .with_context(|| format!("cannot start {program}"))?;
        Ok(Source { group, child })
    }

    pub fn each(mut self, mut visit: impl FnMut(&Record)) -> Result<Coverage> {
        for (line, number) in BufReader::new(self.records()?).lines().zip(1..) {
            visit(&Record::new(&line?, number));
        }
        self.end()
    }

    /// Pipes the records into another program, and returns what that prints.
    pub fn through(mut self, program: &str, args: &[&str]) -> Result<Filtered> {
        let mut filter = command(program, args);
        filter.stdin(self.records()?).stdout(Stdio::piped());
        let child = self.group.spawn(&mut filter);
        // The source would never learn of the filter's end while we held the pipe open too.
        drop(filter);
        let done = child.and_then(Child::wait_with_output);
        let done = done.with_context(|| format!("cannot run {program}"))?;
        let coverage = self.end()?;
        ensure!(done.status.success(), "{program} failed: the log says why");
        Ok(Filtered {
            text: String::from_utf8_lossy(&done.stdout).into_owned(),
            coverage,
        })
    }

    fn records(&mut self) -> Result<ChildStdout> {
        self.child.stdout.take().context("no stdout")
    }

    fn end(mut self) -> Result<Coverage> {
        if self.child.wait()?.success() {
            Ok(Coverage::Whole)
        } else {
            Ok(Coverage::Partial)
        }
    }
}

pub struct Filtered {
    pub text: String,
    pub coverage: Coverage,
}

/// A line for the end of an answer that rests on what could be read.
pub fn caveat(coverage: Coverage) -> &'static str {
    match coverage {
        Coverage::Whole => "",
        Coverage::Partial => "\n⚠️ A store could not be read: `oc-monitor doctor` says why.",
    }
}
