//! `stop`: ending one session's run, or every run.

use anyhow::{Result, bail};
use oc::openclaw::gateway::control::{OpenClaw, StopOrder, Stopped};
use oc::sys::time::Time;
use oc::wire::{Command, Notice};

use super::INTERRUPTED;
use crate::context::Context;
use crate::{order, rules, target};

pub fn stop(context: &Context, command: &Command) -> Result<Notice> {
    if order::stops_all(command) {
        let stopped = OpenClaw::stop_everything(&context.settings, command.as_of)?;
        return Ok(Notice::new("Stop all", sentence(command, &stopped)));
    }
    let wanted = order::session(command)?;
    let listed = target::on_gateway(context, wanted)?;
    let order = StopOrder {
        key: wanted.key.as_deref(),
        as_of: command.as_of,
    };
    let stopped = listed.openclaw.stop(&listed.live, order)?;
    let text = sentence(command, &stopped);
    Ok(context.notice_under(&listed.live.session, text))
}

/// A fresh order is seen through, but only for the runs that there were when it began.
pub fn recover(context: &Context, command: &Command, began: Time) -> Result<Notice> {
    let resumed = Command {
        ts: Some(command.ts.unwrap_or(began)),
        as_of: Some(command.as_of.unwrap_or(began)),
        ..command.clone()
    };
    if rules::check_age(&resumed, Time::now()).is_ok() {
        return stop(context, &resumed);
    }
    let runs = if order::stops_all(command) {
        OpenClaw::inherited(&context.settings)?.runs()?
    } else {
        let listed = target::on_gateway(context, order::session(command)?)?;
        listed.openclaw.runs_under(&listed.live)?
    };
    if !runs.is_empty() {
        bail!("{INTERRUPTED}, and a run is going. Stop it again if that is still meant");
    }
    let by = order::by_whom(command);
    let text = format!("Stop{by} was interrupted, but nothing is running.");
    Ok(context.notice_for(command, text))
}

fn sentence(command: &Command, stopped: &Stopped) -> String {
    let verb = match stopped {
        Stopped::Nothing => "Stop",
        _ => "Stopped",
    };
    format!("{verb}{}: {}.", order::by_whom(command), stopped.describe())
}
