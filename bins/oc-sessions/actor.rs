//! `--as`: what the policy file lets an agent see and do.

use anyhow::{Context, Result, ensure};
use oc::config::policy::{Permissions, Policy};
use oc::config::settings::Settings;
use oc::wire::{SessionKind, SessionRef, key};

use crate::ancestry::Ancestry;

/// The agent on whose behalf the program runs.
pub struct Actor {
    /// As the policy file spells it.
    pub name: String,
    permissions: Permissions,
}

impl Actor {
    pub fn load(settings: &Settings, wanted: &str) -> Result<Actor> {
        let mut agents = Policy::load(settings)?.agents.into_iter();
        let (name, permissions) = agents
            .find(|(name, _)| name.eq_ignore_ascii_case(wanted))
            .with_context(|| {
                format!("the policy file has no [agents.{wanted}]: add one, or do without --as")
            })?;
        Ok(Actor { name, permissions })
    }

    /// A sandboxed agent sees the sessions on its allow list, those that it spawned, and the
    /// descendants of those and of its own.
    pub fn may_see(&self, session: &SessionRef, ancestry: &Ancestry) -> bool {
        if !self.permissions.sandboxed || self.permissions.allow_list.match_session(session) {
            return true;
        }
        let spawned_it = |key: &str| self.is(ancestry.spawner_of(key));
        let owns_it = |key: &str| self.is(key::parse(key).agent);
        let mut ancestors = ancestry.ancestors_of(session.handle());
        spawned_it(session.handle()) || ancestors.any(|key| spawned_it(key) || owns_it(key))
    }

    pub fn check_may_send(&self, kind: SessionKind) -> Result<()> {
        let is_allowed = match &self.permissions.can_send {
            Some(kinds) => kinds.contains(&kind),
            None => !self.permissions.sandboxed,
        };
        ensure!(
            is_allowed,
            "{} may not send to a {} session: see can_send in the policy file",
            self.name,
            kind.name()
        );
        Ok(())
    }

    pub fn check_may_spawn(&self) -> Result<()> {
        let is_allowed = self
            .permissions
            .can_spawn
            .unwrap_or(!self.permissions.sandboxed);
        ensure!(
            is_allowed,
            "{} may not spawn: see can_spawn in the policy file",
            self.name
        );
        Ok(())
    }

    fn is(&self, agent: Option<&str>) -> bool {
        agent.is_some_and(|agent| agent.eq_ignore_ascii_case(&self.name))
    }
}
