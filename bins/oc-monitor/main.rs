//! oc-monitor: keep the pipeline running.

mod chores;
mod control;
mod doctor;
mod lock;
mod log;
mod pipeline;
mod preview;
mod service;
mod setup;
mod skill;
mod stages;
mod state;
mod status;
mod supervise;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use oc::config::settings::Settings;
use oc::sys::cli;

/// Keep the feed from OpenClaw to Telegram running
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
    /// Ask for the bot and the chat, test them, and save the settings
    Setup(setup::Setup),
    /// Run the pipeline in the foreground
    Run {
        /// Print the equivalent shell pipeline
        #[arg(long, group = "mode")]
        print: bool,
        /// Show the latest activity as it would be sent, and move no position
        #[arg(long, group = "mode")]
        dry_run: bool,
        /// Make do: the sample if there is no OpenClaw, the terminal if there is no Telegram
        #[arg(long, group = "mode")]
        auto: bool,
        /// Leave the terminal and the caller's process group, as start does
        #[arg(long, group = "mode")]
        detach: bool,
    },
    /// Run it in the background
    Start,
    /// Send what is on its way, and stop
    Stop,
    /// Stop, then start
    Restart,
    /// Say how it is doing; exit 3 if it is stopped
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
    Service {
        #[arg(value_parser = ["install", "remove"])]
        action: String,
    },
    /// Let the agent start and stop it from chat
    Skill {
        #[arg(value_parser = ["install", "remove"])]
        action: String,
        /// The directory of skills [default: skills in OpenClaw's state directory]
        #[arg(long)]
        dir: Option<PathBuf>,
    },
}

/// Prints one line for the user.
fn say(line: impl std::fmt::Display) -> Result<()> {
    Ok(writeln!(
        io::stdout(),
        "{}",
        oc::text::clean(&line.to_string())
    )?)
}

fn main() -> ExitCode {
    cli::main("oc-monitor", || run(cli::parse::<Args>().command))
}

fn run(command: Command) -> Result<ExitCode> {
    // These two must work when the settings do not.
    let settings = match command {
        Command::Doctor => return doctor::run(),
        Command::Demo => return preview::demo(false).map(|()| ExitCode::SUCCESS),
        _ => Settings::load()?,
    };
    match command {
        Command::Status { json } => return status::print(&settings, json),
        Command::Setup(setup) => setup.run(&settings),
        Command::Run { print: true, .. } => say(stages::feed(&settings, None)
            .iter()
            .map(stages::Stage::line)
            .collect::<Vec<_>>()
            .join(" | ")),
        Command::Run { dry_run: true, .. } => preview::latest(&settings, true),
        Command::Run { auto: true, .. } => preview::auto(settings),
        Command::Run { detach, .. } => supervise::run(settings, detach),
        Command::Start => control::start(&settings),
        Command::Stop => control::stop(&settings),
        Command::Restart => control::stop(&settings).and_then(|()| control::start(&settings)),
        Command::Logs { follow, lines } => log::print(&settings.state_dir(), lines, follow),
        Command::Service { action } if action == "install" => service::install(&settings),
        Command::Service { .. } => service::remove(),
        Command::Skill { action, dir } => skill::change(&settings, dir, action == "install"),
        Command::Doctor | Command::Demo => Ok(()),
    }?;
    Ok(ExitCode::SUCCESS)
}
