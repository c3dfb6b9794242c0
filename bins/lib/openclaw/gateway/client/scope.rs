//! The rights that a connection asks for.

/// What a connection may do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scope {
    /// Lists, history and health.
    Read,
    /// Everything. Compacting, resetting and stopping another client's run need it.
    Admin,
}

impl Scope {
    pub fn name(self) -> &'static str {
        match self {
            Scope::Read => "operator.read",
            Scope::Admin => "operator.admin",
        }
    }

    pub(super) fn is_among(self, granted: &[String]) -> bool {
        granted
            .iter()
            .any(|name| name == self.name() || name == Scope::Admin.name())
    }
}
