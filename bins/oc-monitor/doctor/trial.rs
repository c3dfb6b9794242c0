//! Trying the user's own stages on empty input, to find one that fails at once.
//!
//! Only filters are tried, and in a scratch state directory: a source or a sink would do real work.

use std::fs;
use std::process::{Child, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use oc::sys::process::Group;
use oc::text;

use crate::stages::Stage;

/// A sound filter waits for its input. One that cannot start has ended within this.
const TIME_TO_FAIL: Duration = Duration::from_secs(1);
const TIME_TO_END: Duration = Duration::from_secs(3);
const LOOK_EVERY: Duration = Duration::from_millis(20);
/// The exit status of grep when no line matched, which on empty input is no failure.
const NOTHING_MATCHED: i32 = 1;
const LONGEST_COMPLAINT: usize = 300;

/// Fails if the stage ends while its input is still open, or with an error once that is closed.
pub fn run(stage: &Stage) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let complaints = scratch.path().join("stderr");
    let mut command = stage.command();
    command
        .env("OC_STATE_DIR", scratch.path().join("state"))
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(fs::File::create(&complaints)?);
    let group = Group::new()?;
    let mut child = group.spawn(&mut command).context("cannot start /bin/sh")?;
    let Some(status) = failure_of(&mut child)? else {
        return Ok(());
    };

    let name = stage.name();
    let mut problem = format!("{name} ends at once ({status})");
    let said = text::one_line(&String::from_utf8_lossy(&fs::read(complaints)?));
    if !said.is_empty() {
        problem.push_str(&format!(
            ", saying: {}",
            text::cut(&said, LONGEST_COMPLAINT)
        ));
    }
    bail!("{problem}; correct or remove the OC_STAGE setting that runs it")
}

fn failure_of(child: &mut Child) -> Result<Option<ExitStatus>> {
    if let Some(status) = wait(child, TIME_TO_FAIL)? {
        return Ok(Some(status));
    }
    drop(child.stdin.take());
    let status = wait(child, TIME_TO_END)?;
    Ok(status.filter(|status| !status.success() && status.code() != Some(NOTHING_MATCHED)))
}

/// `None` if it is still running after `limit`.
fn wait(child: &mut Child, limit: Duration) -> Result<Option<ExitStatus>> {
    let began = Instant::now();
    loop {
        let status = child.try_wait()?;
        if status.is_some() || began.elapsed() > limit {
            return Ok(status);
        }
        std::thread::sleep(LOOK_EVERY);
    }
}
