//! From records to what is said: which thread each belongs to, and where its acks go.

use std::collections::VecDeque;
use std::io;
use std::mem::take;

use oc::config::view::View;
use oc::sys::time::Time;
use oc::wire::{
    Acks, Alert, Approval, Block, Event, Kind, Mark, Notice, Output, Owner, Record, Refusals,
    Session,
};
use serde::Deserialize;
use serde_json::Value;

use crate::buttons::Listener;
use crate::hidden::Hidden;
use crate::speaker::Speaker;
use crate::turns::{Draft, Turns};
use crate::{collapse, likeness, news};

/// How many ended turns are kept in case the size of their context comes after them.
const MOST_UNSIZED_TURNS: usize = 16;

pub struct Formatter {
    speaker: Speaker,
    view: View,
    hidden: Hidden,
    listener: Listener,
    /// It stays empty in the other views.
    turns: Turns,
    unsized_turns: VecDeque<Draft>,
    refusals: Refusals,
}

impl Formatter {
    pub fn new(speaker: Speaker, view: View, hidden: Hidden, listener: Listener) -> Formatter {
        Formatter {
            speaker,
            view,
            hidden,
            listener,
            turns: Turns::new(Time::now()),
            unsized_turns: VecDeque::new(),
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

    /// Brings the turns' messages up to date, once the input has run dry.
    pub fn pause(&mut self, out: &mut Output) -> io::Result<()> {
        let drafts = self.turns.pause(Time::now());
        self.say_turns(drafts, out)
    }

    pub fn end(&mut self, out: &mut Output) -> io::Result<()> {
        let drafts = self.turns.end(Time::now());
        self.say_turns(drafts, out)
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
        if self.speaker.passes_records_on() {
            Ok(self.refusals.read(record)?)
        } else {
            // No later ack can cover a malformed record here, so it costs only itself.
            Ok(record.parse())
        }
    }

    /// Passes on a record that is not ours, without the acks that an open turn holds back.
    fn pass_on(&mut self, record: &Record, out: &mut Output) -> anyhow::Result<()> {
        let Some(Mark { ack }) = self.read(record)? else {
            return Ok(());
        };
        if !self.speaker.passes_records_on() {
            return Ok(());
        }
        let count = ack.len();
        let free = self.turns.hold_or_release(ack);
        if free.len() == count {
            out.line(&record.line)?;
        } else if record.kind() == "mark" {
            out.mark(free)?;
        } else {
            let mut fields: Value = serde_json::from_str(&record.line)?;
            fields["ack"] = free.into();
            out.put(&fields)?;
        }
        Ok(())
    }

    fn mark(&mut self, acks: Acks, out: &mut Output) -> io::Result<()> {
        self.speaker.mark(self.turns.hold_or_release(acks), out)
    }

    /// A session record says nothing, but changes the titles that follow it.
    fn session(&mut self, record: Session, out: &mut Output) -> io::Result<()> {
        let owner = Owner::of_session(&record);
        let name = owner.thread();
        let threads = &mut self.speaker.threads;
        // After a reset, the old transcript's last record must not speak for the new one.
        let known_session = threads.get(&name).and_then(|thread| thread.session());
        let is_another_transcript =
            known_session.is_some_and(|known| known.id != record.session.id);
        let is_superseded = record.archived && is_another_transcript;
        if !is_superseded {
            let thread = threads.touch(&name, owner);
            thread.set_model(record.model.as_deref());
            thread.set_percent(record.context.percent());
            // A new session's size is known only after its first reply, which is often its last.
            if thread.percent().is_some() && take(&mut thread.title_lacks_percent) {
                self.retitle(name, out)?;
            }
        }
        self.mark(record.ack, out)
    }

    fn retitle(&mut self, name: String, out: &mut Output) -> io::Result<()> {
        let turn = self
            .unsized_turns
            .iter()
            .rposition(|draft| draft.thread == name);
        match turn.and_then(|index| self.unsized_turns.remove(index)) {
            Some(draft) if self.speaker.passes_records_on() => self.say_turns([draft], out),
            Some(_) => Ok(()),
            None => self.speaker.retitle(name, out),
        }
    }

    fn event(&mut self, mut event: Event, out: &mut Output) -> io::Result<()> {
        let ack = take(&mut event.ack);
        let owner = Owner::of_event(&event);
        let name = owner.thread();
        if self.view == View::Turns {
            let drafts = self.turns.close_before(&name, &event);
            self.say_turns(drafts, out)?;
        }
        let thread = self.speaker.threads.touch(&name, owner);
        thread.set_model(event.model.as_deref());
        let turn = thread.follow_turn(&event);
        let is_hidden = self.view == View::Alerts || self.hidden.hides(&event, turn);
        let describer = &self.speaker.describer;
        let words = if is_hidden {
            None
        } else {
            describer.event(&event)
        };

        if self.view == View::Turns && self.turns.takes(&name, &event) {
            self.turns.add(&name, &event, words, ack, describer);
            return Ok(());
        }
        // A turn may end with a tool's call, whose result is then of no interest.
        if self.view == View::Turns && event.kind == Kind::ToolResult {
            return self.mark(ack, out);
        }
        let Some(mut words) = words else {
            return self.mark(ack, out);
        };
        thread.title_lacks_percent = thread.percent().is_none();
        let block = Block {
            ts: event.ts,
            likeness: likeness::of(&event, &words.text),
            ack: self.turns.hold_or_release(ack),
            ..Block::default()
        };
        collapse::if_long(&mut words);
        self.speaker.say_in_thread(name, &words, block, out)
    }

    fn say_turns(
        &mut self,
        drafts: impl IntoIterator<Item = Draft>,
        out: &mut Output,
    ) -> io::Result<()> {
        for mut draft in drafts {
            let Some(words) = &draft.words else {
                self.speaker.mark(draft.block.ack, out)?;
                continue;
            };
            let ack = take(&mut draft.block.ack);
            let block = Block {
                ack,
                ..draft.block.clone()
            };
            self.speaker
                .say_in_thread(draft.thread.clone(), words, block, out)?;
            if !draft.block.interim {
                self.keep_if_unsized(draft);
            }
        }
        Ok(())
    }

    fn keep_if_unsized(&mut self, draft: Draft) {
        if let Some(thread) = self.speaker.threads.get_mut(&draft.thread)
            && thread.percent().is_none()
        {
            thread.title_lacks_percent = true;
            if self.unsized_turns.len() == MOST_UNSIZED_TURNS {
                self.unsized_turns.pop_front();
            }
            self.unsized_turns.push_back(draft);
        }
    }

    fn alert(&mut self, mut alert: Alert, out: &mut Output) -> io::Result<()> {
        alert.ack = self.turns.hold_or_release(alert.ack);
        news::alert(&mut self.speaker, alert, self.listener, out)
    }

    fn notice(&mut self, mut notice: Notice, out: &mut Output) -> io::Result<()> {
        notice.ack = self.turns.hold_or_release(notice.ack);
        news::notice(&mut self.speaker, notice, out)
    }

    fn approval(&mut self, approval: Approval, out: &mut Output) -> io::Result<()> {
        news::approval(&mut self.speaker, approval, out)
    }

    /// A command says nothing itself: oc-act's notice tells what came of it.
    fn command(&mut self, command: Mark, out: &mut Output) -> io::Result<()> {
        self.mark(command.ack, out)
    }
}
