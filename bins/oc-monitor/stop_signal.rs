//! The signals that ask the monitor to stop.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::Sender;

use anyhow::Result;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::presence;

pub struct StopSignal(Arc<AtomicBool>);

impl StopSignal {
    /// `wake` gets a message when the first signal comes.
    pub fn listen(wake: Sender<()>, state_dir: PathBuf) -> Result<StopSignal> {
        let mut signals = Signals::new([SIGTERM, SIGINT, SIGHUP])?;
        let has_come = Arc::new(AtomicBool::new(false));
        let signal = StopSignal(has_come.clone());
        std::thread::spawn(move || {
            signals.forever().next();
            has_come.store(true, Ordering::Relaxed);
            // The stop was asked for, even if we are killed before it is complete.
            presence::clear(&state_dir);
            wake.send(()).ok();
            // A second signal is from somebody who will not wait.
            signals.forever().next();
            std::process::exit(0);
        });
        Ok(signal)
    }

    pub fn has_come(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}
