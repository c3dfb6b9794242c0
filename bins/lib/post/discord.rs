//! A Discord channel, through a webhook.

use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use ureq::RequestBuilder;
use ureq::typestate::WithBody;
use ureq::unversioned::multipart::{Form, Part};

use super::Destination;
use super::client::{self, Client, Reply};
use super::errors::{self, Meaning, ServiceError, Table, USUAL_PAUSE};
use crate::config::service::Service;
use crate::config::settings::Settings;
use crate::markup::{escaped_for, format_of};
use crate::outbox::program::write_interval;
use crate::outbox::sink::{
    Ability, Accepted, Answer, Content, Failure, File, Limits, Names, NewMessage, Notification,
    ServiceId, Sink, Transient,
};
use crate::wire::Markup;
use crate::{http, text};

const URL_SETTING: &str = "DISCORD_WEBHOOK_URL";
const EXAMPLE: &str = "https://discord.com/api/webhooks/ID/TOKEN";
/// A channel takes this many webhook messages a minute, which no header announces.
const DEFAULT_RATE: f64 = 30.0;
/// Discord takes 10 MiB.
const FILE_BYTES: usize = 4 << 20;
/// Discord may block a client that names itself in another form.
const USER_AGENT: &str = concat!("DiscordBot (oc, ", env!("CARGO_PKG_VERSION"), ")");

const NO_PREVIEWS: u32 = 1 << 2;
/// An edit may not have this flag.
const NO_NOTIFICATION: u32 = 1 << 12;

const ERRORS: &Table<i64> = &[
    (&[20028, 20029], Meaning::Pause(USUAL_PAUSE)),
    // It was deleted, its thread is archived, or it is old and has been edited too often.
    (&[10008, 50083, 30046], Meaning::MessageGone),
    (&[40005], Meaning::TooLong),
    (&[50006], Meaning::Empty),
    (&[50035, 50109, 200000, 240000], Meaning::BadMessage),
    (
        &[10015, 50027],
        Meaning::BadCredentials("copy the webhook's URL into DISCORD_WEBHOOK_URL again"),
    ),
    (
        &[10003, 160005],
        Meaning::Advice("unlock the thread, or correct thread_id in DISCORD_WEBHOOK_URL"),
    ),
    (
        &[220001, 220002, 220003, 40067],
        Meaning::Advice("a forum needs a post: add ?thread_id=ID to DISCORD_WEBHOOK_URL"),
    ),
    (
        &[40333],
        Meaning::Advice("it blocks this client: check the proxy"),
    ),
];

#[derive(Clone)]
pub struct Discord {
    client: Client,
    /// It has no query.
    url: String,
    /// The public half of the URL.
    webhook_id: String,
    thread: Option<String>,
}

impl Destination for Discord {
    const SERVICE: Service = Service::Discord;

    fn load(settings: &Settings) -> Result<Discord> {
        let setting = settings.require("DISCORD_WEBHOOK_URL", "the URL of a channel's webhook")?;
        let server = http::parse_url(URL_SETTING, &setting, EXAMPLE)?;
        let webhook_id = webhook_id(server.path()).with_context(|| {
            format!("{URL_SETTING} is not a webhook's URL: write it as {EXAMPLE}")
        })?;
        let mut parameters = server.query().unwrap_or_default().split('&');
        let thread = parameters.find_map(|parameter| parameter.strip_prefix("thread_id="));
        let without_query = setting.split(['?', '#']).next().unwrap_or_default();
        Ok(Discord {
            client: Client::new(settings, &server, &[&setting])?,
            url: without_query.trim_end_matches('/').to_owned(),
            webhook_id: webhook_id.to_owned(),
            thread: thread.map(str::to_owned),
        })
    }

    fn interval(settings: &Settings) -> Result<Duration> {
        write_interval(settings, "DISCORD_RATE", DEFAULT_RATE)
    }

    fn chat(&self) -> String {
        match &self.thread {
            Some(thread) => format!("{}/{thread}", self.webhook_id),
            None => self.webhook_id.clone(),
        }
    }

    fn check(&self) -> Result<String, Failure> {
        let request = self.client.agent.get(&self.url);
        let sent = request.header("User-Agent", USER_AGENT).call();
        let reply = self.client.receive(sent)?;
        self.judge(&reply)?;
        let name = self.client.quote(&reply.body["name"]);
        let channel = self.client.quote(&reply.body["channel_id"]);
        Ok(format!("webhook {} {name}\nchannel {channel}", self.chat()))
    }
}

/// The ID of a path that ends in `/webhooks/ID/TOKEN`.
fn webhook_id(path: &str) -> Option<&str> {
    let (_, rest) = path.trim_end_matches('/').split_once("/webhooks/")?;
    let (id, secret) = rest.split_once('/')?;
    if id.parse::<u64>().is_err() || secret.contains('/') {
        return None;
    }
    Some(id)
}

impl Sink for Discord {
    const NAMES: Names = Names {
        service: "Discord",
        program: "oc-post discord",
        chat_setting: URL_SETTING,
    };

    const MARKUP: Markup = Markup::Discord;

    const ABILITIES: &[Ability] = &[
        Ability::Edit,
        Ability::CallFreely,
        Ability::Upload,
        Ability::Probe,
    ];

    fn limits(&self) -> Limits {
        let room = format_of(Self::MARKUP).limits().block.units;
        Limits {
            message_size: room,
            file_bytes: FILE_BYTES,
            caption_size: room,
        }
    }

    fn size_of(plain: &str) -> usize {
        text::units(&escaped_for(Self::MARKUP, plain, Markup::Plain))
    }

    fn without_secrets(&self, text: &str) -> String {
        self.client.without_secrets(text)
    }

    /// A webhook takes no idempotency key, so a lost answer repeats the message.
    fn send(&mut self, _chat: &str, message: &NewMessage) -> Answer {
        let flags = match message.notification {
            Notification::Silent => NO_PREVIEWS | NO_NOTIFICATION,
            Notification::WithSound | Notification::Alarm => NO_PREVIEWS,
        };
        let body = body(message.content.text, message.content.markup, flags);
        self.judge(&self.client.send_json(self.new_message(), &body)?)
    }

    fn edit(&mut self, _chat: &str, message: &ServiceId, content: Content) -> Answer {
        let url = format!("{}/messages/{}", self.url, message.0);
        let request = self.addressed(self.client.agent.patch(url));
        let body = body(content.text, content.markup, NO_PREVIEWS);
        self.judge(&self.client.send_json(request, &body)?)
    }

    fn upload(&mut self, _chat: &str, file: &File) -> Answer {
        let body = body(file.caption, Markup::Plain, NO_PREVIEWS | NO_NOTIFICATION).to_string();
        let name = file.safe_name();
        let form = Form::new()
            .text("payload_json", &body)
            .part("files[0]", Part::text(file.text).file_name(&name));
        let sent = http::for_upload(self.new_message()).send(form);
        self.judge(&self.client.receive(sent)?)
    }

    fn probe(&mut self) -> Answer {
        self.check()?;
        Ok(Accepted::default())
    }
}

impl Discord {
    /// Without `wait`, Discord answers that all is well even for a message that it did not save.
    fn new_message(&self) -> RequestBuilder<WithBody> {
        self.addressed(self.client.agent.post(&self.url).query("wait", "true"))
    }

    fn addressed<Body>(&self, request: RequestBuilder<Body>) -> RequestBuilder<Body> {
        let request = request.header("User-Agent", USER_AGENT);
        match &self.thread {
            Some(thread) => request.query("thread_id", thread),
            None => request,
        }
    }

    /// Every call that succeeds is answered with an object that has a number for its `id`.
    fn judge(&self, reply: &Reply) -> Answer {
        if reply.is_success()
            && let Some(id) = reply.body["id"].as_str()
            && id.parse::<u64>().is_ok()
        {
            let wait = match reply.header("x-ratelimit-remaining") {
                Some("0") => reply.seconds_in("x-ratelimit-reset-after"),
                _ => None,
            };
            let id = Some(ServiceId(id.to_owned()));
            return Ok(Accepted { id, wait });
        }
        let error = reply.body["code"].as_i64().map(|code| ServiceError {
            meaning: errors::look_up(ERRORS, code),
            said: format!("{code} {}", self.client.quote(&reply.body["message"])),
        });
        let failure = errors::classify(reply, error, &Self::NAMES, URL_SETTING);
        // The body has the fractions of a second that the header lacks.
        let exact_pause = reply.body["retry_after"].as_f64().and_then(client::seconds);
        match (failure, exact_pause) {
            (Failure::Transient(Transient::RateLimited(_)), Some(pause)) => {
                Err(Transient::RateLimited(pause).into())
            }
            (failure, _) => Err(failure),
        }
    }
}

/// An edit that does not forbid mentions again would have them parsed afresh.
fn body(text: &str, markup: Markup, flags: u32) -> Value {
    json!({
        "content": escaped_for(Markup::Discord, text, markup),
        "allowed_mentions": { "parse": [] },
        "flags": flags,
    })
}
