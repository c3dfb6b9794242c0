//! The command line, and which of its flags go together.

use std::num::NonZeroU32;
use std::time::Duration;

use anyhow::Result;
use oc::sys::cli::{self, Format};
use oc::sys::time;
use regex::{Regex, RegexBuilder};

use crate::printer::Mode;

/// Say when a command's output changes, or gather matching lines into notices
#[derive(clap::Parser)]
#[command(
    name = "oc-gate",
    version,
    after_help = "Example:\n  oc-gate --name api --every 1m --ack -- ./probe.sh | oc-wake --prompt 'What does this mean?'"
)]
pub struct Args {
    /// The probe, run with no shell; with none, standard input is read
    #[arg(value_name = "COMMAND", last = true)]
    pub command: Vec<String>,
    /// The name under which state is kept
    #[arg(long)]
    pub name: Option<String>,
    /// What to print
    #[arg(long, default_value = "json")]
    pub output: Mode,
    #[command(flatten)]
    pub look: LookArgs,
    #[command(flatten)]
    pub pick: PickArgs,
    #[command(flatten)]
    pub statistics: StatsArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "With a command")]
pub struct LookArgs {
    /// Look again and again, this far apart
    #[arg(long, value_name = "DURATION", requires = "command", value_parser = time::duration)]
    pub every: Option<Duration>,
    /// How long the command may run
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = time::duration)]
    pub timeout: Duration,
    /// Count a look as failed unless its output matches
    #[arg(long, value_name = "REGEX", requires = "command", value_parser = pattern)]
    pub expect: Option<Regex>,
    /// Leave what matches out of the comparison
    #[arg(long, value_name = "REGEX", requires = "command", value_parser = pattern)]
    pub ignore: Vec<Regex>,
    /// Leave dates and times of day out of the comparison
    #[arg(long, requires = "command")]
    pub ignore_times: bool,
    /// Compare only whether the command succeeds, and not its output
    #[arg(long, requires = "command", conflicts_with_all = ["ignore", "ignore_times"])]
    pub pass_fail: bool,
    /// Believe a change only after this many equal looks
    #[arg(long, value_name = "N", default_value = "1")]
    pub confirm: NonZeroU32,
    /// Remember a change only when its ack is redeemed
    #[arg(long)]
    pub ack: bool,
    /// The state that --output trigger printed last time
    #[arg(long, value_name = "JSON", requires = "command")]
    pub previous: Option<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "With no command")]
pub struct PickArgs {
    /// Pick only the lines that match
    #[arg(long = "match", value_name = "REGEX", conflicts_with = "command", value_parser = pattern)]
    pub matches: Vec<Regex>,
    /// The quiet that ends a burst
    #[arg(long, value_name = "DURATION", default_value = "1s", value_parser = time::duration)]
    pub quiet: Duration,
    /// The most text in a notice
    #[arg(long, value_name = "BYTES", default_value = "3000", value_parser = clap::value_parser!(u32).range(40..=1 << 20))]
    pub max_bytes: u32,
    /// The least time between notices
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = time::duration)]
    pub min_gap: Duration,
    /// Pick from webhooks' sessions too
    #[arg(long)]
    pub hooks: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Statistics")]
pub struct StatsArgs {
    /// Show each name's looks, changes and failures, and the model turns saved
    #[arg(long, conflicts_with = "command")]
    pub stats: bool,
    /// The tokens that one model turn costs
    #[arg(long, value_name = "N", requires = "stats")]
    pub turn_tokens: Option<u64>,
    /// How --stats prints [default: table on a terminal, json in a pipe]
    #[arg(long, requires = "stats")]
    pub format: Option<Format>,
}

impl Args {
    /// Refuses the combinations that depend on a flag's value, which clap cannot express.
    pub fn check(&self) -> Result<()> {
        let has_command = !self.command.is_empty();
        let is_single_look = has_command && self.look.every.is_none();
        let needs_single_look = matches!(self.output, Mode::Trigger | Mode::Payload);
        let needs_name = has_command && self.output != Mode::Trigger;

        let mistake = if needs_single_look && !is_single_look {
            "this --output is for a single look at a command"
        } else if self.look.ack && self.output != Mode::Json {
            "only --output json carries the acks of --ack"
        } else if self.look.previous.is_some() && self.output != Mode::Trigger {
            "--previous goes with --output trigger"
        } else if needs_name && self.name.is_none() {
            "give the probe a --name to remember it by"
        } else if self.look.every == Some(Duration::ZERO) {
            "--every must be more than 0"
        } else {
            return Ok(());
        };
        Err(cli::usage(mistake))
    }
}

/// Compiles a pattern in which `^` and `$` are about lines, as in grep.
pub fn pattern(text: &str) -> Result<Regex, regex::Error> {
    RegexBuilder::new(text).multi_line(true).build()
}
