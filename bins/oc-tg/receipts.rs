//! Printing receipts from a thread of their own, so that a reader who hangs does not stop the sending.
//!
//! Past a limit, receipts are left out. Their acks never are: those wait, in order, for one receipt.

use std::io::{self, Write};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Result, bail};
use oc::ledger::PendingAcks;
use oc::warn;
use oc::wire::Receipt;

/// About 15,000 receipts.
const QUEUE_BYTES: usize = 1 << 20;
/// A reader who leaves the queue full for this long is not waited for.
const PATIENCE: Duration = Duration::from_secs(1);
/// Only an oc's own acks can be thinned out, so at this many of any others the input has to wait.
const MOST_ACKS: usize = 100_000;

#[derive(Default)]
struct Queue {
    lines: Vec<u8>,
    /// The acks of the receipts that were left out. They all come after `lines`.
    late_acks: PendingAcks,
    is_overflowing: bool,
    is_writing: bool,
    failure: Option<io::ErrorKind>,
}

impl Queue {
    fn is_empty(&self) -> bool {
        self.lines.is_empty() && self.late_acks.is_empty()
    }

    fn append(&mut self, receipt: &Receipt) -> io::Result<()> {
        serde_json::to_writer(&mut self.lines, receipt)?;
        self.lines.write_all(b"\n")
    }

    fn check(&self) -> Result<()> {
        match self.failure {
            Some(kind) => {
                Err(anyhow::Error::from(io::Error::from(kind)).context("cannot print a receipt"))
            }
            None => Ok(()),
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
        let printer = receipts.clone();
        std::thread::spawn(move || {
            if let Err(error) = printer.write_for_ever(out) {
                printer.lock().failure = Some(error.kind());
                printer.changed.notify_all();
            }
        });
        receipts
    }

    pub fn print(&self, receipts: impl IntoIterator<Item = Receipt>) -> Result<()> {
        let is_full = |queue: &Queue| queue.lines.len() >= QUEUE_BYTES;
        for receipt in receipts {
            let mut queue =
                self.wait_while(PATIENCE, |queue| is_full(queue) && !queue.is_overflowing);
            queue.check()?;
            if is_full(&queue) {
                if !queue.is_overflowing {
                    warn!("nothing reads the receipts: leaving them out, but for their acks");
                }
                queue.is_overflowing = true;
                queue.late_acks.add(receipt.ack);
            } else {
                queue.append(&receipt)?;
            }
            self.changed.notify_all();
        }
        Ok(())
    }

    /// Waits until more acks can be held.
    pub fn wait_for_room(&self) {
        drop(self.wait_while(Duration::MAX, |queue| queue.late_acks.len() > MOST_ACKS));
    }

    /// Waits until all has been printed.
    pub fn finish(&self, limit: Duration) -> Result<()> {
        let is_busy = |queue: &Queue| queue.is_writing || !queue.is_empty();
        let queue = self.wait_while(limit, is_busy);
        queue.check()?;
        if is_busy(&queue) {
            bail!(
                "gave up on the receipts, since nothing reads them: look at the stage after oc-tg"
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
        let waited = self
            .changed
            .wait_timeout_while(self.lock(), limit, |queue| {
                queue.failure.is_none() && condition(queue)
            });
        waited.unwrap_or_else(PoisonError::into_inner).0
    }

    fn write_for_ever(&self, mut out: impl Write) -> io::Result<()> {
        loop {
            let mut queue = self.wait_while(Duration::MAX, Queue::is_empty);
            let ack = queue.late_acks.take();
            if !ack.is_empty() {
                queue.append(&Receipt {
                    ack,
                    ..Receipt::default()
                })?;
            }
            let lines = std::mem::take(&mut queue.lines);
            queue.is_overflowing = false;
            queue.is_writing = true;
            drop(queue);
            self.changed.notify_all();

            out.write_all(&lines)?;
            out.flush()?;
            self.lock().is_writing = false;
            self.changed.notify_all();
        }
    }
}
