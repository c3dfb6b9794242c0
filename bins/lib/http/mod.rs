//! HTTP for the chat services: which [`proxy`] to go through, and how long to wait.

mod proxy;

use std::time::Duration;

use anyhow::{Result, bail};
use ureq::http::Uri;
use ureq::typestate::WithBody;
use ureq::{Agent, Proxy, RequestBuilder};

use crate::sys::tls::{self, Trust};
pub use proxy::proxy;

/// Telegram may keep a request waiting for 8 seconds rather than answer 429.
pub const TIMEOUT: Duration = Duration::from_secs(20);
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(180);
/// How long an unused connection is kept for the next call.
const IDLE_CONNECTION: Duration = Duration::from_secs(90);
const BUFFER_BYTES: usize = 32 << 10;

/// An agent for which any status is an answer.
pub fn agent(proxy: Option<Proxy>, timeout: Duration) -> Agent {
    let config = Agent::config_builder()
        .http_status_as_error(false)
        .proxy(proxy)
        // A redirect would take the secret elsewhere.
        .max_redirects(0)
        .timeout_global(Some(timeout))
        .max_idle_age(IDLE_CONNECTION)
        .input_buffer_size(BUFFER_BYTES)
        .output_buffer_size(BUFFER_BYTES);
    tls::agent(config.build(), Trust::Authorities)
}

/// An upload may take long as a whole, but a link that stalls is noticed as soon as for any call.
pub fn for_upload(request: RequestBuilder<WithBody>) -> RequestBuilder<WithBody> {
    request
        .config()
        .timeout_global(Some(UPLOAD_TIMEOUT))
        .timeout_connect(Some(TIMEOUT))
        .timeout_per_read(Some(TIMEOUT))
        .timeout_per_write(Some(TIMEOUT))
        .build()
}

/// The value of the setting `name` as a URL. The error does not quote it, since it may be a secret.
pub fn parse_url(name: &str, text: &str, example: &str) -> Result<Uri> {
    match text.parse::<Uri>() {
        Ok(url) if matches!(url.scheme_str(), Some("http" | "https")) => Ok(url),
        _ => bail!("{name} is not a URL: write it as {example}"),
    }
}
