//! Carrying one call to the Bot API, and its answer back.

use std::time::Duration;

use serde_json::Value;
use ureq::http::Response;
use ureq::typestate::WithBody;
use ureq::unversioned::multipart::{Form, Part};
use ureq::{Agent, Body, RequestBuilder};

use super::config::Bot;
use super::errors::{self, ErrorResponse};
use super::updates::POLL_SECONDS;
use crate::http::{self, TIMEOUT};
use crate::outbox::sink::{Failure, Transient};
use crate::sys::json;

/// A text file that goes with a call.
pub struct Document<'a> {
    pub name: &'a str,
    pub text: &'a str,
}

/// The way to the server. It is [`Http`], except in the simulation.
pub trait Api {
    /// Calls a method and returns its `result`, which is null if there was nothing left to do.
    fn call(
        &self,
        method: &str,
        params: &Value,
        document: Option<Document>,
    ) -> Result<Value, Failure>;

    fn without_bot_token(&self, text: &str) -> String;
}

#[derive(Clone)]
pub struct Http {
    agent: Agent,
    bot: Bot,
}

impl Http {
    pub fn new(bot: Bot) -> Http {
        Http::with_timeout(bot, TIMEOUT)
    }

    /// As [`new`](Self::new), with time for a poll that has to wait.
    pub fn for_listening(bot: Bot) -> Http {
        Http::with_timeout(bot, Duration::from_secs(POLL_SECONDS) + TIMEOUT)
    }

    fn with_timeout(bot: Bot, timeout: Duration) -> Http {
        Http {
            agent: http::agent(bot.proxy.clone(), timeout),
            bot,
        }
    }

    /// The error may quote the URL, which holds the bot token.
    fn no_answer(&self, error: &ureq::Error) -> Failure {
        Transient::NoAnswer(self.without_bot_token(&error.to_string())).into()
    }
}

impl Api for Http {
    fn call(
        &self,
        method: &str,
        params: &Value,
        document: Option<Document>,
    ) -> Result<Value, Failure> {
        let url = format!("{}/bot{}/{method}", self.bot.url, self.bot.token);
        let request = self.agent.post(url);
        let sent = match document {
            None => request
                .content_type("application/json")
                .send(params.to_string()),
            Some(document) => send_form(request, params, &document),
        };
        let mut response = sent.map_err(|error| self.no_answer(&error))?;
        let bytes = response
            .body_mut()
            .read_to_vec()
            .map_err(|error| self.no_answer(&error))?;
        let body = String::from_utf8_lossy(&bytes);

        if let Ok(mut answer) = serde_json::from_str::<Value>(&json::mend(body.as_bytes()))
            && answer["ok"] == true
        {
            return Ok(answer["result"].take());
        }
        let refusal = ErrorResponse {
            status: response.status().as_u16(),
            body: &self.without_bot_token(&body),
            retry_after: retry_after(&response),
        };
        errors::classify(&refusal, &unquoted(&params["chat_id"]))?;
        Ok(Value::Null)
    }

    fn without_bot_token(&self, text: &str) -> String {
        self.bot.scrub(text)
    }
}

fn send_form(
    request: RequestBuilder<WithBody>,
    params: &Value,
    document: &Document,
) -> Result<Response<Body>, ureq::Error> {
    let fields: Vec<(&String, String)> = params
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, value)| (name, unquoted(value)))
        .collect();
    let mut form = Form::new();
    for (name, value) in &fields {
        form = form.text(name, value);
    }
    // A phone opens a file by its type, not by its name.
    let media_type = if document.name.ends_with(".html") {
        "text/html; charset=utf-8"
    } else {
        "text/plain; charset=utf-8"
    };
    let file = Part::text(document.text)
        .file_name(document.name)
        .mime_str(media_type)?;
    http::for_upload(request).send(form.part("document", file))
}

fn retry_after(response: &Response<Body>) -> Option<u64> {
    let header = response.headers().get("retry-after")?;
    header.to_str().ok()?.parse().ok()
}

/// A string as it is, and any other value as JSON.
fn unquoted(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn silence_is_a_transient_failure() {
        let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let bot = Bot {
            token: "1:made-up".into(),
            url: format!("http://{}", silent.local_addr().unwrap()),
            proxy: None,
        };
        let api = Http::with_timeout(bot, Duration::from_millis(10));
        match api.call("getMe", &Value::Null, None) {
            Err(Failure::Transient(Transient::NoAnswer(why))) => {
                assert!(why.contains("timeout"), "{why}");
            }
            other => panic!("{other:?}"),
        }
    }
}
