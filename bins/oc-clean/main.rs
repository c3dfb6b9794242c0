//! oc-clean: back up, then free context.

mod act;
mod backups;
mod cool_down;
mod plan;
mod report;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use oc::config::policy::{Action, Policy};
use oc::config::settings::Settings;
use oc::ledger::{StateOwner, StateStore};
use oc::openclaw::{self, find_session, open_stores};
use oc::sys::cli::{self, Format};
use oc::sys::time::{self, Time};

use act::Cleaner;
use backups::Backups;
use plan::Job;
use report::Report;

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
    let (settings, format, now) = (
        Settings::load()?,
        Format::or_by_stdout(args.format),
        Time::now(),
    );
    let backups = Backups::new(&settings)?;
    if args.backups {
        return backups.print(format).map(|()| ExitCode::SUCCESS);
    }
    let policy = Policy::load(&settings)?;
    let openclaw::OpenedStores {
        mut stores,
        coverage,
    } = open_stores(&args.store, &settings)?;
    let whole = coverage == openclaw::Coverage::Whole;
    let memory = args
        .apply
        .then(|| StateStore::claim(&settings.state_dir(), StateOwner::Clean))
        .transpose()?;
    let mut sessions = Vec::new();
    for (at, store) in stores.iter_mut().enumerate() {
        sessions.extend(store.sessions()?.into_iter().map(|session| (at, session)));
    }
    if let Some(name) = &args.session {
        sessions = vec![sessions.swap_remove(find_session(
            sessions.iter().map(|(_, session)| session),
            name,
        )?)];
    }
    let by_hand = args
        .action
        .map(|action| action.parse::<Action>())
        .transpose()
        .map_err(cli::usage)?;
    let mut jobs = Vec::new();
    for (at, session) in sessions {
        let job = match by_hand {
            Some(action) => Some(Job::by_hand(
                &stores[at],
                session,
                action,
                args.retain,
                now,
            )?),
            None => Job::by_policy(&stores[at], session, &policy, now)?,
        };
        jobs.extend(job.map(|job| (at, job)));
    }
    let Some(memory) = memory else {
        return report::plan(jobs.iter().map(|(_, job)| job), &settings, format)
            .map(|()| ExitCode::from(u8::from(!whole)));
    };
    let mut cleaner = Cleaner {
        report: Report::open(&settings, format)?,
        settings,
        backups,
        memory,
        policy,
    };
    let done = cleaner.run(&mut stores, jobs)?;
    Ok(ExitCode::from(u8::from(!(done && whole))))
}
