//! `tree`: who spawned whom.
//!
//! Parents come from stored data, so they may be missing, nest very deeply or form a cycle. The
//! walk therefore keeps its own stack, and shows each session once.

use std::collections::{HashMap, HashSet};
use std::iter::successors;

use anyhow::Result;
use oc::sys::cli::Format;
use oc::text::{self, table};
use oc::wire::print_all;

use crate::catalog::{Catalog, Found, Scope};
use crate::list;
use crate::totals::SessionTotals;

const HEADER: [&str; 5] = ["SESSION", "STATUS", ">LASTED", ">TOKENS", ">COST"];
/// Deeper sessions are indented no further, so that their names stay in view.
const DEEPEST_INDENT: usize = 16;

pub fn run(catalog: &mut Catalog, root_name: Option<&str>, format: Format) -> Result<()> {
    let chosen_root = match root_name {
        Some(name) => Some(catalog.find(name, Scope::Listed)?),
        None => None,
    };
    let sessions = catalog.sessions(Scope::Listed);
    let forest = Forest::new(&sessions);
    let roots = match &chosen_root {
        Some(root) => vec![root],
        None => forest.roots(),
    };

    let mut lines = Vec::new();
    for node in forest.walk(roots) {
        let mut totals = SessionTotals::read(catalog, node.found)?;
        totals.depth = Some(node.depth);
        let name = node.branch + &catalog.title(&node.found.session);
        lines.push(Line { name, totals });
    }
    if format == Format::Json {
        return print_all(lines.iter().map(|line| &line.totals));
    }
    table::print(&catalog.masker()?, HEADER, lines.iter().map(Line::row))?;
    Ok(())
}

struct Line {
    name: String,
    totals: SessionTotals,
}

impl Line {
    fn row(&self) -> [String; 5] {
        [
            self.name.clone(),
            list::status(&self.totals.session),
            self.totals.duration_text(),
            text::count(self.totals.spend.tokens),
            self.totals.spend.cost_text(),
        ]
    }
}

/// Sessions, newest first, with the links between them.
struct Forest<'a> {
    sessions: &'a [Found],
    by_key: HashMap<&'a str, &'a Found>,
    /// By the parent's key.
    children: HashMap<&'a str, Vec<&'a Found>>,
}

impl<'a> Forest<'a> {
    fn new(sessions: &'a [Found]) -> Forest<'a> {
        let mut by_key = HashMap::new();
        let mut children: HashMap<_, Vec<_>> = HashMap::new();
        for found in sessions {
            by_key.insert(found.key(), found);
            if let Some(parent_key) = found.parent_key() {
                children.entry(parent_key).or_default().push(found);
            }
        }
        Forest {
            sessions,
            by_key,
            children,
        }
    }

    fn parent(&self, found: &Found) -> Option<&'a Found> {
        self.by_key.get(found.parent_key()?).copied()
    }

    /// The top of each family. A session with neither parent nor child is only in `list`.
    fn roots(&self) -> Vec<&'a Found> {
        let mut roots = Vec::new();
        for found in self.sessions {
            let has_family =
                found.parent_key().is_some() || self.children.contains_key(found.key());
            if has_family && self.parent(found).is_none() {
                roots.push(found);
            }
        }
        roots.extend(self.one_of_each_cycle());
        roots
    }

    /// Climbs from each session through its parents. A climb that meets its own path is in a cycle.
    fn one_of_each_cycle(&self) -> Vec<&'a Found> {
        let mut members = Vec::new();
        let mut reached_by_climb = HashMap::new();
        for (climb, start) in self.sessions.iter().enumerate() {
            for found in successors(Some(start), |found| self.parent(found)) {
                if let Some(&earlier_climb) = reached_by_climb.get(found.key()) {
                    if earlier_climb == climb {
                        members.push(found);
                    }
                    break;
                }
                reached_by_climb.insert(found.key(), climb);
            }
        }
        members
    }

    /// The roots and their descendants in the order of the page: depth first, oldest child first.
    fn walk(&self, roots: Vec<&'a Found>) -> Vec<Node<'a>> {
        let identity = |found: &'a Found| (found.store_index, found.key());
        let mut stack: Vec<Node> = roots.into_iter().rev().map(Node::root).collect();
        let mut shown = HashSet::new();
        let mut nodes = Vec::new();
        while let Some(node) = stack.pop() {
            if !shown.insert(identity(node.found)) {
                continue;
            }
            // The newest child goes on the stack first, so it comes off last.
            let mut place = Place::Last;
            for &child in self.children.get(node.found.key()).into_iter().flatten() {
                if !shown.contains(&identity(child)) {
                    stack.push(node.child(child, place));
                    place = Place::BeforeAnother;
                }
            }
            nodes.push(node);
        }
        nodes
    }
}

/// Where a child stands among its parent's children.
#[derive(Clone, Copy)]
enum Place {
    BeforeAnother,
    Last,
}

/// A session's place in the drawing.
struct Node<'a> {
    found: &'a Found,
    depth: usize,
    /// What is drawn before its own name.
    branch: String,
    /// What is drawn before its children's branches.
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

    fn child(&self, found: &'a Found, place: Place) -> Node<'a> {
        let (fork, below_fork) = match place {
            Place::BeforeAnother => ("├─ ", "│  "),
            Place::Last => ("└─ ", "   "),
        };
        let mut indent = self.indent.clone();
        if self.depth < DEEPEST_INDENT {
            indent += below_fork;
        }
        Node {
            found,
            depth: self.depth + 1,
            branch: self.indent.clone() + fork,
            indent,
        }
    }
}
