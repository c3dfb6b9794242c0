//! Reading the stores through the programs that are made for it.
//!
//! A question is thus answered as it would be in a shell, and the memory that it takes is given back.

use std::io::{BufRead, BufReader};
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context as _, Result, bail, ensure};
use oc::openclaw::Coverage;
use oc::sys::process::{self, Group};
use oc::sys::time::{DAY, MINUTE, Time};
use oc::wire::Record;

use crate::context::Context;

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
    /// Each but the first passes on what the one before it prints.
    children: Vec<Child>,
}

impl Source {
    /// Every listed session, newest first. A collector adds each state that the hosts' sessions
    /// have had in the last day, oldest first.
    pub fn sessions(context: &Context) -> Result<Source> {
        let own = ["list", "--format", "json"];
        Source::start(context, "oc-sessions", &own, "session", Time::now() - DAY)
    }

    pub fn events_since(context: &Context, start: Time) -> Result<Source> {
        let own = ["--all", "--from", &start.to_string()];
        Source::start(context, "oc-tail", &own, "event,session", start)
    }

    /// What `program` prints of this machine, and then the fleet's records of these `types`.
    fn start(
        context: &Context,
        program: &str,
        args: &[&str],
        types: &str,
        since: Time,
    ) -> Result<Source> {
        let mut source = Source {
            group: Group::new()?,
            children: Vec::new(),
        };
        if context.has_openclaw {
            source.add(program, args)?;
        }
        if context.is_collector {
            let since = since.to_string();
            source.add(
                "oc-nats",
                &["replay", "--input", "--type", types, "--from", &since],
            )?;
        }
        Ok(source)
    }

    fn add(&mut self, program: &str, args: &[&str]) -> Result<()> {
        let input = self.records().map_or_else(|_| Stdio::null(), Stdio::from);
        let mut command = command(program, args);
        command.stdin(input).stdout(Stdio::piped());
        let child = self.group.spawn(&mut command);
        self.children
            .push(child.with_context(|| format!("cannot start {program}"))?);
        Ok(())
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
        let last = self.children.last_mut();
        last.and_then(|child| child.stdout.take())
            .context("no stdout")
    }

    fn end(mut self) -> Result<Coverage> {
        let mut coverage = Coverage::Whole;
        for child in &mut self.children {
            if !child.wait()?.success() {
                coverage = Coverage::Partial;
            }
        }
        Ok(coverage)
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
