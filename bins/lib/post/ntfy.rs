//! A topic on an ntfy server. A message that has the `sequence_id` of an earlier one replaces it.

use std::time::Duration;

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::client::{self, Client, Reply};
use super::errors::{self, Meaning, ServiceError, Table, USUAL_PAUSE};
use super::{Destination, Titled, fingerprint};
use crate::config::service::Service;
use crate::config::settings::Settings;
use crate::http;
use crate::markup::format_of;
use crate::outbox::program::write_interval;
use crate::outbox::sink::{
    Ability, Accepted, Answer, Content, Failure, Limits, Names, NewMessage, Notification,
    Permanent, ServiceId, Sink,
};
use crate::sys::time::HOUR;
use crate::wire::Markup;

const URL_SETTING: &str = "NTFY_URL";
const EXAMPLE: &str = "https://ntfy.sh/TOPIC";
/// It takes 250 messages a day, edits included.
const PUBLIC_HOST: &str = "ntfy.sh";
/// After a first burst, a server takes one request in 5 seconds.
const DEFAULT_RATE: f64 = 12.0;
const LONGEST_TOPIC: usize = 64;

const SILENT: u8 = 2;
const POPS_UP: u8 = 4;
const LOUDEST: u8 = 5;
const NO_SUCH_PRIORITY: u8 = 9;
const BAD_PRIORITY: i64 = 40007;

const ERRORS: &Table<i64> = &[
    (&[42901], Meaning::Pause(USUAL_PAUSE)),
    // The day's quota is used up.
    (&[42908], Meaning::Pause(HOUR)),
    (&[40014, 41303], Meaning::TooLong),
    (&[40101], Meaning::BadCredentials("correct NTFY_TOKEN")),
    (
        &[40301],
        Meaning::Advice("set NTFY_TOKEN to an access token that may write to the topic"),
    ),
    (
        &[40009, 40010],
        Meaning::Advice("choose another topic in NTFY_URL"),
    ),
    (
        &[40401],
        Meaning::Advice("write NTFY_URL as the server's address and the topic"),
    ),
];

#[derive(Clone)]
pub struct Ntfy {
    client: Client,
    /// It ends in a slash.
    server: String,
    host: String,
    /// Whoever knows it may be able to read the messages.
    topic: String,
    authorization: Option<String>,
}

impl Destination for Ntfy {
    const SERVICE: Service = Service::Ntfy;

    fn load(settings: &Settings) -> Result<Ntfy> {
        let setting = settings.require("NTFY_URL", "the server's address and the topic")?;
        let url = http::parse_url(URL_SETTING, &setting, EXAMPLE)?;
        if setting.contains(['@', '?', '#']) {
            bail!("{URL_SETTING} may have no password or query: put an access token in NTFY_TOKEN");
        }
        let (_, topic) = url
            .path()
            .trim_end_matches('/')
            .rsplit_once('/')
            .unwrap_or_default();
        if !is_topic(topic) {
            bail!(
                "{URL_SETTING} does not end in a topic of letters, digits, - and _: write it as {EXAMPLE}"
            );
        }
        let server = setting.trim_end_matches('/').strip_suffix(topic);
        let secret = settings.get("NTFY_TOKEN");
        let secrets = [&setting, secret.as_deref().unwrap_or_default()];
        let bearer = |secret: &String| client::bearer("NTFY_TOKEN", secret);
        Ok(Ntfy {
            client: Client::new(settings, &url, &secrets)?,
            server: server.unwrap_or_default().to_owned(),
            host: url.host().unwrap_or_default().to_ascii_lowercase(),
            topic: topic.to_owned(),
            authorization: secret.as_ref().map(bearer).transpose()?,
        })
    }

    fn interval(settings: &Settings) -> Result<Duration> {
        write_interval(settings, "NTFY_RATE", DEFAULT_RATE)
    }

    fn chat(&self) -> String {
        let hash = fingerprint(&format!("{}{}", self.server, self.topic));
        format!("{}/{hash}", self.host)
    }

    /// The server looks at a message's priority only once it has allowed the sender to publish.
    fn check(&self) -> Result<String, Failure> {
        let reply = self.post(json!({ "priority": NO_SUCH_PRIORITY }))?;
        if reply.body["code"] != BAD_PRIORITY {
            self.judge(&reply)?;
        }
        Ok(format!("topic {} takes messages", self.chat()))
    }
}

fn is_topic(name: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
    (1..=LONGEST_TOPIC).contains(&name.len()) && name.chars().all(is_allowed)
}

impl Sink for Ntfy {
    const NAMES: Names = Names {
        service: "ntfy",
        program: "oc-post ntfy",
        chat_setting: URL_SETTING,
    };

    const MARKUP: Markup = Markup::Ntfy;

    /// A server deletes a file after three hours, so no text is trusted to one.
    const ABILITIES: &[Ability] = &[Ability::Edit, Ability::CallFreely, Ability::Probe];

    fn abilities(&self) -> &[Ability] {
        if self.host == PUBLIC_HOST {
            &[Ability::Edit, Ability::Probe]
        } else {
            Self::ABILITIES
        }
    }

    fn limits(&self) -> Limits {
        Limits::without_files(format_of(Self::MARKUP).limits().block.bytes)
    }

    fn size_of(plain: &str) -> usize {
        format_of(Self::MARKUP).measure(plain).bytes
    }

    fn without_secrets(&self, text: &str) -> String {
        self.client.without_secrets(text)
    }

    /// The server stores a repeat, but the apps show it in the place of the first.
    fn send(&mut self, _chat: &str, message: &NewMessage) -> Answer {
        let priority = match message.notification {
            Notification::Silent => SILENT,
            Notification::WithSound => POPS_UP,
            Notification::Alarm => LOUDEST,
        };
        self.publish(message.idempotency_key, message.content, priority)
    }

    fn edit(&mut self, _chat: &str, message: &ServiceId, content: Content) -> Answer {
        self.publish(&message.0, content, SILENT)
    }

    fn probe(&mut self) -> Answer {
        self.check()?;
        Ok(Accepted::default())
    }
}

impl Ntfy {
    /// Markdown stays off, since it can load an image from anywhere.
    fn publish(&self, sequence_id: &str, content: Content, priority: u8) -> Answer {
        // The server would deliver the word "triggered".
        if content.text.trim().is_empty() {
            return Err(Permanent::Empty.into());
        }
        let mut message = Titled::of(content);
        // The server reads a title as a mail header, in which this starts an encoded word.
        if message.title.is_some_and(|title| title.contains("=?")) {
            message = Titled::whole(content.text);
        }
        let mut body = json!({
            "message": message.body,
            "priority": priority,
            "sequence_id": sequence_id,
        });
        if let Some(title) = message.title {
            body["title"] = json!(title);
        }
        self.judge(&self.post(body)?)
    }

    /// JSON that is posted to the topic's own address would be taken for the text.
    fn post(&self, mut body: Value) -> Result<Reply, Failure> {
        body["topic"] = json!(self.topic);
        let mut request = self.client.agent.post(&self.server);
        if let Some(authorization) = &self.authorization {
            request = request.header("Authorization", authorization);
        }
        self.client.send_json(request, &body)
    }

    /// A server older than 2.16 gives no `sequence_id` back, so later lines go in a new message.
    fn judge(&self, reply: &Reply) -> Answer {
        if reply.is_success() && reply.body["id"].is_string() {
            let sequence_id = reply.body["sequence_id"].as_str();
            return Ok(Accepted {
                id: sequence_id.map(|id| ServiceId(id.to_owned())),
                wait: None,
            });
        }
        let error = reply.body["code"].as_i64().map(|code| ServiceError {
            meaning: errors::look_up(ERRORS, code),
            said: format!("{code} {}", self.client.quote(&reply.body["error"])),
        });
        Err(errors::classify(reply, error, &Self::NAMES, URL_SETTING))
    }
}
