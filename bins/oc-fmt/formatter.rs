//! From records to what is said: which thread each belongs to, and where its acks go.

use std::io;
use std::mem::take;

use oc::config::policy::Rule;
use oc::markup::rich::Rich;
use oc::wire::names::Names;
use oc::wire::{
    Alert, AlertTag, Approval, ApprovalState, Attachment, Block, Event, Level, Mark, Notice,
    Output, Owner, Record, Refusals, Session,
};
use serde::Deserialize;

use crate::approval;
use crate::buttons::{self, Listener};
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
    listener: Listener,
    threads: Threads,
    refusals: Refusals,
}

impl Formatter {
    pub fn new(
        describer: Describer,
        names: Names,
        hidden: Hidden,
        target: Target,
        listener: Listener,
    ) -> Formatter {
        Formatter {
            describer,
            names,
            hidden,
            target,
            listener,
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
            "approval" => self.read_then(record, Self::approval, out),
            "command" => self.read_then(record, Self::command, out),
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
        let mut words = self.describer.alert(&alert);
        if alert.muted {
            words.plain(" 🔕");
        }
        let offered = buttons::of_alert(&alert, self.listener);
        let actions = buttons::without_secrets(&self.describer, offered, &mut words);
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
            urgent: alert.level > Level::Resolved && !alert.muted,
            actions,
            alert: Some(tag),
            ack: alert.ack,
            ..Block::default()
        };
        self.say_in_thread(name, &words, block, out)
    }

    /// An approval is shown as an alert is: it rings, and its buttons go when it ends.
    fn approval(&mut self, approval: Approval, out: &mut Output) -> io::Result<()> {
        let owner = Owner {
            host: approval.host.clone(),
            agent: approval.agent.clone(),
            agent_name: None,
            session: approval.session.clone(),
        };
        let name = owner.thread();
        // The gateway gives only the key, so the thread's own records make a better title.
        if self.threads.get(&name).is_none() {
            self.threads.touch(&name, owner);
        }
        let mut tag = AlertTag {
            rule: AlertTag::APPROVAL.to_owned(),
            level: Level::Resolved,
            cause: Some(self.describer.masker.all(&approval.id)),
            of_session: false,
        };
        let mut block = Block {
            ts: approval.ts,
            ..Block::default()
        };
        if approval.state != ApprovalState::Open {
            block.alert = Some(tag);
            let words = approval::ending(&self.describer, &approval);
            return self.say_in_thread(name, &words, block, out);
        }

        let mut request = approval::request(&self.describer, &approval);
        tag.level = Level::Critical;
        let question = Block {
            alert: Some(tag),
            urgent: true,
            actions: buttons::without_secrets(
                &self.describer,
                approval.actions,
                &mut request.words,
            ),
            ..block.clone()
        };
        self.say_in_thread(name.clone(), &request.words, question, out)?;
        if request.whole.is_some() {
            let mut caption = Rich::default();
            caption.plain("🔐 All that waits for approval");
            block.file = request.whole;
            self.say_in_thread(name, &caption, block, out)?;
        }
        Ok(())
    }

    /// A command says nothing itself: oc-act's notice tells what came of it.
    fn command(&mut self, command: Mark, out: &mut Output) -> io::Result<()> {
        self.target.mark(command.ack, out)
    }

    /// Notices that have the same title make a thread.
    fn notice(&mut self, notice: Notice, out: &mut Output) -> io::Result<()> {
        let mut words = self.describer.notice(&notice);
        let masker = &self.describer.masker;
        let file = notice.file.map(|file| Attachment {
            name: self.describer.name(&file.name),
            text: masker.all(&file.text),
        });
        if words.text.trim().is_empty()
            && let Some(file) = &file
        {
            words.plain("📎 ").plain(&file.name);
        }
        let name = notice.title.as_deref().unwrap_or_default();
        let title = self.heading_writer().title(name, "");
        let block = Block {
            thread: Some(format!("notice/{}", title.bare)),
            ts: notice.ts,
            urgent: notice.failed,
            session: notice.session.map(|session| session.for_replies().into()),
            answers: notice.answers,
            pin: notice.pin,
            file,
            actions: buttons::without_secrets(&self.describer, notice.actions, &mut words),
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
        block.session = heading.session;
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
