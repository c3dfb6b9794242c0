//! The words and icons for each kind of record.

use oc::markup::markdown;
use oc::markup::rich::{Rich, Style};
use oc::text;
use oc::text::mask::Masker;
use oc::wire::{Alert, Event, Kind, Level, Origin, SessionKind};
use strum::VariantArray;

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[strum(serialize_all = "snake_case")]
pub enum Detail {
    Brief,
    #[default]
    Normal,
    Full,
}

impl std::str::FromStr for Detail {
    type Err = String;

    fn from_str(text: &str) -> Result<Detail, String> {
        oc::config::choice::parse(text)
    }
}

/// What `--hide` names.
#[derive(Default)]
pub struct Hidden {
    events: Vec<Kind>,
    sessions: Vec<SessionKind>,
    silent: bool,
}

impl Hidden {
    pub fn add(&mut self, list: &str) -> Result<(), String> {
        for word in list
            .split(',')
            .map(str::trim)
            .filter(|word| !word.is_empty())
        {
            match (word.parse(), word.parse()) {
                (_, Ok(session)) => self.sessions.push(session),
                (Ok(event), _) => self.events.push(event),
                _ if word.eq_ignore_ascii_case("silent") => self.silent = true,
                (Err(events), Err(_)) => {
                    let sessions: Vec<_> = SessionKind::VARIANTS
                        .iter()
                        .map(|kind| kind.name())
                        .collect();
                    return Err(format!(
                        "--hide: {events}, silent, {}",
                        sessions[..sessions.len() - 1].join(", ")
                    ));
                }
            }
        }
        Ok(())
    }

    /// `heartbeat` says that the event is part of a heartbeat's turn in some other session.
    pub fn hides(&self, event: &Event, heartbeat: bool) -> bool {
        self.events.contains(&event.kind)
            || self.silent && event.silent
            || event
                .session
                .as_ref()
                .is_some_and(|session| self.sessions.contains(&session.kind()))
            || heartbeat && self.sessions.contains(&SessionKind::Heartbeat)
    }
}

/// Whether a reply is only a word such as `NO_REPLY`, which its icon says already.
fn is_one_keyword(text: &str) -> bool {
    text.trim()
        .bytes()
        .all(|byte| byte.is_ascii_uppercase() || byte == b'_')
}

pub struct Describer {
    pub masker: Masker,
    pub detail: Detail,
}

impl Describer {
    /// The limit for this level of detail.
    fn most(&self, brief: usize, normal: usize) -> usize {
        match self.detail {
            Detail::Brief => brief,
            Detail::Normal => normal,
            Detail::Full => usize::MAX,
        }
    }

    /// The start of a text on one line, or all of it as it is.
    fn glimpse(&self, text: &str, brief: usize, normal: usize) -> String {
        let most = self.most(brief, normal);
        if self.detail == Detail::Full {
            return self.masker.start(text, most);
        }
        // Indented JSON is mostly white space.
        let reach = if text.starts_with(['{', '[']) {
            2 * most
        } else {
            most
        };
        text::cut(&text::one_line(&self.masker.start(text, reach)), most).into_owned()
    }

    pub fn name(&self, name: &str) -> String {
        text::one_line(&self.masker.start(name, 64))
    }

    /// What to say of an event, if anything. In a group, a person is named.
    pub fn event(&self, event: &Event, in_group: bool) -> Option<Rich> {
        let (mut rich, text) = (Rich::default(), event.text());
        let tool = event.tool.as_ref();
        let is_silent = event.silent
            || event.kind == Kind::Assistant && oc::openclaw::decode::envelope::is_silent(text);
        let is_full = self.detail == Detail::Full;
        let icon = if is_silent { "💤 " } else { "🤖 " };
        match event.kind {
            Kind::Usage => return None,
            Kind::ModelChange if is_silent => return None,
            Kind::ToolResult if is_silent && !is_full => return None,
            Kind::Assistant | Kind::ToolCall if is_silent && !is_full => _ = rich.plain(icon),
            Kind::Assistant if is_silent && is_one_keyword(text) => _ = rich.plain(icon),
            Kind::User => {
                rich.plain("👤 ");
                if let Some(sender) = event.sender.as_deref().filter(|_| in_group) {
                    rich.push(Style::Bold, &self.name(sender)).plain(": ");
                }
                rich.plain(&self.masker.start(text, self.most(200, 1500)));
            }
            Kind::System if event.is_from(Origin::Heartbeat) && self.detail != Detail::Full => {
                _ = rich.plain("💓")
            }
            Kind::System if event.is_from(Origin::Startup) && self.detail != Detail::Full => {
                _ = rich.plain("⚡ new session")
            }
            Kind::System => {
                _ = rich
                    .plain(if event.is_from(Origin::Heartbeat) {
                        "💓 "
                    } else {
                        "⚡ "
                    })
                    .plain(&self.glimpse(text, 80, 300))
            }
            Kind::Assistant => rich = self.reply(icon, text),
            Kind::Thinking => {
                _ = rich
                    .plain("💭 ")
                    .push(Style::Italic, &self.glimpse(text, 60, 200))
            }
            Kind::ToolCall => {
                let name = tool.map_or("tool", |tool| &tool.name);
                let args = tool
                    .and_then(|tool| tool.args.as_ref())
                    .filter(|_| event.text.is_none());
                let told =
                    args.map(|args| oc::openclaw::decode::tools::main_argument(name, &args.0));
                rich.plain(icon)
                    .push(Style::Bold, &self.name(name))
                    .plain(" ");
                rich.push(
                    Style::Code,
                    &self.glimpse(told.as_deref().unwrap_or(text), 60, 200),
                );
            }
            Kind::ToolResult => self.result(event, &mut rich),
            Kind::Error if event.is_from(Origin::Aborted) => _ = rich.plain("⏹ stopped"),
            Kind::Error => _ = rich.plain("❌ ").plain(&self.glimpse(text, 150, 400)),
            Kind::Compaction => {
                rich.plain("🗜 compacted");
                let sizes = [
                    (" from ", event.tokens_before),
                    (" to ", event.tokens_after),
                ];
                sizes.iter().for_each(|(word, tokens)| {
                    _ = tokens.map(|tokens| rich.plain(word).plain(&text::count(tokens)))
                });
                if self.detail == Detail::Full && !text.is_empty() {
                    rich.plain("\n").plain(&self.masker.all(text));
                }
            }
            Kind::Reset if matches!(text, "" | "reset" | "new") => _ = rich.plain("🔄 reset"),
            Kind::Reset => _ = rich.plain("🔄 reset: ").plain(&self.glimpse(text, 60, 100)),
            Kind::ModelChange => {
                _ = rich.plain("🔀 model: ").plain(&self.glimpse(
                    event.text.as_ref().or(event.model.as_ref())?,
                    100,
                    100,
                ))
            }
            Kind::Other => {
                _ = rich
                    .plain("• ")
                    .plain(&self.glimpse(event.text.as_ref()?, 80, 300))
            }
        }
        rich.trim_end();
        Some(rich)
    }

    fn reply(&self, icon: &str, text: &str) -> Rich {
        // The cut falls after rendering, so that it cannot leave half of a link or a fence.
        let most = self.most(300, 3000);
        let masked = self.masker.start(text, most.saturating_mul(2));
        let mut rich = Rich::default();
        markdown::render(&masked, rich.plain(icon));
        // Escapes, entities and emphasis can spell what masking did not see.
        if masked.contains(['\\', '&', '*', '`']) {
            rich.links
                .iter_mut()
                .for_each(|link| *link = self.masker.all(link));
            let safe = self.masker.excerpt(&rich.text, 0, most);
            if safe != text::cut(&rich.text, most) {
                rich = Rich::default();
                rich.plain(&safe);
            }
        }
        rich.cut(most);
        rich
    }

    fn result(&self, event: &Event, rich: &mut Rich) {
        let exit = event
            .tool
            .as_ref()
            .and_then(|tool| tool.exit)
            .filter(|&code| code != 0);
        let mut text = event.text().trim();
        rich.plain(if event.failed() {
            "↩️ ✗ "
        } else {
            "↩️ "
        });
        if let Some(code) = exit {
            text = text
                .strip_suffix(&format!("(Command exited with code {code})"))
                .unwrap_or(text)
                .trim_end();
            rich.plain(&format!("exit {code}"))
                .plain(if text.is_empty() { "" } else { " · " });
        }
        #[derive(serde::Deserialize)]
        struct Failure {
            error: String,
        }
        let short = event.failed() && self.detail != Detail::Full && text.starts_with('{');
        let reason = short
            .then(|| serde_json::from_str::<Failure>(text).ok())
            .flatten();
        let shown = self.glimpse(
            reason.as_ref().map_or(text, |failure| &failure.error),
            60,
            if event.failed() { 300 } else { 160 },
        );
        match &*shown {
            "" if !event.failed() => rich.plain("✓"),
            _ if shown.contains('\n') => rich.plain("\n").push(Style::Pre, &shown),
            // Telegram would make a link of `notes.md`.
            _ if shown
                .split('.')
                .skip(1)
                .any(|rest| rest.starts_with(char::is_alphabetic)) =>
            {
                rich.push(Style::Code, &shown)
            }
            _ => rich.plain(&shown),
        };
    }

    pub fn alert(&self, alert: &Alert) -> Rich {
        let icon = match alert.level {
            Level::Resolved => "✅ ",
            Level::Warning => "⚠️ ",
            Level::Critical => "🔴 ",
            Level::Emergency => "🚨 ",
        };
        let mut rich = Rich::default();
        rich.plain(icon)
            .push(
                Style::Bold,
                &format!("{} {}", self.name(&alert.rule), alert.level.name()),
            )
            .plain("\n");
        // A command between backticks can be copied with a tap.
        let text = self.masker.all(&alert.text);
        let paired = text.matches('`').count().is_multiple_of(2);
        match paired {
            true => text
                .split('`')
                .zip([Style::Plain, Style::Code].into_iter().cycle())
                .for_each(|(part, style)| _ = rich.push(style, part)),
            false => _ = rich.plain(&text),
        }
        rich
    }
}
