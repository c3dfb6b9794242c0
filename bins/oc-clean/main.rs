//! oc-clean: back up, then free context.
//!
//! [`plan`] turns sessions into [`Job`]s, by the policy or by `--action`. Without `--apply`,
//! [`preview`] shows them. With it, a [`Cleaner`] backs each session up, has OpenClaw change it,
//! and checks the result. [`restore`] hands a backup back to its session.

mod act;
mod backups;
mod cool_down;
mod job;
mod plan;
mod preview;
mod report;
mod restore;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use oc::config::policy::Policy;
use oc::config::settings::Settings;
use oc::ledger::{StateOwner, StateStore};
use oc::openclaw::{Coverage, OpenedStores, Store, find_session, open_stores};
use oc::sys::cli::{self, Format};
use oc::sys::time::{self, Time};

use act::{Cleaner, Completion};
use backups::Backups;
use job::Job;
use plan::{Candidate, Request};
use report::Reporter;
use restore::Restoration;

/// Free the context of full sessions, after backing them up
#[derive(clap::Parser)]
#[command(
    name = "oc-clean",
    version,
    after_help = "Example:\n  oc-clean\n  oc-clean agent:main:research --action compact --apply"
)]
struct Args {
    /// Only this session, by key, label or id prefix
    #[arg(value_name = "SESSION")]
    session: Option<String>,
    /// What to do to it, whatever the policy says
    #[arg(long, requires = "session", value_parser = ["compact", "trim", "reset", "delete"])]
    action: Option<String>,
    /// How much history a trim by hand keeps
    #[arg(long, value_name = "DURATION", requires = "action", default_value = "24h", value_parser = time::duration)]
    retain: Duration,
    /// Carry out the plan, instead of showing it
    #[arg(long)]
    apply: bool,
    /// List the backups
    #[arg(long, conflicts_with_all = ["session", "apply"])]
    backups: bool,
    /// Hand this backup's conversation back to its session, as one message
    #[arg(long, value_name = "BACKUP", conflicts_with_all = ["session", "backups"])]
    restore: Option<PathBuf>,
    /// A store to look in, as for oc-tail
    #[arg(long, value_name = "PATH")]
    store: Vec<PathBuf>,
    /// How to print [default: table on a terminal, json in a pipe]
    #[arg(long)]
    format: Option<Format>,
}

fn main() -> ExitCode {
    cli::main("oc-clean", || run(cli::parse()))
}

fn run(args: Args) -> Result<ExitCode> {
    let settings = Settings::load()?;
    let format = Format::or_by_stdout(args.format);
    let backups = Backups::new(&settings)?;
    if args.backups {
        backups.print(&settings, format)?;
        return Ok(ExitCode::SUCCESS);
    }

    let policy = Policy::load(&settings)?;
    let OpenedStores {
        mut stores,
        coverage,
    } = open_stores(&args.store, &settings)?;
    let completion = if let Some(backup) = &args.restore {
        let restoration = Restoration::plan(backup, &mut stores, &settings, &policy)?;
        if args.apply {
            restoration.apply(&mut stores, &settings, format)?;
        } else {
            restoration.preview(format)?;
        }
        Completion::Complete
    } else if args.apply {
        // The lock comes before the plan, so that two runs never plan the same job.
        let state = StateStore::claim(&settings.state_dir(), StateOwner::Clean)?;
        let jobs = plan_jobs(&args, &mut stores, &policy)?;
        let reporter = Reporter::open(&settings, format)?;
        let mut cleaner = Cleaner {
            settings,
            policy,
            backups,
            reporter,
            state,
        };
        cleaner.run(&mut stores, &jobs)?
    } else {
        let jobs = plan_jobs(&args, &mut stores, &policy)?;
        preview::print(&jobs, &settings, format)?;
        Completion::Complete
    };

    if completion == Completion::Complete && coverage == Coverage::Whole {
        Ok(ExitCode::SUCCESS)
    } else {
        Ok(ExitCode::FAILURE)
    }
}

fn plan_jobs(args: &Args, stores: &mut [Store], policy: &Policy) -> Result<Vec<Job>> {
    let now = Time::now();
    let mut candidates = Vec::new();
    for (store_index, store) in stores.iter_mut().enumerate() {
        let sessions = store.sessions()?;
        let store = &*store;
        for session in sessions {
            candidates.push(Candidate {
                session,
                store,
                store_index,
            });
        }
    }
    if let Some(name) = &args.session {
        let sessions = candidates.iter().map(|candidate| &candidate.session);
        let index = find_session(sessions, name)?;
        candidates = vec![candidates.swap_remove(index)];
    }

    let mut jobs = Vec::new();
    for candidate in candidates {
        if let Some(action) = &args.action {
            let request = Request {
                action: action.parse().map_err(cli::usage)?,
                retain: args.retain,
                max_tokens_left: None,
            };
            jobs.push(candidate.plan_by_hand(&request, now)?);
        } else if let Some(job) = candidate.plan_by_policy(policy, now)? {
            jobs.push(job);
        }
    }
    Ok(jobs)
}
