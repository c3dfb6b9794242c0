//! The figures as a notice that fits one phone screen. The page shares some of its phrases.

use oc::sys::time;
use oc::text::{self, count, plural};
use oc::wire::{Money, Notice};

use crate::figures::{Figures, NamedSum};
use crate::sum::Sum;

/// The most lines in each list.
const MOST_ROWS: usize = 3;
const LONGEST_NAME: usize = 24;
const LONGEST_SESSION_NAME: usize = 32;
/// A share that is exactly a whole percentage may be computed a hair under it.
const ROUNDING_SLACK: f64 = 1e-6;

/// For [`time::Time::local`], such as `Jul 1, 12:30`.
pub const DATE_AND_TIME: &str = "%b %-d, %R";

pub fn write(figures: &Figures) -> Notice {
    let title = format!("📊 {}", dates(figures).unwrap_or("Digest".into()));
    if figures.sessions.is_empty() {
        return Notice::new(title, "No activity.");
    }
    let mut by_agent_and_model = shares("🤖", &figures.agents);
    by_agent_and_model.extend(shares("🧠", &figures.models));
    let paragraphs = [
        totals(figures),
        by_agent_and_model,
        under_heading("Costliest", costliest(figures)),
        under_heading("Fullest", fullest(figures)),
        incidents(figures),
    ];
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
            changes.push(format!("{name} {:+.0}%", 100.0 * (now / before - 1.0)));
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

fn totals(figures: &Figures) -> Vec<String> {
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

fn costliest(figures: &Figures) -> Vec<String> {
    let with_calls = figures
        .sessions
        .iter()
        .filter(|session| session.sum.calls > 0);
    let mut rows = Vec::new();
    for session in with_calls.take(MOST_ROWS) {
        let money = session.sum.money.text();
        let amount = money.unwrap_or_else(|| count(session.sum.tokens));
        rows.push(session_row(&amount, &session.name));
    }
    rows
}

fn fullest(figures: &Figures) -> Vec<String> {
    let mut sessions: Vec<_> = figures
        .sessions
        .iter()
        .filter_map(|session| Some((session.live_percent()?, &session.name)))
        .collect();
    sessions.sort_by(|(a, _), (b, _)| b.total_cmp(a));
    let mut rows = Vec::new();
    for (percent, name) in sessions.into_iter().take(MOST_ROWS) {
        let whole_percent = (percent + ROUNDING_SLACK).floor();
        rows.push(session_row(&format!("{whole_percent}%"), name));
    }
    rows
}

fn incidents(figures: &Figures) -> Vec<String> {
    let failures = plural(figures.failures, "failure");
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
