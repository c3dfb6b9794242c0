//! Discord, Slack, Feishu and ntfy, each as a [`Sink`] for the outbox.
//!
//! Each has a file with its settings, its requests and its table of [`errors`]. A [`client`] carries
//! the requests, and keeps the secrets out of whatever comes back.

mod client;
mod discord;
mod errors;
mod feishu;
mod ntfy;
mod rich_text;
mod slack;

use std::time::Duration;

use anyhow::Result;
use aws_lc_rs::digest::{SHA256, digest};

use crate::config::service::Service;
use crate::config::settings::Settings;
use crate::ledger::outbox::ChatAddress;
use crate::outbox::Sink;
use crate::outbox::sink::{Content, Failure};
use crate::text;
use crate::wire::Markup;

pub use discord::Discord;
pub use feishu::Feishu;
pub use ntfy::Ntfy;
pub use slack::Slack;

/// A longer first line is no title.
const TITLE_UNITS: usize = 200;
const FINGERPRINT_BYTES: usize = 6;

/// A sink that oc-post can set up from the settings.
pub trait Destination: Sink + Clone + Send + 'static {
    const SERVICE: Service;

    /// No error quotes a value, since a secret may have been put in the wrong line.
    fn load(settings: &Settings) -> Result<Self>;

    /// The time between calls.
    fn interval(settings: &Settings) -> Result<Duration>;

    /// The chat's name in the ledger, in errors and in `--status`. It holds no secret.
    fn chat(&self) -> String;

    /// Asks the service about the settings without sending a message, and says what was found.
    fn check(&self) -> Result<String, Failure>;

    fn address(&self) -> ChatAddress {
        ChatAddress {
            bot: Self::SERVICE.name().to_owned(),
            chat: self.chat(),
            topic: None,
        }
    }
}

/// A name for a secret that does not give it away.
fn fingerprint(secret: &str) -> String {
    let hash = digest(&SHA256, secret.as_bytes());
    let start = &hash.as_ref()[..FINGERPRINT_BYTES];
    start.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A message for a service that shows a title apart.
struct Titled<'a> {
    title: Option<&'a str>,
    body: &'a str,
}

impl<'a> Titled<'a> {
    /// oc-merge puts a title on the first line. A script's plain text may have none.
    fn of(content: Content<'a>) -> Titled<'a> {
        if content.markup != Markup::Plain
            && let Some((title, body)) = content.text.split_once('\n')
            && text::units(title) <= TITLE_UNITS
            && !title.trim().is_empty()
            && !body.trim().is_empty()
        {
            return Titled {
                title: Some(title),
                body,
            };
        }
        Titled::whole(content.text)
    }

    fn whole(body: &'a str) -> Titled<'a> {
        Titled { title: None, body }
    }
}
