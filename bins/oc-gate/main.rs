//! oc-gate: decide whether anything changed.

mod batch;
mod change;
mod judge;
mod probe;
mod say;
mod stats;
mod stream;
mod trigger;
mod watch;

use std::num::NonZeroU32;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use oc::config::settings::Settings;
use oc::ledger::{StateOwner, StateStore};
use oc::openclaw;
use oc::sys::cli::{self, Format};
use oc::sys::time;
use regex::Regex;

use batch::Batcher;
use probe::Probe;
use say::{Mode, Speaker};

/// Say when a command's output changes, or gather matching lines into notices
#[derive(clap::Parser)]
#[command(
    name = "oc-gate",
    version,
    after_help = "Example:\n  oc-gate --name api --every 1m --ack -- ./probe.sh | oc-wake --prompt 'What does this mean?'"
)]
struct Args {
    /// The probe, run with no shell; with none, standard input is read
    #[arg(value_name = "COMMAND", last = true)]
    command: Vec<String>,
    /// Whose memory to use
    #[arg(long)]
    name: Option<String>,
    /// What to print
    #[arg(long, default_value = "json")]
    output: Mode,
    #[command(flatten)]
    look: LookArgs,
    #[command(flatten)]
    pick: PickArgs,
    #[command(flatten)]
    count: CountArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "With a command")]
struct LookArgs {
    /// Look again and again, this far apart
    #[arg(long, value_name = "DURATION", requires = "command", value_parser = time::duration)]
    every: Option<Duration>,
    /// How long the command may run
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = time::duration)]
    timeout: Duration,
    /// Count a look as failed unless its output matches
    #[arg(long, value_name = "REGEX", requires = "command", value_parser = pattern)]
    expect: Option<Regex>,
    /// Leave what matches out of the comparison
    #[arg(long, value_name = "REGEX", requires = "command", value_parser = pattern)]
    ignore: Vec<Regex>,
    /// Leave dates and times of day out of the comparison
    #[arg(long, requires = "command")]
    ignore_times: bool,
    /// Believe a change only after this many equal looks
    #[arg(long, value_name = "N", default_value = "1")]
    confirm: NonZeroU32,
    /// Remember a change only when its token is redeemed
    #[arg(long)]
    ack: bool,
    /// The state that --output trigger printed last time
    #[arg(long, value_name = "JSON", requires = "command")]
    previous: Option<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "With no command")]
struct PickArgs {
    /// Pick only the lines that match
    #[arg(long = "match", value_name = "REGEX", conflicts_with = "command", value_parser = pattern)]
    matches: Vec<Regex>,
    /// The quiet that ends a burst
    #[arg(long, value_name = "DURATION", default_value = "1s", value_parser = time::duration)]
    quiet: Duration,
    /// The most text in a notice
    #[arg(long, value_name = "BYTES", default_value = "3000", value_parser = clap::value_parser!(u32).range(40..=1 << 20))]
    max_bytes: u32,
    /// The least time between notices
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = time::duration)]
    min_gap: Duration,
    /// Pick from webhooks' sessions too
    #[arg(long)]
    hooks: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Statistics")]
struct CountArgs {
    /// Show each name's looks, changes and failures, and the model turns saved
    #[arg(long, conflicts_with = "command")]
    stats: bool,
    /// The tokens that one model turn costs
    #[arg(long, value_name = "N", requires = "stats")]
    turn_tokens: Option<u64>,
    /// How --stats prints [default: table on a terminal, json in a pipe]
    #[arg(long, requires = "stats")]
    format: Option<Format>,
}

/// `^` and `$` are about lines, as in grep.
fn pattern(text: &str) -> Result<Regex, regex::Error> {
    regex::RegexBuilder::new(text).multi_line(true).build()
}

fn main() -> ExitCode {
    cli::main("oc-gate", || run(cli::parse()))
}

fn run(
    Args {
        command,
        name,
        output,
        mut look,
        pick,
        count,
    }: Args,
) -> Result<ExitCode> {
    let settings = Settings::load()?;
    if count.stats {
        stats::print(
            &settings.state_dir(),
            name.as_deref(),
            count.turn_tokens,
            Format::or_by_stdout(count.format),
        )?;
        return Ok(ExitCode::SUCCESS);
    }
    let one_answer = matches!(output, Mode::Trigger | Mode::Payload);
    for (wrong, why) in [
        (
            one_answer && (command.is_empty() || look.every.is_some()),
            "this --output is for a single look at a command",
        ),
        (
            look.ack && output != Mode::Json,
            "only --output json carries the tokens of --ack",
        ),
        (
            look.previous.is_some() && output != Mode::Trigger,
            "--previous goes with --output trigger",
        ),
        (
            !command.is_empty() && name.is_none() && output != Mode::Trigger,
            "give the probe a --name to remember it by",
        ),
        (
            look.every.is_some_and(|every| every.is_zero()),
            "--every must be more than 0",
        ),
    ] {
        if wrong {
            return Err(cli::usage(why));
        }
    }
    let masker = openclaw::masker(&settings, &[])?;
    let claim =
        |name: &str| StateStore::claim(&settings.state_dir(), StateOwner::Gate(name.into()));
    let speaker = Speaker::new(name.clone(), output)?;
    cli::exit_when_unread();
    if command.is_empty() {
        let batcher = Batcher::new(pick.quiet, pick.min_gap, pick.max_bytes as usize);
        return stream::run(
            &pick.matches,
            pick.hooks,
            &masker,
            batcher,
            speaker,
            name.as_deref().map(claim).transpose()?,
        )
        .map(|()| ExitCode::SUCCESS);
    }
    look.ignore.extend(
        look.ignore_times
            .then(|| pattern(probe::TIMES))
            .transpose()?,
    );
    let probe = Probe {
        command,
        timeout: look.timeout,
        expect: look.expect,
        ignore: look.ignore,
        masker,
        confirm: look.confirm.get(),
    };
    let worked = match name.as_deref() {
        Some(name) if output != Mode::Trigger => {
            watch::run(&probe, look.every, look.ack, speaker, claim(name)?)?
        }
        name => trigger::run(&probe, name, look.previous.as_deref().unwrap_or_default())?,
    };
    Ok(ExitCode::from(u8::from(!worked)))
}
