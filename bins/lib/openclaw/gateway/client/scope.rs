//! The rights that a connection asks for.

/// What a connection may do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scope {
    /// Lists, history and health.
    Read,
    /// Everything. Compacting, resetting and stopping another client's run need it.
    Admin,
    /// Everything, and being asked for approvals. While such a connection is open, a command that
    /// needs approval waits for one, and is not denied at once.
    Approvals,
}

impl Scope {
    pub fn name(self) -> &'static str {
        match self {
            Scope::Read => "operator.read",
            Scope::Admin | Scope::Approvals => "operator.admin",
        }
    }

    pub(super) fn capabilities(self) -> &'static [&'static str] {
        // Without the first, 2026.9 streams every token of every reply to us.
        match self {
            Scope::Read | Scope::Admin => &["session-scoped-events"],
            Scope::Approvals => &["session-scoped-events", "approvals"],
        }
    }

    pub(super) fn is_among(self, granted: &[String]) -> bool {
        granted
            .iter()
            .any(|name| name == self.name() || name == Scope::Admin.name())
    }
}
