//! Printing receipts from a thread of their own, so that a reader who hangs does not stop the sending.
//!
//! Past a limit, receipts are left out. Their acks never are: those wait, in order, for one receipt.

use std::io::{self, Write};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, bail};

use crate::ledger::PendingAcks;
use crate::warn;
use crate::wire::Receipt;

/// This holds about 15,000 receipts.
const QUEUE_BYTES: usize = 1 << 20;
/// A reader who leaves the queue full for this long is not waited for.
const PATIENCE: Duration = Duration::from_secs(1);
/// Only the acks of oc programs can be thinned out, so at this many of any others the input has to wait.
const MOST_ACKS: usize = 100_000;

/// What happens to a receipt that finds the queue full.
#[derive(Default, PartialEq)]
enum WhenFull {
    #[default]
    Wait,
    /// The reader has been waited for once, in vain.
    LeaveOut,
}

/// What the printing thread is doing.
#[derive(Default, PartialEq)]
enum Printer {
    #[default]
    Idle,
    Writing,
    Failed(io::ErrorKind),
}

#[derive(Default)]
struct Queue {
    lines: Vec<u8>,
    /// The acks of the receipts that were left out. They all come after `lines`.
    late_acks: PendingAcks,
    when_full: WhenFull,
    printer: Printer,
}

impl Queue {
    fn is_empty(&self) -> bool {
        self.lines.is_empty() && self.late_acks.is_empty()
    }

    fn is_full(&self) -> bool {
        self.lines.len() >= QUEUE_BYTES
    }

    fn has_unprinted(&self) -> bool {
        self.printer == Printer::Writing || !self.is_empty()
    }

    fn append(&mut self, receipt: &Receipt) -> io::Result<()> {
        serde_json::to_writer(&mut self.lines, receipt)?;
        self.lines.write_all(b"\n")
    }

    fn leave_out(&mut self, receipt: Receipt) {
        if self.when_full == WhenFull::Wait {
            warn!("nothing reads the receipts: leaving them out, but for their acks");
            self.when_full = WhenFull::LeaveOut;
        }
        self.late_acks.add(receipt.ack);
    }

    /// Empties the queue, and returns what is to be written.
    fn take_lines(&mut self) -> io::Result<Vec<u8>> {
        let late_acks = self.late_acks.take();
        if !late_acks.is_empty() {
            self.append(&Receipt {
                ack: late_acks,
                ..Receipt::default()
            })?;
        }
        self.when_full = WhenFull::Wait;
        Ok(std::mem::take(&mut self.lines))
    }

    fn check_printer(&self) -> Result<()> {
        match self.printer {
            Printer::Failed(kind) => Err(io::Error::from(kind)).context("cannot print a receipt"),
            Printer::Idle | Printer::Writing => Ok(()),
        }
    }
}

#[derive(Default)]
pub struct Receipts {
    queue: Mutex<Queue>,
    changed: Condvar,
}

impl Receipts {
    pub fn start(out: impl Write + Send + 'static) -> Arc<Receipts> {
        let receipts = Arc::new(Receipts::default());
        let printing = receipts.clone();
        std::thread::spawn(move || {
            if let Err(error) = printing.write_for_ever(out) {
                printing.lock().printer = Printer::Failed(error.kind());
                printing.changed.notify_all();
            }
        });
        receipts
    }

    pub fn print(&self, receipts: impl IntoIterator<Item = Receipt>) -> Result<()> {
        let must_wait = |queue: &Queue| queue.is_full() && queue.when_full == WhenFull::Wait;
        for receipt in receipts {
            let mut queue = self.wait_while(PATIENCE, must_wait);
            queue.check_printer()?;
            if queue.is_full() {
                queue.leave_out(receipt);
            } else {
                queue.append(&receipt)?;
            }
            self.changed.notify_all();
        }
        Ok(())
    }

    /// Waits until there is room for more acks.
    pub fn wait_for_room(&self) {
        drop(self.wait_while(Duration::MAX, |queue| queue.late_acks.len() > MOST_ACKS));
    }

    /// Waits until all has been printed. `program` is our name, for the error.
    pub fn finish(&self, limit: Duration, program: &str) -> Result<()> {
        let queue = self.wait_while(limit, Queue::has_unprinted);
        queue.check_printer()?;
        if queue.has_unprinted() {
            bail!(
                "gave up on the receipts, since nothing reads them: look at the stage after {program}"
            );
        }
        Ok(())
    }

    fn lock(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A failure to write ends any wait.
    fn wait_while(
        &self,
        limit: Duration,
        condition: impl Fn(&Queue) -> bool,
    ) -> MutexGuard<'_, Queue> {
        let keep_waiting = |queue: &mut Queue| {
            let has_failed = matches!(queue.printer, Printer::Failed(_));
            !has_failed && condition(queue)
        };
        let (queue, _timeout) = self
            .changed
            .wait_timeout_while(self.lock(), limit, keep_waiting)
            .unwrap_or_else(PoisonError::into_inner);
        queue
    }

    fn write_for_ever(&self, mut out: impl Write) -> io::Result<()> {
        loop {
            let mut queue = self.wait_while(Duration::MAX, Queue::is_empty);
            let lines = queue.take_lines()?;
            queue.printer = Printer::Writing;
            drop(queue);
            self.changed.notify_all();

            out.write_all(&lines)?;
            out.flush()?;
            self.lock().printer = Printer::Idle;
            self.changed.notify_all();
        }
    }
}
