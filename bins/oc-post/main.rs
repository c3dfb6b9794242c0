//! oc-post: deliver ops to Discord, Slack, Feishu or ntfy.
//!
//! The queueing and sending are [`oc::outbox`], and the requests are [`oc::post`]. This program
//! joins the two by its flags and settings.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Error, Result, anyhow};
use oc::config::settings::Settings;
use oc::openclaw;
use oc::outbox::program::Flags;
use oc::outbox::sink::{Failure, Transient};
use oc::outbox::{Topics, delivery, preview};
use oc::post::{Destination, Discord, Feishu, Ntfy, Slack};
use oc::sys::{cli, time};

/// Deliver ops to Discord, Slack, Feishu or ntfy, through a durable outbox
#[derive(clap::Parser)]
#[command(
    name = "oc-post",
    version,
    after_help = "Example:\n  oc-tail --ack | oc-fmt --markup discord | oc-merge | oc-post discord"
)]
struct Args {
    /// Where to send them
    #[arg(ignore_case = true)]
    service: Choice,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Choice {
    Discord,
    Slack,
    Feishu,
    Ntfy,
}

fn main() -> ExitCode {
    cli::main("oc-post", || {
        let Args { service, flags } = cli::parse();
        match service {
            Choice::Discord => run::<Discord>(&flags)?,
            Choice::Slack => run::<Slack>(&flags)?,
            Choice::Feishu => run::<Feishu>(&flags)?,
            Choice::Ntfy => run::<Ntfy>(&flags)?,
        }
        Ok(ExitCode::SUCCESS)
    })
}

fn run<D: Destination>(flags: &Flags) -> Result<()> {
    if flags.dry_run {
        return preview::run::<D>();
    }
    let settings = Settings::load()?;
    if flags.status {
        let masker = || openclaw::masker(&settings, &[]);
        return flags.print_status(D::SERVICE, &settings.state_dir(), masker);
    }
    let destination = D::load(&settings)?;
    let interval = D::interval(&settings)?;
    if flags.check {
        let found = destination.check().map_err(explain::<D>)?;
        return Ok(writeln!(io::stdout(), "{found}")?);
    }
    let options = delivery::Options {
        state_dir: settings.state_dir(),
        address: destination.address(),
        topics: Topics::Shared,
        interval,
        quiet_hours: settings.quiet_hours()?,
        drain_timeout: flags.drain_timeout,
    };
    flags.deliver(destination, options)
}

/// Somebody is waiting for the answer, so even a transient failure is reported and not tried again.
fn explain<D: Destination>(failure: Failure) -> Error {
    let service = D::SERVICE;
    match failure {
        Failure::NeedsOperator { advice, .. }
        | Failure::Transient(Transient::WrongServer(advice)) => anyhow!(advice),
        Failure::Transient(Transient::NoAnswer(why)) => {
            anyhow!("no answer from {service} ({why}): check the network, or set HTTPS_PROXY")
        }
        Failure::Transient(Transient::RateLimited(pause)) => {
            let pause = time::brief(pause);
            anyhow!("{service} asks for a pause: try again in {pause}")
        }
        other => anyhow!("{service} refused the check: {other}"),
    }
}
