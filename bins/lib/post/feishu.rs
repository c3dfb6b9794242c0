//! A Feishu or Lark group, through a custom bot's webhook. It can only send.

use std::time::Duration;

use anyhow::Result;
use aws_lc_rs::hmac;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::client::{Client, Reply};
use super::errors::{self, Meaning, ServiceError, Table, USUAL_PAUSE};
use super::{Destination, Titled, fingerprint};
use crate::config::service::Service;
use crate::config::settings::Settings;
use crate::markup::{escaped_for, format_of};
use crate::outbox::program::write_interval;
use crate::outbox::sink::{
    Ability, Accepted, Answer, Failure, Limits, Names, NewMessage, Notification, Permanent, Sink,
};
use crate::sys::time::Time;
use crate::wire::Markup;
use crate::{http, text};

const URL_SETTING: &str = "FEISHU_WEBHOOK_URL";
const EXAMPLE: &str = "https://open.feishu.cn/open-apis/bot/v2/hook/ID";
/// A bot may send 100 messages a minute, and 5 in a second.
const DEFAULT_RATE: f64 = 100.0;
const LACKS_KEYWORD: i64 = 19024;

const ERRORS: &Table<i64> = &[
    // It comes on the hour and the half hour too, when everybody's bots send.
    (&[11232], Meaning::Pause(USUAL_PAUSE)),
    (&[9499], Meaning::BadMessage),
    (
        &[19001],
        Meaning::BadCredentials("copy the bot's webhook into FEISHU_WEBHOOK_URL again"),
    ),
    (
        &[19021],
        Meaning::Advice("put the bot's signing secret in FEISHU_SECRET, and check the clock"),
    ),
    (
        &[19022],
        Meaning::Advice("add this machine to the bot's list of IP addresses"),
    ),
    (
        &[LACKS_KEYWORD],
        Meaning::Advice("turn off the bot's keywords, and use a signature in their place"),
    ),
];

#[derive(Clone)]
pub struct Feishu {
    client: Client,
    url: String,
    signing_secret: Option<String>,
}

impl Destination for Feishu {
    const SERVICE: Service = Service::Feishu;

    fn load(settings: &Settings) -> Result<Feishu> {
        let url = settings.require("FEISHU_WEBHOOK_URL", "the webhook of a group's custom bot")?;
        let server = http::parse_url(URL_SETTING, &url, EXAMPLE)?;
        let signing_secret = settings.get("FEISHU_SECRET");
        let secrets = [&url, signing_secret.as_deref().unwrap_or_default()];
        Ok(Feishu {
            client: Client::new(settings, &server, &secrets)?,
            url: url.trim_end_matches('/').to_owned(),
            signing_secret,
        })
    }

    fn interval(settings: &Settings) -> Result<Duration> {
        write_interval(settings, "FEISHU_RATE", DEFAULT_RATE)
    }

    fn chat(&self) -> String {
        format!("hook-{}", fingerprint(&self.url))
    }

    /// A webhook answers nothing but messages, so this sends one with no content. That is refused,
    /// and the refusal shows whether anything else is wrong.
    fn check(&self) -> Result<String, Failure> {
        let reply = self.post(json!({ "msg_type": "text" }))?;
        match self.judge(&reply) {
            Ok(_) | Err(Failure::Permanent(_)) => {}
            Err(_) if reply.body["code"] == LACKS_KEYWORD => {}
            Err(failure) => return Err(failure),
        }
        Ok(format!(
            "{} answers; only a message can test all of it",
            self.chat()
        ))
    }
}

impl Sink for Feishu {
    const NAMES: Names = Names {
        service: "Feishu",
        program: "oc-post feishu",
        chat_setting: URL_SETTING,
    };

    const MARKUP: Markup = Markup::Feishu;

    const ABILITIES: &[Ability] = &[];

    fn limits(&self) -> Limits {
        Limits::without_files(format_of(Self::MARKUP).limits().block.units)
    }

    fn size_of(plain: &str) -> usize {
        text::units(&escaped_for(Self::MARKUP, plain, Markup::Plain))
    }

    fn without_secrets(&self, text: &str) -> String {
        self.client.without_secrets(text)
    }

    /// A webhook has no silent messages and no idempotency key.
    fn send(&mut self, _chat: &str, message: &NewMessage) -> Answer {
        if message.content.text.trim().is_empty() {
            return Err(Permanent::Empty.into());
        }
        let card = card(&Titled::of(message.content), message.notification);
        self.judge(&self.post(json!({ "msg_type": "interactive", "card": card }))?)
    }
}

impl Feishu {
    /// A signature lasts an hour, so each try has its own.
    fn post(&self, mut body: Value) -> Result<Reply, Failure> {
        if let Some(secret) = &self.signing_secret {
            let timestamp = (Time::now() - Time(0)).as_secs().to_string();
            body["sign"] = json!(signature(&timestamp, secret));
            body["timestamp"] = json!(timestamp);
        }
        let request = self.client.agent.post(&self.url);
        self.client.send_json(request, &body)
    }

    /// Most refusals have the status 200.
    fn judge(&self, reply: &Reply) -> Answer {
        let code = reply.body["code"].as_i64();
        if reply.is_success() && code == Some(0) {
            return Ok(Accepted::default());
        }
        let error = code.map(|code| ServiceError {
            meaning: errors::look_up(ERRORS, code),
            said: format!("{code} {}", self.client.quote(&reply.body["msg"])),
        });
        Err(errors::classify(reply, error, &Self::NAMES, URL_SETTING))
    }
}

/// A text message would be searched for mentions and links. A card's plain text is not.
fn card(message: &Titled, notification: Notification) -> Value {
    let plain_text = |text: &str| {
        let content = escaped_for(Markup::Feishu, text, Markup::Plain);
        json!({ "tag": "plain_text", "content": content })
    };
    let mut card = json!({
        "config": { "wide_screen_mode": true },
        "elements": [{ "tag": "div", "text": plain_text(message.body) }],
    });
    if let Some(title) = message.title {
        let colour = match notification {
            Notification::Silent => "grey",
            Notification::WithSound => "orange",
            Notification::Alarm => "red",
        };
        card["header"] = json!({ "title": plain_text(title), "template": colour });
    }
    card
}

/// The time and the secret make the key, and the message that is signed is empty.
fn signature(timestamp: &str, secret: &str) -> String {
    let key = format!("{timestamp}\n{secret}");
    let key = hmac::Key::new(hmac::HMAC_SHA256, key.as_bytes());
    BASE64_STANDARD.encode(hmac::sign(&key, b""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_signature_is_feishus() {
        assert_eq!(
            signature("1700000000", "secret"),
            "fiWS2+gh28DOydAv7hzONH/mDn9+b1Y4Y5ivXWXy8vA="
        );
    }
}
