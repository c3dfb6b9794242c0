//! Finding the stores under the roots, and deciding where to begin in each.

use std::collections::{BTreeSet, VecDeque};
use std::path::PathBuf;

use super::positions::Begin;
use super::{Followed, Follower};
use crate::openclaw::{Location, Root, Store, resolved};
use crate::warn;
use anyhow::Result;

pub struct FollowedRoot {
    pub root: Root,
    /// This run has listed its stores, so a store that turns up from now on is news.
    is_listed: bool,
}

impl FollowedRoot {
    pub fn new(root: Root) -> FollowedRoot {
        FollowedRoot {
            root,
            is_listed: false,
        }
    }
}

/// What is known of a store under its present path.
#[derive(Clone, Copy, PartialEq)]
pub enum Acquaintance {
    /// The name has not read it yet. It may be any other store, moved or copied.
    New,
    /// An earlier run has read it. It may have been at another path in between.
    Known,
    /// This run has compared it with the other stores.
    Compared,
}

impl Follower {
    pub(super) fn root_name(&self, root: &Root) -> String {
        format!("{}{}", root.path.display(), self.options.agents)
    }

    /// Starts to follow the stores that have turned up.
    pub(super) fn discover(&mut self) -> Result<()> {
        for root_index in 0..self.roots.len() {
            self.roots[root_index].root.resolve_again();
            let locations = self.roots[root_index].root.locations(&self.settings);
            let mut begin = Begin::Start;
            if !self.roots[root_index].is_listed {
                self.report_if_bare(root_index, locations.as_ref().ok());
            }
            let locations = match locations {
                Ok(locations) => locations,
                Err(error) => {
                    self.complain(&error);
                    continue;
                }
            };
            if !self.roots[root_index].is_listed {
                let name = self.root_name(&self.roots[root_index].root);
                if !self.positions.visit_root(&name, self.options.begin)? {
                    begin = self.options.begin;
                }
                self.roots[root_index].is_listed = true;
            }
            for location in locations {
                self.follow(location, root_index, begin)?;
            }
        }
        Ok(())
    }

    /// Says so if a root is missing, or has no agent.
    fn report_if_bare(&mut self, root_index: usize, locations: Option<&Vec<Location>>) {
        let root = &self.roots[root_index].root;
        match root.must_exist() {
            Err(error) if self.options.once => self.complain(&error),
            Err(error) => warn!("{error:#}; waiting for it"),
            Ok(()) if locations.is_some_and(Vec::is_empty) => {
                warn!("no agent in {} yet", root.path.display())
            }
            Ok(()) => {}
        }
    }

    /// Follows a store, unless it is followed already. `begin` applies if the name is new there.
    fn follow(&mut self, location: Location, root: usize, begin: Begin) -> Result<()> {
        if let Some(followed) = self.followed_at(&location) {
            if location.name.is_some() {
                followed.store.location.name = location.name;
            }
            return Ok(());
        }
        if location.agent.is_some()
            && !self
                .options
                .wants_agent(location.agent.as_deref(), location.name.as_deref())
        {
            return Ok(());
        }
        let store = Store::new(location);
        let earlier_beginning = self.positions.beginning(&store)?;
        if earlier_beginning.is_none() {
            self.positions.visit_store(&store, begin)?;
        }
        let acquaintance = match earlier_beginning {
            Some(Begin::Start) => Acquaintance::Known,
            _ => Acquaintance::New,
        };
        self.stores.push(Followed {
            store,
            root,
            acquaintance,
            begin: earlier_beginning.unwrap_or(begin),
            readable: false,
            found: true,
            begun: false,
            recent: VecDeque::new(),
        });
        Ok(())
    }

    /// The followed store that is at this location, by this path or through a link.
    fn followed_at(&mut self, location: &Location) -> Option<&mut Followed> {
        let paths = || {
            self.stores
                .iter()
                .map(|followed| &followed.store.location.path)
        };
        let index = paths()
            .position(|path| *path == location.path)
            .or_else(|| {
                let real_path = resolved(&location.path);
                paths().position(|path| resolved(path) == real_path)
            })?;
        self.stores.get_mut(index)
    }

    /// Gives each store that has just become readable the positions that it had under other paths.
    pub(super) fn recognise_moved_stores(&mut self) -> Result<()> {
        let is_due = |followed: &Followed| {
            followed.readable && followed.acquaintance != Acquaintance::Compared
        };
        if !self.stores.iter().any(is_due) {
            return Ok(());
        }
        let followed_paths: BTreeSet<PathBuf> = self
            .stores
            .iter()
            .map(|followed| followed.store.location.path.clone())
            .collect();
        let mut known_paths = self.positions.known_stores()?;
        known_paths.extend(followed_paths.iter().cloned());

        let mut moved_roots = BTreeSet::new();
        for followed in self.stores.iter_mut().filter(|followed| is_due(followed)) {
            for old_path in &known_paths {
                let may_be_the_same = match followed.acquaintance {
                    Acquaintance::New => *old_path != followed.store.location.path,
                    _ => !followed_paths.contains(old_path),
                };
                if may_be_the_same && self.positions.inherit(&followed.store, old_path)? {
                    moved_roots.insert(followed.root);
                }
            }
            followed.acquaintance = Acquaintance::Compared;
        }

        // In a root that has only moved, whatever has no position is news: a new agent too.
        for followed in &mut self.stores {
            if moved_roots.contains(&followed.root) && followed.begin != Begin::Start {
                followed.begin = Begin::Start;
                self.positions.visit_store(&followed.store, Begin::Start)?;
            }
        }
        Ok(())
    }
}
