//! A Slack channel, through an app's bot token.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use ureq::RequestBuilder;
use ureq::typestate::WithBody;

use super::client::{self, Client, Reply};
use super::errors::{self, Meaning, ServiceError, Table, USUAL_PAUSE};
use super::{Destination, rich_text};
use crate::config::service::Service;
use crate::config::settings::Settings;
use crate::http;
use crate::markup::slack::BROKEN_SCHEME;
use crate::markup::{escaped_for, format_of};
use crate::outbox::program::write_interval;
use crate::outbox::sink::{
    Ability, Accepted, Answer, Content, Failure, File, Gone, Limits, Names, NewMessage, Permanent,
    ServiceId, Sink,
};
use crate::wire::Markup;

const URL_SETTING: &str = "SLACK_API_URL";
const DEFAULT_URL: &str = "https://slack.com/api";
/// An app may make this many edits a minute, in all the channels of a workspace together.
const DEFAULT_RATE: f64 = 50.0;
const FILE_BYTES: usize = 4 << 20;
/// A caption is read as Slack's markup, which has no escape. So a file's text goes in a message.
const CAPTION_BYTES: usize = 0;

const ERRORS: &Table<&str> = &[
    (
        &["ratelimited", "rate_limited"],
        Meaning::Pause(USUAL_PAUSE),
    ),
    (
        &[
            "service_unavailable",
            "request_timeout",
            "team_added_to_org",
            "internal_error",
            "fatal_error",
        ],
        Meaning::Outage,
    ),
    (
        &[
            "message_not_found",
            "cant_update_message",
            "edit_window_closed",
        ],
        Meaning::MessageGone,
    ),
    (&["msg_too_long", "msg_blocks_too_long"], Meaning::TooLong),
    (&["no_text"], Meaning::Empty),
    (
        &[
            "invalid_auth",
            "not_authed",
            "token_revoked",
            "token_expired",
            "account_inactive",
        ],
        Meaning::BadCredentials("copy the app's bot token into SLACK_BOT_TOKEN again"),
    ),
    (
        &["missing_scope"],
        Meaning::Advice("give the app the scopes chat:write and files:write, and install it again"),
    ),
    (
        &["channel_not_found", "not_in_channel"],
        Meaning::Advice("invite the app to the channel, or correct SLACK_CHANNEL"),
    ),
    (
        &["is_archived", "is_inactive", "restricted_action"],
        Meaning::Advice("let the app post in the channel, or name another in SLACK_CHANNEL"),
    ),
    (
        &["message_limit_exceeded"],
        Meaning::Advice("the workspace takes no more messages: ask its owner"),
    ),
];

#[derive(Clone)]
pub struct Slack {
    client: Client,
    url: String,
    authorization: String,
    /// As the user wrote it: an id or a name.
    channel: String,
    /// What Slack last called the channel. Only a new message may go to a name.
    channel_id: Option<String>,
}

impl Destination for Slack {
    const SERVICE: Service = Service::Slack;

    fn load(settings: &Settings) -> Result<Slack> {
        let secret = settings.require("SLACK_BOT_TOKEN", "the app's bot token, xoxb-…")?;
        let channel = settings.require("SLACK_CHANNEL", "the channel's id, such as C0123456789")?;
        let is_secret = channel.starts_with("xox") || channel.contains("://");
        ensure!(
            !is_secret,
            "SLACK_CHANNEL is not a channel: write its id, such as C0123456789"
        );
        let url = settings.get("SLACK_API_URL");
        let url = url.as_deref().unwrap_or(DEFAULT_URL).trim_end_matches('/');
        let server = http::parse_url(URL_SETTING, url, DEFAULT_URL)?;
        Ok(Slack {
            client: Client::new(settings, &server, &[&secret])?,
            url: match server.path() {
                "/" => format!("{url}/api"),
                _ => url.to_owned(),
            },
            authorization: client::bearer("SLACK_BOT_TOKEN", &secret)?,
            channel,
            channel_id: None,
        })
    }

    fn interval(settings: &Settings) -> Result<Duration> {
        write_interval(settings, "SLACK_RATE", DEFAULT_RATE)
    }

    fn chat(&self) -> String {
        self.channel.clone()
    }

    /// Looking a channel up needs a scope that sending does not.
    fn check(&self) -> Result<String, Failure> {
        let found = self.call("auth.test", &json!({}))?;
        let bot = self.client.quote(&found["user"]);
        let workspace = self.client.quote(&found["team"]);
        Ok(format!(
            "bot @{bot} in {workspace}\nchannel {}, which only a message can test",
            self.channel
        ))
    }
}

impl Sink for Slack {
    const NAMES: Names = Names {
        service: "Slack",
        program: "oc-post slack",
        chat_setting: "SLACK_CHANNEL",
    };

    const MARKUP: Markup = Markup::Slack;

    const ABILITIES: &[Ability] = &[
        Ability::Edit,
        Ability::CallFreely,
        Ability::Upload,
        Ability::Probe,
    ];

    fn limits(&self) -> Limits {
        Limits {
            message_size: format_of(Self::MARKUP).limits().block.bytes,
            file_bytes: FILE_BYTES,
            caption_size: CAPTION_BYTES,
        }
    }

    fn size_of(plain: &str) -> usize {
        let escaped = escaped_for(Self::MARKUP, plain, Markup::Plain);
        format_of(Self::MARKUP).measure(&escaped).bytes
    }

    fn without_secrets(&self, text: &str) -> String {
        self.client.without_secrets(text)
    }

    /// Slack has no silent messages and no idempotency key. An edit needs the channel's id as well
    /// as the message's `ts`, so the id of a message is both.
    fn send(&mut self, chat: &str, message: &NewMessage) -> Answer {
        let mut params = text_params(message.content)?;
        params["channel"] = json!(chat);
        params["mrkdwn"] = json!(false);
        params["unfurl_links"] = json!(false);
        params["unfurl_media"] = json!(false);
        let sent = self.call("chat.postMessage", &params)?;
        let (Some(channel), Some(ts)) = (sent["channel"].as_str(), sent["ts"].as_str()) else {
            return Ok(Accepted::default());
        };
        self.channel_id = Some(channel.to_owned());
        Ok(Accepted {
            id: Some(ServiceId(format!("{channel}/{ts}"))),
            wait: None,
        })
    }

    fn edit(&mut self, _chat: &str, message: &ServiceId, content: Content) -> Answer {
        let (channel, ts) = message.0.split_once('/').ok_or(Gone::Message)?;
        let mut params = text_params(content)?;
        // An edit cannot turn previews off, so it shows Slack no address. Readers see the block.
        let text = params["text"].as_str().unwrap_or_default();
        params["text"] = json!(text.replace("://", BROKEN_SCHEME));
        params["channel"] = json!(channel);
        params["ts"] = json!(ts);
        self.call("chat.update", &params)?;
        Ok(Accepted::default())
    }

    /// It takes three requests, and nothing shows in the channel before the last.
    fn upload(&mut self, chat: &str, file: &File) -> Answer {
        let name = file.safe_name();
        let length = file.text.len().to_string();
        let request = self.request("files.getUploadURLExternal");
        let sent = request.send_form([("filename", &name), ("length", &length)]);
        let place = self.judge(self.client.receive(sent)?)?;
        self.put_bytes(place["upload_url"].as_str().unwrap_or_default(), file.text)?;

        let title = match file.caption {
            "" => &name,
            caption => caption,
        };
        let params = json!({
            "files": [{ "id": place["file_id"], "title": title }],
            "channel_id": self.channel_id.as_deref().unwrap_or(chat),
        });
        self.call("files.completeUploadExternal", &params)?;
        Ok(Accepted::default())
    }

    fn probe(&mut self) -> Answer {
        self.check()?;
        Ok(Accepted::default())
    }
}

impl Slack {
    fn request(&self, method: &str) -> RequestBuilder<WithBody> {
        let request = self.client.agent.post(format!("{}/{method}", self.url));
        request.header("Authorization", &self.authorization)
    }

    fn call(&self, method: &str, params: &Value) -> Result<Value, Failure> {
        self.judge(self.client.send_json(self.request(method), params)?)
    }

    /// A method that fails still has the status 200.
    fn judge(&self, reply: Reply) -> Result<Value, Failure> {
        if reply.body["ok"] == true {
            return Ok(reply.body);
        }
        let error = match reply.body["error"].as_str() {
            Some(code) if reply.body["ok"] == false => Some(ServiceError {
                meaning: errors::look_up(ERRORS, code),
                said: self.client.quote(&reply.body["error"]),
            }),
            _ => None,
        };
        Err(errors::classify(&reply, error, &Self::NAMES, URL_SETTING))
    }

    /// The address is Slack's choice, so it gets no bot token, and no less safe a way than the API.
    fn put_bytes(&self, address: &str, text: &str) -> Result<(), Failure> {
        let is_as_safe = address.starts_with("https://")
            || address.starts_with("http://") && self.url.starts_with("http://");
        if !is_as_safe {
            return Err(Permanent::Other("no safe address for the upload".to_owned()).into());
        }
        let request = http::for_upload(self.client.agent.post(address));
        let sent = request.content_type("application/octet-stream").send(text);
        let reply = self.client.receive(sent)?;
        if !reply.is_success() {
            return Err(errors::classify(&reply, None, &Self::NAMES, URL_SETTING));
        }
        Ok(())
    }
}

/// The channel shows the block, and a notification shows `text`.
fn text_params(content: Content) -> Result<Value, Failure> {
    let rich = format_of(content.markup).read(content.text);
    if rich.text.trim().is_empty() {
        return Err(Permanent::Empty.into());
    }
    Ok(json!({
        "text": escaped_for(Markup::Slack, &rich.text, Markup::Plain),
        "blocks": [rich_text::block(&rich)],
        // An edit would otherwise make links and mentions of what is in `text`.
        "parse": "none",
    }))
}
