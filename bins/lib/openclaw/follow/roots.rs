//! Finding the stores under the roots, and deciding where to begin in each.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, anyhow};

use super::Follower;
use super::faults::Fault;
use super::followed::{Acquaintance, Followed, Phase};
use super::positions::Begin;
use crate::openclaw::discover::location::{Location, resolved};
use crate::openclaw::discover::root::Root;
use crate::openclaw::transcript::store::{Reach, Store};
use crate::sys::time::Time;
use crate::warn;

pub struct FollowedRoot {
    pub root: Root,
    /// Why the last scan found nothing to read under it.
    pub fault: Option<Fault>,
    listing: Listing,
    /// When a gateway was first tried in vain. What it has been told since is news.
    unreachable_since: Option<Time>,
}

/// Whether this run has listed a root's stores. A store that turns up after that is all news.
#[derive(Clone, Copy, PartialEq)]
enum Listing {
    Due,
    Done,
}

impl FollowedRoot {
    pub fn new(root: Root) -> FollowedRoot {
        FollowedRoot {
            root,
            fault: None,
            listing: Listing::Due,
            unreachable_since: None,
        }
    }
}

impl Follower {
    /// What the ledger calls a root. With other `--agent` patterns it has other stores, so they count.
    pub(super) fn root_name(&self, root: &Root) -> String {
        format!("{}{}", root.path.display(), self.options.agents)
    }

    /// Changes from files to the gateway, or back, if the sessions have moved.
    pub(super) fn replace_roots(&mut self) {
        for (root_index, followed) in self.roots.iter_mut().enumerate() {
            let Some(root) = followed.root.successor(&self.settings) else {
                continue;
            };
            warn!("reading {} from now on", root.path.display());
            if let (Some(gateway), Some(wake)) = (root.gateway(), &self.wake) {
                gateway.follow(wake.clone());
            }
            *followed = FollowedRoot::new(root);
            self.stores.retain(|store| store.root != root_index);
        }
    }

    /// Starts to follow the stores that have turned up.
    pub(super) fn find_stores(&mut self) -> Result<()> {
        for root_index in 0..self.roots.len() {
            let FollowedRoot { root, listing, .. } = &mut self.roots[root_index];
            root.resolve_again();
            let locations = root.locations(&self.settings);
            if *listing == Listing::Due {
                self.report_if_bare(root_index, locations.as_deref().ok());
            }
            self.roots[root_index].fault = self.find_fault(root_index, &locations);
            match locations {
                Ok(locations) => {
                    let begin = self.visit_root(root_index)?;
                    for location in locations {
                        self.follow(location, root_index, begin)?;
                    }
                }
                Err(error) => {
                    let followed = &mut self.roots[root_index];
                    if followed.root.is_gateway() {
                        followed.unreachable_since.get_or_insert_with(Time::now);
                    }
                    self.complaints.report(&error);
                }
            }
        }
        Ok(())
    }

    fn find_fault(&self, root_index: usize, locations: &Result<Vec<Location>>) -> Option<Fault> {
        let root = &self.roots[root_index].root;
        if let (Some(gateway), Err(error)) = (root.gateway(), locations) {
            return Some(Fault::of_gateway(error, self.patience_for(gateway)));
        }
        let error = match (root.must_exist(), locations) {
            (Err(error), _) => error,
            (Ok(()), Err(error)) => return Some(Fault::total(error)),
            (Ok(()), Ok(found)) if found.is_empty() => anyhow!(
                "no agent in {}: talk to the agent once, or correct the path",
                root.path.display()
            ),
            (Ok(()), Ok(_)) => return None,
        };
        let mut stores = self
            .stores
            .iter()
            .filter(|followed| followed.root == root_index);
        if stores.any(Followed::has_held_sessions) {
            Some(Fault::total(&error))
        } else {
            Some(Fault::absence(&error))
        }
    }

    /// Notes that a root has been listed, and returns where to begin in its new stores.
    fn visit_root(&mut self, root_index: usize) -> Result<Begin> {
        if self.roots[root_index].listing == Listing::Done {
            return Ok(Begin::Start);
        }
        let name = self.root_name(&self.roots[root_index].root);
        let begin = match (self.options.begin, self.roots[root_index].unreachable_since) {
            (Begin::Now, Some(first_try)) => Begin::At(first_try),
            (begin, _) => begin,
        };
        let begin = self.positions.visit_root(&name, begin)?;
        self.roots[root_index].listing = Listing::Done;
        Ok(begin)
    }

    /// Says so if a root is missing, or has no agent.
    fn report_if_bare(&mut self, root_index: usize, locations: Option<&[Location]>) {
        let root = &self.roots[root_index].root;
        match root.must_exist() {
            Err(error) if self.options.once => self.complaints.report(&error),
            Err(error) => warn!("{error:#}; waiting for it"),
            Ok(()) if locations.is_some_and(|found| found.is_empty()) => {
                warn!("no agent in {} yet", root.path.display())
            }
            Ok(()) => {}
        }
    }

    /// Follows a store, unless it is followed already. `begin` applies if the name is new there.
    fn follow(&mut self, location: Location, root_index: usize, begin: Begin) -> Result<()> {
        if let Some(followed) = self.followed_at(&location) {
            followed.store.location.models = location.models;
            // The agent may have been given another display name.
            if location.name.is_some() {
                followed.store.location.name = location.name;
            }
            return Ok(());
        }
        let agent = location.agent.as_deref();
        if agent.is_some() && !self.options.wants_agent(agent, location.name.as_deref()) {
            return Ok(());
        }
        let mut store = Store::new(location);
        // A run that goes on, or that a later run follows, needs a position in every transcript.
        if let Begin::At(since) = begin
            && self.options.once
            && !self.positions.are_kept()
        {
            store.reach = Reach::Since(since);
        }
        let earlier_beginning = self.positions.beginning(&store)?;
        if earlier_beginning.is_none() {
            self.positions.visit_store(&store, begin)?;
        }
        let acquaintance = match earlier_beginning {
            Some(Begin::Start) => Acquaintance::Known,
            _ => Acquaintance::New,
        };
        let begin = earlier_beginning.unwrap_or(begin);
        let root_path = self.roots[root_index].root.path.clone();
        self.stores.push(Followed::new(
            store,
            root_index,
            root_path,
            acquaintance,
            begin,
        ));
        Ok(())
    }

    /// The followed store that is at this location, by this path or through a link.
    fn followed_at(&mut self, location: &Location) -> Option<&mut Followed> {
        let paths = || self.stores.iter().map(Followed::path);
        let mut index = paths().position(|path| path == location.path);
        if index.is_none() && !location.is_remote() {
            let real_path = resolved(&location.path);
            index = paths().position(|path| resolved(path) == real_path);
        }
        self.stores.get_mut(index?)
    }

    /// Gives each store that has just become readable the positions that it had under other paths.
    pub(super) fn recognise_moved_stores(&mut self) -> Result<()> {
        if !self.stores.iter().any(Followed::has_become_readable) {
            return Ok(());
        }
        let moved_roots = self.inherit_positions()?;
        // In a root that has only moved, whatever has no position is news: a new agent too.
        for followed in &mut self.stores {
            followed.was_read_before |= moved_roots.contains(&followed.root);
            if moved_roots.contains(&followed.root)
                && let Phase::Found { begin, .. } = &mut followed.phase
                && *begin != Begin::Start
            {
                *begin = Begin::Start;
                self.positions.visit_store(&followed.store, Begin::Start)?;
            }
        }
        Ok(())
    }

    /// Returns the indexes of the roots in which some store had positions under another path.
    fn inherit_positions(&mut self) -> Result<BTreeSet<usize>> {
        let paths = self.stores.iter().map(Followed::path);
        let followed_paths: BTreeSet<PathBuf> = paths.map(PathBuf::from).collect();
        let mut known_paths = self.positions.known_stores()?;
        known_paths.extend(followed_paths.iter().cloned());

        let mut moved_roots = BTreeSet::new();
        for followed in self.stores.iter().filter(|followed| followed.is_readable()) {
            let Phase::Found { acquaintance, .. } = followed.phase else {
                continue;
            };
            for old_path in &known_paths {
                let may_be_the_same = match acquaintance {
                    Acquaintance::New => old_path != followed.path(),
                    Acquaintance::Known => !followed_paths.contains(old_path),
                };
                if may_be_the_same && self.positions.inherit(&followed.store, old_path)? {
                    moved_roots.insert(followed.root);
                }
            }
        }
        Ok(moved_roots)
    }
}
