//! One thing that is to be done about one session.

use std::path::PathBuf;
use std::time::Duration;

pub use oc::openclaw::clean::Change;
use oc::wire::Session;

pub struct Job {
    pub session: Session,
    /// Which of the open stores the session is in.
    pub store_index: usize,
    pub store_path: PathBuf,
    pub step: Step,
    /// For a person: what the step keeps, or why it is not the one that was asked for.
    pub why: String,
    /// The transcript's stamp when the job was planned. Another stamp means that it has changed.
    pub stamp: Option<u64>,
    pub origin: Origin,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Step {
    /// Only say that the session is full.
    Report,
    /// What was asked for cannot be done.
    Refuse,
    Change(Change),
}

/// Who wants a job done.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    /// A person, with `--action`.
    ByHand,
    Policy {
        /// How long the session is then left alone.
        cool_down: Duration,
        /// The rule's `notify` setting.
        notify: bool,
    },
}

impl Job {
    pub fn key(&self) -> &str {
        self.session.session.handle()
    }

    pub fn transcript_id(&self) -> &str {
        &self.session.session.id
    }

    pub fn wants_notice(&self) -> bool {
        match self.origin {
            Origin::ByHand => true,
            Origin::Policy { notify, .. } => notify,
        }
    }

    /// The step, as the plan and the audit log name it.
    pub fn verb(&self) -> &'static str {
        match self.step {
            Step::Report => "report",
            Step::Refuse => "refuse",
            Step::Change(Change::Compact) => "compact",
            Step::Change(Change::Trim { .. }) => "trim",
            Step::Change(Change::Reset) => "reset",
            Step::Change(Change::Delete) => "delete",
        }
    }
}
