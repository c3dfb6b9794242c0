//! The gateway's webhook `/hooks/agent`, which runs one turn in a new, isolated session.
//!
//! A [`HookClient`] posts a [`HookRequest`] and tells from the reply what [`Answer`] it was.
//! The other webhook, `/hooks/wake`, is never used, because OpenClaw trusts the text that it gets there.

use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use serde::Serialize;
use serde_json::Value;
use serde_with::skip_serializing_none;
use ureq::http::{Response, Uri};

use super::client::LocalHooks;
use crate::config::settings::Settings;
use crate::sys::time::MINUTE;
use crate::sys::tls::{self, Trust};
use crate::text;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// The gateway answers when the turn has ended, so a post waits this much longer than a turn may run.
const ANSWER_MARGIN: Duration = MINUTE;
/// The most characters that are kept of anything the gateway says.
const QUOTE_LIMIT: usize = 200;

/// How each turn is run. OpenClaw's defaults apply to what is `None`.
pub struct TurnOptions {
    /// What OpenClaw calls the webhook in the turn's prompt.
    pub hook_name: &'static str,
    pub agent: Option<String>,
    pub model: Option<String>,
    pub delivery: Option<Delivery>,
    pub timeout: Duration,
}

/// Where OpenClaw sends a turn's reply.
pub struct Delivery {
    pub channel: String,
    pub chat: String,
}

/// OpenClaw knows a retry only by the same key with the same body, so the two are kept together.
pub struct HookRequest {
    pub idempotency_key: String,
    body: String,
}

#[skip_serializing_none]
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Body<'a> {
    message: &'a str,
    name: &'a str,
    agent_id: Option<&'a str>,
    model: Option<&'a str>,
    session_mode: &'a str,
    deliver: bool,
    channel: Option<&'a str>,
    to: Option<&'a str>,
    timeout_seconds: u64,
    wait_for_completion: bool,
}

/// In each variant, the gateway's words are short, on one line and free of the hook's secret.
pub enum Answer {
    /// The turn has run, or on a release that does not wait for it, will run.
    Admitted {
        run_id: Option<String>,
        /// How the turn ended, if it did not end well.
        bad_ending: Option<String>,
    },
    /// The same request may work later.
    TryAgain {
        said: String,
        retry_after: Option<Duration>,
    },
    /// The same request will never work.
    Refused { said: String, cause: Refusal },
}

pub enum Refusal {
    /// The gateway does not take this body, as when it has no such agent or channel.
    BadRequest,
    WrongSecret,
    /// Webhooks are off, or something else is at that URL.
    NoSuchHook,
}

pub struct HookClient {
    url: String,
    /// This machine's gateway, unless its configuration cannot be read.
    local: Option<LocalHooks>,
    secret: String,
    options: TurnOptions,
}

impl HookClient {
    pub fn new(settings: &Settings, options: TurnOptions) -> Result<HookClient> {
        let local = LocalHooks::find(settings);
        let (base_url, local) = match settings.get("HOOK_URL") {
            Some(url) => (url, local.ok()),
            None => {
                let local = local?;
                (local.url.clone(), Some(local))
            }
        };
        let url = agent_hook_url(&base_url)?;
        Ok(HookClient {
            secret: find_secret(settings, local.as_ref(), &url)?,
            url,
            local,
            options,
        })
    }

    fn http(&self) -> ureq::Agent {
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            // A proxy is for reaching Telegram, and would see the secret.
            .proxy(None)
            .max_redirects(0)
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_global(Some(self.options.timeout + ANSWER_MARGIN));
        let trust = match &self.local {
            Some(local) => local.trust_at(&self.url),
            None => Trust::Authorities,
        };
        tls::agent(config.build(), trust)
    }

    pub fn request(&self, message: &str, idempotency_key: String) -> Result<HookRequest> {
        let options = &self.options;
        let delivery = options.delivery.as_ref();
        let body = serde_json::to_string(&Body {
            message,
            name: options.hook_name,
            agent_id: options.agent.as_deref(),
            model: options.model.as_deref(),
            session_mode: "isolated",
            deliver: delivery.is_some(),
            channel: delivery.map(|delivery| delivery.channel.as_str()),
            to: delivery.map(|delivery| delivery.chat.as_str()),
            timeout_seconds: options.timeout.as_secs().max(1),
            wait_for_completion: true,
        })?;
        Ok(HookRequest {
            idempotency_key,
            body,
        })
    }

    /// Returns when the turn has ended, or, on a release that does not wait, when it is admitted.
    pub fn post(&self, request: &HookRequest) -> Answer {
        let response = self
            .http()
            .post(&self.url)
            .header("Authorization", format!("Bearer {}", self.secret))
            .header("Idempotency-Key", &request.idempotency_key)
            .content_type("application/json")
            .send(&request.body);
        match response {
            Ok(response) => self.interpret(response),
            Err(error) => Answer::TryAgain {
                said: self.quote(&error.to_string()),
                retry_after: None,
            },
        }
    }

    fn interpret(&self, mut response: Response<ureq::Body>) -> Answer {
        let status = response.status().as_u16();
        let body = response.body_mut().read_to_string().unwrap_or_default();
        let json: Value = serde_json::from_str(&body).unwrap_or_default();
        let reason = json["error"].as_str().unwrap_or(&body);
        let said = format!("HTTP {status}: {}", self.quote(reason));
        // Only "204 No Content" is meant to have no body. Any other was lost on its way.
        let is_body_lost = body.is_empty() && status != 204;
        match status {
            200..300 if json["ok"] == true => self.admitted(&json),
            200..300 if is_body_lost => Answer::TryAgain {
                said,
                retry_after: None,
            },
            408 | 409 | 429 | 500.. => Answer::TryAgain {
                said,
                retry_after: retry_after(&response),
            },
            400 | 413 => Answer::Refused {
                said,
                cause: Refusal::BadRequest,
            },
            401 | 403 => Answer::Refused {
                said,
                cause: Refusal::WrongSecret,
            },
            _ => Answer::Refused {
                said,
                cause: Refusal::NoSuchHook,
            },
        }
    }

    fn admitted(&self, json: &Value) -> Answer {
        let bad_ending = match json["completion"]["status"].as_str() {
            None | Some("ok") => None,
            Some(status) => Some(self.quote(status)),
        };
        Answer::Admitted {
            run_id: json["runId"].as_str().map(|id| self.quote(id)),
            bad_ending,
        }
    }

    /// Whatever answers at the URL may repeat the header that has the secret.
    fn quote(&self, said: &str) -> String {
        let said = text::one_line(&said.replace(&self.secret, "***"));
        text::cut(&said, QUOTE_LIMIT).into_owned()
    }
}

/// `HOOK_TOKEN`, or else the secret in the configuration of the gateway at `url`.
fn find_secret(settings: &Settings, local: Option<&LocalHooks>, url: &str) -> Result<String> {
    let given = settings.require("HOOK_TOKEN", "OpenClaw's hooks.token");
    let secret = match (given, local) {
        (Ok(secret), _) => secret,
        (Err(unset), Some(local)) => local
            .secret_for(url)
            .map_err(|reason| anyhow!("{reason}, and {unset}"))?,
        (Err(unset), None) => return Err(unset),
    };
    if !secret.chars().all(|c| c.is_ascii_graphic()) {
        bail!(
            "HOOK_TOKEN or hooks.token has a space or a character that cannot be in a header: correct it"
        );
    }
    Ok(secret)
}

/// People give the gateway's address, the base of its webhooks, or the URL of either webhook.
fn agent_hook_url(given: &str) -> Result<String> {
    let uri = match given.parse::<Uri>() {
        Ok(uri) if uri.scheme().is_some() && uri.query().is_none() => uri,
        _ => bail!("HOOK_URL is not a URL: write it as http://127.0.0.1:18789/hooks"),
    };
    let base = given
        .trim_end_matches('/')
        .trim_end_matches("/agent")
        .trim_end_matches("/wake");
    if uri.path() == "/" {
        Ok(format!("{base}/hooks/agent"))
    } else {
        Ok(format!("{base}/agent"))
    }
}

fn retry_after(response: &Response<ureq::Body>) -> Option<Duration> {
    let header = response.headers().get("retry-after")?;
    let seconds: u16 = header.to_str().ok()?.parse().ok()?;
    Some(Duration::from_secs(seconds.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_usual_url_leads_to_the_agent_hook() {
        for path in ["", "/", "/hooks", "/hooks/", "/hooks/agent", "/hooks/wake"] {
            let url = agent_hook_url(&format!("http://gateway.test{path}")).unwrap();
            assert_eq!(url, "http://gateway.test/hooks/agent");
        }
        assert!(agent_hook_url("gateway.test").is_err());
    }
}
