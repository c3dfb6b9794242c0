//! `--html`: the geometry of the charts, in percent. `page.html` draws them, and escapes every value.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use oc::config::policy::Policy;
use oc::sys::time::{self, Time};
use oc::text::mask::Masker;
use oc::text::{self, count};
use oc::wire::Level;
use serde_json::{Value, json};

use crate::digest;
use crate::figures::{self, Figures, Named, SessionFigures, ToolFigures};
use crate::tally::{Sum, Tally};

/// The most that a page shows of each. The first few charts are open, the rest folded away.
const CHARTS: usize = 200;
const BARS: i64 = 72;
const COLOURS: usize = 6;
const TOOLS: usize = 8;

fn percent(part: f64, whole: f64) -> f64 {
    if whole > 0.0 {
        (1000.0 * part / whole).round().clamp(0.0, 1000.0) / 10.0
    } else {
        0.0
    }
}

fn along(at: Time, (from, to): (Time, Time)) -> f64 {
    if to > from {
        percent((at - from).as_secs_f64(), (to - from).as_secs_f64())
    } else {
        50.0
    }
}

fn ends((from, to): (Time, Time)) -> [String; 2] {
    let format = if from.local("%F") != to.local("%F") {
        "%b %-d, %R"
    } else if to - from < 10 * time::MINUTE {
        "%T"
    } else {
        "%R"
    };
    [from, to].map(|at| at.local(format))
}

fn peak(of: &SessionFigures) -> u64 {
    of.thread
        .points
        .iter()
        .map(|(_, tokens)| *tokens)
        .max()
        .unwrap_or(0)
}

fn context_chart(of: &SessionFigures, policy: &Policy) -> Option<Value> {
    let (span, limit) = (of.thread.span?, of.context.limit.map(|limit| limit as f64));
    let top = limit.unwrap_or(0.0).max(peak(of) as f64);
    let mut points = of.thread.points.clone();
    points.sort();
    // A context keeps its size until the next call, or until a compaction before that.
    let steps = points.windows(2).flat_map(|pair| {
        let change = of
            .thread
            .compactions
            .iter()
            .copied()
            .find(|at| (pair[0].0..pair[1].0).contains(at))
            .unwrap_or(pair[1].0);
        [(change, pair[0].1), (change, pair[1].1), pair[1]]
    });
    let place = |(at, tokens): (Time, u64)| {
        format!(
            "{},{:.1}",
            along(at, span),
            100.0 - percent(tokens as f64, top)
        )
    };
    let mut points: Vec<_> = points
        .first()
        .copied()
        .into_iter()
        .chain(steps)
        .map(place)
        .collect();
    points.dedup();
    let thresholds = limit.map(|limit| {
        let levels = policy.thresholds(of.session);
        [levels.warning, levels.critical, levels.emergency]
            .map(|share| 100.0 - percent(share * limit / 100.0, top))
    });
    Some(json!({
        "name": of.name,
        "now": if of.archived { "archived".into() } else { of.context.share() },
        "level": of.context.percent().filter(|_| !of.archived).map(|percent| Level::of_context(percent, policy.thresholds(of.session)).name()),
        "peak": format!("peak {} of {}", count(peak(of)), of.context.limit.map_or("unknown".into(), count)),
        "last": points.last()?,
        "points": points.join(" "),
        "thresholds": thresholds.map_or(Vec::new(), Vec::from),
        "compactions": of.thread.compactions.iter().take(100).map(|at| along(*at, span)).collect::<Vec<_>>(),
        "ends": ends(span),
    }))
}

fn spend_chart(tally: &Tally, priced: bool, masker: &Masker) -> Option<Value> {
    let amount = |sum: &Sum| {
        if priced {
            sum.cost.unwrap_or(0.0)
        } else {
            sum.tokens as f64
        }
    };
    let show = |amount: f64| {
        if priced {
            text::dollars(amount)
        } else {
            count(amount as u64) + " tokens"
        }
    };
    let hour = |at: Time| at.0.div_euclid(3_600_000);
    let (first, last) = tally
        .period
        .map(|(until, period)| (hour(until - period), hour(until)))
        .or_else(|| {
            Some((
                tally.hours.keys().next()?.0,
                tally.hours.keys().next_back()?.0,
            ))
        })?;
    let (step, mut totals) = ((last - first) / BARS + 1, BTreeMap::new());
    tally.hours.iter().for_each(|((_, agent), sum)| {
        *totals
            .entry(agent.as_deref().unwrap_or("unknown"))
            .or_insert(0.0) += amount(sum)
    });
    let mut agents: Vec<(&str, f64)> = totals.into_iter().collect();
    agents.sort_by(|a, b| b.1.total_cmp(&a.1));
    let mut bars = vec![[0.0; COLOURS]; ((last - first) / step + 1) as usize];
    for ((hour, agent), sum) in &tally.hours {
        let colour = agents
            .iter()
            .position(|(name, _)| *name == agent.as_deref().unwrap_or("unknown"))?
            .min(COLOURS - 1);
        bars.get_mut(((hour - first) / step) as usize)?[colour] += amount(sum);
    }
    let (top, start) = (
        bars.iter().map(|bar| bar.iter().sum()).fold(0.0, f64::max),
        |hour: i64| Time(hour.saturating_mul(3_600_000)),
    );
    let bar = |(parts, number): (&[f64; COLOURS], i64)| {
        let title = format!(
            "{}: {}",
            start(first + number * step).local("%b %-d, %R"),
            show(parts.iter().sum())
        );
        json!({ "title": title, "parts": parts.map(|part| percent(part, top)) })
    };
    let name = |(at, (agent, _)): (usize, &(&str, f64))| {
        if at + 1 == COLOURS && agents.len() > COLOURS {
            "others".into()
        } else {
            figures::label(masker, agent)
        }
    };
    Some(json!({
        "step": if step == 1 { "hour".into() } else { format!("{step} hours") },
        "top": show(top),
        "bars": bars.iter().zip(0..).map(bar).collect::<Vec<_>>(),
        "agents": agents.iter().take(COLOURS).enumerate().map(name).collect::<Vec<_>>(),
        "ends": ends((start(first), start(last + 1))),
    }))
}

fn timeline(figures: &Figures) -> Option<Value> {
    let mut children: Vec<_> = figures
        .sessions
        .iter()
        .filter(|of| of.is_subagent())
        .filter_map(|of| Some((of.thread.span?, of)))
        .take(CHARTS)
        .collect();
    children.sort_by_key(|(span, _)| *span);
    let whole = (
        children.first()?.0.0,
        children.iter().map(|((_, last), _)| *last).max()?,
    );
    let row = |((first, last), of): &((Time, Time), &SessionFigures)| {
        let (left, right) = (along(*first, whole).min(99.0), along(*last, whole));
        let note = format!(
            "{} · {}{}",
            time::brief(*last - *first),
            digest::cost(&of.sum),
            if of.failed() { " · failed" } else { "" }
        );
        json!({ "name": of.name, "left": left, "width": (right - left).max(1.0), "failed": of.failed(), "note": note })
    };
    Some(json!({ "rows": children.iter().map(row).collect::<Vec<_>>(), "ends": ends(whole) }))
}

/// The tools with the highest `score`, each with a bar and a note.
fn ranking(
    tools: &[ToolFigures],
    score: impl Fn(&ToolFigures) -> f64,
    note: impl Fn(&ToolFigures) -> String,
) -> Vec<Value> {
    let mut ranked: Vec<_> = tools.iter().filter(|tool| score(tool) > 0.0).collect();
    ranked.sort_by(|a, b| score(b).total_cmp(&score(a)));
    let row = |tool: &&ToolFigures| {
        let width = percent(score(tool), score(ranked[0])).max(1.0);
        json!({ "name": tool.name, "left": 0, "width": width, "failed": false, "note": note(tool) })
    };
    ranked.iter().take(TOOLS).map(row).collect()
}

pub fn render(
    figures: &Figures,
    tally: &Tally,
    policy: &Policy,
    masker: &Masker,
) -> Result<String> {
    let fullness =
        |of: &SessionFigures| peak(of) as f64 / of.context.limit.unwrap_or(u64::MAX).max(1) as f64;
    let mut sessions: Vec<_> = figures
        .sessions
        .iter()
        .filter(|of| !of.thread.points.is_empty())
        .collect();
    sessions.sort_by(|a, b| fullness(b).total_cmp(&fullness(a)));
    let row = |one: &Named| {
        [
            one.name.clone(),
            one.sum.turns.to_string(),
            count(one.sum.tokens),
            digest::cost(&one.sum),
        ]
    };
    let rows = |all: &[Named]| all.iter().map(row).collect::<Vec<_>>();
    let seconds = |seconds: f64| {
        if seconds < 60.0 {
            format!("{seconds:.2}s")
        } else {
            time::brief(Duration::from_secs(seconds as u64))
        }
    };
    let (total, idle) = (&figures.total, &figures.idle_heartbeats);
    let idle = (idle.calls > 0).then(|| {
        format!(
            "Idle heartbeats: {} tokens, {}",
            count(idle.tokens),
            digest::cost(idle)
        )
    });
    let data = json!({
        "span": digest::span(figures),
        "cards": [
            ["cost", digest::cost(total)], ["tokens", count(total.tokens)], ["turns", total.turns],
            ["failures", figures.failures], ["compactions", figures.compactions], ["subagents", figures.subagents],
        ],
        "notes": digest::change(figures).into_iter().chain(digest::unpriced(total)).chain(idle).collect::<Vec<_>>(),
        "charts": sessions.iter().take(CHARTS).filter_map(|of| context_chart(of, policy)).collect::<Vec<_>>(),
        "left_out": sessions.len().saturating_sub(CHARTS),
        "spend": spend_chart(tally, total.cost.is_some(), masker),
        "tables": [["Agent", rows(&figures.agents)], ["Model", rows(&figures.models)]],
        "timeline": timeline(figures),
        "slowest": ranking(&figures.tools, |tool| tool.mean_seconds.unwrap_or(0.0), |tool| {
            format!("mean {} · longest {}", seconds(tool.mean_seconds.unwrap_or(0.0)), seconds(tool.longest_seconds))
        }),
        "failing": ranking(&figures.tools, |tool| tool.failures as f64, |tool| {
            format!("{} of {}", tool.failures, text::plural(tool.calls, "call"))
        }),
    });
    // The name's extension is what turns escaping on.
    Ok(minijinja::Environment::new().render_named_str(
        "page.html",
        include_str!("page.html"),
        minijinja::value::Serde(&data),
    )?)
}
