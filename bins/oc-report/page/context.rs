//! A line chart for each session: the size of its context over time.

use oc::config::policy::{Policy, Thresholds};
use oc::text::count;
use oc::wire::Level;
use serde::Serialize;

use super::MOST_SESSIONS;
use super::scale::{self, AxisEnds};
use crate::figures::{Figures, SessionFigures};
use crate::period::Span;
use crate::tally::{ContextSize, SessionTally};

const MOST_COMPACTIONS: usize = 100;

#[derive(Serialize)]
pub struct Section<'a> {
    /// The fullest first.
    charts: Vec<Chart<'a>>,
    /// How many sessions are not drawn.
    left_out: usize,
}

#[derive(Serialize)]
struct Chart<'a> {
    name: &'a str,
    /// How full the context is now.
    now: String,
    level: Option<&'static str>,
    peak: String,
    /// The line, as SVG's `x,y` pairs, and the last of them.
    points: String,
    last: String,
    /// The `y` of each threshold.
    thresholds: Vec<f64>,
    /// The `x` of each compaction.
    compactions: Vec<f64>,
    ends: AxisEnds,
}

pub fn section<'a>(figures: &'a Figures, policy: &Policy) -> Section<'a> {
    let mut sessions: Vec<_> = figures
        .sessions
        .iter()
        .filter(|session| !session.tally.context_sizes.is_empty())
        .collect();
    sessions.sort_by(|a, b| peak_share(b).total_cmp(&peak_share(a)));
    let drawn = sessions.iter().take(MOST_SESSIONS);
    Section {
        charts: drawn.filter_map(|session| chart(session, policy)).collect(),
        left_out: sessions.len().saturating_sub(MOST_SESSIONS),
    }
}

fn peak(session: &SessionFigures) -> u64 {
    let sizes = session.tally.context_sizes.iter();
    sizes.map(|size| size.tokens).max().unwrap_or(0)
}

/// An unknown limit counts as the largest there is, so those sessions come last.
fn peak_share(session: &SessionFigures) -> f64 {
    let limit = session.context.limit.unwrap_or(u64::MAX).max(1);
    peak(session) as f64 / limit as f64
}

fn chart<'a>(session: &'a SessionFigures, policy: &Policy) -> Option<Chart<'a>> {
    let axis = session.tally.span?;
    let limit = session.context.limit;
    let peak = peak(session);
    let top = peak.max(limit.unwrap_or(0)) as f64;
    let thresholds = policy.thresholds(session.session);
    let points = points(session.tally, axis, top);
    let level = session
        .live_percent()
        .map(|percent| Level::of_context(percent, thresholds));
    let compactions = session.tally.compactions.iter().take(MOST_COMPACTIONS);
    Some(Chart {
        name: &session.name,
        now: if session.archived {
            "archived".into()
        } else {
            session.context.share()
        },
        level: level.map(Level::name),
        peak: format!(
            "peak {} of {}",
            count(peak),
            limit.map_or("unknown".into(), count)
        ),
        last: points.last()?.clone(),
        points: points.join(" "),
        thresholds: limit.map_or(Vec::new(), |limit| threshold_lines(thresholds, limit, top)),
        compactions: compactions.map(|at| scale::along(*at, axis)).collect(),
        ends: AxisEnds::of(axis),
    })
}

/// In SVG, `y` is measured down from the top.
fn y_of(tokens: f64, top: f64) -> f64 {
    100.0 - scale::percent(tokens, top)
}

fn threshold_lines(thresholds: Thresholds, limit: u64, top: f64) -> Vec<f64> {
    [
        thresholds.warning,
        thresholds.critical,
        thresholds.emergency,
    ]
    .iter()
    .map(|percent| y_of(percent * limit as f64 / 100.0, top))
    .collect()
}

fn points(session: &SessionTally, axis: Span, top: f64) -> Vec<String> {
    let mut points = Vec::new();
    for corner in corners(session) {
        let x = scale::along(corner.at, axis);
        let y = y_of(corner.tokens as f64, top);
        points.push(format!("{x},{y:.1}"));
    }
    points.dedup();
    points
}

/// The line goes in steps: a context keeps its size until the next call, or a compaction before that.
fn corners(session: &SessionTally) -> Vec<ContextSize> {
    let mut sizes = session.context_sizes.clone();
    sizes.sort();
    let mut corners = Vec::from_iter(sizes.first().copied());
    for &[before, after] in sizes.array_windows() {
        let between = before.at..after.at;
        let compaction = session.compactions.iter().find(|at| between.contains(at));
        let at = compaction.copied().unwrap_or(after.at);
        corners.push(ContextSize { at, ..before });
        corners.push(ContextSize { at, ..after });
        corners.push(after);
    }
    corners
}
