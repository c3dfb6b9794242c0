//! Why a call failed.
//!
//! The `openclaw` command exits 1 for every failure, and the gateway has one code for most refusals,
//! so the reason is only in their words. Those are read here, once, and everything else matches on
//! [`ControlError`].

use crate::text;

/// How the releases say, in lower case, that nothing answered at the gateway's address.
const SIGNS_OF_NO_GATEWAY: [&str; 7] = [
    "econnrefused",
    "gateway closed (1006",
    "not reachable",
    "unreachable",
    "gateway is not running",
    "couldn't connect",
    "could not connect",
];
/// The most characters of OpenClaw's words that are quoted when the gateway is down.
const SHORT_QUOTE: usize = 80;

/// A parameter that a call can sometimes do without.
#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "camelCase")]
pub enum OptionalParam {
    ExpectedSessionId,
    ExpectedSessionUpdatedAt,
    AgentId,
    ActiveOnly,
    ClearQueued,
}

impl OptionalParam {
    pub(super) fn name(self) -> &'static str {
        self.into()
    }
}

/// In each variant, `said` is OpenClaw's own words, masked and on one line.
#[derive(Debug, thiserror::Error)]
pub enum ControlError {
    #[error("{0}: put openclaw on PATH, or set OPENCLAW_BIN")]
    CannotStart(String),
    #[error("the gateway is not running ({said}): start it with `openclaw gateway start`")]
    GatewayDown { said: String },
    /// It is there, but does not let us in or cannot be understood.
    #[error("{0}")]
    Unusable(String),
    /// The time ran out, or the connection was lost. The call may yet take effect.
    #[error("{0}")]
    Unanswered(String),
    /// An older release does not know these parameters, or the agent that one of them names has
    /// been taken out of the configuration.
    #[error("openclaw: {said}")]
    ParamsRefused {
        params: Vec<OptionalParam>,
        said: String,
    },
    /// The gateway takes no idempotency key for this call, or from this caller.
    #[error("openclaw: {said}")]
    IdempotencyKeyRefused { said: String },
    #[error("openclaw: {said}")]
    Refused { said: String },
}

impl ControlError {
    pub fn is_gateway_down(error: &anyhow::Error) -> bool {
        matches!(error.downcast_ref(), Some(ControlError::GatewayDown { .. }))
    }

    pub fn is_unanswered(error: &anyhow::Error) -> bool {
        matches!(error.downcast_ref(), Some(ControlError::Unanswered(_)))
    }

    /// Classifies the words of a command that ran to its end and failed.
    pub(super) fn from_command(said: String) -> ControlError {
        let lower_case = said.to_lowercase();
        if SIGNS_OF_NO_GATEWAY
            .iter()
            .any(|sign| lower_case.contains(sign))
        {
            let said = text::cut(&said, SHORT_QUOTE).into_owned();
            return ControlError::GatewayDown { said };
        }
        ControlError::from_refusal(said)
    }

    /// Classifies the words with which a gateway refused a call.
    pub(super) fn from_refusal(said: String) -> ControlError {
        let params = refused_params(&said);
        if !params.is_empty() {
            ControlError::ParamsRefused { params, said }
        } else if said.contains("timeout") || said.contains("timed out") {
            ControlError::Unanswered(format!("openclaw: {said}"))
        } else if said.contains("idempoten") {
            ControlError::IdempotencyKeyRefused { said }
        } else {
            ControlError::Refused { said }
        }
    }
}

fn refused_params(said: &str) -> Vec<OptionalParam> {
    let is_refused = |param: &OptionalParam| {
        let is_unknown = said.contains(&format!("unexpected property '{}'", param.name()));
        let names_removed_agent =
            *param == OptionalParam::AgentId && said.contains("Unknown agent id");
        is_unknown || names_removed_agent
    };
    let all = <OptionalParam as strum::VariantArray>::VARIANTS;
    all.iter().copied().filter(is_refused).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn classify(said: &str) -> ControlError {
        ControlError::from_command(said.to_owned())
    }

    #[test]
    fn each_kind_of_failure_is_told_by_its_words() {
        assert!(matches!(
            classify("connect ECONNREFUSED"),
            ControlError::GatewayDown { .. }
        ));
        assert!(matches!(
            classify("gateway timeout after 60000ms"),
            ControlError::Unanswered(_)
        ));
        assert!(matches!(
            classify("unexpected property 'idempotencyKey'"),
            ControlError::IdempotencyKeyRefused { .. }
        ));
        assert!(matches!(
            classify("label already in use"),
            ControlError::Refused { .. }
        ));
    }

    #[test]
    fn a_refusal_names_its_parameters() {
        assert_eq!(
            refused_params("unexpected property 'expectedSessionUpdatedAt'"),
            [OptionalParam::ExpectedSessionUpdatedAt]
        );
        assert_eq!(
            refused_params("Unknown agent id \"ops\""),
            [OptionalParam::AgentId]
        );
    }
}
