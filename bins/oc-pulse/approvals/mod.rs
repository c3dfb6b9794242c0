//! Telling of the commands that wait for a person's approval, and of how each wait ends.
//!
//! This has a connection of its own, because it needs the right to do everything. If the gateway
//! does not grant that, the watch over its health goes on with the right to read.

mod book;

use std::convert::Infallible;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;
use oc::config::settings::Settings;
use oc::openclaw::gateway::approvals::{APPROVAL_TOPICS, ApprovalNews, Ending};
use oc::openclaw::gateway::client::{
    Backoff, Connection, Endpoint, Fault, GatewayError, Received, Scope,
};
use oc::sys::time::Time;
use oc::warn;
use oc::wire::Approval;

pub use book::{Book, Entry, Stage};

use crate::observer::STEADY_AFTER;
use crate::reporter::Reporter;

/// How often an open request is checked for its expiry.
const TICK: Duration = Duration::from_secs(1);
/// 2026.7 may drop an event without a trace, so the open requests are also listed this often.
const LIST_INTERVAL: Duration = Duration::from_secs(30);

pub struct ApprovalWatch {
    book: Book,
    reporter: Arc<Mutex<Reporter>>,
    backoff: Backoff,
    last_complaint: Option<String>,
}

impl ApprovalWatch {
    pub fn new(book: Book, reporter: Arc<Mutex<Reporter>>) -> ApprovalWatch {
        ApprovalWatch {
            book,
            reporter,
            backoff: Backoff::default(),
            last_complaint: None,
        }
    }

    /// Runs until the output cannot be written.
    pub fn run(mut self) -> Result<Infallible> {
        loop {
            let fault = self.approach()?;
            let next_login = Instant::now() + self.backoff.after(fault);
            while let Some(wait) = next_login.checked_duration_since(Instant::now()) {
                // With no gateway to ask, the clock has the last word.
                for id in self.book.expired_at(Time::now()) {
                    self.close(&id, Ending::EXPIRED)?;
                }
                sleep(self.until_next_look(wait));
            }
        }
    }

    /// How much of a wait may pass without a look at the clock.
    fn until_next_look(&self, wait: Duration) -> Duration {
        if self.book.has_open() {
            wait.min(TICK)
        } else {
            wait
        }
    }

    /// Watches for as long as a connection lasts. Returns why it ended, or could not be made.
    fn approach(&mut self) -> Result<Fault> {
        // The observer tells of a gateway that cannot be found.
        let Ok(Some(endpoint)) = Settings::load().and_then(|settings| Endpoint::find(&settings))
        else {
            return Ok(Fault::Absent);
        };
        let began = Instant::now();
        let Err(error) = self.watch(&endpoint);
        let error: GatewayError = error.downcast()?;
        if error.fault() == Fault::Absent && began.elapsed() >= STEADY_AFTER {
            self.backoff.reset();
        }
        let complaint = format!(
            "approvals are not watched: the gateway at {}: {error}",
            endpoint.address
        );
        if error.fault() != Fault::Absent && self.last_complaint.as_ref() != Some(&complaint) {
            warn!("{complaint}");
            self.last_complaint = Some(complaint);
        }
        Ok(error.fault())
    }

    fn watch(&mut self, endpoint: &Endpoint) -> Result<Infallible> {
        let connection = Connection::open(endpoint, Scope::Approvals, &APPROVAL_TOPICS)?;
        let mut list_due = Instant::now();
        loop {
            if Instant::now() >= list_due {
                self.catch_up(&connection)?;
                list_due = Instant::now() + LIST_INTERVAL;
            }
            let until_listing = list_due.saturating_duration_since(Instant::now());
            match connection.receive(self.until_next_look(until_listing))? {
                Received::Event(event) => self.note(ApprovalNews::of(&event))?,
                Received::Gap => list_due = Instant::now(),
                // 2026.7 announces no expiry. The gateway is asked, since its clock may not be ours.
                Received::Nothing if !self.book.expired_at(Time::now()).is_empty() => {
                    list_due = Instant::now();
                }
                Received::Nothing => {}
            }
        }
    }

    fn catch_up(&mut self, connection: &Connection) -> Result<()> {
        let listing = connection.open_approvals()?;
        let missing = self.book.missing_from(&listing);
        // An event that came meanwhile knows who answered, as no later question does.
        while let Received::Event(event) = connection.receive(Duration::ZERO)? {
            self.note(ApprovalNews::of(&event))?;
        }
        for id in missing {
            if let Some(ending) = connection.approval_ending(&id)? {
                self.close(&id, ending)?;
            }
        }
        for request in listing {
            self.note(Some(ApprovalNews::Requested(request)))?;
        }
        Ok(())
    }

    fn note(&mut self, news: Option<ApprovalNews>) -> Result<()> {
        match news {
            Some(ApprovalNews::Requested(request)) => {
                let opened = self.book.note_open(request, Time::now());
                self.report(opened)
            }
            Some(ApprovalNews::Ended { id, ending }) => self.close(&id, ending),
            None => Ok(()),
        }
    }

    fn close(&mut self, id: &str, ending: Ending) -> Result<()> {
        let closed = self.book.note_end(id, ending, Time::now());
        self.report(closed)
    }

    fn report(&self, change: Option<Approval>) -> Result<()> {
        let Some(approval) = change else {
            return Ok(());
        };
        let mut reporter = self.reporter.lock().unwrap_or_else(PoisonError::into_inner);
        reporter.report_approval(&approval)
    }
}
