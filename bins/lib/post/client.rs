//! Carrying one request to a service, and its answer back.

use std::cmp::Reverse;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::Value;
use ureq::http::{HeaderMap, Response, Uri};
use ureq::typestate::WithBody;
use ureq::{Agent, Body, RequestBuilder};

use crate::config::service::secret_parts;
use crate::config::settings::Settings;
use crate::outbox::sink::{Failure, Transient};
use crate::sys::json;
use crate::sys::time::DAY;
use crate::{http, text};

/// How much of a service's own words is quoted.
const QUOTED_UNITS: usize = 300;
/// A shorter secret is no real one, and replacing it would spoil ordinary words.
const SHORTEST_SECRET: usize = 8;

#[derive(Clone)]
pub struct Client {
    pub agent: Agent,
    /// The longest is first, since it may hold the others.
    secrets: Vec<String>,
}

/// A server's answer, whatever its status.
pub struct Reply {
    pub status: u16,
    /// It is null if the body is not JSON.
    pub body: Value,
    headers: HeaderMap,
}

impl Client {
    pub fn new(settings: &Settings, server: &Uri, secrets: &[&str]) -> Result<Client> {
        let mut secrets: Vec<String> = secrets.iter().flat_map(|it| secret_parts(it)).collect();
        secrets.retain(|secret| secret.len() >= SHORTEST_SECRET);
        secrets.sort_by_key(|secret| Reverse(secret.len()));
        Ok(Client {
            agent: http::agent(http::proxy(settings, server)?, http::TIMEOUT),
            secrets,
        })
    }

    pub fn without_secrets(&self, text: &str) -> String {
        let hide = |text: String, secret: &String| text.replace(secret, "***");
        self.secrets.iter().fold(text.to_owned(), hide)
    }

    /// A service's words, made fit to print and to store.
    pub fn quote(&self, words: &Value) -> String {
        let clean = text::clean(words.as_str().unwrap_or_default());
        let safe = text::one_line(&self.without_secrets(&clean));
        text::cut(&safe, QUOTED_UNITS).into_owned()
    }

    pub fn send_json(
        &self,
        request: RequestBuilder<WithBody>,
        body: &Value,
    ) -> Result<Reply, Failure> {
        let request = request.content_type("application/json; charset=utf-8");
        self.receive(request.send(body.to_string()))
    }

    /// Reads the answer to a request that has been made.
    pub fn receive(&self, sent: Result<Response<Body>, ureq::Error>) -> Result<Reply, Failure> {
        // The error may quote the URL.
        let no_answer =
            |error: ureq::Error| Transient::NoAnswer(self.without_secrets(&error.to_string()));
        let (head, mut body) = sent.map_err(no_answer)?.into_parts();
        let bytes = body.read_to_vec().map_err(no_answer)?;
        Ok(Reply {
            status: head.status.as_u16(),
            body: serde_json::from_str(&json::mend(&bytes)).unwrap_or_default(),
            headers: head.headers,
        })
    }
}

impl Reply {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// A header that holds a number of seconds.
    pub fn seconds_in(&self, name: &str) -> Option<Duration> {
        seconds(self.header(name)?.trim().parse().ok()?)
    }
}

/// A pause that a service asks for. None is obeyed for more than a day.
pub fn seconds(number: f64) -> Option<Duration> {
    let pause = Duration::try_from_secs_f64(number).ok()?;
    Some(pause.min(DAY))
}

/// The value of an `Authorization` header, for the secret in the setting `name`.
pub fn bearer(name: &str, secret: &str) -> Result<String> {
    ensure!(
        secret.chars().all(|c| c.is_ascii_graphic()),
        "{name} has a space or an unusual character in it: copy it again"
    );
    Ok(format!("Bearer {secret}"))
}
