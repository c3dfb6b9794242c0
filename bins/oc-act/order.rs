//! A command as it has arrived, which may be one that cannot be read.

use std::sync::Arc;

use anyhow::Context;
use oc::sys::json;
use oc::sys::time::Time;
use oc::text;
use oc::wire::{Action, Command, SessionRef};
use serde::Deserialize;

/// The most bytes in a command's line. The longest text that can be sent fits, however it is escaped.
const LONGEST_LINE: usize = 1 << 20;
const LONGEST_ID: usize = 256;
/// The most characters of a name, or of a parser's complaint, that an answer quotes.
const LONGEST_QUOTE: usize = 64;
const LONGEST_COMPLAINT: usize = 300;

pub struct Order {
    pub content: Content,
    /// An order's age is taken here, so that waiting for its turn does not count against it.
    pub received: Time,
}

pub enum Content {
    Command(Box<Command>),
    Malformed { heading: Heading, reason: String },
}

/// What can be read even of a malformed command.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Heading {
    #[serde(deserialize_with = "json::lenient")]
    pub id: Option<String>,
    #[serde(deserialize_with = "json::lenient")]
    pub host: Option<String>,
    #[serde(deserialize_with = "json::lenient")]
    pub by: Option<String>,
}

impl Order {
    pub fn parse(line: &str, received: Time) -> Order {
        let content = match read_command(line) {
            Ok(command) => Content::Command(Box::new(command)),
            Err(reason) => {
                let mut heading: Heading = serde_json::from_str(line).unwrap_or_default();
                heading.id.take_if(|id| id.len() > LONGEST_ID);
                let reason = text::cut(&reason, LONGEST_COMPLAINT).into_owned();
                Content::Malformed { heading, reason }
            }
        };
        Order { content, received }
    }

    pub fn command(&self) -> Option<&Command> {
        match &self.content {
            Content::Command(command) => Some(command),
            Content::Malformed { .. } => None,
        }
    }

    pub fn id(&self) -> Option<&str> {
        match &self.content {
            Content::Command(command) => command.id.as_deref(),
            Content::Malformed { heading, .. } => heading.id.as_deref(),
        }
    }

    pub fn is_for(&self, this_host: &str) -> bool {
        match &self.content {
            Content::Command(command) => command.is_for(this_host),
            Content::Malformed { heading, .. } => {
                let host = heading.host.as_deref();
                host.is_none_or(|host| host.eq_ignore_ascii_case(this_host))
            }
        }
    }
}

fn read_command(line: &str) -> Result<Command, String> {
    if line.len() > LONGEST_LINE {
        return Err(format!("it is over {} MiB", LONGEST_LINE >> 20));
    }
    let mut command: Command = serde_json::from_str(line).map_err(|error| json::reason(&error))?;
    // A script with an unset variable would otherwise have all its commands taken for one.
    command.id.take_if(|id| id.is_empty());
    if command.id.as_ref().is_some_and(|id| id.len() > LONGEST_ID) {
        return Err(format!("its id is over {LONGEST_ID} bytes"));
    }
    let names_no_session = command
        .session
        .as_ref()
        .is_some_and(|session| session.handle().trim().is_empty());
    if names_no_session {
        return Err("its session has neither a key nor an id".to_owned());
    }
    Ok(command)
}

/// ` by Mina`, ` by the policy's loop rule`, or nothing: the words to follow `Stopped`.
pub fn by_whom(command: &Command) -> String {
    let quote = |name: &str| text::cut(&text::one_line(name), LONGEST_QUOTE).into_owned();
    match (command.by.as_deref(), command.rule.as_deref()) {
        (Some("policy"), Some(rule)) => format!(" by the policy's {} rule", quote(rule)),
        (Some("policy"), None) => " by the policy".to_owned(),
        (Some(name), _) => format!(" by {}", quote(name)),
        (None, _) => String::new(),
    }
}

/// The action's name, to start a sentence or to be a heading.
pub fn heading(action: Action) -> String {
    let (initial, rest) = action.name().split_at(1);
    initial.to_ascii_uppercase() + rest
}

/// The session of a command that needs one.
pub fn session(command: &Command) -> anyhow::Result<&Arc<SessionRef>> {
    command.session.as_ref().context("it names no session")
}

/// Whether the command is the stop of every run.
pub fn stops_all(command: &Command) -> bool {
    command.action == Action::Stop && command.is_for_all()
}
