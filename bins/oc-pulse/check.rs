//! `--check`: one look at the gateway, with no grace and no memory.

use std::time::Duration;

use anyhow::{Context, Result};
use oc::config::policy::{Health, Policy, Rule};
use oc::config::settings::Settings;
use oc::openclaw::gateway::client::{self, Connection, Endpoint, Fault, GatewayError, Scope};
use oc::sys::cli::{self, CheckStatus, Format};
use oc::sys::time::Time;
use oc::text::table;
use oc::wire::verdict::Verdict;
use oc::wire::{self, Level};
use oc::{openclaw, warn};

use crate::observation::Observation;
use crate::observer::NO_GATEWAY;
use crate::rules::{self, Aspect, Finding};
use crate::watcher::{Memory, Watcher};

pub fn run(format: Format) -> Result<CheckStatus> {
    let settings = Settings::load()?;
    let mut policy = Policy::load(&settings)?;
    let mut no_grace = Health::default();
    no_grace.gateway_grace = Some(Duration::ZERO);
    policy.health.push(no_grace);
    let endpoint = Endpoint::find(&settings)?.context(NO_GATEWAY)?;

    let mut observations = vec![Observation::Found(endpoint.address.to_string())];
    let mut unanswered = Vec::new();
    for answer in look(&endpoint, &policy) {
        match answer {
            Ok(observation) => observations.push(observation),
            Err(error) => unanswered.push(error),
        }
    }
    unanswered.dedup();
    for error in &unanswered {
        warn!("the gateway at {}: {error}", endpoint.address);
    }

    let masker = openclaw::masker(&settings, &[])?;
    let mut watcher = Watcher::new(policy, masker, Memory::default(), Time::now());
    for observation in observations {
        watcher.observe(observation);
    }
    let changes = watcher.judge().changes;
    let printed = match format {
        Format::Table => print_table(&settings, watcher.findings()),
        Format::Json => wire::print_all(changes.iter().filter_map(|change| change.alert.as_ref())),
    };
    match printed {
        Err(error) if !cli::is_closed_pipe(&error) => return Err(error),
        _ => {}
    }
    Ok(match changes.iter().map(|change| change.level).max() {
        Some(Level::Critical | Level::Emergency) => CheckStatus::Critical,
        _ if !unanswered.is_empty() => CheckStatus::Unknown,
        Some(Level::Warning) => CheckStatus::Warning,
        Some(Level::Resolved) | None => CheckStatus::Fine,
    })
}

/// Everything that can be observed now. An error stands for something that could not be.
fn look(endpoint: &Endpoint, policy: &Policy) -> Vec<Result<Observation, GatewayError>> {
    let connection = match Connection::open(endpoint, Scope::Read, &[]) {
        Ok(connection) => connection,
        Err(GatewayError::NoCredentials) => {
            return match client::probe(endpoint) {
                Ok(()) => vec![Ok(Observation::Heard), Err(GatewayError::NoCredentials)],
                Err(error) => vec![failure(error)],
            };
        }
        Err(error) => return vec![failure(error)],
    };
    let jobs = connection.jobs().map(|jobs| Observation::Jobs {
        jobs,
        bad_runs: Vec::new(),
    });
    let mut answers = vec![
        Ok(Observation::LoggedIn(connection.hello().clone())),
        connection.channels().map(Observation::Channels),
        jobs,
    ];
    if rules::watches_quota(policy) && connection.hello().can_be_asked_for_quotas() {
        answers.push(connection.usage().map(Observation::Usage));
        answers.push(connection.logins().map(Observation::Logins));
    }
    answers
}

/// A gateway that is down is a finding. One that does not let us in leaves us without any.
fn failure(error: GatewayError) -> Result<Observation, GatewayError> {
    match error.fault() {
        Fault::Absent => Ok(Observation::Failed(error)),
        Fault::Unauthorized | Fault::Unusable => Err(error),
    }
}

fn print_table(settings: &Settings, findings: Vec<Finding>) -> Result<()> {
    let mut rows = Vec::new();
    for finding in findings {
        let rule = finding.rule.name().to_owned();
        let is_overall = finding.aspect == Aspect::Overall;
        match finding.verdict {
            Verdict::Trouble(level, text) => rows.push([level.name().to_owned(), rule, text]),
            Verdict::Fine(text) if is_overall => rows.push(["ok".to_owned(), rule, text]),
            // With no grace, that is the only reason why a channel has no verdict.
            Verdict::Pending if finding.rule == Rule::Channel => {
                let text = format!("OpenClaw's {} channel is connecting.", finding.subject);
                rows.push([String::new(), rule, text]);
            }
            _ => {}
        }
    }
    let masker = openclaw::masker(settings, &[])?;
    Ok(table::print(&masker, ["LEVEL", "RULE", "STATE"], rows)?)
}
