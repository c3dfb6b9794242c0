//! The figures as a notice that fits a phone's screen, or a little more after a bad day. The terminal
//! and the page share some of its phrases.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use oc::sys::time;
use oc::text::{self, count, plural, whole_percent};
use oc::wire::{Level, Money, Notice};

use crate::figures::{Figures, NamedSum, SessionFigures};
use crate::sum::Sum;

/// The most lines in each list.
const MOST_ROWS: usize = 3;
const LONGEST_NAME: usize = 24;
const LONGEST_SESSION_NAME: usize = 32;
/// About two lines on a phone.
const LONGEST_LINE: usize = 76;

/// For [`time::Time::local`], such as `Jul 1, 12:30`.
pub const DATE_AND_TIME: &str = "%b %-d, %R";
/// Such as `Wed Jul 1`.
pub const DAY: &str = "%a %b %-d";

pub const NO_ACTIVITY: &str = "No activity.";

pub fn write(figures: &Figures) -> Notice {
    let title = format!("📊 {}", dates(figures).unwrap_or("Digest".into()));
    let paragraphs = if figures.sessions.is_empty() {
        vec![vec![NO_ACTIVITY.to_owned()], alerts(figures)]
    } else {
        vec![
            [totals(figures), incidents(figures)].concat(),
            alerts(figures),
            failures(figures),
            [jobs(figures), files(figures)].concat(),
            under_heading("Fullest", [fullest(figures), compacted(figures)].concat()),
            under_heading("Costliest", costliest(figures)),
            [shares("🤖", &figures.agents), shares("🧠", &figures.models)].concat(),
        ]
    };
    let paragraphs: Vec<_> = paragraphs
        .iter()
        .filter(|lines| !lines.is_empty())
        .map(|lines| lines.join("\n"))
        .collect();
    Notice::new(title, paragraphs.join("\n\n"))
}

pub fn cost(sum: &Sum) -> String {
    sum.money.text().unwrap_or("no price".into())
}

/// When the report begins and ends.
pub fn dates(figures: &Figures) -> Option<String> {
    let span = figures.span()?;
    let end_format = if span.is_within_one_day() {
        "%R"
    } else {
        DATE_AND_TIME
    };
    let start = span.first.local(DATE_AND_TIME);
    let end = span.last.local(end_format);
    Some(format!("{start} to {end}"))
}

/// The lines that qualify the totals: how they compare with the period before, and what has no cost.
pub fn notes(figures: &Figures) -> Vec<String> {
    let notes = [
        comparison(figures),
        estimated(&figures.total),
        unpriced(&figures.total),
    ];
    notes.into_iter().flatten().collect()
}

fn comparison(figures: &Figures) -> Option<String> {
    let previous = figures.previous.as_ref()?;
    let caveat = if previous.whole {
        String::new()
    } else {
        let known = figures.from? - previous.from;
        format!(" (only {} of it known)", time::brief(known))
    };
    let changes = changes(&previous.sum, &figures.total);
    Some(format!("Against the period before{caveat}: {changes}"))
}

fn changes(before: &Sum, now: &Sum) -> String {
    let mut changes = Vec::new();
    let mut compare = |name: &str, before: f64, now: f64| {
        if before > 0.0 {
            // A whole number has no negative zero.
            let percent = (100.0 * (now / before - 1.0)).round() as i64;
            changes.push(format!("{name} {percent:+}%"));
        }
    };
    compare("turns", before.turns as f64, now.turns as f64);
    compare("tokens", before.tokens as f64, now.tokens as f64);
    if let (Some(before), Some(now)) = (before.money.dollars(), now.money.dollars()) {
        compare("cost", before, now);
    }
    if changes.is_empty() {
        return "no turns then".into();
    }
    changes.join(", ")
}

fn estimated(total: &Sum) -> Option<String> {
    let estimate = Money::estimated(total.money.estimate?).text()?;
    match total.money.cost {
        Some(_) => Some(format!("Of that, {estimate} is estimated from API prices")),
        None => Some("The cost is estimated from API prices".to_owned()),
    }
}

fn unpriced(total: &Sum) -> Option<String> {
    if total.unpriced_calls == 0 {
        return None;
    }
    let tokens = count(total.unpriced_tokens);
    let calls = plural(total.unpriced_calls, "call");
    Some(format!("No known price: {tokens} tokens in {calls}"))
}

pub fn totals(figures: &Figures) -> Vec<String> {
    let total = &figures.total;
    let turns = plural(total.turns, "turn");
    let tokens = count(total.tokens);
    let mut lines = vec![format!("{turns} · {tokens} tokens · {}", cost(total))];
    lines.extend(notes(figures));
    lines
}

fn brief(sum: &Sum) -> String {
    let turns = plural(sum.turns, "turn");
    format!("{turns} · {} · {}", count(sum.tokens), cost(sum))
}

/// A line for each of the first few, and one for all the rest.
fn shares(icon: &str, ranked: &[NamedSum]) -> Vec<String> {
    let named_rows = if ranked.len() > MOST_ROWS {
        MOST_ROWS - 1
    } else {
        ranked.len()
    };
    let (named, rest) = ranked.split_at(named_rows);
    let mut lines = Vec::new();
    for one in named {
        let name = text::cut(&one.name, LONGEST_NAME);
        lines.push(format!("{icon} {name}: {}", brief(&one.sum)));
    }
    if !rest.is_empty() {
        let sum: Sum = rest.iter().map(|one| one.sum).sum();
        lines.push(format!("{icon} {} more: {}", rest.len(), brief(&sum)));
    }
    lines
}

fn under_heading(heading: &str, mut rows: Vec<String>) -> Vec<String> {
    if !rows.is_empty() {
        rows.insert(0, heading.to_owned());
    }
    rows
}

fn session_row(figure: &str, name: &str) -> String {
    format!("{figure}  {}", text::cut(name, LONGEST_SESSION_NAME))
}

/// The first few rows, and a count of the others.
fn first_rows(rows: impl ExactSizeIterator<Item = String>) -> Vec<String> {
    let left_out = rows.len().saturating_sub(MOST_ROWS);
    let cut = |row: String| text::cut(&row, LONGEST_LINE).into_owned();
    let mut rows: Vec<_> = rows.take(MOST_ROWS).map(cut).collect();
    if left_out > 0 {
        rows.push(format!("… and {left_out} more"));
    }
    rows
}

/// Such as `nightly ×3`.
fn counted(name: &str, times: u64) -> String {
    let name = text::cut(name, LONGEST_SESSION_NAME);
    match times {
        ..=1 => name.into_owned(),
        _ => format!("{name} ×{times}"),
    }
}

/// One that is over has the icon of a `resolved`.
fn alerts(figures: &Figures) -> Vec<String> {
    let rows = figures.alerts.iter().map(|alert| {
        let level = if alert.resolved {
            Level::Resolved
        } else {
            alert.level
        };
        let name = counted(alert.name.as_ref().unwrap_or(&alert.rule), alert.times);
        format!("{} {name}: {}", level.icon(), alert.text)
    });
    let resolved = figures.alerts.iter().filter(|alert| alert.resolved).count();
    let mut heading = plural(figures.alerts.len(), "alert");
    if resolved > 0 {
        heading += &format!(", {resolved} resolved");
    }
    under_heading(&heading, first_rows(rows))
}

fn failures(figures: &Figures) -> Vec<String> {
    let rows = figures
        .failed
        .iter()
        .map(|failed| format!("{}: {}", counted(&failed.name, failed.times), failed.reason));
    under_heading("Failed", first_rows(rows))
}

/// `heading`, and then as many names as the line has room for.
fn line_of_names(heading: String, names: impl Iterator<Item = String>) -> String {
    let mut line = heading + ": ";
    for (index, name) in names.enumerate() {
        if index > 0 {
            line += ", ";
            if text::units(&line) + text::units(&name) >= LONGEST_LINE {
                return line + "…";
            }
        }
        line += &name;
    }
    line
}

fn jobs(figures: &Figures) -> Vec<String> {
    if figures.jobs.is_empty() {
        return Vec::new();
    }
    let runs: u64 = figures.jobs.iter().map(|job| job.runs).sum();
    let failures: u64 = figures.jobs.iter().map(|job| job.failures).sum();
    let mut heading = format!("⏰ {}", plural(runs, "job run"));
    if failures > 0 {
        heading += &format!(", {failures} failed");
    }
    let names = figures.jobs.iter();
    let names = names.map(|job| counted(&job.short_name, job.runs));
    vec![line_of_names(heading, names)]
}

fn files(figures: &Figures) -> Vec<String> {
    if figures.files.is_empty() {
        return Vec::new();
    }
    let heading = format!("📝 {} written", plural(figures.files.len(), "file"));
    // There is no room for directories, so files of one name count together.
    let mut writes = BTreeMap::<&str, u64>::new();
    for file in &figures.files {
        *writes.entry(&file.short_name).or_default() += file.writes;
    }
    let mut writes = Vec::from_iter(writes);
    writes.sort_by_key(|&(_, times)| Reverse(times));
    let names = writes.into_iter().map(|(name, times)| counted(name, times));
    vec![line_of_names(heading, names)]
}

fn costliest(figures: &Figures) -> Vec<String> {
    let mut rows = Vec::new();
    for session in figures.costliest.iter().take(MOST_ROWS) {
        let money = session.sum.money.text();
        let amount = money.unwrap_or_else(|| count(session.sum.tokens));
        rows.push(session_row(&amount, &session.name));
    }
    rows
}

fn share_with(session: &SessionFigures, tokens: Option<u64>) -> Option<String> {
    session.context_with(tokens).percent().map(whole_percent)
}

fn fullest(figures: &Figures) -> Vec<String> {
    let mut rows = Vec::new();
    for session in figures.fullest().into_iter().take(MOST_ROWS) {
        let Some(at_end) = session.live_percent().map(whole_percent) else {
            break;
        };
        let mut row = session_row(&at_end, &session.name);
        if let Some(at_start) = share_with(session, session.movement.start)
            && at_start != at_end
        {
            row += &format!(", from {at_start}");
        }
        rows.push(row);
    }
    rows
}

/// A line for the compacted session that was fullest.
fn compacted(figures: &Figures) -> Vec<String> {
    let compacted = figures.sessions.iter();
    let compacted = compacted.filter(|session| session.compactions > 0);
    let Some(session) = compacted.max_by_key(|session| session.movement.peak) else {
        return Vec::new();
    };
    let name = text::cut(&session.name, LONGEST_SESSION_NAME);
    let mut line = format!("Compacted: {name}");
    if let Some(peak) = share_with(session, session.movement.peak)
        && let Some(at_end) = session.live_percent().map(whole_percent)
    {
        line += &format!(", {peak} → {at_end}");
    }
    vec![line]
}

pub fn incidents(figures: &Figures) -> Vec<String> {
    let failures = plural(figures.all_failures(), "failure");
    let compactions = plural(figures.compactions, "compaction");
    let mut subagents = plural(figures.subagents, "subagent");
    if figures.failed_subagents > 0 {
        subagents += &format!(" ({} failed)", figures.failed_subagents);
    }
    let mut lines = vec![format!("{failures} · {compactions} · {subagents}")];
    if figures.idle_heartbeats.calls > 0 {
        lines.push(format!(
            "💓 Idle heartbeats: {}",
            brief(&figures.idle_heartbeats)
        ));
    }
    lines
}
