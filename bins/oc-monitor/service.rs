//! `service`: a systemd user unit, or on macOS a launchd agent, that starts the monitor at login.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, anyhow, bail};
use oc::config::fleet::Role;
use oc::config::service::Service;
use oc::config::settings::{self, Settings};
use oc::sys::process;
use oc::sys::time::MINUTE;
use oc::{text, warn};

use crate::console::say;
use crate::launchd::{Agent, LABEL};

enum Manager {
    Systemd,
    Launchd,
}

const MANAGER: Manager = if cfg!(target_os = "macos") {
    Manager::Launchd
} else {
    Manager::Systemd
};
const UNIT: &str = "oc-monitor.service";
const UNIT_TEMPLATE: &str = include_str!("../../share/service/oc-monitor.service");
const PLIST_TEMPLATE: &str = include_str!("../../share/service/oc.monitor.plist");
/// `launchctl print` lists every service of a domain.
const LARGEST_ANSWER: usize = 16 << 20;
/// Where launchd puts the monitor's standard error, under the home directory.
const LAUNCHD_LOG: &str = "Library/Logs/oc-monitor.log";

/// What a service must be told to find the same files and the same gateway. No secret is among them.
const PASSED_VARIABLES: &[&str] = &[
    "PATH",
    "XDG_CONFIG_HOME",
    "XDG_STATE_HOME",
    "OC_ENV_FILE",
    "OC_STATE_DIR",
    "OC_POLICY",
    "OC_HOST",
    "OC_TO",
    "OPENCLAW_HOME",
    "OPENCLAW_STATE_DIR",
    "OPENCLAW_CONFIG_PATH",
    "OPENCLAW_BIN",
    "OPENCLAW_PROFILE",
    "OPENCLAW_GATEWAY_PORT",
    "OPENCLAW_GATEWAY_URL",
    "OPENCLAW_ALLOW_INSECURE_PRIVATE_WS",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "TZ",
];
/// Those of them that name one file or directory.
const PATH_VARIABLES: &[&str] = &[
    "OC_ENV_FILE",
    "OC_STATE_DIR",
    "OC_POLICY",
    "OPENCLAW_HOME",
    "OPENCLAW_STATE_DIR",
    "OPENCLAW_CONFIG_PATH",
    "SSL_CERT_FILE",
];
pub const GATEWAY_SECRETS: [&str; 2] = ["OPENCLAW_GATEWAY_TOKEN", "OPENCLAW_GATEWAY_PASSWORD"];

pub fn is_installed() -> bool {
    path().exists()
}

pub fn install(settings: &Settings) -> Result<()> {
    let environment: Vec<_> = PASSED_VARIABLES
        .iter()
        .copied()
        .filter_map(Variable::read)
        .collect();
    let program = std::env::current_exe()?.display().to_string();
    let text = match MANAGER {
        Manager::Systemd => unit(&program, &environment),
        Manager::Launchd => plist(&program, &environment),
    };
    let path = path();
    fs::create_dir_all(path.parent().unwrap_or(&path))
        .and_then(|()| fs::write(&path, text))
        .with_context(|| format!("cannot write {}", path.display()))?;
    say(format!("wrote {}", path.display()))?;
    let of_chat = Service::of_feed(settings)?.required_settings();
    let required = match Role::load(settings)? {
        Role::Host => vec!["OC_FLEET", "NATS_URL"],
        Role::Collector => [&["OC_FLEET", "NATS_URL"], of_chat].concat(),
        Role::Off => of_chat.to_vec(),
    };
    if !required.iter().all(|name| settings.is_saved(name)) {
        let names = required.join(" and ");
        warn!("a service does not see this shell's {names}: run `oc-monitor setup`");
    }
    for name in GATEWAY_SECRETS {
        if settings.get(name).is_some() && !settings.is_saved(name) {
            let file = Settings::path();
            warn!(
                "a service does not see this shell's {name}: if it needs that, put it in {}",
                file.display()
            );
        }
    }
    // launchd finds the file by itself at the next login.
    if let Manager::Systemd = MANAGER {
        match enable_unit() {
            Ok(()) => say("to keep it running while you are logged out: loginctl enable-linger")?,
            Err(error) => {
                warn!("{error:#}; once systemd is there, run: systemctl --user enable {UNIT}")
            }
        }
    }
    say("to start it now: oc-monitor restart")
}

fn enable_unit() -> Result<()> {
    ask_manager("daemon-reload", &[])?;
    ask_manager("enable", &[UNIT])
}

pub fn remove() -> Result<()> {
    if !is_installed() {
        return say("no service is installed");
    }
    let stopped = match MANAGER {
        Manager::Systemd => ask_manager("disable", &["--now", UNIT]),
        Manager::Launchd => stop(),
    };
    if let Err(error) = stopped {
        warn!("{error:#}");
    }
    let path = path();
    fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))?;
    say(format!("removed {}", path.display()))
}

/// Has the service manager start the monitor.
pub fn start() -> Result<()> {
    let started = match MANAGER {
        Manager::Systemd => ask_manager("start", &[UNIT]),
        Manager::Launchd => launchd_agent().start(&path()),
    };
    started.map_err(with_way_out)
}

/// Has the service manager stop the monitor.
pub fn stop() -> Result<()> {
    let stopped = match MANAGER {
        Manager::Systemd => ask_manager("stop", &[UNIT]),
        Manager::Launchd => launchd_agent().stop(),
    };
    stopped.map_err(with_way_out)
}

fn with_way_out(error: anyhow::Error) -> anyhow::Error {
    anyhow!("{error:#}; to do without the service, run `oc-monitor service remove`")
}

fn path() -> PathBuf {
    match MANAGER {
        Manager::Systemd => settings::config_home().join("systemd/user").join(UNIT),
        Manager::Launchd => settings::home().join(format!("Library/LaunchAgents/{LABEL}.plist")),
    }
}

fn user_id() -> u32 {
    rustix::process::getuid().as_raw()
}

fn launchd_agent() -> Agent<impl FnMut(&str, &[&str]) -> Result<()>> {
    Agent {
        user_id: user_id(),
        launchctl: ask_manager,
    }
}

fn ask_manager(verb: &str, args: &[&str]) -> Result<()> {
    let mut command = match MANAGER {
        Manager::Systemd => {
            let mut command = Command::new("systemctl");
            command.arg("--user");
            command
        }
        Manager::Launchd => Command::new("launchctl"),
    };
    command.arg(verb).args(args);
    // systemctl needs this to find the user's manager, and an agent's shell and cron both lack it.
    if std::env::var_os("XDG_RUNTIME_DIR").is_none() {
        command.env("XDG_RUNTIME_DIR", format!("/run/user/{}", user_id()));
    }
    let done = process::run(&mut command, MINUTE, LARGEST_ANSWER)?;
    if !done.status.success() {
        let program = command.get_program().display();
        bail!("{program} {verb} failed: {}", text::one_line(&done.stderr));
    }
    Ok(())
}

/// A variable of the service's environment.
struct Variable {
    name: &'static str,
    value: String,
}

impl Variable {
    /// Takes it from our own environment. `None` if it is not set.
    fn read(name: &'static str) -> Option<Variable> {
        let mut value = std::env::var(name).ok().filter(|value| !value.is_empty())?;
        // A URL may carry a password or a token, and anybody can read a service's file.
        if name.ends_with("_URL") && value.contains(['@', '?', '#']) {
            warn!("{name} may hold a secret, so the service does not get it");
            return None;
        }
        // The service runs in another directory.
        let is_relative_path =
            PATH_VARIABLES.contains(&name) && !value.starts_with(['/', '~', '$']);
        if is_relative_path {
            value = std::path::absolute(&value).ok()?.display().to_string();
        }
        Some(Variable { name, value })
    }
}

fn unit(program: &str, environment: &[Variable]) -> String {
    let mut lines = String::new();
    for Variable { name, value } in environment {
        let assignment = systemd_word(&format!("{name}={value}"));
        lines.push_str(&format!("Environment={assignment}\n"));
    }
    lines.push_str(&format!("ExecStart={}", systemd_word(program)));
    UNIT_TEMPLATE.replace("ExecStart=oc-monitor", &lines)
}

/// Quotes a word as systemd.syntax(7) says. A lone `%` would start a specifier.
fn systemd_word(word: &str) -> String {
    let escaped = word
        .replace('\\', r"\\")
        .replace('"', "\\\"")
        .replace('%', "%%")
        .replace('\n', r"\n");
    format!("\"{escaped}\"")
}

fn plist(program: &str, environment: &[Variable]) -> String {
    let mut entries = String::new();
    for Variable { name, value } in environment {
        entries.push_str(&format!("<key>{name}</key>{}", plist_string(value)));
    }
    let log = plist_string(&settings::home().join(LAUNCHD_LOG).to_string_lossy());
    PLIST_TEMPLATE
        .replace(
            "<!-- StandardErrorPath -->",
            &format!("<key>StandardErrorPath</key>{log}"),
        )
        .replace("<dict/>", &format!("<dict>{entries}</dict>"))
        .replace(
            "<string>/usr/local/bin/oc-monitor</string>",
            &plist_string(program),
        )
}

fn plist_string(text: &str) -> String {
    let escaped = text
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;");
    format!("<string>{escaped}</string>")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn odd_paths_stay_one_word() {
        let environment = [Variable {
            name: "OC_STATE_DIR",
            value: r#"/a "b" & 100%"#.into(),
        }];
        let unit = unit("/my bin/oc-monitor", &environment);
        assert!(unit.contains(concat!(
            r#"Environment="OC_STATE_DIR=/a \"b\" & 100%%""#,
            "\n",
            r#"ExecStart="/my bin/oc-monitor" run"#
        )));
        let plist = plist("/my bin/oc-monitor", &environment);
        assert!(plist.contains(r#"<key>OC_STATE_DIR</key><string>/a "b" &amp; 100%</string>"#));
        assert!(plist.contains("<string>/my bin/oc-monitor</string>"));
        assert!(plist.contains("<key>StandardErrorPath</key><string>/"));
    }

    #[test]
    fn a_path_adds_no_element_to_the_plist() {
        assert_eq!(plist_string("/<a>"), "<string>/&lt;a&gt;</string>");
    }
}
