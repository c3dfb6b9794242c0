//! A systemd user unit, or on macOS a launchd agent.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, bail};
use oc::config::settings::{self, Settings};
use oc::sys::process;
use oc::sys::time::MINUTE;
use oc::{text, warn};

use crate::say;

const LAUNCHD: bool = cfg!(target_os = "macos");
const UNIT: &str = "oc-monitor.service";
const LABEL: &str = "oc.monitor";

/// What a service must be told to find the same files. No secret is among them.
const PLACES: [&str; 11] = [
    "PATH",
    "XDG_CONFIG_HOME",
    "XDG_STATE_HOME",
    "OC_ENV_FILE",
    "OC_STATE_DIR",
    "OC_POLICY",
    "OPENCLAW_HOME",
    "OPENCLAW_STATE_DIR",
    "OPENCLAW_CONFIG_PATH",
    "OPENCLAW_BIN",
    "TZ",
];

fn path() -> PathBuf {
    if LAUNCHD {
        settings::home().join(format!("Library/LaunchAgents/{LABEL}.plist"))
    } else {
        settings::config_home().join("systemd/user").join(UNIT)
    }
}

pub fn is_installed() -> bool {
    path().exists()
}

fn unit(program: &str, environment: &[(&str, String)]) -> String {
    let quote = |word: &str| {
        format!(
            "\"{}\"",
            word.replace('\\', r"\\")
                .replace('"', "\\\"")
                .replace('%', "%%")
                .replace('\n', r"\n")
        )
    };
    let lines: String = environment
        .iter()
        .map(|(name, value)| format!("Environment={}\n", quote(&format!("{name}={value}"))))
        .collect();
    include_str!("../../share/service/oc-monitor.service").replace(
        "ExecStart=oc-monitor",
        &format!("{lines}ExecStart={}", quote(program)),
    )
}

fn plist(program: &str, environment: &[(&str, String)]) -> String {
    let string = |value: &str| {
        let mut xml = "<string>".to_owned();
        oc::markup::telegram::escape_into(&mut xml, value);
        xml + "</string>"
    };
    let entries: String = environment
        .iter()
        .map(|(name, value)| format!("<key>{name}</key>{}", string(value)))
        .collect();
    include_str!("../../share/service/oc.monitor.plist")
        .replace("<dict/>", &format!("<dict>{entries}</dict>"))
        .replace(
            "<string>/usr/local/bin/oc-monitor</string>",
            &string(program),
        )
}

fn manager(args: &[&str]) -> Result<()> {
    let mut command = Command::new(if LAUNCHD { "launchctl" } else { "systemctl" });
    // An agent's shell and cron both lack this.
    if std::env::var_os("XDG_RUNTIME_DIR").is_none() {
        command.env(
            "XDG_RUNTIME_DIR",
            format!("/run/user/{}", rustix::process::getuid().as_raw()),
        );
    }
    let done = process::run(
        command.args((!LAUNCHD).then_some("--user")).args(args),
        MINUTE,
        1 << 20,
    )?;
    if !done.status.success() {
        bail!(
            "{} {} failed: {}",
            command.get_program().display(),
            args[0],
            text::one_line(&done.stderr)
        );
    }
    Ok(())
}

/// Has the service manager start or stop the monitor.
pub fn order(start: bool) -> Result<()> {
    let domain = format!("gui/{}", rustix::process::getuid().as_raw());
    match (LAUNCHD, start) {
        (false, _) => manager(&[if start { "start" } else { "stop" }, UNIT]),
        (true, true) => manager(&["kickstart", &format!("{domain}/{LABEL}")])
            .or_else(|_| manager(&["bootstrap", &domain, &path().to_string_lossy()])),
        (true, false) => manager(&["bootout", &format!("{domain}/{LABEL}")]),
    }
    .map_err(|error| {
        anyhow::anyhow!("{error:#}; to do without the service, run `oc-monitor service remove`")
    })
}

pub fn install(settings: &Settings) -> Result<()> {
    let place = |name: &'static str| {
        let value = std::env::var(name).ok().filter(|value| !value.is_empty())?;
        let relative = name.starts_with("OC_") && !value.starts_with(['/', '~', '$']);
        Some((
            name,
            if relative {
                std::path::absolute(&value)
                    .ok()?
                    .to_string_lossy()
                    .into_owned()
            } else {
                value
            },
        ))
    };
    let (environment, program, path) = (
        PLACES.into_iter().filter_map(place).collect::<Vec<_>>(),
        std::env::current_exe()?,
        path(),
    );
    let text = if LAUNCHD { plist } else { unit }(&program.to_string_lossy(), &environment);
    fs::create_dir_all(path.parent().unwrap_or(&path))
        .and_then(|()| fs::write(&path, text))
        .with_context(|| format!("cannot write {}", path.display()))?;
    say(format!("wrote {}", path.display()))?;
    if !settings.is_saved("BOT_TOKEN") {
        warn!("a service does not see this shell's BOT_TOKEN and CHAT_ID: run `oc-monitor setup`");
    }
    if !LAUNCHD {
        match manager(&["daemon-reload"]).and_then(|()| manager(&["enable", UNIT])) {
            Ok(()) => say("to keep it running while you are logged out: loginctl enable-linger")?,
            Err(error) => {
                warn!("{error:#}; once systemd is there, run: systemctl --user enable {UNIT}")
            }
        }
    }
    say("to start it now: oc-monitor restart")
}

pub fn remove() -> Result<()> {
    if !is_installed() {
        return say("no service is installed");
    }
    if let Err(error) = if LAUNCHD {
        order(false)
    } else {
        manager(&["disable", "--now", UNIT])
    } {
        warn!("{error:#}");
    }
    fs::remove_file(path()).with_context(|| format!("cannot remove {}", path().display()))?;
    say(format!("removed {}", path().display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn odd_paths_stay_one_word() {
        let environment = [("OC_STATE_DIR", "/a \"b\" & 100%".to_owned())];
        assert!(
            unit("/my bin/oc-monitor", &environment)
                .contains("Environment=\"OC_STATE_DIR=/a \\\"b\\\" & 100%%\"\nExecStart=\"/my bin/oc-monitor\" run")
        );
        let plist = plist("/my bin/oc-monitor", &environment);
        assert!(
            plist.contains("<key>OC_STATE_DIR</key><string>/a \"b\" &amp; 100%</string>")
                && plist.contains("<string>/my bin/oc-monitor</string>")
        );
    }
}
