//! The filter: it shows each record to the watcher, and passes it on after the alerts that it causes.
//!
//! Facts are saved before the records that they came from are passed on. An alert is remembered as
//! said only after it is written, or when its ack comes back. So an alert that a crash loses is
//! raised again from the facts.

use std::time::Instant;

use anyhow::Result;
use oc::config::settings::Settings;
use oc::ledger::{AlertLog, StateWrite};
use oc::openclaw::discover::config::Config;
use oc::openclaw::discover::heartbeats::HeartbeatPlans;
use oc::openclaw::discover::home;
use oc::sys::time::Time;
use oc::warn;
use oc::wire::verdict::Change;
use oc::wire::verdict::Remember;
use oc::wire::{
    Acks, Alert, Approval, Command, Event, Input, Mark, Output, Record, Refusals, Session,
    Undelivered,
};

use crate::earlier::{self, InputStores};
use crate::risk::Places;
use crate::rules::Outlook;
use crate::schedule::{RecordAge, Schedule, Wakeup};
use crate::storage::Storage;
use crate::watcher::Watcher;

/// Who uses acks under this name.
#[derive(Clone, Copy, PartialEq)]
enum AckUser {
    Nobody,
    /// If this run remembered an alert on writing it, that feed would never deliver the alert.
    AnotherFeed,
    ThisPipeline,
}

struct Filter<'a> {
    settings: &'a Settings,
    watcher: Watcher,
    storage: Option<Storage>,
    schedule: Schedule,
    refusals: Refusals,
    ack_user: AckUser,
    /// A budget lacks its earlier spend, and the first event of this host will show where that is.
    awaits_own_event: bool,
    out: Output,
    /// The lines to pass on, once the facts are saved.
    unwritten_lines: String,
    /// The levels to save, once their alerts are written.
    unsaved_levels: Vec<StateWrite>,
}

pub fn run(
    settings: &Settings,
    watcher: Watcher,
    storage: Option<Storage>,
    remember: Remember,
    stores: InputStores,
) -> Result<()> {
    let mut filter = Filter::start(settings, watcher, storage, remember)?;
    filter.count_earlier_spend(stores);
    let mut input = Input::stdin();
    loop {
        let wakeup = filter.wait_for(&input);
        let now = Time::now();
        if wakeup == Wakeup::Input && !input.fill()? {
            return filter.finish();
        }
        while let Some(record) = input.take() {
            filter.take(&record, now)?;
        }
        filter.tick_if_due(wakeup, now)?;
        filter.prune_if_due(now)?;
        filter.flush()?;
    }
}

impl<'a> Filter<'a> {
    fn start(
        settings: &'a Settings,
        watcher: Watcher,
        storage: Option<Storage>,
        remember: Remember,
    ) -> Result<Filter<'a>> {
        let mut filter = Filter {
            settings,
            watcher,
            storage,
            schedule: Schedule::new(Instant::now()),
            refusals: Refusals::default(),
            ack_user: AckUser::Nobody,
            awaits_own_event: false,
            out: Output::stdout()?,
            unwritten_lines: String::new(),
            unsaved_levels: Vec::new(),
        };
        if remember == Remember::OnceAcknowledged {
            filter.use_acks()?;
        }
        if let Some(storage) = &mut filter.storage {
            if remember == Remember::AsTheNameIsUsed && storage.was_used_with_acks()? {
                filter.ack_user = AckUser::AnotherFeed;
            }
            storage.restore(&mut filter.watcher)?;
        }
        if !filter.watcher.state.facts.is_empty() {
            filter.schedule.note_restart(Instant::now());
        }
        filter.read_configuration();
        Ok(filter)
    }

    /// The rules can do without OpenClaw's configuration, and `oc-monitor doctor` reports a bad one.
    fn read_configuration(&mut self) {
        let config =
            Config::load(self.settings, &home::state_dir(self.settings)).unwrap_or_default();
        self.watcher.heartbeat_plans = HeartbeatPlans::of(&config);
        self.watcher.places = Places::new(self.settings, &config);
    }

    fn count_earlier_spend(&mut self, stores: InputStores) {
        if !self.watcher.lacks_earlier_spend() {
            return;
        }
        match stores {
            InputStores::Given(paths) => {
                earlier::count_given(&mut self.watcher, &paths, self.settings)
            }
            InputStores::Unknown => self.awaits_own_event = true,
        }
    }

    fn use_acks(&mut self) -> Result<()> {
        self.ack_user = AckUser::ThisPipeline;
        match &mut self.storage {
            Some(storage) => storage.note_use_with_acks(),
            None => Ok(()),
        }
    }

    fn wait_for(&mut self, input: &Input) -> Wakeup {
        let began = Time::now();
        let is_ready = input.ready(self.schedule.take_wait());
        self.schedule.note_wait(Time::now() - began, Instant::now());
        if is_ready {
            Wakeup::Input
        } else {
            Wakeup::Timeout
        }
    }

    /// Queues a record for output, after the alerts that it causes.
    fn take(&mut self, record: &Record, now: Time) -> Result<()> {
        let acks = match self.show_to_watcher(record, now) {
            Ok(Some(acks)) => acks,
            Ok(None) => return Ok(()),
            Err(undelivered) => {
                self.flush()?;
                return Err(undelivered.into());
            }
        };
        if !acks.is_empty() && self.ack_user != AckUser::ThisPipeline {
            self.use_acks()?;
        }
        self.queue_changes()?;
        self.queue_line(&record.line);
        Ok(())
    }

    /// Returns the record's acks, or `None` for a line that is refused.
    fn show_to_watcher(&mut self, record: &Record, now: Time) -> Result<Option<Acks>, Undelivered> {
        match &*record.kind() {
            "event" => {
                let Some(event) = self.refusals.read::<Event>(record)? else {
                    return Ok(None);
                };
                self.show_event(&event, now);
                Ok(Some(event.ack))
            }
            "session" => {
                let Some(session) = self.refusals.read::<Session>(record)? else {
                    return Ok(None);
                };
                self.show_session(&session, now);
                Ok(Some(session.ack))
            }
            "alert" => {
                // One that we cannot read, as with a level that a later release adds, is passed on.
                if let Ok(alert) = serde_json::from_str::<Alert>(&record.line) {
                    self.watcher.note_alert(&alert, now);
                    self.log(&alert);
                }
                self.acks_of(record)
            }
            "approval" => {
                if let Ok(approval) = serde_json::from_str::<Approval>(&record.line) {
                    self.watcher.note_approval(&approval, now);
                }
                self.acks_of(record)
            }
            "command" => {
                if let Ok(command) = serde_json::from_str::<Command>(&record.line)
                    && command.is_for(&oc::openclaw::HOST)
                {
                    self.watcher.note_command(&command, now);
                }
                self.acks_of(record)
            }
            _ => self.acks_of(record),
        }
    }

    fn acks_of(&mut self, record: &Record) -> Result<Option<Acks>, Undelivered> {
        Ok(self.refusals.read::<Mark>(record)?.map(|mark| mark.ack))
    }

    fn show_event(&mut self, event: &Event, now: Time) {
        if self.awaits_own_event && earlier::is_of_this_host(event) {
            self.awaits_own_event = false;
            earlier::count_if_source_of(&mut self.watcher, event, self.settings);
        }
        let subject = self.watcher.note_event(event, now);
        self.schedule.note_record(RecordAge::of(event.ts, now));
        self.watcher.judge_after_event(&subject, event, now);
    }

    fn show_session(&mut self, session: &Session, now: Time) {
        let subject = self.watcher.note_session(session, now);
        let age = RecordAge::of(session.updated, now);
        self.schedule.note_record(age);
        if age == RecordAge::Live {
            self.watcher.judge_after_session(&subject, session, now);
        }
    }

    fn tick_if_due(&mut self, wakeup: Wakeup, now: Time) -> Result<()> {
        if !self.schedule.begin_tick(wakeup, Instant::now()) {
            return Ok(());
        }
        self.watcher.tick(now, Outlook::MoreMayCome);
        if !self.watcher.has_pending() {
            self.schedule.note_idle();
        }
        self.queue_changes()
    }

    fn prune_if_due(&mut self, now: Time) -> Result<()> {
        if !self.schedule.begin_prune(Instant::now()) {
            return Ok(());
        }
        self.read_configuration();
        let dropped_alerts = self.watcher.prune(now);
        if let Some(storage) = &self.storage {
            storage.forget_resolved()?;
            for key in dropped_alerts {
                storage.forget_level(&key)?;
            }
        }
        Ok(())
    }

    /// Judges everything once more, at the end of the input.
    fn finish(mut self) -> Result<()> {
        let outlook = match self.ack_user {
            // A pipeline with acks resumes where it stopped, so a later run will see what follows.
            AckUser::ThisPipeline => Outlook::InputPaused,
            AckUser::Nobody | AckUser::AnotherFeed => Outlook::InputEnded,
        };
        self.watcher.tick(Time::now(), outlook);
        self.queue_changes()?;
        self.flush()
    }

    /// Queues what the watcher has made. A change makes an alert, or a mark if it has only an ack.
    fn queue_changes(&mut self) -> Result<()> {
        for stop in self.watcher.take_stops() {
            self.queue_line(&serde_json::to_string(&stop)?);
        }
        for command in self.watcher.take_commands() {
            self.queue_line(&serde_json::to_string(&command)?);
        }
        for change in self.watcher.take_changes() {
            let ack = self.arrange_to_remember(&change)?;
            if let Some(mut alert) = change.alert {
                self.log(&alert);
                alert.ack = ack;
                self.queue_line(&serde_json::to_string(&alert)?);
            } else if !ack.is_empty() {
                self.queue_line(&serde_json::to_string(&Mark { ack })?);
            }
        }
        Ok(())
    }

    /// Returns the ack that saves the new level, or no ack if the next flush will save it.
    fn arrange_to_remember(&mut self, change: &Change) -> Result<Acks> {
        let Some(storage) = &mut self.storage else {
            return Ok(Acks::new());
        };
        let write = storage.prepare_level(&change.key, change.level)?;
        if self.ack_user == AckUser::Nobody {
            self.unsaved_levels.push(write);
            return Ok(Acks::new());
        }
        Ok(vec![write.encode()])
    }

    /// Keeps an alert for the digest. A log that cannot be written must not hold up the alert itself.
    fn log(&self, alert: &Alert) {
        if self.storage.is_none() {
            return;
        }
        let log = AlertLog::in_dir(&self.settings.state_dir());
        if let Err(error) = log.add(alert, &self.watcher.masker) {
            warn!("{error:#}; the digest will lack an alert");
        }
    }

    fn queue_line(&mut self, line: &str) {
        self.unwritten_lines.push_str(line);
        self.unwritten_lines.push('\n');
    }

    /// Saves the facts, writes the lines, and saves the levels. A crash between two steps loses nothing.
    fn flush(&mut self) -> Result<()> {
        match &mut self.storage {
            Some(storage) => storage.save(&mut self.watcher)?,
            None => drop(self.watcher.take_unsaved()),
        }
        let lines = std::mem::take(&mut self.unwritten_lines);
        if let Some(lines) = lines.strip_suffix('\n') {
            self.out.line(lines)?;
            self.out.flush()?;
        }
        if let Some(storage) = &self.storage {
            storage.commit(self.unsaved_levels.drain(..))?;
        }
        Ok(())
    }
}
