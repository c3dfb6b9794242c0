//! `cost` and `report`: a period, as `oc-report` sums it up.

use anyhow::Result;
use oc::sys::time::{self, DAY, Time};
use oc::wire::{Attachment, Command, Notice};

use crate::context::Context;
use crate::rules::refuse;
use crate::siblings::{self, Filtered, Source};

/// The digest of today, or of the period that the command names.
pub fn cost(context: &Context, command: &Command) -> Result<Notice> {
    let now = Time::now();
    let start = start_of_period(command, now.start_of_day())?;
    let digest = report_since(context, start, "--format=notice")?;
    let mut notice: Notice = serde_json::from_str(&digest.text)?;
    notice.title = Some(title(start, now));
    notice.text += siblings::caveat(digest.coverage);
    Ok(notice)
}

/// The page of the last 24 hours, or of the period that the command names.
pub fn report(context: &Context, command: &Command) -> Result<Notice> {
    let now = Time::now();
    let start = start_of_period(command, now - DAY)?;
    let page = report_since(context, start, "--html")?;
    let text = "Open the file in a browser.".to_owned() + siblings::caveat(page.coverage);
    Ok(Notice {
        file: Some(Attachment {
            name: now.local("oc-report-%Y%m%d-%H%M.html"),
            text: page.text,
        }),
        ..Notice::new(title(start, now), text)
    })
}

fn title(start: Time, now: Time) -> String {
    if start == now.start_of_day() {
        "📊 Today".to_owned()
    } else {
        format!("📊 The last {}", time::brief(now - start))
    }
}

fn report_since(context: &Context, start: Time, form: &str) -> Result<Filtered> {
    let args = ["--from", &start.to_string(), "--alerts", form];
    Source::events_since(context, start)?.through("oc-report", &args)
}

fn start_of_period(command: &Command, usual: Time) -> Result<Time> {
    let period = command.text.as_deref().unwrap_or_default().trim();
    if period.is_empty() {
        return Ok(usual);
    }
    match Time::parse(period) {
        Ok(start) if start <= Time::now() => Ok(start.max(Time(0))),
        _ => refuse("give a time such as 12h or 7d, 22:00, today or yesterday"),
    }
}
