//! What to call a session, for a person.

use std::collections::HashMap;

use anyhow::Result;

use super::{SessionKind, SessionRef, key};
use crate::config::settings::Settings;

pub struct Names {
    agent: Option<String>,
    people: HashMap<String, String>,
    groups: HashMap<String, String>,
}

impl Names {
    pub fn new(settings: &Settings) -> Result<Names> {
        Ok(Names {
            agent: settings.get("AGENT_NAME"),
            people: settings
                .pairs("DIRECT_USERS", [':', '：'], "1001:Alice,1002:Bob")?
                .into_iter()
                .collect(),
            groups: settings
                .pairs("GROUPS", [':', '：'], "-1002000000001:Dev Chat")?
                .into_iter()
                .collect(),
        })
    }

    /// An agent's name, from a record's `agent` and `agent_name`.
    pub fn agent<'a>(&'a self, id: Option<&'a str>, name: Option<&'a str>) -> Option<&'a str> {
        name.or(self
            .agent
            .as_deref()
            .filter(|_| id.is_none_or(|id| id == "main")))
            .or(id)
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
        let (kind, label, short) = (
            session.kind(),
            session.label.as_deref(),
            crate::text::prefix(&session.id, 8),
        );
        let peer = session.peer.as_deref().or(key.peer).unwrap_or(short);
        let chat = if session.channel.as_deref().or(key.channel) == Some("telegram") {
            "✈ "
        } else {
            "💬 "
        };
        let join = |icon: &str, parts: &[Option<&str>]| {
            icon.to_owned()
                + &parts
                    .iter()
                    .flatten()
                    .filter(|part| !part.is_empty())
                    .copied()
                    .collect::<Vec<_>>()
                    .join("∙")
        };
        let topic = key.topic.map(|topic| format!("topic {topic}"));
        match kind {
            SessionKind::Direct => {
                let person = self
                    .people
                    .get(peer)
                    .or(session.name.as_ref())
                    .map_or(label.unwrap_or(peer), String::as_str);
                join(
                    chat,
                    &[
                        Some(&format!("{}↔{person}", agent.unwrap_or("Agent"))),
                        topic.as_deref(),
                    ],
                )
            }
            SessionKind::Group => match key
                .topic
                .and_then(|topic| self.groups.get(&format!("{peer}:topic:{topic}")))
            {
                Some(name) => join(chat, &[Some(name)]),
                None => {
                    let name = self
                        .groups
                        .get(peer)
                        .or(session.name.as_ref())
                        .map(String::as_str)
                        .or(label);
                    join(
                        chat,
                        &[
                            name.is_none().then_some("group"),
                            name.or(Some(peer)),
                            topic.as_deref(),
                        ],
                    )
                }
            },
            SessionKind::Subagent => join("", &[Some("👶"), label, Some(short)]),
            SessionKind::Main => join(
                "🏠 ",
                &[agent.filter(|agent| *agent != "main"), Some("main")],
            ),
            SessionKind::Heartbeat => join("💓 ", &[agent, Some("heartbeat")]),
            SessionKind::Cron => join("⏰ ", &[agent, Some("cron"), label.or(Some(short))]),
            SessionKind::Hook => join("🪝 ", &[agent, Some("hook"), label.or(Some(short))]),
            SessionKind::Node => join("📟 ", &[agent, Some("node"), label.or(Some(short))]),
            SessionKind::Other => {
                let chosen = Some(key.rest.trim_start_matches("explicit:"))
                    .filter(|rest| !rest.is_empty() && rest.len() < 36);
                join("🗂 ", &[agent, label.or(chosen).or(Some(short))])
            }
        }
    }
}

/// `sonnet` for `anthropic/claude-sonnet-4-6`. Other makers' names need their numbers.
pub fn model(name: &str) -> &str {
    let name = name.rsplit('/').next().unwrap_or(name);
    let family = name.contains("claude-").then(|| {
        name.split('-')
            .find(|word| matches!(*word, "opus" | "sonnet" | "haiku"))
    });
    family.flatten().unwrap_or(name)
}
