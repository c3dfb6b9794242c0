//! What the outbox asks of a chat service.
//!
//! A [`Sink`] makes one request for each call and sorts the service's errors into a [`Failure`].
//! It never waits and never tries again: the [`Sender`](super::Sender) does that for every service.

use std::time::Duration;

pub use crate::ledger::outbox::{ErrorCause, OfferedButton, ServiceId};
use crate::markup::{escaped_for, format_of};
use crate::text;
use crate::wire::Markup;

/// One chat service. In every call, `chat` is the chat's name as the user or the service gave it.
pub trait Sink {
    const NAMES: Names;

    /// The service's markup. Every text that the sink is given is in this one, or is plain.
    const MARKUP: Markup;

    /// What the service can do at best. A dry run goes by this.
    const ABILITIES: &[Ability];

    /// What this chat can do. The sender makes no other call.
    fn abilities(&self) -> &[Ability] {
        Self::ABILITIES
    }

    fn limits(&self) -> Limits;

    /// The size of plain text, in the unit that the service limits, such as bytes or code points.
    fn size_of(text: &str) -> usize;

    /// Whether to offer the service this text as one message. Some would cut or mishandle a longer one.
    fn fits(text: &str, markup: Markup) -> bool {
        let format = format_of(Self::MARKUP);
        let size = format.measure(&escaped_for(Self::MARKUP, text, markup));
        size.within(format.limits().message)
    }

    /// The text without the sink's own credentials, so that it may be stored and sent.
    fn without_secrets(&self, text: &str) -> String;

    fn send(&mut self, chat: &str, message: &NewMessage) -> Answer;

    /// An edit that changes nothing is a success, since the first try's answer may have been lost.
    fn edit(&mut self, _chat: &str, _message: &ServiceId, _content: Content) -> Answer {
        Err(Permanent::Unsupported.into())
    }

    /// Sends a text file, without a sound.
    fn upload(&mut self, _chat: &str, _file: &File) -> Answer {
        Err(Permanent::Unsupported.into())
    }

    /// Pins a message, without a sound.
    fn pin(&mut self, _chat: &str, _message: &ServiceId) -> Answer {
        Err(Permanent::Unsupported.into())
    }

    /// The answer holds the new topic's id.
    fn make_topic(&mut self, _chat: &str, _name: &str) -> Answer {
        Err(Permanent::Unsupported.into())
    }

    /// Makes a call that changes nothing, to find out whether the service answers at all.
    fn probe(&mut self) -> Answer {
        Err(Permanent::Unsupported.into())
    }
}

/// What messages to the user call things.
pub struct Names {
    pub service: &'static str,
    /// The program that sends to the service.
    pub program: &'static str,
    /// The setting that names the chat.
    pub chat_setting: &'static str,
}

/// What not every service can do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ability {
    /// Without it, the lines that are added to a message go out in a further message.
    Edit,
    /// Without it there is a small quota: lines are gathered, and no call is spent on a passing state.
    CallFreely,
    /// Without it, an op's buttons are left out.
    ShowButtons,
    /// Without it, a backlog goes out message by message, and a message goes without its file.
    Upload,
    /// Without it, a message that is to be pinned is an ordinary one.
    Pin,
    /// Without it, every thread goes to the chat itself.
    MakeTopics,
    /// Without it, a message that never gets an answer looks like an outage, and is tried for ever.
    Probe,
}

pub struct Limits {
    /// A size of plain text that a message is sure to hold, as [`Sink::size_of`] counts it.
    pub message_size: usize,
    /// A catch-up file ends with the message that brings it to this many bytes.
    pub file_bytes: usize,
    /// The size of plain text that a file's caption holds.
    pub caption_size: usize,
}

impl Limits {
    pub fn without_files(message_size: usize) -> Limits {
        Limits {
            message_size,
            file_bytes: 0,
            caption_size: 0,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Content<'a> {
    pub text: &'a str,
    pub markup: Markup,
    pub buttons: &'a [OfferedButton],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Notification {
    Silent,
    WithSound,
    /// It is an emergency, and gets the loudest sound that the service has.
    Alarm,
}

pub struct NewMessage<'a> {
    pub content: Content<'a>,
    pub topic: Option<ServiceId>,
    pub reply_to: Option<ServiceId>,
    pub notification: Notification,
    /// It is the same for every try of this text, across restarts too, and for no other text. A
    /// service that takes such a key shows the message once even if an answer is lost.
    pub idempotency_key: &'a str,
}

pub struct File<'a> {
    pub name: &'a str,
    pub text: &'a str,
    pub caption: &'a str,
    pub topic: Option<ServiceId>,
    pub reply_to: Option<ServiceId>,
}

impl File<'_> {
    /// The name goes into a header of the upload, so only harmless characters stay.
    pub fn safe_name(&self) -> String {
        const MOST_UNITS: usize = 100;
        let is_harmless = |c: char| c.is_alphanumeric() || matches!(c, '.' | '-' | '_');
        match text::prefix(self.name, MOST_UNITS) {
            "" => "file.txt".to_owned(),
            name => name.replace(|c| !is_harmless(c), "_"),
        }
    }
}

pub type Answer = Result<Accepted, Failure>;

/// The service has done what it was asked.
#[derive(Debug, Default)]
pub struct Accepted {
    /// The id of what the call made, if the service gives one.
    pub id: Option<ServiceId>,
    /// The service has announced that it will take no further call for this long.
    pub wait: Option<Duration>,
}

/// The service's errors, sorted by what the sender does about them.
///
/// Their texts are stored and printed, so they hold no secret. Scripts see them in receipts, so they
/// do not change.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Failure {
    /// Wait, then make the same call again.
    #[error(transparent)]
    Transient(#[from] Transient),
    /// Send the text anew.
    #[error(transparent)]
    Gone(#[from] Gone),
    /// Simplify the message, and if that does not help, set it aside.
    #[error(transparent)]
    Permanent(#[from] Permanent),
    /// This is fatal: stop and keep the outbox, since nothing will work until a person follows the advice.
    #[error("{advice}")]
    NeedsOperator { advice: String, cause: ErrorCause },
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Transient {
    /// The call may or may not have been carried out.
    #[error("{0}")]
    NoAnswer(String),
    /// Something other than the service answered: a proxy in trouble, or a server at the wrong address.
    #[error("{0}")]
    WrongServer(String),
    /// The call was not carried out, and none may be made for this long.
    #[error("Limited({0:?})")]
    RateLimited(Duration),
    /// The call was not carried out, since the chat has this new name.
    #[error("Moved({0:?})")]
    ChatMoved(String),
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Gone {
    /// The message to edit was deleted, or may not be edited.
    #[error("MessageGone")]
    Message,
    /// The topic was deleted or closed, in the service's words.
    #[error("TopicGone({0:?})")]
    Topic(String),
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Permanent {
    #[error("TooLong")]
    TooLong,
    #[error("Empty")]
    Empty,
    #[error("Unsupported")]
    Unsupported,
    /// Something else is wrong with the message, perhaps its markup. These are the service's words.
    #[error("{0}")]
    Other(String),
}
