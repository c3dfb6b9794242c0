//! What is asked of the gateway over one connection, and when.
//!
//! A job's run is announced by an event. Channels and quotas have no events, so they are asked after.

use std::collections::HashSet;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use oc::openclaw::gateway::client::{Connection, GatewayError, Received};
use oc::openclaw::gateway::status::{ChannelState, News};

use super::{Agenda, Outlet};
use crate::observation::Observation;

/// The time between two looks at a channel whose grace is running out.
const CLOSE_WATCH: Duration = Duration::from_secs(2);
/// A burst of events about jobs leads to one listing.
const RELIST_DELAY: Duration = Duration::from_secs(1);
/// Each look at the quotas makes the gateway call every provider.
const QUOTA_INTERVAL: Duration = Duration::from_secs(10 * 60);

#[derive(Clone, Copy, PartialEq)]
enum History {
    /// Events have brought every run since it was last read.
    Read,
    Unread,
}

pub struct Visit<'a> {
    connection: Arc<Connection>,
    outlet: &'a Outlet,
    agenda: &'a mut Agenda,
    channels_due: Instant,
    jobs_due: Instant,
    history: History,
    unwell_channels: HashSet<String>,
    close_watch_until: Instant,
}

impl<'a> Visit<'a> {
    pub fn new(connection: Connection, outlet: &'a Outlet, agenda: &'a mut Agenda) -> Visit<'a> {
        let now = Instant::now();
        Visit {
            connection: Arc::new(connection),
            outlet,
            agenda,
            channels_due: now,
            jobs_due: now,
            history: History::Unread,
            unwell_channels: HashSet::new(),
            close_watch_until: now,
        }
    }

    /// Returns why the connection ended.
    pub fn run(mut self) -> GatewayError {
        let hello = self.connection.hello().clone();
        self.outlet.tell(Observation::LoggedIn(hello));
        let mut outcome = self.ask_what_is_due();
        if outcome.is_ok() {
            self.outlet.tell(Observation::Watching);
        }
        loop {
            if let Err(error) = outcome {
                // A call can fail while the gateway's farewell still waits to be read.
                while let Ok(received @ Received::Event(_)) =
                    self.connection.receive(Duration::ZERO)
                {
                    self.note(received);
                }
                return error;
            }
            outcome = self.listen().and_then(|()| self.ask_what_is_due());
        }
    }

    fn listen(&mut self) -> Result<(), GatewayError> {
        let next_due = self.channels_due.min(self.jobs_due);
        let wait = next_due.saturating_duration_since(Instant::now());
        let received = self.connection.receive(wait)?;
        self.note(received);
        Ok(())
    }

    fn note(&mut self, received: Received) {
        match received {
            Received::Nothing => return,
            Received::Gap => self.history = History::Unread,
            Received::Event(event) => match News::of(&event) {
                Ok(News::Shutdown(how)) => return self.outlet.tell(Observation::ShuttingDown(how)),
                Ok(News::RunFinished(run)) => self.outlet.tell(Observation::Run(run)),
                Ok(News::JobsChanged) => {}
                Err(error) => self.outlet.complain_once(format!("the gateway: {error}")),
            },
        }
        self.jobs_due = self.jobs_due.min(Instant::now() + RELIST_DELAY);
    }

    fn ask_what_is_due(&mut self) -> Result<(), GatewayError> {
        if Instant::now() >= self.channels_due {
            self.ask_for_channels()?;
        }
        if Instant::now() >= self.jobs_due {
            self.ask_for_jobs()?;
        }
        if self
            .agenda
            .quota_due
            .is_some_and(|due| Instant::now() >= due)
        {
            self.agenda.quota_due = Some(Instant::now() + QUOTA_INTERVAL);
            let connection = self.connection.clone();
            let outlet = self.outlet.clone();
            // A provider may take a minute, and the other looks must go on meanwhile.
            thread::spawn(move || ask_for_quotas(&connection, &outlet));
        }
        Ok(())
    }

    /// An answer, or `None` if this one call failed and the connection is still of use.
    fn answer<T>(&self, answer: Result<T, GatewayError>) -> Result<Option<T>, GatewayError> {
        let answer = match answer {
            Ok(answer) => Some(answer),
            // After a sleep or a change of network, a socket can be dead and not know it.
            Err(error @ GatewayError::Silent(_)) => return Err(error),
            Err(error) if !self.connection.is_open() => return Err(error),
            Err(error) => {
                self.outlet.complain_once(format!("the gateway: {error}"));
                None
            }
        };
        self.outlet.tell(Observation::Heard);
        Ok(answer)
    }

    fn ask_for_channels(&mut self) -> Result<(), GatewayError> {
        if let Some(channels) = self.answer(self.connection.channels())? {
            let unwell: HashSet<String> = channels
                .iter()
                .filter(|channel| channel.state != ChannelState::Running)
                .map(|channel| channel.name.clone())
                .collect();
            if !unwell.is_subset(&self.unwell_channels) {
                self.close_watch_until = Instant::now() + self.agenda.grace + CLOSE_WATCH;
            }
            self.unwell_channels = unwell;
            self.outlet.tell(Observation::Channels(channels));
        }
        let now = Instant::now();
        let is_close_watch = now < self.close_watch_until && !self.unwell_channels.is_empty();
        self.channels_due = if is_close_watch {
            now + CLOSE_WATCH.min(self.agenda.interval)
        } else {
            now + self.agenda.interval
        };
        Ok(())
    }

    fn ask_for_jobs(&mut self) -> Result<(), GatewayError> {
        let mut bad_runs = None;
        if self.history == History::Unread {
            bad_runs = self.answer(self.connection.bad_runs())?;
        }
        // The listing comes second, so that it knows of every run that mended one of those.
        if let Some(jobs) = self.answer(self.connection.jobs())? {
            if bad_runs.is_some() {
                self.history = History::Read;
            }
            let bad_runs = bad_runs.unwrap_or_default();
            self.outlet.tell(Observation::Jobs { jobs, bad_runs });
        }
        self.jobs_due = Instant::now() + 2 * self.agenda.interval;
        Ok(())
    }
}

fn ask_for_quotas(connection: &Connection, outlet: &Outlet) {
    if !connection.hello().can_be_asked_for_quotas() {
        return;
    }
    let usage = connection.usage().map(Observation::Usage);
    let logins = connection.logins().map(Observation::Logins);
    for answer in [usage, logins] {
        match answer {
            Ok(observation) => outlet.tell(observation),
            Err(error) if connection.is_open() => {
                outlet.complain_once(format!("the gateway: {error}"));
            }
            // The end of the connection is noticed elsewhere.
            Err(_) => {}
        }
    }
}
