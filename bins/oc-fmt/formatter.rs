//! From records to what is said: which thread each belongs to, and where its acks go.

use std::io;
use std::mem::take;

use oc::config::policy::Rule;
use oc::markup::rich::Rich;
use oc::wire::names::Names;
use oc::wire::{
    Alert, AlertTag, Block, Event, Level, Mark, Notice, Output, Owner, Record, Refusals, Session,
};
use serde::Deserialize;

use crate::describe::Describer;
use crate::heading::HeadingWriter;
use crate::hidden::Hidden;
use crate::target::Target;
use crate::threads::Threads;

pub struct Formatter {
    describer: Describer,
    names: Names,
    hidden: Hidden,
    target: Target,
    threads: Threads,
    refusals: Refusals,
}

impl Formatter {
    pub fn new(describer: Describer, names: Names, hidden: Hidden, target: Target) -> Formatter {
        Formatter {
            describer,
            names,
            hidden,
            target,
            threads: Threads::new(),
            refusals: Refusals::default(),
        }
    }

    pub fn take(&mut self, record: &Record, out: &mut Output) -> anyhow::Result<()> {
        match &*record.kind() {
            "event" => self.read_then(record, Self::event, out),
            "session" => self.read_then(record, Self::session, out),
            "alert" => self.read_then(record, Self::alert, out),
            "notice" => self.read_then(record, Self::notice, out),
            _ => self.pass_on(record, out),
        }
    }

    /// Hands a record to `handle`, unless it is malformed.
    fn read_then<'a, T: Deserialize<'a>>(
        &mut self,
        record: &'a Record,
        handle: fn(&mut Self, T, &mut Output) -> io::Result<()>,
        out: &mut Output,
    ) -> anyhow::Result<()> {
        if let Some(parsed) = self.read(record)? {
            handle(self, parsed, out)?;
        }
        Ok(())
    }

    fn read<'a, T: Deserialize<'a>>(&mut self, record: &'a Record) -> anyhow::Result<Option<T>> {
        if self.target.passes_records_on() {
            Ok(self.refusals.read(record)?)
        } else {
            // No later ack can cover a malformed record here, so it costs only itself.
            Ok(record.parse())
        }
    }

    fn pass_on(&mut self, record: &Record, out: &mut Output) -> anyhow::Result<()> {
        let is_well_formed = self.read::<Mark>(record)?.is_some();
        if is_well_formed && self.target.passes_records_on() {
            out.line(&record.line)?;
        }
        Ok(())
    }

    /// A session record says nothing, but changes the titles that follow it.
    fn session(&mut self, record: Session, out: &mut Output) -> io::Result<()> {
        let owner = Owner::of_session(&record);
        let name = owner.thread();
        // After a reset, the old transcript's last record must not speak for the new one.
        let known_session = self.threads.get(&name).and_then(|thread| thread.session());
        let is_another_transcript =
            known_session.is_some_and(|known| known.id != record.session.id);
        let is_superseded = record.archived && is_another_transcript;
        if !is_superseded {
            let thread = self.threads.touch(&name, owner);
            thread.set_model(record.model.as_deref());
            thread.set_percent(record.context.percent());
        }
        self.target.mark(record.ack, out)
    }

    fn event(&mut self, mut event: Event, out: &mut Output) -> io::Result<()> {
        let ack = take(&mut event.ack);
        let owner = Owner::of_event(&event);
        let name = owner.thread();
        let thread = self.threads.touch(&name, owner);
        thread.set_model(event.model.as_deref());
        let turn = thread.follow_turn(&event);
        if self.hidden.hides(&event, turn) {
            return self.target.mark(ack, out);
        }
        let Some(words) = self.describer.event(&event) else {
            return self.target.mark(ack, out);
        };
        let block = Block {
            ts: event.ts,
            ack,
            ..Block::default()
        };
        self.say_in_thread(name, &words, block, out)
    }

    fn alert(&mut self, alert: Alert, out: &mut Output) -> io::Result<()> {
        let words = self.describer.alert(&alert);
        let cause = alert.cause.as_deref();
        let tag = AlertTag {
            rule: self.describer.masker.all(&alert.rule),
            level: alert.level,
            cause: cause.map(|cause| self.describer.masker.all(cause)),
            of_session: alert.session.is_some(),
        };
        let owner = Owner {
            host: alert.host,
            agent: alert.agent,
            agent_name: alert.agent_name,
            session: alert.session,
        };
        let name = owner.thread();
        let thread = self.threads.touch(&name, owner);
        if alert.rule == Rule::Context.name() {
            // The alert comes before the record with the new percentage, so the old one is wrong.
            thread.set_percent(None);
        }
        let block = Block {
            ts: alert.ts,
            urgent: alert.level > Level::Resolved,
            alert: Some(tag),
            ack: alert.ack,
            ..Block::default()
        };
        self.say_in_thread(name, &words, block, out)
    }

    /// Notices belong to no session. Those that have the same title make a thread.
    fn notice(&mut self, notice: Notice, out: &mut Output) -> io::Result<()> {
        let words = self.describer.notice(&notice);
        let name = notice.title.as_deref().unwrap_or_default();
        let title = self.heading_writer().title(name, "");
        let block = Block {
            thread: Some(format!("notice/{}", title.bare)),
            ts: notice.ts,
            ack: notice.ack,
            ..Block::default()
        };
        self.target.say(title, &words, block, out)
    }

    /// Says `words` under a thread's heading. `block` has the time, the urgency and the acks.
    fn say_in_thread(
        &mut self,
        name: String,
        words: &Rich,
        mut block: Block,
        out: &mut Output,
    ) -> io::Result<()> {
        let Some(thread) = self.threads.get(&name) else {
            return Ok(());
        };
        let heading = match thread.heading() {
            Some(heading) => heading.clone(),
            None => {
                let heading = self.heading_writer().heading(thread, &self.threads);
                self.threads.keep_heading(&name, heading.clone());
                heading
            }
        };
        block.thread = Some(name);
        block.topic = heading.topic;
        self.target.say(heading.title, words, block, out)
    }

    fn heading_writer(&self) -> HeadingWriter<'_> {
        HeadingWriter {
            describer: &self.describer,
            names: &self.names,
            format: self.target.format(),
        }
    }
}
