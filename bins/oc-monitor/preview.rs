//! Ways to see the feed that move no position: `demo`, `run --print`, `--dry-run` and `--auto`.

use std::fs;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::Result;
use oc::config::fleet::Role;
use oc::config::service::Service;
use oc::config::settings::Settings;
use oc::openclaw::{self, Root, open_stores};
use oc::sys::time::Time;
use oc::warn;

use crate::console::say;
use crate::pace::Pace;
use crate::stages::{self, Stage};
use crate::{destinations, pipeline, supervise};

/// How much of the latest activity a dry run shows.
const DRY_RUN_SPAN: Duration = Duration::from_secs(10 * 60);

/// A file of the sample, which is a small OpenClaw state directory.
struct SampleFile {
    path: &'static str,
    text: &'static str,
}

const SAMPLE: [SampleFile; 6] = [
    SampleFile {
        path: "openclaw.json",
        text: include_str!("../../share/sample/openclaw.json"),
    },
    SampleFile {
        path: "agents/ops/sessions/sessions.json",
        text: include_str!("../../share/sample/agents/ops/sessions/sessions.json"),
    },
    SampleFile {
        path: "agents/ops/sessions/5e1d7c20.jsonl",
        text: include_str!("../../share/sample/agents/ops/sessions/5e1d7c20.jsonl"),
    },
    SampleFile {
        path: "agents/ops/sessions/9b04aa31.jsonl",
        text: include_str!("../../share/sample/agents/ops/sessions/9b04aa31.jsonl"),
    },
    SampleFile {
        path: "agents/ops/sessions/c7f2e845.jsonl",
        text: include_str!("../../share/sample/agents/ops/sessions/c7f2e845.jsonl"),
    },
    SampleFile {
        path: "agents/ops/sessions/d31b6f09.jsonl",
        text: include_str!("../../share/sample/agents/ops/sessions/d31b6f09.jsonl"),
    },
];

#[derive(Clone, Copy)]
pub enum Destination {
    Terminal,
    Chat(Service),
}

/// What to do once all that is stored has been shown.
#[derive(Clone, Copy, PartialEq)]
pub enum AtEnd {
    Stop,
    Follow,
}

/// Prints the feed as a line for the shell.
pub fn print_pipeline(settings: &Settings) -> Result<()> {
    stages::check(settings)?;
    let mut commands = Vec::new();
    for stage in stages::feed(settings, Pace::load(settings)?, None)? {
        commands.push(stage.shell_line()?);
    }
    say(commands.join(" | "))
}

/// Plays the sample through our own stages.
pub fn demo(destination: Destination) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    write_sample(scratch.path())?;
    let fmt = match destination {
        Destination::Chat(service) => stages::our_fmt(service, None),
        Destination::Terminal => Stage::ours("oc-fmt", &[]),
    };
    let mut stages = vec![
        Stage::ours("oc-tail", &["--all", &scratch.path().to_string_lossy()]),
        Stage::ours("oc-health", &["--no-state"]),
        fmt,
        Stage::ours("oc-merge", &[]),
    ];
    match destination {
        Destination::Chat(service) => {
            warn!("playing the bundled sample to {service}");
            stages.push(stages::our_sink(service, &[]));
            pipeline::run_to_end(&stages, Stdio::null, |_| ())
        }
        Destination::Terminal => {
            warn!("playing the bundled sample as it would be sent");
            stages.push(Stage::ours("oc-tg", &["--dry-run"]));
            // The user's files of settings and policy may be broken, so they are kept out.
            pipeline::run_to_end(&stages, Stdio::inherit, |command| {
                command
                    .env("OC_ENV_FILE", "/dev/null")
                    .env("XDG_CONFIG_HOME", scratch.path())
                    .env_remove("OC_POLICY")
                    // An owner, who is nobody here, and Telegram give the alert its buttons.
                    .env("OWNERS", "1")
                    .env_remove("OC_TO");
            })
        }
    }
}

fn write_sample(dir: &Path) -> Result<()> {
    for file in SAMPLE {
        let path = dir.join(file.path);
        fs::create_dir_all(path.parent().unwrap_or(dir))?;
        fs::write(path, file.text)?;
    }
    Ok(())
}

/// Shows the last ten minutes of activity, however long ago that was.
pub fn latest(settings: &Settings, at_end: AtEnd) -> Result<()> {
    let mut stages = Vec::new();
    if openclaw::is_expected_here(settings) {
        stages = latest_here(settings, at_end)?;
    }
    stages.extend(stages::replay(
        settings,
        &(Time::now() - DRY_RUN_SPAN).to_string(),
    ));
    let service = Service::of_feed(settings)?;
    stages.extend(stages::wording(settings, service));
    stages.push(stages::our_sink(service, &["--dry-run"]));
    pipeline::run_to_end(&stages, Stdio::inherit, |_| ())
}

fn latest_here(settings: &Settings, at_end: AtEnd) -> Result<Vec<Stage>> {
    let now = Time::now();
    let last = last_activity(settings)?.unwrap_or_else(|| {
        warn!("no session has any activity yet");
        now
    });
    let from = (last.min(now) - DRY_RUN_SPAN).to_string();
    let mut tail_args = vec!["--no-state", "--from", &from];
    if at_end == AtEnd::Stop {
        tail_args.push("--once");
    }
    let mut stages = vec![Stage::ours("oc-tail", &tail_args)];
    // A health stage of the user's is left out, since it may save what it has warned of.
    if settings.get("OC_STAGE_HEALTH").is_none() {
        stages.push(Stage::ours("oc-health", &["--no-state"]));
    }
    Ok(stages)
}

fn last_activity(settings: &Settings) -> Result<Option<Time>> {
    let mut last = None;
    for mut store in open_stores(&[], settings)?.stores {
        // oc-tail reports a store that cannot be read.
        for session in store.sessions().unwrap_or_default() {
            last = last.max(session.updated);
        }
    }
    Ok(last)
}

/// Runs as much of the feed as this machine is set up for.
pub fn auto(settings: Settings) -> Result<()> {
    if Role::load(&settings)? != Role::Off {
        return supervise::run(settings);
    }
    let service = Service::of_feed(&settings)?;
    let destination = if destinations::is_set_up(service, &settings) {
        Destination::Chat(service)
    } else {
        Destination::Terminal
    };
    let roots = Root::all(&[], &settings)?;
    let Some(root) = roots.iter().find(|root| root.must_exist().is_ok()) else {
        warn!("found no OpenClaw on this machine");
        return demo(destination);
    };
    let following = format!("following the OpenClaw in {}", root.path.display());
    match destination {
        Destination::Chat(service) => {
            warn!("{following}, to {service}");
            supervise::run(settings)
        }
        Destination::Terminal => {
            warn!("{following}, in the terminal; `oc-monitor setup` connects {service}");
            latest(&settings, AtEnd::Follow)
        }
    }
}
