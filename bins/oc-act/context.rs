//! What every action has at hand.

use std::sync::{Arc, OnceLock};

use anyhow::Result;
use oc::config::settings::Settings;
use oc::config::{fleet, host};
use oc::openclaw;
use oc::text;
use oc::text::mask::Masker;
use oc::wire::names::Names;
use oc::wire::{Command, Notice, Owner, Session, SessionRef};

use crate::order;

const LONGEST_TITLE: usize = 40;

pub struct Context {
    pub settings: Settings,
    pub names: Names,
    /// This host's name in records.
    pub host: String,
    /// The `--name` of the lasting feed that we are a stage of.
    pub feed_name: Option<String>,
    /// This machine reads a fleet's records, so answers are about the fleet.
    pub is_collector: bool,
    /// Only a collector may have none.
    pub has_openclaw: bool,
    masker: OnceLock<Result<Masker>>,
}

impl Context {
    pub fn new(settings: Settings, feed_name: Option<String>) -> Result<Context> {
        Ok(Context {
            names: Names::new(&settings)?,
            host: host::name(&settings),
            is_collector: fleet::is_collector(&settings),
            has_openclaw: openclaw::is_expected_here(&settings),
            settings,
            feed_name,
            masker: OnceLock::new(),
        })
    }

    /// The start of a text, with its secrets masked.
    ///
    /// The masker is made at its first use, so that neither the feed nor a stop waits for it.
    pub fn masked(&self, text: &str, most: usize) -> String {
        let make = || openclaw::masker(&self.settings, &[]);
        match self.masker.get_or_init(make) {
            Ok(masker) => masker.start(text, most),
            Err(error) => format!("(not shown, since it cannot be masked: {error:#})"),
        }
    }

    /// What to call a session, on one line.
    pub fn title_of(&self, owner: &Owner) -> String {
        let agent = owner.agent.as_deref();
        let session = owner.session.clone().unwrap_or_default();
        let title = self
            .names
            .title(agent, owner.agent_name.as_deref(), &session);
        let title = self.masked(&title, LONGEST_TITLE);
        text::one_line(&self.names.on_host(owner.host.as_deref(), &title))
    }

    /// A record's host, unless that is this machine.
    pub fn other_host(&self, host: Option<&Arc<str>>) -> Option<Arc<str>> {
        host.filter(|host| !host.eq_ignore_ascii_case(&self.host))
            .cloned()
    }

    /// A notice about the command's session, or else under the action's name.
    pub fn notice_for(&self, command: &Command, text: impl Into<String>) -> Notice {
        match &command.session {
            Some(session) => self.notice_about(session, text),
            None => Notice::new(order::heading(command.action), text),
        }
    }

    /// As [`notice_about`](Self::notice_about), for a session whose agent is known too.
    pub fn notice_under(&self, session: &Session, text: impl Into<String>) -> Notice {
        // The handler gives the notice its host, which oc-fmt puts before the title.
        let without_host = Owner {
            host: None,
            ..Owner::of_session(session)
        };
        Notice {
            session: Some(session.session.clone()),
            ..Notice::new(self.title_of(&without_host), text)
        }
    }

    /// A notice about a session, under that session's name.
    pub fn notice_about(&self, session: &SessionRef, text: impl Into<String>) -> Notice {
        let title = self.names.title(None, None, session);
        Notice {
            session: Some(session.clone().into()),
            ..Notice::new(title, text)
        }
    }
}
