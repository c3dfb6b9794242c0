//! The feed with nothing at stake: `demo`, `run --dry-run` and `run --auto`.

use std::fs;
use std::process::Stdio;

use anyhow::Result;
use oc::config::settings::Settings;
use oc::openclaw::{Root, open_stores};
use oc::sys::time::{MINUTE, Time};
use oc::warn;

use crate::stages::{self, Stage};
use crate::{pipeline, supervise};

macro_rules! sample {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../share/sample/agents/ops/sessions/", $name)))),*] };
}

const SAMPLE: [(&str, &str); 5] = sample!(
    "sessions.json",
    "5e1d7c20.jsonl",
    "9b04aa31.jsonl",
    "c7f2e845.jsonl",
    "d31b6f09.jsonl"
);

pub fn demo(to_telegram: bool) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let sessions = scratch.path().join("agents/ops/sessions");
    fs::create_dir_all(&sessions)?;
    SAMPLE
        .iter()
        .try_for_each(|(name, text)| fs::write(sessions.join(name), text))?;
    fs::write(
        scratch.path().join("openclaw.json"),
        include_str!("../../share/sample/openclaw.json"),
    )?;
    let sink: &[&str] = if to_telegram {
        &["oc-tg"]
    } else {
        &["oc-tg", "--dry-run"]
    };
    let stages = [
        &["oc-tail", "--all", &scratch.path().to_string_lossy()],
        &["oc-health", "--no-state"][..],
        &["oc-fmt"],
        &["oc-merge"],
        sink,
    ]
    .map(Stage::ours);
    warn!(
        "playing the bundled sample {}",
        if to_telegram {
            "to Telegram"
        } else {
            "as it would be sent"
        }
    );
    pipeline::show(
        &stages,
        if to_telegram {
            Stdio::null()
        } else {
            Stdio::inherit()
        },
        |command| {
            if !to_telegram {
                command
                    .env("OC_ENV_FILE", "/dev/null")
                    .env("XDG_CONFIG_HOME", scratch.path())
                    .env_remove("OC_POLICY");
            }
        },
    )
}

/// Shows the last ten minutes of activity, however long ago that was.
pub fn latest(settings: &Settings, once: bool) -> Result<()> {
    let mut stores = open_stores(&[], settings)?.stores;
    let last = stores
        .iter_mut()
        .filter_map(|store| store.sessions().ok())
        .flatten()
        .filter_map(|session| session.updated)
        .max();
    if last.is_none() {
        warn!("no session has any activity yet");
    }
    let from = (last.unwrap_or_else(Time::now).min(Time::now()) - 10 * MINUTE).to_string();
    let tail = ["oc-tail", "--no-state", "--from", &from, "--once"];
    let health = settings
        .get("OC_STAGE_HEALTH")
        .is_none()
        .then(|| Stage::ours(&["oc-health", "--no-state"]));
    let stages = [Stage::ours(&tail[..tail.len() - usize::from(!once)])]
        .into_iter()
        .chain(health)
        .chain(stages::wording(settings));
    pipeline::show(
        &stages
            .chain([Stage::ours(&["oc-tg", "--dry-run"])])
            .collect::<Vec<_>>(),
        Stdio::inherit(),
        |_| (),
    )
}

pub fn auto(settings: Settings) -> Result<()> {
    let telegram = settings.get("BOT_TOKEN").is_some() && settings.get("CHAT_ID").is_some();
    let Some(root) = Root::all(&[], &settings)?
        .into_iter()
        .find(|root| root.must_exist().is_ok())
    else {
        warn!("found no OpenClaw on this machine");
        return demo(telegram);
    };
    warn!(
        "following the OpenClaw in {}, {}",
        root.path.display(),
        if telegram {
            "to Telegram"
        } else {
            "in the terminal; `oc-monitor setup` connects Telegram"
        }
    );
    if telegram {
        supervise::run(settings, false)
    } else {
        latest(&settings, false)
    }
}
