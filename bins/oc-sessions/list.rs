//! `list`, `info` and `tree`.

use std::collections::{HashMap, HashSet};
use std::io::{self, Write};
use std::time::Duration;

use anyhow::Result;
use oc::cli::Format;
use oc::mask::Masker;
use oc::policy::Globs;
use oc::time::{self, Time};
use oc::wire::{Session, SessionKind, print_all};
use oc::{table, text};
use serde::Serialize;

use crate::catalog::{Catalog, Found};

#[derive(Default, clap::Args)]
pub struct Filter {
    /// Only these kinds: main, direct, group, cron, hook, node, subagent, heartbeat, other
    #[arg(long, value_delimiter = ',')]
    kind: Vec<SessionKind>,
    /// Only this agent, by id or name
    #[arg(long, value_name = "GLOB")]
    agent: Vec<String>,
    /// Only those active within this time
    #[arg(long, value_name = "DURATION", value_parser = time::duration)]
    active: Option<Duration>,
}

fn status(session: &Session) -> String {
    if session.archived { "archived".into() } else { session.status.clone().unwrap_or_else(|| "-".into()) }
}

pub fn list(catalog: &mut Catalog, filter: &Filter, format: Format) -> Result<()> {
    let (agents, now) = (Globs::new(&filter.agent), Time::now());
    let mut sessions: Vec<Session> = catalog.sessions(false).into_iter().map(|(_, session)| session).collect();
    sessions.retain(|of| {
        (filter.kind.is_empty() || filter.kind.contains(&of.session.kind()))
            && (agents.is_empty()
                || [&of.agent, &of.agent_name].into_iter().flatten().any(|agent| agents.match_word(agent)))
            && filter.active.is_none_or(|active| of.updated.is_some_and(|updated| now - updated <= active))
    });
    if format == Format::Json {
        return print_all(sessions);
    }
    let or_dash = |word: Option<&str>| word.unwrap_or("-").to_owned();
    let row = |of: &Session| {
        let name = text::cut(catalog.title(of).trim_start_matches(|c: char| !c.is_alphanumeric()), 32).into_owned();
        let (age, model) =
            (of.updated.map(|updated| time::brief(now - updated) + " ago"), of.model.as_deref().map(oc::names::model));
        let (kind, id) = (of.session.kind().name().into(), text::prefix(&of.session.id, 8).into());
        [
            id,
            kind,
            name,
            or_dash(of.session.channel.as_deref()),
            or_dash(model),
            of.context.share(),
            status(of),
            or_dash(age.as_deref()),
            or_dash(of.session.key.as_deref()),
        ]
    };
    Ok(table::print(
        ["ID", "KIND", "NAME", "CHANNEL", "MODEL", ">CONTEXT", "STATUS", ">ACTIVE", "KEY"],
        sessions.iter().map(row),
    )?)
}

/// A session with the sums of its transcript.
#[derive(Serialize)]
struct Summed {
    #[serde(flatten)]
    session: Session,
    spend: Spend,
    /// From its first event to its last.
    seconds: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    depth: Option<usize>,
}

#[derive(Default, Serialize)]
struct Spend {
    calls: u64,
    tokens: u64,
    cost: Option<f64>,
}

impl Summed {
    fn new(catalog: &Catalog, found: &Found, depth: Option<usize>) -> Result<Summed> {
        let (mut spend, mut first, mut last) = (Spend::default(), None, None);
        catalog.events(found, |event| {
            (first, last) = (first.or(event.ts), last.max(event.ts));
            if let Some(usage) = event.usage {
                let cost = [spend.cost, usage.cost].into_iter().flatten().reduce(|a, b| a + b);
                spend = Spend { calls: spend.calls + 1, tokens: spend.tokens.saturating_add(usage.total()), cost };
            }
            Ok(())
        })?;
        Ok(Summed {
            session: found.1.clone(),
            spend,
            seconds: first.zip(last).map_or(0, |(first, last)| (last - first).as_secs()),
            depth,
        })
    }

    fn cost(&self) -> String {
        self.spend.cost.map_or("unknown".into(), text::dollars)
    }
}

pub fn info(catalog: &mut Catalog, name: &str, format: Format) -> Result<()> {
    let found = catalog.find(name, true)?;
    let summed = Summed::new(catalog, &found, None)?;
    if format == Format::Json {
        return print_all([summed]);
    }
    let (of, masker) = (&summed.session, Masker::new(&catalog.settings, &[])?);
    let tokens = of
        .context
        .used
        .map(|used| format!(" ({used} of {})", of.context.limit.map_or("?".into(), |limit| limit.to_string())));
    let fields = [
        ("name", Some(catalog.title(of))),
        ("key", of.session.key.clone()),
        ("id", Some(of.session.id.clone())),
        ("kind", Some(of.session.kind().name().into())),
        ("agent", of.agent.as_deref().map(str::to_owned)),
        ("channel", of.session.channel.clone()),
        ("peer", of.session.peer.clone()),
        ("parent", of.session.parent.clone()),
        ("status", Some(status(of))),
        ("model", of.model.clone()),
        ("context", Some(of.context.share() + &tokens.unwrap_or_default())),
        ("active", of.updated.map(|updated| updated.local("%F %T"))),
        ("lasted", Some(time::brief(Duration::from_secs(summed.seconds)))),
        (
            "spend",
            Some(format!(
                "{}, {} tokens, cost {}",
                text::plural(summed.spend.calls, "model call"),
                summed.spend.tokens,
                summed.cost()
            )),
        ),
        ("store", Some(catalog.stores[found.0].location.path.display().to_string())),
    ];
    let mut known = fields.into_iter().filter_map(|(name, value)| Some((name, value?)));
    Ok(known
        .try_for_each(|(name, value)| writeln!(io::stdout(), "{name:8} {}", text::one_line(&masker.all(&value))))?)
}

pub fn tree(catalog: &mut Catalog, root: Option<&str>, format: Format) -> Result<()> {
    let root = root.map(|name| catalog.find(name, false)).transpose()?;
    let sessions = catalog.sessions(false);
    let keys: HashSet<&str> = sessions.iter().map(|(_, of)| of.session.handle()).collect();
    let mut children: HashMap<&str, Vec<&Found>> = HashMap::new();
    for found in &sessions {
        children
            .entry(found.1.session.parent.as_deref().filter(|parent| keys.contains(parent)).unwrap_or_default())
            .or_default()
            .push(found);
    }
    // A session with neither parent nor child is only in `list`.
    let related = |(_, of): &&Found| of.session.parent.is_some() || children.contains_key(of.session.handle());
    let roots: Vec<&Found> = root
        .as_ref()
        .map_or_else(|| children.get("").into_iter().flatten().copied().filter(related).collect(), |root| vec![root]);
    let mut stack: Vec<_> = roots.into_iter().rev().map(|found| (found, 0, String::new(), "")).collect();
    let (mut rows, mut seen) = (Vec::new(), HashSet::new());
    while let Some((found, depth, indent, branch)) = stack.pop() {
        if seen.insert((found.0, found.1.session.handle())) {
            rows.push((
                format!("{indent}{branch}{}", catalog.title(&found.1)),
                Summed::new(catalog, found, Some(depth))?,
            ));
            let indent = indent
                + if depth == 0 {
                    ""
                } else if branch.starts_with('└') {
                    "   "
                } else {
                    "│  "
                };
            let below = children.get(found.1.session.handle()).into_iter().flatten().enumerate();
            stack.extend(
                below.map(|(newer, child)| (*child, depth + 1, indent.clone(), if newer == 0 { "└─ " } else { "├─ " })),
            );
        }
    }
    if format == Format::Json {
        return print_all(rows.iter().map(|(_, summed)| summed));
    }
    let row = |(name, of): &(String, Summed)| {
        [
            name.clone(),
            status(&of.session),
            time::brief(Duration::from_secs(of.seconds)),
            text::count(of.spend.tokens),
            of.cost(),
        ]
    };
    Ok(table::print(["SESSION", "STATUS", ">LASTED", ">TOKENS", ">COST"], rows.iter().map(row))?)
}
