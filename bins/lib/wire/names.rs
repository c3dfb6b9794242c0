//! What to call a session, an agent, a host or a model, for a person.

use std::collections::HashMap;

use anyhow::Result;

use super::key::{self, Key};
use super::{Owner, SessionKind, SessionRef};
use crate::config::settings::Settings;
use crate::config::{fleet, host};
use crate::text;

/// How much of a session's id stands in for a name.
const SHORT_ID: usize = 8;
/// The end of a key that is this long is a UUID, or as unreadable as one.
const UUID_LENGTH: usize = 36;

/// The names that the user gave in the settings.
pub struct Names {
    main_agent: Option<String>,
    people: HashMap<String, String>,
    groups: HashMap<String, String>,
    /// The host whose name goes without saying. A collector has none, since its own is one of many.
    unnamed_host: Option<String>,
}

impl Names {
    pub fn new(settings: &Settings) -> Result<Names> {
        let unnamed_host = if fleet::is_collector(settings) {
            None
        } else {
            Some(host::name(settings))
        };
        Ok(Names {
            unnamed_host,
            main_agent: settings.get("AGENT_NAME"),
            people: settings.names_by_id("DIRECT_USERS", "1001:Alice,1002:Bob")?,
            groups: settings.names_by_id("GROUPS", "-1002000000001:Dev Chat")?,
        })
    }

    /// A record's host, if a person has to be told it.
    pub fn host<'a>(&self, host: Option<&'a str>) -> Option<&'a str> {
        let unnamed = self.unnamed_host.as_deref().unwrap_or_default();
        host.filter(|host| !host.is_empty() && !host.eq_ignore_ascii_case(unnamed))
    }

    /// `[alpha] name`, or only the name. The host comes first, so that no cut takes it away.
    pub fn on_host(&self, host: Option<&str>, name: &str) -> String {
        match self.host(host) {
            Some(host) if name.is_empty() => format!("[{host}]"),
            Some(host) => format!("[{host}] {name}"),
            None => name.to_owned(),
        }
    }

    /// What a session is called, or with no session its agent, after its host.
    pub fn of_owner(&self, owner: &Owner) -> String {
        let agent = owner.agent.as_deref();
        let agent_name = owner.agent_name.as_deref();
        let name = match &owner.session {
            Some(session) => self.title(agent, agent_name, session),
            None => self.agent(agent, agent_name).unwrap_or_default().to_owned(),
        };
        self.on_host(owner.host.as_deref(), &name)
    }

    /// An agent's name, from a record's `agent` and `agent_name`.
    pub fn agent<'a>(&'a self, id: Option<&'a str>, name: Option<&'a str>) -> Option<&'a str> {
        match id {
            None | Some("main") => name.or(self.main_agent.as_deref()).or(id),
            Some(_) => name.or(id),
        }
    }

    /// `✈ Ops↔Alice`, `✈ Dev Chat`, `⏰ Ops∙cron∙nightly`, `👶∙label∙abcdef01`.
    pub fn title(
        &self,
        agent: Option<&str>,
        agent_name: Option<&str>,
        session: &SessionRef,
    ) -> String {
        let key = key::parse(session.key.as_deref().unwrap_or_default());
        let agent = self.agent(agent.or(key.agent), agent_name);
        let label = session.label.as_deref();
        let short_id = text::prefix(&session.id, SHORT_ID);
        let label_or_id = label.or(Some(short_id));
        match session.kind() {
            SessionKind::Direct => self.direct_title(agent, session, &Chat::of(session, &key)),
            SessionKind::Group => self.group_title(session, &Chat::of(session, &key)),
            SessionKind::Subagent => join("", &[Some("👶"), label, Some(short_id)]),
            SessionKind::Main if agent == Some("main") => join("🏠 ", &[Some("main")]),
            SessionKind::Main => join("🏠 ", &[agent, Some("main")]),
            SessionKind::Heartbeat => join("💓 ", &[agent, Some("heartbeat")]),
            SessionKind::Cron => join("⏰ ", &[agent, Some("cron"), label_or_id]),
            SessionKind::Hook => join("🪝 ", &[agent, Some("hook"), label_or_id]),
            SessionKind::Node => join("📟 ", &[agent, Some("node"), label_or_id]),
            SessionKind::Other => {
                let name = label.or(chosen_name(&key)).unwrap_or(short_id);
                join("🗂 ", &[agent, Some(name)])
            }
        }
    }

    fn direct_title(&self, agent: Option<&str>, session: &SessionRef, chat: &Chat) -> String {
        let person = name_of_peer(&self.people, session, chat).unwrap_or(chat.peer);
        let both = format!("{}↔{person}", agent.unwrap_or("Agent"));
        join(chat.icon, &[Some(&both), chat.topic_name().as_deref()])
    }

    fn group_title(&self, session: &SessionRef, chat: &Chat) -> String {
        if let Some(topic) = chat.topic
            && let Some(name) = self.groups.get(&format!("{}:topic:{topic}", chat.peer))
        {
            return join(chat.icon, &[Some(name)]);
        }
        let topic = chat.topic_name();
        match name_of_peer(&self.groups, session, chat) {
            Some(name) => join(chat.icon, &[Some(name), topic.as_deref()]),
            None => join(
                chat.icon,
                &[Some("group"), Some(chat.peer), topic.as_deref()],
            ),
        }
    }
}

/// Where a session with a person or a group takes place.
struct Chat<'a> {
    icon: &'static str,
    peer: &'a str,
    topic: Option<&'a str>,
}

impl<'a> Chat<'a> {
    fn of(session: &'a SessionRef, key: &Key<'a>) -> Chat<'a> {
        let icon = match session.channel.as_deref().or(key.channel) {
            Some("telegram") => "✈ ",
            _ => "💬 ",
        };
        let peer = session.peer.as_deref().or(key.peer);
        Chat {
            icon,
            peer: peer.unwrap_or_else(|| text::prefix(&session.id, SHORT_ID)),
            topic: key.topic,
        }
    }

    fn topic_name(&self) -> Option<String> {
        self.topic.map(|topic| format!("topic {topic}"))
    }
}

/// The user's name for the person or group, or else OpenClaw's, or else the session's label.
fn name_of_peer<'a>(
    given: &'a HashMap<String, String>,
    session: &'a SessionRef,
    chat: &Chat,
) -> Option<&'a str> {
    let name = given.get(chat.peer).or(session.name.as_ref());
    name.or(session.label.as_ref()).map(String::as_str)
}

/// Whether a session is OpenClaw's own doing, and not a conversation that a person comes back to.
pub fn is_short_lived(session: &SessionRef) -> bool {
    use SessionKind::*;
    match session.kind() {
        Main | Direct | Group => false,
        Cron | Hook | Node | Subagent | Heartbeat => true,
        Other => session.label.is_none() && chosen_name(&key::parse(session.handle())).is_none(),
    }
}

/// The end of a key, if it looks as if a person chose it.
fn chosen_name<'a>(key: &Key<'a>) -> Option<&'a str> {
    let name = key.rest.trim_start_matches("explicit:");
    (1..UUID_LENGTH).contains(&name.len()).then_some(name)
}

/// The icon, and then the parts that are not missing or empty.
fn join(icon: &str, parts: &[Option<&str>]) -> String {
    let mut parts: Vec<&str> = parts.iter().flatten().copied().collect();
    parts.retain(|part| !part.is_empty());
    icon.to_owned() + &parts.join("∙")
}

/// `sonnet` for `anthropic/claude-sonnet-4-6`. Other makers' names need their numbers.
pub fn model(name: &str) -> &str {
    let name = name.rsplit('/').next().unwrap_or(name);
    if !name.contains("claude-") {
        return name;
    }
    let is_family = |word: &&str| matches!(*word, "opus" | "sonnet" | "haiku");
    name.split('-').find(is_family).unwrap_or(name)
}
