//! What looks at the passing records, on the thread that passes them on. It must never wait.

use std::io;
use std::time::Duration;

use oc::sys::time::HOUR;
use oc::wire::{Output, Record};

pub struct Observer;

impl Observer {
    /// Passes one line on.
    pub fn pass(&mut self, record: &Record, out: &mut Output) -> io::Result<()> {
        out.line(&record.line)
    }

    /// Prints what is due. Returns how long it may be until the next call, if no input comes.
    pub fn tick(&mut self, _out: &mut Output) -> io::Result<Duration> {
        Ok(HOUR)
    }
}
