//! `setup`: from a token to a tested settings file.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use oc::config::settings::{self, Settings};
use oc::openclaw::discover::secrets;
use oc::sys::files::private_dir;
use oc::sys::process;
use oc::warn;

use crate::say;

/// What `--import` takes, with any name that starts with `OC_`. A `.env` may hold other programs' secrets.
const IMPORTED: [&str; 19] = [
    "BOT_TOKEN",
    "CHAT_ID",
    "TELEGRAM_API_URL",
    "TELEGRAM_RATE",
    "AGENT_NAME",
    "SESSIONS_DIR",
    "AGENTS",
    "DIRECT_USERS",
    "GROUPS",
    "POLL",
    "MERGE_WINDOW",
    "HOOK_TOKEN",
    "HOOK_URL",
    "OPENCLAW_BIN",
    "OPENCLAW_STATE_DIR",
    "HTTPS_PROXY",
    "HTTP_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
];

#[derive(clap::Args)]
pub struct Setup {
    /// Take the settings of an existing .env
    #[arg(long, value_name = "FILE")]
    import: Option<PathBuf>,
    /// The chat, as CHAT_ID names it
    #[arg(long, allow_hyphen_values = true)]
    chat: Option<String>,
    /// Nothing else uses this bot, so its updates may be read to find the chat
    #[arg(long)]
    exclusive: bool,
}

type Values = BTreeMap<String, String>;

/// Runs `oc-tg` with these settings, and returns what it printed.
pub fn telegram(args: &[&str], values: &Values, input: &str) -> Result<String> {
    let mut command = Command::new(process::sibling("oc-tg"));
    let mut child = command
        .args(args)
        .envs(values)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .context("cannot start oc-tg")?;
    child
        .stdin
        .take()
        .and_then(|mut stdin| stdin.write_all(input.as_bytes()).ok());
    let done = child.wait_with_output()?;
    ensure!(
        done.status.success(),
        "{}",
        String::from_utf8_lossy(&done.stderr)
            .trim()
            .replace("oc-tg: ", "")
    );
    Ok(String::from_utf8_lossy(&done.stdout).trim().to_owned())
}

/// Reads a line. The question shows only on a terminal.
fn ask(question: &str) -> Result<String> {
    if io::stdin().is_terminal() {
        write!(io::stderr(), "{question} ")?;
    }
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    Ok(line
        .trim_matches(|c: char| c.is_whitespace() || "\u{feff}\"'".contains(c))
        .to_owned())
}

impl Setup {
    pub fn run(&self, settings: &Settings) -> Result<()> {
        let (mut values, terminal) = (
            self.import
                .as_deref()
                .map(import)
                .transpose()?
                .unwrap_or_default(),
            io::stdin().is_terminal(),
        );
        values.extend(self.chat.clone().map(|chat| ("CHAT_ID".into(), chat)));
        let known = settings.get("BOT_TOKEN");
        let token = match values.get("BOT_TOKEN").cloned().or_else(|| {
            std::env::var("BOT_TOKEN")
                .ok()
                .filter(|token| !token.is_empty())
        }) {
            Some(token) => token,
            None if terminal => {
                let keep = if known.is_some() {
                    " (Enter keeps the saved one)"
                } else {
                    ""
                };
                rpassword::prompt_password(format!(
                    "Make a bot with @BotFather, and paste its token{keep}: "
                ))?
                .trim()
                .to_owned()
            }
            None => ask("")?,
        };
        let token = Some(token)
            .filter(|token| !token.is_empty())
            .or(known)
            .context("no token: give it on standard input, in BOT_TOKEN, or with --import")?;
        values.insert("BOT_TOKEN".into(), token.clone());
        let mut only_bot = values.clone();
        only_bot.insert("CHAT_ID".into(), String::new());
        say(telegram(&["--check"], &only_bot, "")?)?;
        let chat = match values.get("CHAT_ID").cloned().or_else(|| {
            settings
                .get("CHAT_ID")
                .filter(|_| !(self.exclusive || terminal && settings.is_saved("CHAT_ID")))
        }) {
            Some(chat) => chat,
            None => self.find_chat(settings, &token, &only_bot, terminal)?,
        };
        values.insert("CHAT_ID".into(), chat);
        // In a ledger of its own, so that a failed test leaves nothing waiting.
        let (scratch, mut test) = (tempfile::tempdir()?, values.clone());
        test.insert(
            "OC_STATE_DIR".into(),
            scratch.path().to_string_lossy().into_owned(),
        );
        test.insert("OC_TOPICS".into(), "off".into());
        let op = r#"{"type":"op","op":"send","key":"setup","text":"✅ oc can write here. This is where the feed will be."}"#;
        ensure!(
            telegram(&["--drain-timeout", "30s"], &test, op)?.contains("message_id"),
            "Telegram refused the test message"
        );
        for name in ["TELEGRAM_API_URL", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"] {
            // The test passed with these, and a service would not have them.
            if let Some(value) = std::env::var(name.to_lowercase())
                .or_else(|_| std::env::var(name))
                .ok()
                .filter(|value| !value.is_empty())
            {
                values.entry(name.into()).or_insert(value);
            }
        }
        save(&Settings::path(), values)?;
        say(format!(
            "sent a test message, and saved {}\nnext: oc-monitor start",
            Settings::path().display()
        ))
    }

    fn find_chat(
        &self,
        settings: &Settings,
        token: &str,
        values: &Values,
        terminal: bool,
    ) -> Result<String> {
        if secrets::holds_token(settings, token).unwrap_or(true) {
            warn!(
                "OpenClaw may use this bot, and looking for the chat would break its polling; a bot of its own is better"
            );
        } else if self.exclusive
            || terminal
                && ask("Is this bot used by nothing else? [y/N]")?
                    .to_lowercase()
                    .starts_with('y')
        {
            if terminal {
                ask(
                    "Send the bot a message in the chat that the feed should go to, then press Enter.",
                )?;
            }
            let chats = telegram(&["--find-chat"], values, "")?;
            say(&chats)?;
            if let [chat] = chats.lines().collect::<Vec<_>>()[..] {
                return Ok(chat.split(' ').next().unwrap_or_default().to_owned());
            }
        }
        match ask("The chat's id (send /whoami to an OpenClaw bot for your own):")? {
            chat if chat.is_empty() => {
                bail!(
                    "no chat: give its id with --chat, or say --exclusive if nothing else uses this bot"
                )
            }
            chat => Ok(chat),
        }
    }
}

fn import(path: &Path) -> Result<Values> {
    let text = settings::read_optional(path)?
        .with_context(|| format!("{} does not exist", path.display()))?;
    let (taken, left): (Values, Values) = settings::parse(&text, path)?
        .into_iter()
        .filter(|(_, value)| !value.is_empty())
        .partition(|(name, _)| IMPORTED.contains(&&**name) || name.starts_with("OC_"));
    if !left.is_empty() {
        warn!(
            "not settings of ours, so left out: {}",
            left.into_keys().collect::<Vec<_>>().join(", ")
        );
    }
    Ok(taken)
}

/// Sets these values in the file, leaving its other lines as they are.
fn save(path: &Path, values: Values) -> Result<()> {
    let old = settings::read_optional(path)?.unwrap_or_default();
    let kept = old
        .lines()
        .filter(|line| {
            settings::assignment(line.trim()).is_none_or(|(name, _)| !values.contains_key(&name))
        })
        .map(|line| format!("{line}\n"));
    let new = values.iter().map(|(name, value)| {
        if value.contains(['#', '"', '\'']) {
            format!("{name}=\"{value}\"\n")
        } else {
            format!("{name}={value}\n")
        }
    });
    let (text, path) = (
        kept.chain(new).collect::<String>(),
        path.canonicalize().or_else(|_| std::path::absolute(path))?,
    );
    let dir = path
        .parent()
        .context("the settings file has no directory")?;
    private_dir(dir)?;
    // A temporary file has mode 0600 from the start.
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(dir)?;
        file.write_all(text.as_bytes())?;
        file.as_file().sync_all()?;
        io::Result::Ok(file.persist(&path)?)
    };
    write()
        .map(drop)
        .with_context(|| format!("cannot write {}", path.display()))
}
