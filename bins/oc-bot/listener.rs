//! The loop that polls Telegram. Whatever goes wrong, it says so in an alert and tries again.

use std::collections::HashSet;
use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Error, Result, bail};
use oc::config::fleet::Role;
use oc::config::host;
use oc::config::settings::Settings;
use oc::ledger::outbox::{ChatAddress, ChatStore};
use oc::ledger::{Ledger, Lock, LockName, StateOwner, slots};
use oc::openclaw::{self, discover::secrets};
use oc::outbox::sink::{ErrorCause, Failure, Transient};
use oc::sys::cli;
use oc::sys::time::Time;
use oc::telegram::Telegram;
use oc::telegram::api::Http;
use oc::telegram::config::{Bot, Chat};
use oc::telegram::owners::Owners;
use oc::warn;
use oc::wire::relay::Feed;
use oc::wire::verdict::{RaisedAlerts, Verdict};
use oc::wire::{Alert, Level};

use crate::intake::Intake;
use crate::poll_health::{PollFailure, PollHealth};
use crate::side_calls::SideCalls;

const RULE: &str = "bot";
/// A server that answers an empty poll at once is not asked more often than this.
const SHORTEST_EMPTY_POLL: Duration = Duration::from_millis(200);

pub struct Listener {
    settings: Settings,
    feed: Arc<Feed>,
    connection: Option<Connection>,
    poll_health: PollHealth,
    raised: RaisedAlerts,
}

/// What listening needs, once it has all been found.
struct Connection {
    telegram: Telegram,
    intake: Intake,
    lock: Lock,
    /// It confirms the updates that have been dealt with, and is dropped once it has. Ids can go
    /// down after a quiet week, and an old offset would then skip orders.
    offset: Option<i64>,
}

/// Telegram gives each update to one listener, so listening would take messages from OpenClaw.
pub fn refuse_openclaws_bot(settings: &Settings) -> Result<()> {
    let bot = Bot::load(settings)?;
    // A bot token that only OpenClaw can read is most likely another. If not, the clash is reported.
    if secrets::holds_token(settings, &bot.token).unwrap_or(false) {
        bail!(
            "BOT_TOKEN is OpenClaw's own bot, and listening would take its messages: \
             make a bot for oc with @BotFather and run `oc-monitor setup`, or unset OWNERS"
        );
    }
    Ok(())
}

/// The right to be the one listener to this bot on this machine.
pub fn take_lock(settings: &Settings, bot: &Bot, advice: &str) -> Result<Lock> {
    let name = LockName::Of(StateOwner::Bot(bot.id().to_owned()));
    Lock::take(&settings.state_dir(), &name, "the bot", advice)
}

/// A pipeline of the user's needs only a broker. `setup --fleet off` leaves its address saved.
fn is_in_fleet(settings: &Settings) -> bool {
    let has_left =
        settings.get("OC_FLEET").is_some() && matches!(Role::load(settings), Ok(Role::Off));
    settings.get("NATS_URL").is_some() && !has_left
}

impl Listener {
    pub fn new(settings: Settings, feed: Arc<Feed>) -> Listener {
        Listener {
            settings,
            feed,
            connection: None,
            poll_health: PollHealth::default(),
            raised: RaisedAlerts::default(),
        }
    }

    /// Returns only if the output fails.
    pub fn run(&mut self) -> Result<()> {
        let mut random = fastrand::Rng::new();
        let mut was_deaf = self.remember(|_| ()).unwrap_or(false);
        loop {
            match self.listen_once() {
                Ok(()) => {
                    if std::mem::take(&mut was_deaf) {
                        // The last run's alert gets its end. Had the trouble lasted, it would have rung again.
                        self.raised.set(RULE.to_owned(), Level::Critical);
                    }
                    let verdict = self.poll_health.heard(Time::now());
                    self.report(verdict)?;
                }
                Err(error) if cli::is_closed_pipe(&error) => return Err(error),
                Err(error) => {
                    let why = self.diagnose(error);
                    let verdict = self.poll_health.failed(&why, Time::now());
                    self.report(verdict)?;
                    sleep(self.poll_health.pause(&why, &mut random));
                }
            }
        }
    }

    /// One poll. An update that fails is not confirmed, so it comes again.
    fn listen_once(&mut self) -> Result<()> {
        let connection = match &mut self.connection {
            Some(connection) => connection,
            None => self.connection.insert(self.connect()?),
        };
        connection.lock.check_in_place()?;
        let began = Instant::now();
        let updates = connection.telegram.poll(connection.offset)?;
        connection.offset = None;
        if updates.is_empty() {
            sleep(SHORTEST_EMPTY_POLL.saturating_sub(began.elapsed()));
        }
        for update in updates {
            if let Some(deed) = &update.deed {
                connection.intake.take(deed, Time::now())?;
            }
            connection.offset = Some(update.next_offset);
        }
        Ok(())
    }

    fn connect(&self) -> Result<Connection> {
        let settings = &self.settings;
        let owners = Owners::load(settings)?;
        let bot = Bot::load(settings)?;
        let chat = Chat::load(settings)?;
        refuse_openclaws_bot(settings)?;
        let lock = take_lock(settings, &bot, "only one oc-bot can listen to it")?;
        let address = ChatAddress {
            bot: bot.id().to_owned(),
            chat: chat.id,
            topic: chat.topic,
        };
        let store = ChatStore::open(Ledger::open(&settings.state_dir())?, &address)?;
        let bot_id = bot.id().parse()?;
        let telegram = Telegram::new(Http::for_listening(bot));
        let intake = Intake {
            state_dir: settings.state_dir(),
            this_host: host::name(&self.settings),
            is_in_fleet: is_in_fleet(settings),
            bot_id,
            bot_username: telegram.bot_username()?,
            masker: openclaw::masker(settings, &[])?,
            side_calls: SideCalls::start(telegram.clone(), store.current_name()?, owners.clone()),
            owners,
            feed: self.feed.clone(),
            strangers: HashSet::new(),
            store,
        };
        intake.repeat_unanswered(Time::now())?;
        Ok(Connection {
            telegram,
            intake,
            lock,
            offset: None,
        })
    }

    /// After a failure of our own, such as a lost ledger, everything is opened anew.
    fn diagnose(&mut self, error: Error) -> PollFailure {
        match error.downcast::<Failure>() {
            Ok(Failure::NeedsOperator {
                advice,
                cause: ErrorCause::OtherListener,
            }) => PollFailure::Clash(format!("{advice}: stop that, or give oc a bot of its own")),
            Ok(Failure::Transient(Transient::RateLimited(pause))) => PollFailure::Paused(pause),
            Ok(Failure::Transient(why)) => {
                PollFailure::Outage(format!("no answer from Telegram ({why})"))
            }
            Ok(failure) => PollFailure::NeedsOperator(failure.to_string()),
            Err(error) => {
                self.connection = None;
                PollFailure::NeedsOperator(format!("{error:#}"))
            }
        }
    }

    fn report(&mut self, verdict: Verdict) -> Result<()> {
        let blank_alert = || Alert {
            rule: RULE.to_owned(),
            ts: Some(Time::now()),
            host: Some(host::name(&self.settings).into()),
            ..Alert::default()
        };
        let change = self.raised.update(RULE.to_owned(), verdict, blank_alert);
        let Some(alert) = change.and_then(|change| change.alert) else {
            return Ok(());
        };
        warn!("{}", alert.text);
        self.feed.print(&alert)?;
        // Without this, the alert would only lack its end after a restart.
        self.remember(|is_deaf| *is_deaf = alert.level > Level::Resolved)
            .ok();
        Ok(())
    }

    /// Changes what the ledger says of the last alert, and returns that.
    fn remember(&self, change: impl FnOnce(&mut bool)) -> Result<bool> {
        let owner = StateOwner::Bot(Bot::load(&self.settings)?.id().to_owned());
        let ledger = Ledger::open(&self.settings.state_dir())?;
        ledger.amend(&owner, &slots::bot::IS_DEAF, |is_deaf| {
            change(is_deaf);
            *is_deaf
        })
    }
}
