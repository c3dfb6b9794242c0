//! `cost` and `report`: a period, as `oc-report` sums it up.

use anyhow::Result;
use oc::sys::time::{self, DAY, Time};
use oc::wire::{Attachment, Command, Notice};

use crate::rules::refuse;
use crate::siblings::{self, Source};

/// The digest of today, or of the period that the command names.
pub fn cost(command: &Command) -> Result<Notice> {
    let now = Time::now();
    let start = start_of_period(command, now, now.start_of_day())?;
    let digest = Source::events_since(start)?.through("oc-report", &[])?;
    let mut notice: Notice = serde_json::from_str(&digest.text)?;
    notice.title = Some(title(start, now));
    notice.text += siblings::caveat(digest.coverage);
    Ok(notice)
}

/// The page of the last 24 hours, or of the period that the command names.
pub fn report(command: &Command) -> Result<Notice> {
    let now = Time::now();
    let start = start_of_period(command, now, now - DAY)?;
    let page = Source::events_since(start)?.through("oc-report", &["--html"])?;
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

fn start_of_period(command: &Command, now: Time, usual: Time) -> Result<Time> {
    let period = command.text.as_deref().unwrap_or_default().trim();
    if period.is_empty() {
        return Ok(usual);
    }
    if period.eq_ignore_ascii_case("today") {
        return Ok(now.start_of_day());
    }
    match time::duration(period) {
        Ok(length) => Ok(Time::max(now - length, Time(0))),
        Err(_) => refuse("give a time such as 12h or 7d, or today"),
    }
}
