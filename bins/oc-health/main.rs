//! oc-health: notice trouble.
//!
//! Records change [`facts`]; [`rules`] and [`agents`] read a verdict from the facts and the time;
//! [`watcher`] makes an alert of each verdict that differs from what was last said.

mod agents;
mod check;
mod facts;
mod filter;
mod loops;
mod rules;
mod watcher;

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use oc::config::policy::Policy;
use oc::config::settings::Settings;
use oc::ledger::{StateOwner, StateStore};
use oc::sys::cli::{self, Format};
use oc::warn;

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
    /// Whose memory of alerts to use [default: default]
    #[arg(long, conflicts_with = "check")]
    name: Option<String>,
    /// Use no memory and no lock
    #[arg(long, conflicts_with_all = ["name", "ack"])]
    no_state: bool,
    /// Remember an alert only when its token is redeemed [default: once the input has tokens]
    #[arg(long, conflicts_with = "check")]
    ack: bool,
}

fn main() -> ExitCode {
    cli::main("oc-health", || run(cli::parse()))
}

fn run(args: Args) -> Result<ExitCode> {
    if args.check {
        return Ok(ExitCode::from(
            check::run(&args.paths, Format::or_by_stdout(args.format)).unwrap_or_else(|error| {
                warn!("{error:#}");
                check::UNKNOWN
            }),
        ));
    }
    let settings = Settings::load()?;
    let policy = Policy::load(&settings)?;
    let stateless = args.no_state || io::stdout().is_terminal() && args.name.is_none() && !args.ack;
    let memory = (!stateless).then(|| {
        StateStore::claim(
            &settings.state_dir(),
            StateOwner::Health(args.name.as_deref().unwrap_or("default").into()),
        )
    });
    cli::exit_when_unread();
    let remember = match (args.ack, &args.name) {
        (true, _) => filter::Remember::OnceAcknowledged,
        (false, Some(_)) => filter::Remember::OnceWritten,
        (false, None) => filter::Remember::AsTheNameIsUsed,
    };
    filter::run(policy, memory.transpose()?, remember).map(|()| ExitCode::SUCCESS)
}
