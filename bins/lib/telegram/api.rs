//! The Bot API over HTTP.

use std::time::Duration;

use serde_json::Value;
use ureq::unversioned::multipart::{Form, Part};

use super::config::Bot;
use super::errors::{self, Failure};

/// Telegram may hold a request for 8 seconds rather than answer 429.
const TIMEOUT: Duration = Duration::from_secs(20);
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(180);

pub struct Document<'a> {
    pub name: &'a str,
    pub text: &'a str,
}

pub trait Api {
    /// Calls a method, and returns its `result`.
    fn call(
        &mut self,
        method: &str,
        params: &Value,
        document: Option<Document>,
    ) -> Result<Value, Failure>;
}

pub struct Http {
    agent: ureq::Agent,
    bot: Bot,
}

impl Http {
    pub fn new(bot: Bot) -> Http {
        Http::with_timeout(bot, TIMEOUT)
    }

    fn with_timeout(bot: Bot, timeout: Duration) -> Http {
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .proxy(bot.proxy.clone())
            // A redirect would take the token elsewhere.
            .max_redirects(0)
            .timeout_global(Some(timeout))
            .max_idle_age(Duration::from_secs(90))
            .input_buffer_size(32 << 10)
            .output_buffer_size(32 << 10);
        Http {
            agent: config.build().new_agent(),
            bot,
        }
    }

    fn post(
        &self,
        method: &str,
        params: &Value,
        document: Option<Document>,
    ) -> Result<(u16, Option<u64>, String), ureq::Error> {
        let request = self
            .agent
            .post(format!("{}/bot{}/{method}", self.bot.url, self.bot.token));
        let mut response = match document {
            None => request
                .content_type("application/json")
                .send(params.to_string())?,
            Some(document) => {
                let fields: Vec<_> = params
                    .as_object()
                    .into_iter()
                    .flatten()
                    .map(|(name, value)| (name, plain(value)))
                    .collect();
                let form = fields
                    .iter()
                    .fold(Form::new(), |form, (name, value)| form.text(name, value));
                let file = Part::text(document.text)
                    .file_name(document.name)
                    .mime_str("text/plain; charset=utf-8")?;
                let patient = request
                    .config()
                    .timeout_global(Some(UPLOAD_TIMEOUT))
                    .timeout_connect(Some(TIMEOUT))
                    .timeout_per_read(Some(TIMEOUT));
                patient
                    .timeout_per_write(Some(TIMEOUT))
                    .build()
                    .send(form.part("document", file))?
            }
        };
        let retry_after = response
            .headers()
            .get("retry-after")
            .and_then(|seconds| seconds.to_str().ok()?.parse().ok());
        Ok((
            response.status().as_u16(),
            retry_after,
            String::from_utf8_lossy(&response.body_mut().read_to_vec()?).into_owned(),
        ))
    }
}

fn plain(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}

impl Api for Http {
    fn call(
        &mut self,
        method: &str,
        params: &Value,
        document: Option<Document>,
    ) -> Result<Value, Failure> {
        let (status, retry_after, body) = self
            .post(method, params, document)
            .map_err(|error| Failure::Passing(self.bot.scrub(&error.to_string())))?;
        match serde_json::from_str::<Value>(&crate::sys::json::mend(body.as_bytes())) {
            Ok(mut answer) if answer["ok"] == true => Ok(answer["result"].take()),
            _ => Err(errors::classify(
                status,
                &self.bot.scrub(&body),
                retry_after,
                &plain(&params["chat_id"]),
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn silence_is_a_passing_failure() {
        let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", silent.local_addr().unwrap());
        let bot = Bot {
            token: "1:made-up".into(),
            url,
            proxy: None,
        };
        let answer =
            Http::with_timeout(bot, Duration::from_millis(10)).call("getMe", &Value::Null, None);
        assert!(
            matches!(&answer, Err(Failure::Passing(why)) if why.contains("timeout")),
            "{answer:?}"
        );
    }
}
