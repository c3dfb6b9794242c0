//! A thread's title, such as `✈ Ops↔Alice · sonnet · 72%`, and its forum topic.

use std::sync::Arc;

use oc::markup::Format;
use oc::markup::rich::{Rich, Style};
use oc::text;
use oc::wire::names::{self, Names};
use oc::wire::{Owner, SessionRef, Topic};

use crate::describe::Describer;
use crate::threads::{Heading, Thread, Threads, Title};

/// What stands between the name, the model and the percentage.
pub const SEPARATOR: &str = " · ";

/// The part of the longest title that is kept for the model and the percentage, in UTF-16 units.
const DETAILS_UNITS: usize = 90;

/// OpenClaw shows no larger percentage either.
const LARGEST_PERCENT: f64 = 999.0;

/// How many parents of a subagent are followed. Input can name a circle of them.
const PARENT_LIMIT: usize = 8;

pub struct HeadingWriter<'a> {
    pub describer: &'a Describer,
    pub names: &'a Names,
    pub format: &'a dyn Format,
}

impl HeadingWriter<'_> {
    pub fn heading(&self, thread: &Thread, threads: &Threads) -> Heading {
        let name = self.names.of_owner(thread.owner());
        let host = self.names.host(thread.owner().host.as_deref());
        let title = self.title(&name, &self.details(thread));
        Heading {
            // A thread that has no name starts with its details.
            title: Title {
                bare: title.bare.trim_start_matches(SEPARATOR).to_owned(),
                marked_up: title.marked_up.trim_start_matches(SEPARATOR).to_owned(),
            },
            topic: self.topic(thread.owner(), threads),
            session: thread
                .session()
                .map(|session| session.for_replies(host).into()),
        }
    }

    /// The name, masked and in bold, followed by `details` as they are.
    pub fn title(&self, name: &str, details: &str) -> Title {
        let longest_name = self.format.limits().title_units - DETAILS_UNITS;
        let name = text::one_line(&self.describer.masker.start(name, longest_name));
        let mut rich = Rich::default();
        rich.push(Style::Bold, &name).plain(details);
        Title {
            marked_up: self.format.write(&rich, rich.whole()),
            bare: rich.text,
        }
    }

    /// The model and the percentage, each after a separator, as far as they are known.
    fn details(&self, thread: &Thread) -> String {
        let mut details = String::new();
        if let Some(model) = thread.model() {
            details.extend([SEPARATOR, &self.describer.name(names::model(model))]);
        }
        if let Some(percent) = thread.percent() {
            details.extend([
                SEPARATOR,
                &text::whole_percent(percent.min(LARGEST_PERCENT)),
            ]);
        }
        details
    }

    /// A subagent is filed under its parent. Jobs, webhooks and the like are too many and too
    /// short-lived to have a topic each, so they share one.
    fn topic(&self, owner: &Owner, threads: &Threads) -> Option<Topic> {
        let Ancestor { owner, session } = first_ancestor(owner, threads)?;
        if names::is_short_lived(&session) {
            return Some(Topic {
                key: "background".to_owned(),
                name: "⚙️ Background".to_owned(),
            });
        }
        let ancestor = Owner {
            session: Some(session),
            ..owner.clone()
        };
        Some(Topic {
            key: ancestor.thread(),
            name: self.describer.name(&self.names.of_owner(&ancestor)),
        })
    }
}

struct Ancestor<'a> {
    /// It gives the host and the agent. If the ancestor has had no record, it is a descendant's.
    owner: &'a Owner,
    session: Arc<SessionRef>,
}

/// The session at the top of the owner's line of parents, which may be the owner's own.
fn first_ancestor<'a>(mut owner: &'a Owner, threads: &'a Threads) -> Option<Ancestor<'a>> {
    let mut session = owner.session.clone()?;
    for _ in 0..PARENT_LIMIT {
        let Some(parent_key) = &session.parent else {
            break;
        };
        let mut known_parent = None;
        if let Some(thread) = threads.get(&owner.thread_of(parent_key)) {
            owner = thread.owner();
            known_parent = owner.session.clone();
        }
        session = known_parent.unwrap_or_else(|| session_known_only_by(parent_key));
    }
    Some(Ancestor { owner, session })
}

fn session_known_only_by(key: &str) -> Arc<SessionRef> {
    Arc::new(SessionRef {
        id: key.to_owned(),
        key: Some(key.to_owned()),
        ..SessionRef::default()
    })
}
