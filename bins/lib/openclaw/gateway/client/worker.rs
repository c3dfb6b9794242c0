//! The thread that owns a connection's socket.
//!
//! 2026.9 drops a client that does not answer its pings, so this thread waits for nothing but the
//! socket. A TLS stream cannot be split between threads, so it also writes the requests.

use std::collections::HashMap;
use std::io::Read;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{Receiver, Sender};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::GatewayError;
use super::events::{Event, EventQueue, Topic};
use super::frame::{Answer, Frame};
use super::socket::{Flushed, Incoming, Socket};

/// The gateway sends a ping every 25 s and a tick every 30 s, so this is two of each missed.
const DEAD_AFTER: Duration = Duration::from_secs(65);
/// After this many frames in a row, requests get their turn.
const FRAMES_PER_TURN: usize = 64;

pub(super) struct Call {
    pub(super) id: String,
    pub(super) request: String,
    pub(super) caller: Caller,
}

pub(super) struct Caller {
    pub(super) reply_to: Sender<Answer>,
    pub(super) waits_until: Instant,
}

/// What the thread shares with its connection.
#[derive(Default)]
pub(super) struct Shared {
    pub(super) events: EventQueue,
    pub(super) frames_heard: AtomicU64,
}

pub(super) struct Worker {
    pub(super) socket: Socket,
    pub(super) topics: Vec<Topic>,
    pub(super) shared: Arc<Shared>,
    pub(super) calls: Receiver<Call>,
    /// It becomes readable when there is a call, and ends when the connection is dropped.
    pub(super) wake: UnixStream,
    pub(super) callers: HashMap<String, Caller>,
    pub(super) last_heard: Instant,
}

impl Worker {
    pub(super) fn run(mut self) {
        let why = loop {
            if let Err(why) = self.turn() {
                break why;
            }
        };
        // The callers look for the reason as soon as they are dropped, so it is stored first.
        self.shared.events.finish(why);
        self.socket.close();
    }

    fn turn(&mut self) -> Result<(), GatewayError> {
        self.take_calls()?;
        for _ in 0..FRAMES_PER_TURN {
            match self.socket.read()? {
                Incoming::Frame(frame) => self.deliver(frame),
                Incoming::SignOfLife => self.note_heard(),
                Incoming::Nothing => return self.flush_and_wait(),
            }
        }
        self.socket.flush()?;
        Ok(())
    }

    fn take_calls(&mut self) -> Result<(), GatewayError> {
        let is_dropped = matches!(self.wake.read(&mut [0; 64]), Ok(0));
        if is_dropped {
            return Err(GatewayError::Closed);
        }
        let now = Instant::now();
        self.callers.retain(|_, caller| caller.waits_until > now);
        while let Ok(call) = self.calls.try_recv() {
            self.callers.insert(call.id, call.caller);
            self.socket.queue(call.request)?;
        }
        Ok(())
    }

    fn note_heard(&mut self) {
        self.last_heard = Instant::now();
        self.shared.frames_heard.fetch_add(1, Ordering::Relaxed);
    }

    fn deliver(&mut self, frame: Frame) {
        self.note_heard();
        match frame {
            Frame::Reply { id, answer } => {
                if let Some(caller) = self.callers.remove(&id) {
                    // The caller may have just given up.
                    caller.reply_to.send(answer).ok();
                }
            }
            Frame::Event { name, payload } => {
                if let Some(&topic) = self.topics.iter().find(|topic| topic.0 == name) {
                    self.shared.events.push(Event { topic, payload });
                }
            }
            Frame::Unknown => {}
        }
    }

    fn flush_and_wait(&mut self) -> Result<(), GatewayError> {
        let Some(patience) = DEAD_AFTER.checked_sub(self.last_heard.elapsed()) else {
            return Err(GatewayError::Silent(DEAD_AFTER));
        };
        let wanted = match self.socket.flush()? {
            Flushed::All => PollFlags::IN,
            Flushed::Part => PollFlags::IN | PollFlags::OUT,
        };
        let mut watched = [
            PollFd::new(&self.socket.tcp, wanted),
            PollFd::new(&self.wake, PollFlags::IN),
        ];
        match poll(&mut watched, Timespec::try_from(patience).ok().as_ref()) {
            Ok(_) | Err(rustix::io::Errno::INTR) => Ok(()),
            Err(errno) => Err(std::io::Error::from(errno).into()),
        }
    }
}
