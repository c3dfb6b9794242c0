//! What the observer learns of the gateway, and the rules are told.

use oc::openclaw::gateway::client::{GatewayError, Hello};
use oc::openclaw::gateway::status::{
    Channel, Job, JobRun, JobState, Login, RunOutcome, Shutdown, UsageWindow,
};
use oc::text::{self, mask::Masker};

/// The most characters of one of OpenClaw's reasons that an alert quotes.
const LONGEST_REASON: usize = 300;

pub enum Observation {
    /// This is the address that we are about to try.
    Found(String),
    /// There is neither a configuration nor a URL.
    NoGateway,
    /// OpenClaw's configuration or our settings cannot be used, for this reason.
    Misconfigured(String),
    LoggedIn(Hello),
    /// A connection has given all that it was first asked for.
    Watching,
    /// The gateway has shown that it is alive.
    Heard,
    ShuttingDown(Shutdown),
    /// A connection has ended, or none could be made.
    Failed(GatewayError),
    Channels(Vec<Channel>),
    Jobs {
        jobs: Vec<Job>,
        /// The bad runs in the history, oldest first, if events may have been missed.
        bad_runs: Vec<JobRun>,
    },
    Run(JobRun),
    Usage(Vec<UsageWindow>),
    Logins(Vec<Login>),
}

impl Observation {
    /// Masks OpenClaw's reasons, which hold whatever a provider or a command printed, and then cuts
    /// each down to one short line.
    pub fn tidy(&mut self, masker: &Masker) {
        let tidy = |reason: &mut String| {
            // Backticks mark the commands in an alert.
            let short = text::one_line(&masker.start(reason, LONGEST_REASON)).replace('`', "'");
            *reason = short.trim_end_matches('.').to_owned();
        };
        let tidy_run = |run: &mut JobRun| match &mut run.outcome {
            RunOutcome::Succeeded => {}
            RunOutcome::Failed(reason)
            | RunOutcome::Undelivered(reason)
            | RunOutcome::Skipped(reason) => tidy(reason),
        };
        match self {
            Observation::Channels(channels) => {
                for channel in channels {
                    if let Some(error) = &mut channel.last_error {
                        tidy(error);
                    }
                }
            }
            Observation::Jobs { jobs, bad_runs } => {
                for run in bad_runs {
                    tidy_run(run);
                }
                for job in jobs {
                    if let Some(run) = &mut job.last_run {
                        tidy_run(run);
                    }
                    if let JobState::GivenUp {
                        error: Some(error), ..
                    } = &mut job.state
                    {
                        tidy(error);
                    }
                }
            }
            Observation::Run(run) => tidy_run(run),
            _ => {}
        }
    }
}
