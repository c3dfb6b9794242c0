//! `list`, `info` and `tree`.

use std::collections::{HashMap, HashSet};
use std::io::{self, Write};
use std::time::Duration;

use anyhow::Result;
use oc::config::policy::Globs;
use oc::config::settings::Settings;
use oc::openclaw;
use oc::sys::cli::Format;
use oc::sys::time::{self, Time};
use oc::text::{self, table};
use oc::wire::{Session, SessionKind, print_all};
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
    if session.archived {
        "archived".into()
    } else {
        session.status.clone().unwrap_or_else(|| "-".into())
    }
}

pub fn list(catalog: &mut Catalog, filter: &Filter, format: Format) -> Result<()> {
    let (agents, now) = (Globs::new(&filter.agent), Time::now());
    let mut sessions: Vec<Session> = catalog
        .sessions(false)
        .into_iter()
        .map(|(_, session)| session)
        .collect();
    sessions.retain(|of| {
        (filter.kind.is_empty() || filter.kind.contains(&of.session.kind()))
            && (agents.is_empty()
                || [&of.agent, &of.agent_name]
                    .into_iter()
                    .flatten()
                    .any(|agent| agents.match_word(agent)))
            && filter
                .active
                .is_none_or(|active| of.updated.is_some_and(|updated| now - updated <= active))
    });
    if format == Format::Json {
        return print_all(sessions);
    }
    let or_dash = |word: Option<&str>| word.unwrap_or("-").to_owned();
    let masker = openclaw::masker(&catalog.settings, &[])?;
    let row = |of: &Session| {
        let name = masker.start(
            catalog
                .title(of)
                .trim_start_matches(|c: char| !c.is_alphanumeric()),
            32,
        );
        let (age, model) = (
            of.updated
                .map(|updated| time::brief(now - updated) + " ago"),
            of.model.as_deref().map(oc::wire::names::model),
        );
        let (kind, id) = (
            of.session.kind().name().into(),
            text::prefix(&of.session.id, 8).into(),
        );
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
        &openclaw::masker(&Settings::load()?, &[])?,
        [
            "ID", "KIND", "NAME", "CHANNEL", "MODEL", ">CONTEXT", "STATUS", ">ACTIVE", "KEY",
        ],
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
                let cost = [spend.cost, usage.cost]
                    .into_iter()
                    .flatten()
                    .reduce(|a, b| a + b);
                spend = Spend {
                    calls: spend.calls + 1,
                    tokens: spend.tokens.saturating_add(usage.total()),
                    cost,
                };
            }
            Ok(())
        })?;
        Ok(Summed {
            session: found.1.clone(),
            spend,
            seconds: first
                .zip(last)
                .map_or(0, |(first, last)| (last - first).as_secs()),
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
    let (of, masker) = (&summed.session, openclaw::masker(&catalog.settings, &[])?);
    let tokens = of.context.used.map(|used| {
        format!(
            " ({used} of {})",
            of.context
                .limit
                .map_or("?".into(), |limit| limit.to_string())
        )
    });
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
        (
            "context",
            Some(of.context.share() + &tokens.unwrap_or_default()),
        ),
        ("active", of.updated.map(|updated| updated.local("%F %T"))),
        (
            "lasted",
            Some(time::brief(Duration::from_secs(summed.seconds))),
        ),
        (
            "spend",
            Some(format!(
                "{}, {} tokens, cost {}",
                text::plural(summed.spend.calls, "model call"),
                summed.spend.tokens,
                summed.cost()
            )),
        ),
        (
            "store",
            Some(catalog.stores[found.0].location.path.display().to_string()),
        ),
    ];
    let mut known = fields
        .into_iter()
        .filter_map(|(name, value)| Some((name, value?)));
    Ok(known.try_for_each(|(name, value)| {
        writeln!(
            io::stdout(),
            "{name:8} {}",
            table::cell(&masker, &value, 300)
        )
    })?)
}

/// Deeper sessions are indented no further, so that their names stay in view.
const DEEPEST_INDENT: usize = 16;

/// A session's place in the tree.
struct Node<'a> {
    found: &'a Found,
    depth: usize,
    /// The lines before its own name.
    branch: String,
    /// The lines before its children's branches.
    indent: String,
}

impl<'a> Node<'a> {
    fn root(found: &'a Found) -> Node<'a> {
        Node {
            found,
            depth: 0,
            branch: String::new(),
            indent: String::new(),
        }
    }

    fn child(&self, found: &'a Found, is_last: bool) -> Node<'a> {
        let branch = self.indent.clone() + if is_last { "└─ " } else { "├─ " };
        let mut indent = self.indent.clone();
        if self.depth < DEEPEST_INDENT {
            indent += if is_last { "   " } else { "│  " };
        }
        Node {
            found,
            depth: self.depth + 1,
            branch,
            indent,
        }
    }
}

/// The top of each family: a session with no known parent, or one from a cycle of parents.
fn roots<'a>(sessions: &'a [Found], children: &HashMap<&str, Vec<&Found>>) -> Vec<&'a Found> {
    let by_key: HashMap<&str, &Found> = sessions
        .iter()
        .map(|found| (found.1.session.handle(), found))
        .collect();
    let parent = |found: &Found| by_key.get(found.1.session.parent.as_deref()?).copied();
    // A session with neither parent nor child is only in `list`.
    let is_related =
        |(_, of): &Found| of.session.parent.is_some() || children.contains_key(of.session.handle());
    let mut roots: Vec<&Found> = sessions
        .iter()
        .filter(|found| parent(found).is_none() && is_related(found))
        .collect();
    let mut reached_by_climb = HashMap::new();
    for (climb, start) in sessions.iter().enumerate() {
        for found in std::iter::successors(Some(start), |found| parent(found)) {
            if let Some(&earlier) = reached_by_climb.get(found.1.session.handle()) {
                if earlier == climb {
                    roots.push(found);
                }
                break;
            }
            reached_by_climb.insert(found.1.session.handle(), climb);
        }
    }
    roots
}

pub fn tree(catalog: &mut Catalog, root: Option<&str>, format: Format) -> Result<()> {
    let root = root.map(|name| catalog.find(name, false)).transpose()?;
    let sessions = catalog.sessions(false);
    let mut children: HashMap<&str, Vec<&Found>> = HashMap::new();
    for found in &sessions {
        if let Some(parent) = &found.1.session.parent {
            children.entry(parent).or_default().push(found);
        }
    }
    let roots = root
        .as_ref()
        .map_or_else(|| roots(&sessions, &children), |root| vec![root]);
    let mut stack: Vec<Node> = roots.into_iter().rev().map(Node::root).collect();
    let mut rows = Vec::new();
    let mut seen = HashSet::new();
    while let Some(node) = stack.pop() {
        let (store, session) = node.found;
        if !seen.insert((*store, session.session.handle())) {
            continue;
        }
        rows.push((
            node.branch.clone() + &catalog.title(session),
            Summed::new(catalog, node.found, Some(node.depth))?,
        ));
        let below = children.get(session.session.handle()).into_iter().flatten();
        let unseen =
            below.filter(|(store, child)| !seen.contains(&(*store, child.session.handle())));
        stack.extend(
            unseen
                .enumerate()
                .map(|(newer, child)| node.child(child, newer == 0)),
        );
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
    Ok(table::print(
        &openclaw::masker(&Settings::load()?, &[])?,
        ["SESSION", "STATUS", ">LASTED", ">TOKENS", ">COST"],
        rows.iter().map(row),
    )?)
}
