//! The settings, checked before anything is read.

use std::path::PathBuf;
use std::time::Duration;

use crate::config::settings::Settings;
use anyhow::{Result, anyhow, bail};
use ureq::http::Uri;
use ureq::{Proxy, ProxyProtocol};

#[derive(Clone)]
pub struct Bot {
    pub token: String,
    pub url: String,
    pub proxy: Option<Proxy>,
}

impl Bot {
    pub fn load(settings: &Settings) -> Result<Bot> {
        let token = settings.require("BOT_TOKEN", "the token that @BotFather gave you")?;
        let word = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
        if !token.split_once(':').is_some_and(|(id, secret)| {
            id.parse::<u64>().is_ok() && !secret.is_empty() && secret.chars().all(word)
        }) {
            bail!(
                "BOT_TOKEN is not a token: it is a number, a colon and letters, as @BotFather gave it"
            );
        }
        let url = settings
            .get("TELEGRAM_API_URL")
            .map_or("https://api.telegram.org".into(), |url| {
                url.trim_end_matches('/').to_owned()
            });
        let Some(uri) = url
            .parse::<Uri>()
            .ok()
            .filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")))
        else {
            bail!("TELEGRAM_API_URL is not a URL: write it as https://host or http://host:port");
        };
        Ok(Bot {
            token,
            proxy: proxy(settings, &uri)?,
            url,
        })
    }

    /// The public half of the token.
    pub fn id(&self) -> &str {
        self.token.split(':').next().unwrap_or_default()
    }

    /// The text without the token, which is part of every URL.
    pub fn scrub(&self, text: &str) -> String {
        let secret = self
            .token
            .split_once(':')
            .map(|(_, secret)| secret)
            .filter(|secret| secret.len() >= 8);
        text.replace(&self.token, "***")
            .replace(secret.unwrap_or(&self.token), "***")
    }
}

/// The proxy that curl would use. A service has no login environment, so the settings file counts.
fn proxy(settings: &Settings, uri: &Uri) -> Result<Option<Proxy>> {
    let get = |name: &str| {
        settings
            .get(&name.to_lowercase())
            .or_else(|| settings.get(name))
    };
    let own = if uri.scheme_str() == Some("https") {
        "HTTPS_PROXY"
    } else {
        "HTTP_PROXY"
    };
    let Some((name, address)) = [own, "ALL_PROXY"]
        .into_iter()
        .find_map(|name| Some((name, get(name)?)))
    else {
        return Ok(None);
    };
    let exempt = get("NO_PROXY").unwrap_or_default();
    let hosts = exempt
        .split(',')
        .map(str::trim)
        .filter(|host| !host.is_empty());
    let exempt = hosts.fold(Proxy::builder(ProxyProtocol::Http), |list, host| {
        list.no_proxy(host).no_proxy(&format!(".{host}"))
    });
    if exempt.build().is_ok_and(|exempt| exempt.is_no_proxy(uri)) {
        return Ok(None);
    }
    // The address may hold a password, so it is not quoted.
    Proxy::new(&address).map(Some).map_err(|_| {
        anyhow!("{name} is not a proxy: write it as http://host:port or socks5h://host:port")
    })
}

#[derive(Clone)]
pub struct Chat {
    pub id: String,
    pub topic: Option<i64>,
}

impl Chat {
    pub fn parse(text: &str) -> Result<Chat> {
        let (id, topic) = match text.split_once(':') {
            Some((id, topic)) => (
                id.trim(),
                Some(topic.trim_start_matches("topic:").trim().parse::<i64>()),
            ),
            None => (text, None),
        };
        let named = id.strip_prefix('@').is_some_and(|name| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        });
        match topic.transpose() {
            // Topic 1 is General, which Telegram refuses by number.
            Ok(topic) if named || id.parse::<i64>().is_ok() => Ok(Chat {
                id: id.to_owned(),
                topic: topic.filter(|&topic| topic > 1),
            }),
            // It could be the token, in the wrong line.
            _ => bail!(
                "CHAT_ID is not a chat: it is a number such as -1002000000001, with :42 after it for a topic, or @channel"
            ),
        }
    }
}

#[derive(Clone)]
pub struct Config {
    pub bot: Bot,
    pub chat: Chat,
    /// The time between writes.
    pub interval: Duration,
    pub topics: bool,
    pub state_dir: PathBuf,
}

impl Config {
    pub fn load(settings: &Settings, topics: bool) -> Result<Config> {
        let bot = Bot::load(settings)?;
        let chat = Chat::parse(
            &settings.require("CHAT_ID", "the chat's number (`oc-monitor setup` finds it)")?,
        )?;
        let rate: f64 = settings
            .number("TELEGRAM_RATE", "writes a minute")?
            .unwrap_or(20.0);
        let interval = Duration::from_secs_f64(if rate > 0.0 {
            60.0 / rate.max(0.01)
        } else {
            0.0
        });
        Ok(Config {
            bot,
            chat,
            interval,
            topics,
            state_dir: settings.state_dir(),
        })
    }
}
