//! What a gateway says of its own health: its channels, its jobs and its providers' quotas.
//!
//! Each is a method of [`Connection`](super::client::Connection) that needs only the scope to read.
//! The texts in the results are OpenClaw's, so they are untrusted and may hold secrets.

mod channels;
mod jobs;
mod quota;

use std::time::Duration;

use serde_json::Value;

use super::client::{Event, GatewayError, Topic};
use super::fields::{items, text, time};

pub use channels::{Channel, ChannelState};
pub use jobs::{Job, JobKind, JobName, JobRun, JobState, RunOutcome};
pub use quota::{Login, LoginState, UsageWindow};

/// The wait for an answer that the gateway has at hand. Most come within 200 ms.
const CALL_TIMEOUT: Duration = Duration::from_secs(15);

/// The topics of the events that [`News::of`] reads.
pub const NEWS_TOPICS: [Topic; 2] = [SHUTDOWN, JOBS];
const SHUTDOWN: Topic = Topic("shutdown");
const JOBS: Topic = Topic("cron");

/// What a gateway announces before it closes every connection.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shutdown {
    Stopping,
    Restarting,
}

/// What a gateway tells without being asked.
pub enum News {
    Shutdown(Shutdown),
    RunFinished(JobRun),
    /// A job was added, changed, removed or started.
    JobsChanged,
}

impl News {
    pub fn of(event: &Event) -> Result<News, GatewayError> {
        let payload: Value = event.decode()?;
        if event.topic == SHUTDOWN {
            return Ok(News::Shutdown(match payload["restartExpectedMs"] {
                Value::Number(_) => Shutdown::Restarting,
                _ => Shutdown::Stopping,
            }));
        }
        Ok(match JobRun::of_entry(&payload) {
            Some(run) => News::RunFinished(run),
            None => News::JobsChanged,
        })
    }
}

/// An answer without its main field must not read as "there are none".
fn lacking(method: &str, field: &str) -> GatewayError {
    GatewayError::Malformed(format!("the answer to {method} has no {field}"))
}
