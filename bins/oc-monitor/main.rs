//! oc-monitor: keep the pipeline running.
//!
//! `run` is the monitor itself: [`supervise`] starts the [`stages`] as a [`pipeline`], starts them
//! again when one dies, and does the [`chores`]. Its [`watchdog`] judges the feed, and its
//! [`messenger`] tells the chat. The other subcommands set it up, control it or
//! report on it. They reach it only through its [`lock`], its [`run_note`] and the ledger.

mod absence;
mod alerts;
mod chores;
mod complaints;
mod condition;
mod config_files;
mod console;
mod control;
mod deaths;
mod destinations;
mod doctor;
mod fleet;
mod flow;
mod launchd;
mod lock;
mod log;
mod messenger;
mod pace;
mod ping;
mod pipeline;
mod presence;
mod preview;
mod progress;
mod run_note;
mod service;
mod setting_names;
mod setup;
mod sink;
mod skill;
mod stages;
mod state_dir;
mod status;
mod stop_signal;
mod supervise;
mod user_pipelines;
mod watchdog;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use oc::config::settings::Settings;
use oc::sys::cli::{self, Format};

use crate::preview::{AtEnd, Destination};

/// Keep the feed from OpenClaw to your chat running
#[derive(clap::Parser)]
#[command(
    name = "oc-monitor",
    version,
    after_help = "Example:\n  oc-monitor setup && oc-monitor start && oc-monitor status"
)]
struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Ask where to send the feed, test that, and save the settings
    Setup(setup::Setup),
    /// Run the pipeline in the foreground
    Run {
        /// Print the equivalent shell pipeline
        #[arg(long, group = "mode")]
        print: bool,
        /// Show the latest activity as it would be sent, and move no position
        #[arg(long, group = "mode")]
        dry_run: bool,
        /// Make do: the sample if there is no OpenClaw, the terminal if there is no chat
        #[arg(long, group = "mode")]
        auto: bool,
        /// Leave the terminal and the caller's process group, as start does
        #[arg(long, group = "mode")]
        detach: bool,
        /// Exit 0 when it needs a person, so that launchd does not start it again
        #[arg(long, group = "mode")]
        launchd: bool,
    },
    /// Run it in the background
    Start,
    /// Send what is on its way, and stop
    Stop,
    /// Stop, then start
    Restart,
    /// Say how it is doing; exit 1 if it is unwell, and 3 if it is stopped
    Status {
        /// Print one JSON record
        #[arg(long)]
        json: bool,
    },
    /// Print the end of the log
    Logs {
        /// Keep printing as it grows
        #[arg(long, short)]
        follow: bool,
        /// How many lines to print
        #[arg(long, short = 'n', value_name = "N", default_value = "50")]
        lines: usize,
    },
    /// Find out why no messages come
    Doctor,
    /// Play a sample through the real stages, in the terminal
    Demo,
    /// Have systemd or launchd start it at login
    Service { action: Action },
    /// Let the agent start and stop it from chat
    Skill {
        action: Action,
        /// The directory of skills [default: skills in OpenClaw's state directory]
        #[arg(long)]
        dir: Option<PathBuf>,
    },
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Action {
    Install,
    Remove,
}

fn main() -> ExitCode {
    cli::main("oc-monitor", || run(cli::parse::<Args>().command))
}

fn run(command: Command) -> Result<ExitCode> {
    // `doctor` and `demo` must work when the settings do not.
    let settings = match command {
        Command::Doctor => return doctor::run(),
        Command::Run { launchd: true, .. } => return launchd::run(),
        Command::Demo => {
            preview::demo(Destination::Terminal)?;
            return Ok(ExitCode::SUCCESS);
        }
        _ => Settings::load()?,
    };
    match command {
        Command::Status { json } => {
            let format = if json { Format::Json } else { Format::Table };
            return status::print(&settings, format);
        }
        Command::Setup(setup) => setup.run(&settings)?,
        Command::Run { print: true, .. } => preview::print_pipeline(&settings)?,
        Command::Run { dry_run: true, .. } => preview::latest(&settings, AtEnd::Stop)?,
        Command::Run { auto: true, .. } => preview::auto(settings)?,
        Command::Run { detach: true, .. } => supervise::run_detached(settings)?,
        Command::Run { .. } => supervise::run(settings)?,
        Command::Start => control::start(&settings)?,
        Command::Stop => control::stop(&settings)?,
        Command::Restart => {
            // A monitor that works is not stopped for settings with which none would start.
            control::check_settings(&settings)?;
            control::stop(&settings)?;
            control::start(&settings)?;
        }
        Command::Logs { follow, lines } => {
            let reader = log::print_end(&settings.state_dir(), lines)?;
            if follow {
                reader.follow()?;
            }
        }
        Command::Service { action } => match action {
            Action::Install => service::install(&settings)?,
            Action::Remove => service::remove()?,
        },
        Command::Skill { action, dir } => match action {
            Action::Install => skill::install(&settings, dir)?,
            Action::Remove => skill::remove(&settings, dir)?,
        },
        Command::Doctor | Command::Demo => {}
    }
    Ok(ExitCode::SUCCESS)
}
