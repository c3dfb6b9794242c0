//! The services that oc-post sends to, on loopback.
//!
//! A [`Post`] is a strict stand-in for [`discord`], [`slack`] or [`feishu`], or a way to the real
//! [`ntfy`] server. It refuses what the service would refuse. What the service would take, but should
//! never be sent, such as a message that could ping, fails the test.

mod discord;
mod feishu;
pub mod ntfy;
mod slack;

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

pub use oc::config::service::Service;
use serde_json::{Value, json};

use super::http::{self, Reply, Request};
use super::{World, until};

/// It is the secret part of every URL and bot token here.
pub const SECRET: &str = "made-up-secret-of-the-tests";
pub const STAND_INS: [Service; 3] = [Service::Discord, Service::Slack, Service::Feishu];

/// What the next call meets.
#[derive(Clone)]
pub enum Mishap {
    None,
    /// A proxy's error page.
    Page,
    HangUp,
    /// The call is carried out, and then the connection is closed.
    LoseAnswer,
    /// The service's own way to say that calls come too fast, with no pause.
    Limit,
    Answer(u16, Value),
}

#[derive(Clone, Debug, Default)]
pub struct Posted {
    /// What the service was given to show, or the text of a file.
    pub text: String,
    /// The body of the request that made the message.
    pub request: Value,
    pub edits: usize,
    pub is_deleted: bool,
}

#[derive(Default)]
pub struct Channel {
    pub messages: Vec<Posted>,
    pub mishaps: VecDeque<Mishap>,
    /// The time of each call.
    pub calls: Vec<Instant>,
    /// Whether calls that come too fast are refused.
    pub limits_rate: bool,
    pub calls_too_fast: usize,
    /// What should never have been sent.
    offences: Vec<String>,
    /// The text of a file that has been uploaded to Slack, and not yet shared.
    upload: Option<String>,
}

impl Channel {
    fn expect(&mut self, is_right: bool, rule: &str) {
        if !is_right {
            self.offences.push(rule.to_owned());
        }
    }

    /// Returns the new message's number.
    fn add(&mut self, text: &str, request: &Value) -> usize {
        self.messages.push(Posted {
            text: text.to_owned(),
            request: request.clone(),
            ..Posted::default()
        });
        self.messages.len() - 1
    }

    /// Returns whether there is such a message.
    fn edit(&mut self, number: usize, text: &str) -> bool {
        match self.messages.get_mut(number) {
            Some(message) if !message.is_deleted => {
                message.text = text.to_owned();
                message.edits += 1;
                true
            }
            _ => false,
        }
    }

    /// The calls in the last `span`, this one included.
    fn calls_within(&self, span: Duration) -> usize {
        let newest_first = self.calls.iter().rev();
        newest_first
            .take_while(|call| call.elapsed() < span)
            .count()
    }
}

fn answer(status: u16, body: Value) -> Reply {
    Reply::Status(status, body.to_string())
}

pub struct Post {
    pub service: Service,
    channel: Arc<Mutex<Channel>>,
    ntfy: Option<ntfy::Server>,
}

impl Post {
    /// Starts the service, and gives the world its settings, with no pacing.
    pub fn start(service: Service, world: &mut World) -> Post {
        let ntfy = match service {
            Service::Ntfy => Some(ntfy::Server::start(&[])),
            _ => None,
        };
        let real_url = ntfy.as_ref().map(|server| server.url.clone());
        let channel = Arc::new(Mutex::new(Channel::default()));
        let shared = channel.clone();
        let url = http::serve(move |request| {
            let mut channel = shared.lock().unwrap();
            channel.calls.push(Instant::now());
            let mishap = channel.mishaps.pop_front().unwrap_or(Mishap::None);
            let mut serve = || match service {
                Service::Discord => discord::serve(&mut channel, &request),
                Service::Slack => slack::serve(&mut channel, &request),
                Service::Feishu => feishu::serve(&mut channel, &request),
                _ => ntfy::forward(real_url.as_deref().unwrap(), &request),
            };
            match mishap {
                Mishap::None => serve(),
                Mishap::Page => Reply::Status(502, format!("<html>{}</html>", request.path)),
                Mishap::HangUp => Reply::HangUp,
                Mishap::LoseAnswer => {
                    serve();
                    Reply::HangUp
                }
                Mishap::Limit => too_fast(service),
                Mishap::Answer(status, body) => answer(status, body),
            }
        });
        for (name, value) in settings(service, &url) {
            world.set(name, &value);
        }
        world.set(&format!("{}_RATE", service.name().to_uppercase()), "0");
        Post {
            service,
            channel,
            ntfy,
        }
    }

    /// The command that sends here.
    pub fn sink(&self) -> String {
        format!("oc-post {}", self.service.name())
    }

    /// The stages from events to here.
    pub fn feed(&self) -> String {
        let markup = self.service.name();
        format!("oc-fmt --markup {markup} | oc-merge | {}", self.sink())
    }

    pub fn channel(&self) -> MutexGuard<'_, Channel> {
        self.channel.lock().unwrap()
    }

    pub fn fail(&self, mishaps: impl IntoIterator<Item = Mishap>) {
        self.channel().mishaps.extend(mishaps);
    }

    /// What a reader sees, from the top.
    #[track_caller]
    pub fn messages(&self) -> Vec<Posted> {
        if let Some(server) = &self.ntfy {
            return server.messages(SECRET);
        }
        let offences = self.channel().offences.clone();
        assert!(offences.is_empty(), "{}: {offences:?}", self.service);
        let mut messages = self.channel().messages.clone();
        messages.retain(|message| !message.is_deleted);
        messages
    }

    #[track_caller]
    pub fn texts(&self) -> Vec<String> {
        let messages = self.messages().into_iter();
        messages.map(|message| message.text).collect()
    }

    #[track_caller]
    pub fn count(&self, words: &str) -> usize {
        self.texts().join("\n").matches(words).count()
    }

    #[track_caller]
    pub fn sees(&self, words: &str) {
        until(&format!("{words} in {}", self.service), || {
            self.count(words) > 0
        });
    }
}

fn settings(service: Service, url: &str) -> Vec<(&'static str, String)> {
    match service {
        Service::Discord => vec![("DISCORD_WEBHOOK_URL", format!("{url}{}", discord::path()))],
        Service::Slack => vec![
            ("SLACK_API_URL", format!("{url}/api")),
            ("SLACK_BOT_TOKEN", format!("xoxb-{SECRET}")),
            ("SLACK_CHANNEL", slack::CHANNEL_NAME.to_owned()),
        ],
        Service::Feishu => vec![
            ("FEISHU_WEBHOOK_URL", format!("{url}{}", feishu::path())),
            ("FEISHU_SECRET", feishu::SIGNING_SECRET.to_owned()),
        ],
        _ => vec![("NTFY_URL", format!("{url}/{SECRET}"))],
    }
}

fn too_fast(service: Service) -> Reply {
    let body = match service {
        Service::Discord => json!({"message": "You are being rate limited.", "retry_after": 0.01}),
        Service::Slack => json!({"ok": false, "error": "ratelimited"}),
        Service::Feishu => json!({"code": 11232, "msg": "frequency limited"}),
        _ => json!({"code": 42901, "http": 429, "error": "limit reached"}),
    };
    let status = if service == Service::Feishu { 200 } else { 429 };
    // Feishu and ntfy send no such header, but no test should wait out the pause that is then assumed.
    Reply::WithHeaders(status, "Retry-After: 0\r\n".to_owned(), body.to_string())
}

fn json_body(request: &Request) -> Value {
    let content_type = request.headers.get("content-type");
    if !content_type.is_some_and(|it| it.starts_with("application/json")) {
        return Value::Null;
    }
    serde_json::from_str(&request.body).unwrap_or_default()
}
