//! A connection that has logged in: calls, and events.

use std::collections::HashMap;
use std::io::Write;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::worker::{Call, Caller, Shared, Worker};
use super::{Endpoint, GatewayError, Hello, Received, Scope, Topic, frame, login};

/// Several threads may call at once, and each gets its own reply. Dropping it disconnects.
pub struct Connection {
    hello: Hello,
    shared: Arc<Shared>,
    calls: Sender<Call>,
    wake: UnixStream,
    next_id: AtomicU64,
}

impl Connection {
    /// Connects and logs in. Events of other topics than these are dropped as they arrive.
    pub fn open(
        endpoint: &Endpoint,
        scope: Scope,
        topics: &[Topic],
    ) -> Result<Connection, GatewayError> {
        let logged_in = login::log_in(endpoint, scope)?;
        logged_in.socket.tcp.set_nonblocking(true)?;
        let (wake, woken) = UnixStream::pair()?;
        wake.set_nonblocking(true)?;
        woken.set_nonblocking(true)?;
        let (calls, called) = mpsc::channel();
        let shared = Arc::new(Shared::default());
        let worker = Worker {
            socket: logged_in.socket,
            topics: topics.to_vec(),
            shared: shared.clone(),
            calls: called,
            wake: woken,
            callers: HashMap::new(),
            last_heard: Instant::now(),
        };
        std::thread::Builder::new().spawn(|| worker.run())?;
        Ok(Connection {
            hello: logged_in.hello,
            shared,
            calls,
            wake,
            next_id: AtomicU64::new(1),
        })
    }

    pub fn hello(&self) -> &Hello {
        &self.hello
    }

    pub fn is_open(&self) -> bool {
        self.shared.events.end().is_none()
    }

    /// Has the connection's thread call `listener` after each event and at the end. It must not block.
    pub fn on_event(&self, listener: impl Fn() + Send + Sync + 'static) {
        self.shared
            .events
            .listener
            .get_or_init(|| Box::new(listener));
    }

    /// Waits for the next event. An error means that the connection has ended.
    pub fn receive(&self, timeout: Duration) -> Result<Received, GatewayError> {
        self.shared.events.pop(timeout)
    }

    /// Calls a method and waits for its reply.
    ///
    /// After a timeout the gateway may still carry the call out. The error is then
    /// [`Silent`](GatewayError::Silent) if nothing at all has come meanwhile.
    pub(in crate::openclaw) fn call<T: DeserializeOwned>(
        &self,
        method: &'static str,
        params: &Value,
        timeout: Duration,
    ) -> Result<T, GatewayError> {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed).to_string();
        let (reply_to, reply) = mpsc::channel();
        let call = Call {
            request: frame::request(&id, method, params),
            id,
            caller: Caller {
                reply_to,
                waits_until: Instant::now() + timeout,
            },
        };
        let frames_before = self.frames_heard();
        self.calls.send(call).map_err(|_| self.why_ended())?;
        // This fails only if the worker has wake-ups waiting already, or has ended.
        (&self.wake).write_all(&[0]).ok();

        match reply.recv_timeout(timeout) {
            Ok(Ok(payload)) => frame::decode(payload.get()),
            Ok(Err(refusal)) => Err(GatewayError::CallRefused {
                method,
                code: refusal.code,
                message: login::quote(&refusal.message),
            }),
            Err(RecvTimeoutError::Disconnected) if !self.is_open() => Err(self.why_ended()),
            Err(_) if self.frames_heard() == frames_before => Err(GatewayError::Silent(timeout)),
            Err(_) => Err(GatewayError::CallTimedOut {
                method,
                waited: timeout,
            }),
        }
    }

    fn frames_heard(&self) -> u64 {
        self.shared.frames_heard.load(Ordering::Relaxed)
    }

    fn why_ended(&self) -> GatewayError {
        self.shared.events.end().unwrap_or(GatewayError::Closed)
    }
}
