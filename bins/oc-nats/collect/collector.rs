//! Taking each piece of news, and printing what follows from it.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant, UNIX_EPOCH};

use anyhow::Result;
use oc::config::host;
use oc::config::settings::Settings;
use oc::ledger::{Ledger, StateOwner, StateStore, slots};
use oc::sys::time::Time;
use oc::text::plural;
use oc::warn;
use oc::wire::relay::Feed;
use oc::wire::{Acks, Alert, Command, Mark, Notice};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::{mpsc, watch};

use super::hosts::Hosts;
use super::logs::Logs;
use super::progress::{Lane, Place, Progress};
use super::reader::{Delivery, Opened, Received};
use super::router::{Failure, Router};
use super::signature::{Asker, Signer};
use super::troubles::Troubles;
use super::{Args, News};
use crate::adopt::{Adopted, Adopter, Unfit};
use crate::subjects::Content;

/// At the end, the sink gets this long to store the last records, so that the broker learns of it.
/// Otherwise the broker does at the next start.
const TIME_TO_STORE: Duration = Duration::from_secs(1);
/// The time at which each host was heard is saved once in this many keepalives.
const KEEPALIVES_BETWEEN_SAVES: u32 = 3;

pub struct Collector<'a> {
    args: &'a Args,
    tick: Duration,
    keepalive: Duration,
    feed: Arc<Feed>,
    /// The lines that are printed when the present piece of news has been dealt with.
    lines: Vec<u8>,
    state: StateStore,
    ledger: Ledger,
    logs: Logs,
    adopter: Adopter,
    progress: Progress,
    stored_place: watch::Sender<Option<Place>>,
    hosts: Hosts,
    troubles: Troubles,
    router: Router,
    /// The commands that came before the first try to connect had ended.
    early_commands: Option<Vec<Command>>,
    /// The stream's limits, in words.
    limits: String,
    /// The hosts of which a record was unreadable. Each is reported once in a run.
    unreadable: HashSet<String>,
    next_keepalive: Instant,
    next_save: Instant,
    /// When it became clear that nothing more is to be printed.
    ended_at: Option<Instant>,
}

impl<'a> Collector<'a> {
    pub fn new(
        args: &'a Args,
        settings: &Settings,
        feed: Arc<Feed>,
        news: mpsc::Sender<News>,
        tick: Duration,
    ) -> Result<Collector<'a>> {
        let keepalive = settings.keepalive()?;
        let mut state =
            StateStore::claim(&settings.state_dir(), StateOwner::Nats(args.name.clone()))?;
        let ledger = Ledger::open(&settings.state_dir())?;
        let progress = Progress::recall(&state)?;
        let signer = Signer::recall(&mut state)?;
        Ok(Collector {
            args,
            tick,
            keepalive,
            feed,
            lines: Vec::new(),
            logs: Logs::new(settings)?,
            adopter: Adopter::new(settings, args.input),
            stored_place: watch::Sender::new(progress.stored()),
            hosts: Hosts::new(ledger.known_hosts(&args.name)?, keepalive),
            troubles: Troubles::recall(&state, keepalive)?,
            router: Router::new(signer, host::name(settings), keepalive, news),
            early_commands: Some(Vec::new()),
            limits: String::new(),
            unreadable: HashSet::new(),
            next_keepalive: Instant::now(),
            next_save: Instant::now(),
            ended_at: None,
            progress,
            state,
            ledger,
        })
    }

    pub fn watch_place(&self) -> watch::Receiver<Option<Place>> {
        self.stored_place.subscribe()
    }

    pub fn highest_stored(&self) -> u64 {
        self.progress.highest_stored()
    }

    pub fn take(&mut self, news: News) -> Result<ControlFlow<()>> {
        let mut flow = ControlFlow::Continue(());
        match news {
            News::Opened(opened) => self.open(*opened)?,
            News::Deliveries(_) if self.ended_at.is_some() => {}
            News::Deliveries(batch) => self.take_batch(batch)?,
            News::CaughtUp if !self.args.once => {}
            News::CaughtUp | News::InputEnded => self.ended_at = Some(Instant::now()),
            News::Heartbeat(host, heartbeat) => {
                let name = self.adopter.name_of(&host);
                self.hosts.hear_heartbeat(&name, heartbeat, Time::now());
            }
            News::Lost(fault) => {
                self.troubles.lose_broker(fault);
                let failures = self.router.disconnect();
                self.report(failures)?;
                self.route_early_commands()?;
            }
            News::Command(command) => self.route(*command)?,
            News::Dispatched(signed_id, dispatch) => {
                let failure = self.router.note_dispatch(&signed_id, dispatch, &self.hosts);
                self.report(failure)?;
            }
            News::Tick => flow = self.take_tick()?,
            News::Failed(error) => return Err(error),
        }
        self.feed.write(&std::mem::take(&mut self.lines))?;
        if flow.is_break() {
            // No line of the input may be cut short by our exit.
            self.feed.close(b"")?;
        }
        Ok(flow)
    }

    fn print(&mut self, record: &impl Serialize) -> Result<()> {
        serde_json::to_writer(&mut self.lines, record)?;
        self.lines.push(b'\n');
        Ok(())
    }

    fn mark(&mut self, ack: Acks) -> Result<()> {
        if ack.is_empty() {
            return Ok(());
        }
        self.print(&Mark { ack })
    }

    fn route(&mut self, command: Command) -> Result<()> {
        if let Some(early) = &mut self.early_commands {
            early.push(command);
            return Ok(());
        }
        let failures = self.router.route(command, &self.hosts);
        self.report(failures)
    }

    fn route_early_commands(&mut self) -> Result<()> {
        let commands = self.early_commands.take().unwrap_or_default();
        commands.into_iter().try_for_each(|it| self.route(it))
    }

    fn report(&mut self, failures: impl IntoIterator<Item = Failure>) -> Result<()> {
        for failure in failures {
            self.logs.add_failure(&failure);
            self.print(&failure.notice())?;
        }
        Ok(())
    }

    fn open(&mut self, opened: Opened) -> Result<()> {
        if opened.was_replaced {
            let text = "The broker has lost some or all of its stream. What the hosts had published \
                        there and was not yet read is missing from the feed. It is still in their transcripts.";
            self.print(&ringing_notice("The stream was replaced", text))?;
        }
        self.progress.open_at(opened.place, &mut self.state)?;
        self.stored_place.send_replace(self.progress.stored());
        self.limits = opened.limits;
        self.troubles.find_broker();
        self.router.connect(opened.client, opened.runtime);
        if opened.first_sequence > self.progress.next() {
            self.report_discarded(opened.first_sequence)?;
            self.progress.checkpoint();
        }
        self.route_early_commands()
    }

    /// Says that all from the next message up to `first_kept` is gone.
    fn report_discarded(&mut self, first_kept: u64) -> Result<()> {
        let text = format!(
            "The broker discarded {} unread, since it keeps only {}. They are still in the hosts' \
             transcripts. To keep more, raise NATS_MAX_AGE or NATS_MAX_MB.",
            plural(first_kept - self.progress.next(), "record"),
            self.limits
        );
        self.print_in_place_of(first_kept - 1, ringing_notice("Records were lost", text))?;
        self.progress.pass(first_kept - 1, None);
        Ok(())
    }

    /// The stored place passes the message with this number only once the notice is stored.
    fn print_in_place_of(&mut self, sequence: u64, mut notice: Notice) -> Result<()> {
        let lane = Lane::of_thread("");
        let Some(ack) = self.progress.ack(lane, sequence, &mut self.state)? else {
            return Ok(());
        };
        notice.ack.push(ack);
        self.print(&notice)
    }

    fn take_batch(&mut self, batch: Vec<Delivery>) -> Result<()> {
        for Delivery { stamp, record } in batch {
            // A new connection begins with what is printed but not yet stored.
            if stamp.sequence < self.progress.next() {
                continue;
            }
            if stamp.sequence > self.progress.next() {
                self.report_discarded(stamp.sequence)?;
            }
            if let Some(record) = record {
                let at = Time(0) + stamp.at.duration_since(UNIX_EPOCH).unwrap_or_default();
                self.take_record(&record, stamp.sequence, at)?;
            }
            self.progress.pass(stamp.sequence, Some(stamp.at));
        }
        self.progress.checkpoint();
        Ok(())
    }

    fn take_record(&mut self, record: &Received, sequence: u64, at: Time) -> Result<()> {
        let name = self.adopter.name_of(&record.host);
        let adopted = match &record.payload {
            Some(payload) => self.adopter.adopt(&record.host, record.content, payload),
            None => {
                let text =
                    "A large record is missing, since the broker no longer has all its parts.";
                return self.report_from(name, text, sequence);
            }
        };
        match adopted {
            Ok(adopted) => {
                self.hosts.hear_record(&name, at);
                self.print_adopted(adopted, record.content, &name, sequence)
            }
            Err(Unfit::Stray) => Ok(()),
            Err(Unfit::Malformed) if !self.unreadable.insert(name.clone()) => {
                warn!("record {sequence}, from {name}, cannot be read: skipped");
                Ok(())
            }
            Err(Unfit::Malformed) => {
                let text = "A record from this host cannot be read, and was skipped. The log has any \
                            more of them. If the host has a newer oc, upgrade the collector.";
                self.report_from(name, text, sequence)
            }
        }
    }

    fn report_from(&mut self, host: String, text: &str, sequence: u64) -> Result<()> {
        let notice = Notice {
            host: Some(host.into()),
            ..ringing_notice("A record was lost", text)
        };
        self.print_in_place_of(sequence, notice)
    }

    fn print_adopted(
        &mut self,
        adopted: Adopted,
        content: Content,
        host: &str,
        sequence: u64,
    ) -> Result<()> {
        let Adopted { mut fields, thread } = adopted;
        if let Some(Value::String(answers)) = fields.get_mut("answers") {
            *answers = match self.router.signer.asker_of(host, answers) {
                Asker::Us(id) => {
                    self.router.note_answer(answers);
                    id.to_owned()
                }
                Asker::TheHost => format!("host/{host}/{answers}"),
                Asker::Another => return Ok(()),
            };
        }
        let lane = Lane::of_thread(&thread);
        let Some(ack) = self.progress.ack(lane, sequence, &mut self.state)? else {
            return Ok(());
        };
        if content == Content::Approval {
            // An approval never has acks.
            self.print(&fields)?;
            return self.mark(vec![ack]);
        }
        if content == Content::Alert {
            self.logs.add_alert(&Alert::deserialize(&fields)?);
        }
        fields.insert("ack".into(), vec![ack].into());
        self.print(&fields)
    }

    fn take_tick(&mut self) -> Result<ControlFlow<()>> {
        // The reader needs a moment to tell the broker, so we end one tick after all is stored.
        let was_all_stored = self.progress.is_all_stored();
        self.note_what_is_stored()?;
        if self.troubles.has_broker() {
            self.hosts.listen(self.tick);
            let failures = self.router.wait(self.tick, &self.hosts);
            self.report(failures)?;
        }
        self.judge_hosts()?;
        if self.args.keepalive && Instant::now() >= self.next_keepalive {
            self.next_keepalive = Instant::now() + self.keepalive;
            let write = self.state.prepare(&slots::nats::ALIVE, &Time::now())?;
            self.mark(vec![write.encode()])?;
        }
        let is_done = |ended_at: Instant| was_all_stored || ended_at.elapsed() > TIME_TO_STORE;
        let has_sent_all = self.early_commands.is_none() && self.router.has_sent_all();
        if self.ended_at.is_some_and(is_done) && has_sent_all {
            return Ok(ControlFlow::Break(()));
        }
        Ok(ControlFlow::Continue(()))
    }

    fn note_what_is_stored(&mut self) -> Result<()> {
        if let Some(place) = self.progress.advance(&mut self.state)? {
            // A power cut must not undo what the broker has been told.
            self.ledger.sync()?;
            self.stored_place.send_replace(Some(place));
        }
        let acks = self.progress.acks_to_repeat(&mut self.state)?;
        self.mark(acks)
    }

    fn judge_hosts(&mut self) -> Result<()> {
        let retired = self
            .ledger
            .recall(&StateOwner::Fleet, &slots::fleet::RETIRED)?;
        self.hosts.forget(&retired.unwrap_or_default());
        if std::mem::take(&mut self.hosts.has_news) || Instant::now() >= self.next_save {
            self.next_save = Instant::now() + self.keepalive * KEEPALIVES_BETWEEN_SAVES;
            self.state.save(&slots::nats::HOSTS, self.hosts.known())?;
        }
        for alert in self
            .troubles
            .judge(&self.hosts, self.tick, &mut self.state)?
        {
            self.logs.add_alert(&alert);
            self.print(&alert)?;
        }
        Ok(())
    }
}

fn ringing_notice(title: &str, text: impl Into<String>) -> Notice {
    Notice {
        failed: true,
        ..Notice::new(title, text)
    }
}
