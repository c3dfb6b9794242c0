//! oc-pulse: watch the gateway, its channels, its jobs and its providers' quotas.
//!
//! Three threads work apart, so that none can hold up another. The [`Feed`] passes the input on.
//! The [`observer`] talks to the gateway, and makes [`observation`]s. The [`judge`] gives those to
//! the [`watcher`], whose [`rules`] read no clock and no socket, and has the [`reporter`] print and
//! remember what has changed.
//!
//! With `OWNERS`, a fourth thread tells of [`approvals`]. [`check`] applies the same rules to one look.

mod approvals;
mod check;
mod judge;
mod observation;
mod observer;
mod reporter;
mod rules;
mod watcher;

use std::io;
use std::process::ExitCode;
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::thread;

use anyhow::Result;
use oc::config::policy::Policy;
use oc::config::service::takes_orders;
use oc::config::settings::Settings;
use oc::config::{fleet, host};
use oc::ledger::{AlertFlags, StateOwner};
use oc::sys::cli::{self, CheckStatus, Format};
use oc::sys::time::Time;
use oc::wire::relay::Feed;
use oc::{openclaw, warn};

use crate::approvals::{ApprovalWatch, Book};
use crate::observer::Observer;
use crate::reporter::Reporter;
use crate::watcher::Watcher;

/// While the output is blocked, the observer waits once this many observations do.
const OBSERVATIONS_WAITING: usize = 16;

/// Watch OpenClaw's gateway, channels, jobs and quotas, adding an alert for each trouble
#[derive(clap::Parser)]
#[command(
    name = "oc-pulse",
    version,
    after_help = "Example:\n  oc-tail --ack | oc-pulse | oc-health | oc-fmt | oc-merge | oc-tg\n  oc-pulse --check"
)]
struct Args {
    /// Read no input, and run until killed
    #[arg(short, long, conflicts_with = "check")]
    no_input: bool,
    /// Look once; exit 0 fine, 1 warning, 2 worse, 3 could not check
    #[arg(long)]
    check: bool,
    /// How --check prints [default: table on a terminal, json in a pipe]
    #[arg(long, requires = "check")]
    format: Option<Format>,
    #[command(flatten)]
    alerts: AlertFlags,
}

fn main() -> ExitCode {
    cli::main("oc-pulse", || run(cli::parse()))
}

fn run(args: Args) -> Result<ExitCode> {
    if args.check {
        let checked = check::run(Format::or_by_stdout(args.format));
        return Ok(CheckStatus::exit_code(checked));
    }
    let settings = Settings::load()?;
    let policy = Policy::load(&settings)?;
    let store = args
        .alerts
        .claim_store(&settings.state_dir(), StateOwner::Pulse)?;
    cli::exit_when_unread();

    let feed = Arc::new(Feed::stdout()?);
    let remember = args.alerts.remember();
    let mut reporter = Reporter::new(feed.clone(), store, remember)?;
    let now = Time::now();
    let memory = reporter.recall(now)?;
    let (observations, observed) = mpsc::sync_channel(OBSERVATIONS_WAITING);
    let observer = Observer::new(&policy, observations);
    let watcher = Watcher::new(policy, openclaw::masker(&settings, &[])?, memory, now);
    thread::spawn(|| observer.run());

    let open_approvals = reporter.recall_approvals()?;
    let reporter = Arc::new(Mutex::new(reporter));
    // Only where somebody can answer, since being asked turns a denial into a wait of 30 minutes.
    if takes_orders(&settings) || fleet::accepts_orders(&settings) {
        let book = Book::new(&host::name(&settings), open_approvals);
        let watch = ApprovalWatch::new(book, reporter.clone());
        thread::spawn(|| {
            let Err(error) = watch.run();
            if !cli::is_closed_pipe(&error) {
                warn!("approvals are not watched any more: {error:#}");
            }
        });
    }
    if args.no_input {
        judge::run(watcher, &observed, &reporter)?;
        return Ok(ExitCode::SUCCESS);
    }
    let judges_reporter = reporter.clone();
    thread::spawn(move || {
        if let Err(error) = judge::run(watcher, &observed, &judges_reporter)
            && !cli::is_closed_pipe(&error)
        {
            warn!("the gateway is not watched any more: {error:#}");
        }
    });
    let unfinished_line = feed.relay(io::stdin().lock())?;

    // An alert that is being printed gets remembered, and no other begins before the exit.
    std::mem::forget(reporter.lock().unwrap_or_else(PoisonError::into_inner));
    feed.write(&unfinished_line)?;
    Ok(ExitCode::SUCCESS)
}
