//! Standard output, shared between the input that is passed on and our own records.
//!
//! The input is copied byte for byte, and is parsed only until it shows an ack. Our records go
//! between its lines.

use std::fs::File;
use std::io::{self, BufRead, Read, Write};
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use memchr::memmem;
use serde::Serialize;

use super::Mark;

/// A longer line is passed on in pieces, while our own records wait for its end.
const LONGEST_HELD_LINE: usize = 1 << 20;

pub struct Feed {
    out: Mutex<File>,
    input_has_acks: AtomicBool,
}

impl Feed {
    pub fn stdout() -> io::Result<Feed> {
        Ok(Feed {
            out: Mutex::new(io::stdout().as_fd().try_clone_to_owned()?.into()),
            input_has_acks: AtomicBool::new(false),
        })
    }

    fn out(&self) -> MutexGuard<'_, File> {
        self.out.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn write(&self, lines: &[u8]) -> io::Result<()> {
        self.out().write_all(lines)
    }

    pub fn print(&self, record: &impl Serialize) -> io::Result<()> {
        let mut line = serde_json::to_vec(record)?;
        line.push(b'\n');
        self.write(&line)
    }

    /// Writes the end of the input, and lets nothing follow it before the exit.
    pub fn close(&self, unfinished_line: &[u8]) -> io::Result<()> {
        let mut out = self.out();
        out.write_all(unfinished_line)?;
        std::mem::forget(out);
        Ok(())
    }

    pub fn input_has_acks(&self) -> bool {
        self.input_has_acks.load(Ordering::Relaxed)
    }

    /// Passes on every whole line, and returns what follows the last newline.
    pub fn relay(&self, input: impl Read) -> io::Result<Vec<u8>> {
        let mut input = io::BufReader::with_capacity(64 << 10, input);
        let mut held = Vec::new();
        loop {
            let chunk = input.fill_buf()?;
            if chunk.is_empty() {
                return Ok(held);
            }
            let taken = memchr::memrchr(b'\n', chunk).map_or(chunk.len(), |newline| newline + 1);
            held.extend_from_slice(&chunk[..taken]);
            input.consume(taken);
            if held.ends_with(b"\n") {
                self.look_for_acks(&held);
                self.write(&held)?;
                held.clear();
            } else if held.len() > LONGEST_HELD_LINE {
                self.finish_long_line(&mut held, &mut input)?;
            }
        }
    }

    /// Writes `held` and the rest of its line, and leaves `held` empty.
    fn finish_long_line(&self, held: &mut Vec<u8>, input: &mut impl BufRead) -> io::Result<()> {
        let mut out = self.out();
        while !held.is_empty() {
            out.write_all(held)?;
            let has_ended = held.ends_with(b"\n");
            held.clear();
            if !has_ended {
                let mut piece = input.take(LONGEST_HELD_LINE as u64);
                piece.read_until(b'\n', held)?;
            }
        }
        Ok(())
    }

    fn look_for_acks(&self, lines: &[u8]) {
        if self.input_has_acks() || memmem::find(lines, br#""ack""#).is_none() {
            return;
        }
        let has_acks =
            |line| serde_json::from_slice(line).is_ok_and(|mark: Mark| !mark.ack.is_empty());
        if lines.split(|byte| *byte == b'\n').any(has_acks) {
            self.input_has_acks.store(true, Ordering::Relaxed);
        }
    }
}
