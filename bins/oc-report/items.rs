//! The alerts, failures, jobs and files as entries of a list, for the terminal and the page.

use oc::sys::time::Time;
use oc::text::plural;
use oc::wire::Level;
use serde::Serialize;

use crate::digest::{self, DATE_AND_TIME};
use crate::figures::{AlertFigures, Failed, Job, WrittenFile};

#[derive(Serialize)]
pub struct Item {
    pub name: String,
    /// A few words beside the name.
    pub note: String,
    /// The line below.
    pub detail: String,
    /// How bad it is, if it is bad and not over.
    pub level: Option<Level>,
}

/// The parts that are not empty, with dots between.
fn dotted(parts: &[&str]) -> String {
    let mut parts = parts.to_vec();
    parts.retain(|part| !part.is_empty());
    parts.join(" · ")
}

pub fn when(time: Option<Time>) -> String {
    time.map_or(String::new(), |time| time.local(DATE_AND_TIME))
}

/// Nothing for once.
fn how_often(times: u64) -> String {
    match times {
        ..=1 => String::new(),
        _ => format!("{times} times"),
    }
}

pub fn of_alert(alert: &AlertFigures) -> Item {
    let (state, level) = if alert.resolved {
        ("resolved", None)
    } else {
        (alert.level.name(), Some(alert.level))
    };
    Item {
        name: alert.name.as_ref().unwrap_or(&alert.rule).clone(),
        note: dotted(&[state, &how_often(alert.times), &when(alert.last)]),
        detail: alert.text.clone(),
        level,
    }
}

pub fn of_failure(failed: &Failed) -> Item {
    Item {
        name: failed.name.clone(),
        note: dotted(&[&how_often(failed.times), &when(failed.last)]),
        detail: failed.reason.clone(),
        level: None,
    }
}

pub fn of_job(job: &Job) -> Item {
    let mut item = Item {
        name: job.name.clone(),
        note: plural(job.runs, "run"),
        detail: dotted(&[&digest::cost(&job.sum), &when(job.last)]),
        level: None,
    };
    if job.failures > 0 {
        item.note += &format!(", {} failed", job.failures);
        item.level = Some(Level::Critical);
    }
    item
}

pub fn of_file(file: &WrittenFile) -> Item {
    Item {
        name: file.path.clone(),
        note: dotted(&[&file.writer, &how_often(file.writes), &when(file.last)]),
        detail: String::new(),
        level: None,
    }
}
