//! The figures on one phone screen.

use oc::sys::time;
use oc::text::{self, count, plural};
use oc::wire::Notice;

use crate::figures::{Figures, Named};
use crate::tally::Sum;

const TOP: usize = 3;

pub fn cost(sum: &Sum) -> String {
    sum.cost.map_or("no price".into(), text::dollars)
}

pub fn span(figures: &Figures) -> String {
    match figures.from.zip(figures.to) {
        Some((from, to)) if from.local("%F") == to.local("%F") => {
            format!("{} to {}", from.local("%b %-d, %R"), to.local("%R"))
        }
        Some((from, to)) => format!("{} to {}", from.local("%b %-d, %R"), to.local("%b %-d, %R")),
        None => String::new(),
    }
}

/// The change from the period before.
pub fn change(figures: &Figures) -> Option<String> {
    let (previous, total) = (figures.previous.as_ref()?, figures.total);
    let before = previous.sum;
    let pairs = [
        ("turns", before.turns as f64, total.turns as f64),
        ("tokens", before.tokens as f64, total.tokens as f64),
    ];
    let pairs = pairs.into_iter().chain(
        before
            .cost
            .zip(total.cost)
            .map(|(before, now)| ("cost", before, now)),
    );
    let changes: Vec<_> = pairs
        .filter(|(_, before, _)| *before > 0.0)
        .map(|(name, before, now)| format!("{name} {:+.0}%", 100.0 * (now / before - 1.0)))
        .collect();
    let partly = if previous.whole {
        String::new()
    } else {
        format!(
            " (only {} of it known)",
            time::brief(figures.from? - previous.from)
        )
    };
    Some(format!(
        "Against the period before{partly}: {}",
        if changes.is_empty() {
            "no turns then".into()
        } else {
            changes.join(", ")
        }
    ))
}

pub fn unpriced(total: &Sum) -> Option<String> {
    (total.unpriced_calls > 0).then(|| {
        format!(
            "No known price: {} tokens in {}",
            count(total.unpriced_tokens),
            plural(total.unpriced_calls, "call")
        )
    })
}

fn brief(sum: &Sum) -> String {
    format!(
        "{} · {} · {}",
        plural(sum.turns, "turn"),
        count(sum.tokens),
        cost(sum)
    )
}

/// The dearest few, and the rest as one.
fn shares(icon: &str, all: &[Named]) -> Vec<String> {
    let shown = if all.len() > TOP { TOP - 1 } else { TOP };
    let mut lines: Vec<_> = all
        .iter()
        .take(shown)
        .map(|one| format!("{icon} {}: {}", text::cut(&one.name, 24), brief(&one.sum)))
        .collect();
    if all.len() > TOP {
        let mut rest = Sum::default();
        all[shown..].iter().for_each(|one| rest.add(one.sum));
        lines.push(format!(
            "{icon} {} more: {}",
            all.len() - shown,
            brief(&rest)
        ));
    }
    lines
}

pub fn write(figures: &Figures) -> Notice {
    let (title, total) = (
        format!(
            "📊 {}",
            Some(span(figures))
                .filter(|span| !span.is_empty())
                .unwrap_or("Digest".into())
        ),
        &figures.total,
    );
    if figures.sessions.is_empty() {
        return Notice::new(title, "No activity.");
    }
    let mut lines = vec![format!(
        "{} · {} tokens · {}",
        plural(total.turns, "turn"),
        count(total.tokens),
        cost(total)
    )];
    lines.extend(
        change(figures)
            .into_iter()
            .chain(unpriced(total))
            .chain([String::new()]),
    );
    lines.extend(
        shares("🤖", &figures.agents)
            .into_iter()
            .chain(shares("🧠", &figures.models)),
    );
    let costliest = figures
        .sessions
        .iter()
        .filter(|session| session.sum.calls > 0)
        .take(TOP);
    let costliest: Vec<_> = costliest
        .map(|of| {
            format!(
                "{}  {}",
                of.sum
                    .cost
                    .map_or_else(|| count(of.sum.tokens), text::dollars),
                text::cut(&of.name, 32)
            )
        })
        .collect();
    let mut fullest: Vec<_> = figures
        .sessions
        .iter()
        .filter(|of| !of.archived)
        .filter_map(|of| Some((of.context.percent()?, &of.name)))
        .collect();
    fullest.sort_by(|a, b| b.0.total_cmp(&a.0));
    let fullest: Vec<_> = fullest
        .iter()
        .take(TOP)
        .map(|(percent, name)| format!("{}%  {}", (percent + 1e-6).floor(), text::cut(name, 32)))
        .collect();
    for (heading, rows) in [("\nCostliest", costliest), ("\nFullest", fullest)]
        .into_iter()
        .filter(|(_, rows)| !rows.is_empty())
    {
        lines.extend(std::iter::once(heading.to_owned()).chain(rows));
    }
    let failed = if figures.failed_subagents > 0 {
        format!(" ({} failed)", figures.failed_subagents)
    } else {
        String::new()
    };
    lines.push(format!(
        "\n{} · {} · {}{failed}",
        plural(figures.failures, "failure"),
        plural(figures.compactions, "compaction"),
        plural(figures.subagents, "subagent")
    ));
    lines.extend(
        (figures.idle_heartbeats.calls > 0)
            .then(|| format!("💓 Idle heartbeats: {}", brief(&figures.idle_heartbeats))),
    );
    Notice::new(title, lines.join("\n"))
}
