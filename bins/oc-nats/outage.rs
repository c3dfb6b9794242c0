//! Waiting for a broker that cannot be used, and saying so once.

use std::path::PathBuf;
use std::time::Duration;

use oc::config::settings::Settings;
use oc::ledger::Ledger;
use oc::sys::time;
use oc::warn;

use crate::broker::Fault;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);

pub struct Outage {
    state_dir: PathBuf,
    /// The feed for which `oc-monitor status` may ask.
    feed_name: Option<String>,
    failures: u32,
    last_complaint: Option<String>,
    random: fastrand::Rng,
}

impl Outage {
    pub fn new(settings: &Settings, feed_name: Option<&str>) -> Outage {
        let outage = Outage {
            state_dir: settings.state_dir(),
            feed_name: feed_name.map(str::to_owned),
            failures: 0,
            last_complaint: None,
            random: fastrand::Rng::new(),
        };
        // An earlier run may have ended in one.
        outage.save();
        outage
    }

    /// Takes in a failure, and returns how long to wait before the next try.
    pub fn note(&mut self, fault: &Fault) -> Duration {
        let complaint = fault.to_string();
        if self.last_complaint.as_ref() != Some(&complaint) {
            warn!("{complaint}; trying again");
            self.last_complaint = Some(complaint);
            self.save();
        }
        self.failures = self.failures.saturating_add(1);
        time::backoff(self.failures, FIRST_PAUSE, LONGEST_PAUSE, &mut self.random)
    }

    /// Takes in a success.
    pub fn end(&mut self) {
        self.failures = 0;
        if self.last_complaint.take().is_some() {
            warn!("the broker answers again");
            self.save();
        }
    }

    /// A ledger that cannot be written is reported where the feed needs it.
    fn save(&self) {
        if let Some(name) = &self.feed_name
            && let Ok(ledger) = Ledger::open(&self.state_dir)
        {
            let why = self.last_complaint.clone();
            ledger.set_broker_outage(name, why).ok();
        }
    }
}
