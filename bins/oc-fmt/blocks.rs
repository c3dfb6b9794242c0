//! From records to blocks: which thread each belongs to, under what title, and where its tokens go.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use oc::markup::rich::{Rich, Style};
use oc::markup::telegram::{Size, html};
use oc::sys::time::Time;
use oc::text;
use oc::wire::names::{self, Names};
use oc::wire::{
    Acks, Alert, Block, Event, Kind, Level, Mark, Markup, Notice, Origin, Output, Owner, Record,
    Refusals, Session, SessionKind, SessionRef, Topic,
};

use super::describe::{Describer, Hidden};
use super::terminal::Terminal;

/// How many sessions are remembered. One that is forgotten lacks its percentage until its next record.
const REMEMBERED: usize = 4096;

pub enum Target {
    Blocks(Markup),
    Terminal(Terminal),
}

#[derive(Default)]
struct Thread {
    owner: Owner,
    model: Option<String>,
    percent: Option<f64>,
    in_heartbeat: bool,
    /// The title as text and in markup, and the topic, until something in them changes.
    heading: Option<(String, String, Option<Topic>)>,
    used: u64,
}

pub struct Formatter {
    describer: Describer,
    names: Names,
    hidden: Hidden,
    target: Target,
    threads: HashMap<String, Thread>,
    count: u64,
    refusals: Refusals,
}

impl Formatter {
    pub fn new(describer: Describer, names: Names, hidden: Hidden, target: Target) -> Formatter {
        Formatter {
            describer,
            names,
            hidden,
            target,
            threads: HashMap::new(),
            count: 0,
            refusals: Refusals::default(),
        }
    }

    pub fn take(&mut self, record: &Record, out: &mut Output) -> anyhow::Result<()> {
        let written = match &*record.kind() {
            "event" => self.read(record)?.map(|event| self.event(event, out)),
            "session" => self.read(record)?.map(|session| self.session(session, out)),
            "alert" => self.read(record)?.map(|alert| self.alert(alert, out)),
            "notice" => self.read(record)?.map(|notice| self.notice(notice, out)),
            _ => match (self.read::<Mark>(record)?, &self.target) {
                (Some(_), Target::Blocks(_)) => Some(out.line(&record.line)),
                _ => None,
            },
        };
        Ok(written.unwrap_or(Ok(()))?)
    }

    /// A terminal passes on no ack, so there a malformed record costs only itself.
    fn read<'a, T: serde::Deserialize<'a>>(
        &mut self,
        record: &'a Record,
    ) -> anyhow::Result<Option<T>> {
        match self.target {
            Target::Blocks(_) => Ok(self.refusals.read(record)?),
            Target::Terminal(_) => Ok(record.parse()),
        }
    }

    fn thread(&mut self, name: &str, owner: Owner) -> &mut Thread {
        self.count += 1;
        if self.threads.len() >= REMEMBERED {
            let mut used: Vec<u64> = self.threads.values().map(|thread| thread.used).collect();
            let middle = *used.select_nth_unstable(REMEMBERED / 2).1;
            self.threads.retain(|_, thread| thread.used >= middle);
        }
        let thread = self.threads.entry(name.to_owned()).or_default();
        if thread.owner != owner {
            (thread.owner, thread.heading) = (owner, None);
        }
        thread.used = self.count;
        thread
    }

    fn session(&mut self, record: Session, out: &mut Output) -> io::Result<()> {
        let Session {
            host,
            agent,
            agent_name,
            session,
            model,
            context,
            archived,
            ack,
            ..
        } = record;
        let owner = Owner {
            host,
            agent,
            agent_name,
            session: Some(session),
        };
        let name = owner.thread();
        // After a reset, the old transcript's last record must not speak for the new one.
        let ids = self
            .threads
            .get(&name)
            .and_then(|thread| thread.owner.session.as_ref())
            .zip(owner.session.as_ref());
        if !archived || ids.is_none_or(|(known, this)| known.id == this.id) {
            let thread = self.thread(&name, owner);
            (thread.model, thread.percent, thread.heading) =
                (model.or(thread.model.take()), context.percent(), None);
        }
        self.mark(ack, out)
    }

    fn event(&mut self, mut event: Event, out: &mut Output) -> io::Result<()> {
        let owner = Owner {
            host: event.host.take(),
            agent: event.agent.take(),
            agent_name: event.agent_name.take(),
            session: event.session.clone(),
        };
        let (name, in_group) = (
            owner.thread(),
            event
                .session
                .as_ref()
                .is_some_and(|session| session.kind() == SessionKind::Group),
        );
        let thread = self.thread(&name, owner);
        if event.model.is_some() && thread.model != event.model {
            (thread.model, thread.heading) = (event.model.clone(), None);
        }
        if matches!(event.kind, Kind::User | Kind::System) {
            thread.in_heartbeat = event.is_from(Origin::Heartbeat);
        }
        let heartbeat = thread.in_heartbeat;
        thread.in_heartbeat &= !event.ends_turn;
        let ack = std::mem::take(&mut event.ack);
        match (!self.hidden.hides(&event, heartbeat))
            .then(|| self.describer.event(&event, in_group))
            .flatten()
        {
            Some(rich) => self.say_in(
                name,
                &rich,
                Block {
                    ts: event.ts,
                    ack,
                    ..Block::default()
                },
                out,
            ),
            None => self.mark(ack, out),
        }
    }

    fn alert(&mut self, alert: Alert, out: &mut Output) -> io::Result<()> {
        let rich = self.describer.alert(&alert);
        let Alert {
            host,
            agent,
            agent_name,
            session,
            ts,
            rule,
            level,
            ack,
            ..
        } = alert;
        let owner = Owner {
            host,
            agent,
            agent_name,
            session,
        };
        let name = owner.thread();
        let thread = self.thread(&name, owner);
        if rule == "context" {
            // The alert comes before the record with the new percentage.
            (thread.percent, thread.heading) = (None, None);
        }
        self.say_in(
            name,
            &rich,
            Block {
                ts,
                urgent: level > Level::Resolved,
                ack,
                ..Block::default()
            },
            out,
        )
    }

    fn notice(&mut self, notice: Notice, out: &mut Output) -> io::Result<()> {
        let mut rich = Rich::default();
        rich.plain(self.describer.masker.all(&notice.text).trim_end());
        let (title, marked) = self.title(notice.title.as_deref().unwrap_or_default(), "");
        let block = Block {
            thread: Some(format!("notice/{title}")),
            title: Some(marked),
            ts: notice.ts,
            ack: notice.ack,
            ..Block::default()
        };
        self.say(&title, &rich, block, out)
    }

    /// A title as text, and in markup.
    fn title(&self, name: &str, details: &str) -> (String, String) {
        let mut rich = Rich::default();
        rich.push(
            Style::Bold,
            &text::one_line(&self.describer.masker.start(name, Size::TITLE_UNITS - 90)),
        )
        .plain(details);
        let markup = if let Target::Blocks(markup) = self.target {
            markup
        } else {
            Markup::Plain
        };
        let marked = html::write(&rich, 0..rich.text.len(), markup);
        (rich.text, marked)
    }

    fn name(&self, owner: &Owner, session: Option<&SessionRef>) -> String {
        let (agent, name) = (owner.agent.as_deref(), owner.agent_name.as_deref());
        session.map_or_else(
            || self.names.agent(agent, name).unwrap_or_default().to_owned(),
            |session| self.names.title(agent, name, session),
        )
    }

    /// The lasting thread that this one is part of: a subagent's parent, or all of an agent's webhooks.
    fn topic(&self, owner: &Owner) -> Option<Topic> {
        let (mut owner, mut session) = (owner, owner.session.clone()?);
        for _ in 0..8 {
            let Some(parent) = session.parent.clone() else {
                break;
            };
            let known = self
                .threads
                .get(&owner.thread_of(&parent))
                .map(|thread| &thread.owner);
            owner = known.unwrap_or(owner);
            session = known
                .and_then(|known| known.session.clone())
                .unwrap_or_else(|| {
                    Arc::new(SessionRef {
                        id: parent.clone(),
                        key: Some(parent),
                        ..SessionRef::default()
                    })
                });
        }
        let (key, name) = match session.kind() {
            SessionKind::Hook => (
                owner.thread_of("hooks"),
                format!("🪝 {}∙hooks", self.name(owner, None)),
            ),
            _ => (
                owner.thread_of(session.handle()),
                self.name(owner, Some(&session)),
            ),
        };
        Some(Topic {
            key,
            name: self.describer.name(&name),
        })
    }

    fn say_in(
        &mut self,
        name: String,
        rich: &Rich,
        block: Block,
        out: &mut Output,
    ) -> io::Result<()> {
        let Some(thread) = self.threads.get(&name) else {
            return Ok(());
        };
        let (title, marked, topic) = thread.heading.clone().unwrap_or_else(|| {
            let model = thread
                .model
                .as_deref()
                .map(|model| format!(" · {}", self.describer.name(names::model(model))));
            let percent = thread
                .percent
                .map(|percent| format!(" · {}%", (percent + 1e-6).floor().min(999.0)));
            let (title, marked) = self.title(
                &self.name(&thread.owner, thread.owner.session.as_deref()),
                &(model.unwrap_or_default() + &percent.unwrap_or_default()),
            );
            (
                title.trim_start_matches(" · ").to_owned(),
                marked.trim_start_matches(" · ").to_owned(),
                self.topic(&thread.owner),
            )
        });
        if let Some(thread) = self
            .threads
            .get_mut(&name)
            .filter(|thread| thread.heading.is_none())
        {
            thread.heading = Some((title.clone(), marked.clone(), topic.clone()));
        }
        self.say(
            &title,
            rich,
            Block {
                thread: Some(name),
                title: Some(marked),
                topic,
                ..block
            },
            out,
        )
    }

    fn say(
        &mut self,
        title: &str,
        rich: &Rich,
        mut block: Block,
        out: &mut Output,
    ) -> io::Result<()> {
        block.format = match &mut self.target {
            Target::Terminal(terminal) => {
                return terminal.print(
                    block.thread.as_deref().unwrap_or_default(),
                    title,
                    block.ts.filter(|ts| *ts > Time(0)),
                    rich,
                    out,
                );
            }
            Target::Blocks(markup) => *markup,
        };
        block.title.take_if(|title| title.is_empty());
        let (mut ack, mut pieces) = (
            std::mem::take(&mut block.ack),
            html::pieces(rich, block.format).into_iter().peekable(),
        );
        while let Some(piece) = pieces.next() {
            block.text = piece;
            if pieces.peek().is_none() {
                block.ack = std::mem::take(&mut ack);
            }
            out.put(&block)?;
        }
        out.mark(ack)
    }

    fn mark(&self, ack: Acks, out: &mut Output) -> io::Result<()> {
        if matches!(self.target, Target::Blocks(_)) {
            out.mark(ack)
        } else {
            Ok(())
        }
    }
}
