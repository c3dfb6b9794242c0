//! oc-gate: decide whether anything changed, so that a model is asked only when something has.
//!
//! With a command, a [`Probe`] runs it, [`judge`] compares each look with those before, and
//! [`change`] words the difference. The state is in the ledger ([`watch`]) or with OpenClaw
//! ([`trigger`]). With no command, [`stream`] picks lines from standard input and [`batch`] gathers
//! them into notices.

mod args;
mod batch;
mod change;
mod judge;
mod offer;
mod printer;
mod probe;
mod stats;
mod stream;
mod trigger;
mod watch;

use std::process::ExitCode;

use anyhow::Result;
use oc::config::settings::Settings;
use oc::ledger::{StateOwner, StateStore};
use oc::openclaw;
use oc::sys::cli::{self, Format};
use oc::text::mask::Masker;
use oc::wire::self_wake::SelfWakeGuard;

use args::Args;
use batch::Batcher;
use printer::{Mode, Printer};
use probe::{Compared, Probe};
use stream::{Picker, StreamGate};
use watch::{SaidWhen, Schedule, Watcher};

fn main() -> ExitCode {
    cli::main("oc-gate", || run(cli::parse()))
}

fn run(args: Args) -> Result<ExitCode> {
    let settings = Settings::load()?;
    if args.statistics.stats {
        let format = Format::or_by_stdout(args.statistics.format);
        stats::print(
            &settings,
            args.name.as_deref(),
            args.statistics.turn_tokens,
            format,
        )?;
        return Ok(ExitCode::SUCCESS);
    }
    args.check()?;
    let masker = openclaw::masker(&settings, &[])?;
    cli::exit_when_unread();
    if args.command.is_empty() {
        pick_from_input(args, &settings, masker)?;
        Ok(ExitCode::SUCCESS)
    } else {
        look_at_command(args, &settings, masker)
    }
}

fn pick_from_input(args: Args, settings: &Settings, masker: Masker) -> Result<()> {
    let pick = args.pick;
    let mut guard = SelfWakeGuard::default();
    guard.trust_hooks = pick.hooks;
    let picker = Picker {
        patterns: pick.matches,
        guard,
        masker,
    };
    let batcher = Batcher::new(pick.quiet, pick.min_gap, pick.max_bytes as usize);
    let state = match &args.name {
        Some(name) => Some(claim_state(settings, name)?),
        None => None,
    };
    let printer = Printer::new(args.name, args.output)?;
    StreamGate::new(picker, batcher, printer, state)?.run()
}

fn look_at_command(args: Args, settings: &Settings, masker: Masker) -> Result<ExitCode> {
    let look = args.look;
    let mut ignore = look.ignore;
    if look.ignore_times {
        ignore.push(args::pattern(probe::TIMES)?);
    }
    let compared = if look.pass_fail {
        Compared::Success
    } else {
        Compared::Output
    };
    let probe = Probe {
        compared,
        command: args.command,
        timeout: look.timeout,
        expect: look.expect,
        ignore,
        masker,
        confirm: look.confirm.get(),
    };
    match args.name {
        Some(name) if args.output != Mode::Trigger => {
            let schedule = look.every.map_or(Schedule::Once, Schedule::Every);
            let said_when = if look.ack {
                SaidWhen::Acked
            } else {
                SaidWhen::Printed
            };
            let state = claim_state(settings, &name)?;
            let printer = Printer::new(Some(name), args.output)?;
            Watcher::new(probe, schedule, said_when, printer, state)?.run()
        }
        // `Args::check` lets only a trigger go without a name.
        name => trigger::run(&probe, name.as_deref(), &look.previous.unwrap_or_default()),
    }
}

fn claim_state(settings: &Settings, name: &str) -> Result<StateStore> {
    StateStore::claim(&settings.state_dir(), StateOwner::Gate(name.into()))
}
