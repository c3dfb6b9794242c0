//! Standard output, shared between the input that is passed on and the workers' notices.

use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};

use oc::wire::{Input, Notice, Output};

use crate::observer::Observer;
use crate::workers::Workers;

pub struct Feed {
    out: Mutex<Output>,
}

impl Feed {
    pub fn stdout() -> io::Result<Feed> {
        Ok(Feed {
            out: Mutex::new(Output::stdout()?),
        })
    }

    fn out(&self) -> MutexGuard<'_, Output> {
        self.out.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn print(&self, notice: &Notice) -> io::Result<()> {
        let mut out = self.out();
        out.put(notice)?;
        out.flush()
    }

    /// Passes the input on until it ends, and hands its commands to the workers.
    pub fn relay(&self, observer: &mut Observer, workers: &Workers) -> io::Result<()> {
        let mut input = Input::stdin();
        loop {
            // The output is held for a whole batch, so a command always comes out ahead of its answer.
            let mut out = self.out();
            while let Some(record) = input.take() {
                if record.line.is_empty() {
                    continue;
                }
                let refusal = match &*record.kind() {
                    "command" => workers.accept(&record.line),
                    _ => None,
                };
                observer.pass(&record, &mut out)?;
                if let Some(notice) = refusal {
                    out.put(&notice)?;
                }
            }
            let until_next_tick = observer.tick(&mut out)?;
            out.flush()?;
            drop(out);

            if input.ready(until_next_tick) && !input.fill()? {
                return Ok(());
            }
        }
    }

    /// Lets the notice that is being printed end, and no other begin before the exit.
    pub fn close(&self) {
        std::mem::forget(self.out());
    }
}
