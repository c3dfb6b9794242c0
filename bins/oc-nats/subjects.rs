//! The subjects, each of which holds a host's name.
//!
//! The broker's permissions decide who may use which subject. So a record's subject is the only proof
//! of where it is from, and nothing that the record says of itself is.

use std::fmt;

use anyhow::{Result, ensure};
use oc::text;
use strum::{IntoStaticStr, VariantArray};

pub const ALL_FEEDS: &str = "oc.feed.*.*";
pub const ALL_HEARTBEATS: &str = "oc.alive.*";

/// The longest name that DNS allows.
const LONGEST_NAME: usize = 253;
/// A dot would end a subject's token, so this stands for it.
const DOT: &str = "~";

/// What a message in the stream holds. It is the last token of its subject.
#[derive(Clone, Copy, Debug, PartialEq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Content {
    Event,
    Session,
    Alert,
    Notice,
    Approval,
    /// A piece of a large record.
    Part,
    /// Nothing. It shows that a host may publish.
    Check,
}

impl Content {
    pub fn name(self) -> &'static str {
        self.into()
    }

    fn named(name: &str) -> Option<Content> {
        Content::VARIANTS
            .iter()
            .copied()
            .find(|it| it.name() == name)
    }

    pub fn is_record(self) -> bool {
        !matches!(self, Content::Part | Content::Check)
    }

    /// `None` for a type of record that does not travel.
    pub fn of_type(name: &str) -> Option<Content> {
        Content::named(name).filter(|content| content.is_record())
    }

    /// The subjects of every host for this content.
    pub fn on_any_host(self) -> String {
        format!("oc.feed.*.{}", self.name())
    }
}

/// A name that can be part of a subject, and of a thread's name.
#[derive(Clone, Debug, PartialEq)]
pub struct Host(String);

impl Host {
    pub fn new(name: &str) -> Result<Host> {
        let is_allowed = |c: char| c.is_alphanumeric() || matches!(c, '-' | '_' | '.');
        ensure!(
            (1..=LONGEST_NAME).contains(&name.len()) && name.chars().all(is_allowed),
            "{:?} cannot name a host in a fleet: set OC_HOST to letters, digits, '-', '_' and '.'",
            text::cut(name, LONGEST_NAME)
        );
        Ok(Host(name.to_owned()))
    }

    pub fn name(&self) -> &str {
        &self.0
    }

    pub fn token(&self) -> String {
        self.0.replace('.', DOT)
    }

    fn of_token(token: &str) -> Option<Host> {
        if token.contains('.') {
            return None;
        }
        Host::new(&token.replace(DOT, ".")).ok()
    }

    pub fn feed(&self, content: Content) -> String {
        format!("oc.feed.{}.{}", self.token(), content.name())
    }

    pub fn of_feed(subject: &str) -> Option<(Host, Content)> {
        let (token, content) = subject.strip_prefix("oc.feed.")?.split_once('.')?;
        Some((Host::of_token(token)?, Content::named(content)?))
    }

    pub fn heartbeats(&self) -> String {
        format!("oc.alive.{}", self.token())
    }

    pub fn of_heartbeats(subject: &str) -> Option<Host> {
        Host::of_token(subject.strip_prefix("oc.alive.")?)
    }

    pub fn orders(&self) -> String {
        format!("oc.orders.{}", self.token())
    }

    /// Where the broker's answers go. A host has its own, so that it can be kept out of the collector's.
    pub fn inbox(&self) -> String {
        format!("_INBOX.oc.{}", self.token())
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_comes_back_from_its_subject() {
        for name in ["alpha", "Minas-Mac.local", "服务器_1"] {
            let host = Host::new(name).unwrap();
            let subject = host.feed(Content::Alert);
            assert_eq!(subject.split('.').count(), 4);
            assert_eq!(Host::of_feed(&subject), Some((host, Content::Alert)));
        }
    }

    #[test]
    fn a_name_cannot_be_a_wildcard_or_reach_into_a_thread() {
        for name in ["", "*", ">", "a b", "a~b", "a/b", "agent:main", "a\r\nPUB"] {
            assert!(Host::new(name).is_err(), "{name}");
        }
        assert_eq!(Host::of_feed("oc.feed.a/b.event"), None);
        assert_eq!(Host::of_feed("oc.feed.alpha.command"), None);
    }
}
