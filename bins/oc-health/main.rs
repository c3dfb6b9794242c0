//! oc-health: notice trouble.
//!
//! Records change the [`facts`] about their session. The [`rules`] read a verdict from the facts and
//! the time. The [`watcher`] holds both, and makes an alert of each verdict that differs from what
//! was last said, with a [`remedy`]. None of these reads a clock or a file: the [`filter`] does the input and output,
//! when its [`schedule`] says so, and [`storage`] keeps what must survive a restart.
//!
//! [`risk`] finds what is dangerous in a tool call, and [`earlier`] reads what a new budget has missed.
//! [`check`] stands apart: it reads the stores once, and applies only the context rule.

mod check;
mod dormancy;
mod earlier;
mod facts;
mod filter;
mod remedy;
mod risk;
mod rules;
mod schedule;
mod storage;
#[cfg(test)]
mod story;
mod watcher;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use oc::config::policy::Policy;
use oc::config::settings::Settings;
use oc::ledger::{AlertFlags, StateOwner};
use oc::sys::cli::{self, CheckStatus, Format};
use oc::sys::time::Time;
use oc::{openclaw, warn};

use crate::earlier::InputStores;
use crate::remedy::Remedies;
use crate::storage::Storage;
use crate::watcher::Watcher;

/// Notice trouble in a stream of events, adding an alert for each
#[derive(clap::Parser)]
#[command(
    name = "oc-health",
    version,
    after_help = "Example:\n  oc-tail --ack | oc-health | oc-fmt | oc-merge | oc-tg\n  oc-health --check"
)]
struct Args {
    /// Check every session's context once; exit 0 fine, 1 warning, 2 worse, 3 could not check
    #[arg(long)]
    check: bool,
    /// The stores to check, as for oc-tail
    #[arg(value_name = "PATH", requires = "check")]
    paths: Vec<PathBuf>,
    /// How --check prints [default: table on a terminal, json in a pipe]
    #[arg(long, requires = "check")]
    format: Option<Format>,
    #[command(flatten)]
    alerts: AlertFlags,
    /// The stores that the input is from, so that a new budget counts their last day at once
    #[arg(long, value_name = "PATH", num_args = 0.., conflicts_with = "check")]
    stores: Option<Vec<PathBuf>>,
}

fn main() -> ExitCode {
    cli::main("oc-health", || run(cli::parse()))
}

fn run(args: Args) -> Result<ExitCode> {
    if args.check {
        let checked = check::run(&args.paths, Format::or_by_stdout(args.format));
        return Ok(CheckStatus::exit_code(checked));
    }
    let settings = Settings::load()?;
    let policy = load_policy(&settings)?;
    let store = args
        .alerts
        .claim_store(&settings.state_dir(), StateOwner::Health)?;
    let storage = store.map(Storage::new);
    cli::exit_when_unread();
    let masker = openclaw::masker(&settings, &[])?;
    let remedies = Remedies::from_settings(&settings);
    let watcher = Watcher::new(policy, masker, remedies, Time::now());
    filter::run(
        &settings,
        watcher,
        storage,
        args.alerts.remember(),
        args.stores.map_or(InputStores::Unknown, InputStores::Given),
    )?;
    Ok(ExitCode::SUCCESS)
}

fn load_policy(settings: &Settings) -> Result<Policy> {
    let policy = Policy::load(settings)?;
    for complaint in policy.misordered_thresholds() {
        warn!("{complaint}");
    }
    Ok(policy)
}
