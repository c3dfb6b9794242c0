//! A stand-in for OpenClaw's gateway, on loopback.
//!
//! Its answers start as those that a real gateway of each release gave, which are in
//! `tests/fixtures/gateway`, without their longest lists. A test changes them through [`State`].

use std::collections::HashMap;
use std::io::{ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use aws_lc_rs::signature::{ED25519, UnparsedPublicKey};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use oc::sys::time::Time;
use serde_json::{Value, json};
use tungstenite::{Message, WebSocket};

use super::agents::Agents;
use super::{PROJECT, World};

pub const RELEASES: [&str; 2] = ["2026.9.6", "2026.7.35"];
pub const GATEWAY_TOKEN: &str = "made-up-gateway-token-0000";
pub const DEVICE_TOKEN: &str = "made-up-device-token-0002";

/// Where the gateway takes a client to be.
#[derive(Clone, Copy, PartialEq)]
pub enum Peer {
    Loopback,
    /// As behind a port that Docker publishes.
    Unapproved,
    Approved,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Life {
    Running,
    /// It takes requests, and answers none.
    Frozen,
    /// It hangs up at once. The port stays ours, so that no other test can get it.
    Dead,
}

/// It gets the name of each method that takes effect, such as to write to a store.
type CallHook = Box<dyn FnMut(&str, &mut Agents) + Send>;

pub struct State {
    /// The real frames, by name. `hello` is the one in use.
    pub frames: Value,
    /// The payload of the reply to each method. Any other is left to `agents`, or else refused.
    pub answers: HashMap<String, Value>,
    pub agents: Agents,
    /// Calls of these methods have no effect, and get no reply.
    pub unanswered: Vec<&'static str>,
    /// Calls of these methods take effect, but get no reply.
    pub unconfirmed: Vec<&'static str>,
    pub on_call: CallHook,
    pub peer: Peer,
    /// The key that asks for this scope is not approved, whatever `peer` says.
    pub unapproved_scope: Option<&'static str>,
    pub life: Life,
    /// Every request so far.
    pub requests: Vec<Value>,
    pub probes: usize,
    pub pongs: usize,
    started: Instant,
    clients: Vec<Sender<Message>>,
}

pub struct Gateway {
    pub port: u16,
    state: Arc<Mutex<State>>,
}

impl Gateway {
    /// A healthy gateway with one channel and no jobs.
    pub fn start(release: &str) -> Gateway {
        let file = std::fs::read(format!("{PROJECT}/tests/fixtures/gateway/{release}.json"));
        let frames: Value = serde_json::from_slice(&file.unwrap()).unwrap();
        let answers = [
            ("channels.status", frames["channels"].clone()),
            ("cron.status", json!({ "enabled": true })),
            ("cron.list", json!({ "jobs": [], "hasMore": false })),
            ("cron.runs", json!({ "entries": [], "hasMore": false })),
            ("usage.status", frames["usage"].clone()),
            ("models.authStatus", frames["logins"].clone()),
        ];
        let state = Arc::new(Mutex::new(State {
            frames,
            answers: answers
                .map(|(method, answer)| (method.to_owned(), answer))
                .into(),
            agents: Agents::new(release),
            unanswered: Vec::new(),
            unconfirmed: Vec::new(),
            on_call: Box::new(|_, _| ()),
            peer: Peer::Loopback,
            unapproved_scope: None,
            life: Life::Running,
            requests: Vec::new(),
            probes: 0,
            pongs: 0,
            started: Instant::now(),
            clients: Vec::new(),
        }));
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let shared = state.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = shared.clone();
                std::thread::spawn(move || serve(stream, &state));
            }
        });
        Gateway { port, state }
    }

    pub fn url(&self) -> String {
        format!("ws://127.0.0.1:{}", self.port)
    }

    /// Points the programs of a world at this gateway, with its token.
    pub fn serve_to(&self, world: &mut World) {
        world.set("OPENCLAW_GATEWAY_URL", &self.url());
        world.set("OPENCLAW_GATEWAY_TOKEN", GATEWAY_TOKEN);
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn frame(&self, name: &str) -> Value {
        self.state().frames[name].clone()
    }

    pub fn answer(&self, method: &str, payload: Value) {
        self.state().answers.insert(method.to_owned(), payload);
    }

    /// The parameters of each call of a method so far.
    pub fn calls(&self, method: &str) -> Vec<Value> {
        let state = self.state();
        let calls = state
            .requests
            .iter()
            .filter(|call| call["method"] == method);
        calls.map(|call| call["params"].clone()).collect()
    }

    /// Waits until a method has been called this many more times.
    #[track_caller]
    pub fn await_calls(&self, method: &str, more: usize) {
        let wanted = self.calls(method).len() + more;
        super::until(method, || self.calls(method).len() >= wanted);
    }

    /// Sends a message to every client that has logged in.
    pub fn send(&self, message: Message) {
        let clients = &mut self.state().clients;
        clients.retain(|client| client.send(message.clone()).is_ok());
    }

    pub fn emit(&self, name: &str, payload: Value) {
        self.send(event(name, &payload));
    }

    /// Changes the sessions or approvals, and sends the events that tell of it.
    pub fn change(&self, change: impl FnOnce(&mut Agents)) {
        let mut state = self.state();
        change(&mut state.agents);
        state.send_agents_events();
    }

    /// Ends every connection, and takes new ones.
    pub fn hang_up(&self) {
        self.state().clients.clear();
    }

    pub fn kill(&self) {
        let mut state = self.state();
        state.life = Life::Dead;
        state.clients.clear();
    }

    pub fn revive(&self) {
        let mut state = self.state();
        state.life = Life::Running;
        state.started = Instant::now();
        if let Some(boot_id) = state.frames["hello"]["server"].get_mut("bootId") {
            *boot_id = json!(fastrand::u64(..).to_string());
        }
    }

    pub fn restart(&self) {
        self.emit("shutdown", self.frame("restarting"));
        self.kill();
        self.revive();
    }

    /// Ends a run of the job `broken-backup`, just now. With no error it is a good one.
    pub fn finish_run(&self, error: Option<&str>) {
        let status = if error.is_some() { "error" } else { "ok" };
        let now = Time::now().0;
        let as_run = |mut run: Value| {
            run["runAtMs"] = json!(now);
            run["durationMs"] = json!(1);
            run["status"] = json!(status);
            run["error"] = json!(error);
            run
        };
        let mut listing = self.frame("jobs");
        let job = &mut listing["jobs"][0]["state"];
        job["lastRunAtMs"] = json!(now);
        job["lastDurationMs"] = json!(1);
        job["lastRunStatus"] = json!(status);
        job["lastError"] = json!(error);
        job["nextRunAtMs"] = json!(now + 86_400_000);
        self.answer("cron.list", listing);

        let entry = as_run(self.frame("runs")["entries"][0].take());
        let mut history = self.state().answers["cron.runs"].clone();
        history["entries"].as_array_mut().unwrap().insert(0, entry);
        self.answer("cron.runs", history);
        self.emit("cron", as_run(self.frame("finished")));
    }
}

fn event(name: &str, payload: &Value) -> Message {
    Message::text(json!({ "type": "event", "event": name, "payload": payload }).to_string())
}

/// Returns once the connection is over.
fn serve(mut stream: TcpStream, state: &Mutex<State>) -> Option<()> {
    if state.lock().unwrap().life == Life::Dead {
        return None;
    }
    let mut request = [0; 256];
    stream.peek(&mut request).ok()?;
    if request.starts_with(b"GET /healthz") {
        let _request_size = stream.read(&mut request).ok()?;
        state.lock().unwrap().probes += 1;
        return stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").ok();
    }

    let mut socket = tungstenite::accept(stream).ok()?;
    let challenge = state.lock().unwrap().frames["challenge"].clone();
    socket.send(event("connect.challenge", &challenge)).ok()?;
    let login: Value = serde_json::from_str(socket.read().ok()?.to_text().ok()?).ok()?;
    let (client, outbox) = mpsc::channel();
    let answer = {
        let mut state = state.lock().unwrap();
        state.requests.push(login.clone());
        state.clients.push(client);
        state.log_in(&login["params"])
    };
    socket.send(reply(&login, &answer)).ok()?;
    answer.ok()?;
    converse(socket, &outbox, state)
}

fn converse(
    mut socket: WebSocket<TcpStream>,
    outbox: &Receiver<Message>,
    state: &Mutex<State>,
) -> Option<()> {
    let turn = Duration::from_millis(10);
    socket.get_ref().set_read_timeout(Some(turn)).ok()?;
    loop {
        match outbox.try_recv() {
            Ok(message) => {
                socket.send(message).ok()?;
                continue;
            }
            Err(TryRecvError::Disconnected) => return socket.close(None).ok(),
            Err(TryRecvError::Empty) => {}
        }
        match socket.read() {
            Ok(Message::Text(text)) => {
                let request: Value = serde_json::from_str(&text).unwrap();
                let answer = state.lock().unwrap().take_call(&request);
                if let Some(answer) = answer {
                    socket.send(reply(&request, &answer)).ok()?;
                }
            }
            Ok(Message::Pong(_)) => state.lock().unwrap().pongs += 1,
            Ok(_) => {}
            Err(tungstenite::Error::Io(error)) if error.kind() == ErrorKind::WouldBlock => {}
            Err(_) => return None,
        }
    }
}

/// A payload, or an error.
pub(super) type Answer = Result<Value, Value>;

fn reply(request: &Value, answer: &Answer) -> Message {
    let id = &request["id"];
    let frame = match answer {
        Ok(payload) => json!({ "type": "res", "id": id, "ok": true, "payload": payload }),
        Err(error) => json!({ "type": "res", "id": id, "ok": false, "error": error }),
    };
    Message::text(frame.to_string())
}

impl State {
    fn log_in(&self, params: &Value) -> Answer {
        let auth = &params["auth"];
        let has_key = is_signed(params);
        let has_secret = auth["token"] == GATEWAY_TOKEN || auth["password"] == GATEWAY_TOKEN;
        let is_paired =
            has_key && auth["deviceToken"] == DEVICE_TOKEN && self.peer == Peer::Approved;
        if !has_secret && !is_paired {
            return Err(self.frames["token_mismatch"].clone());
        }
        let mut hello = self.frames["hello"].clone();
        hello["snapshot"]["uptimeMs"] = json!(self.started.elapsed().as_millis());
        hello["auth"]["scopes"] = params["scopes"].clone();
        let peer = if self.unapproved_scope == params["scopes"][0].as_str() {
            Peer::Unapproved
        } else {
            self.peer
        };
        match (peer, has_key) {
            (Peer::Loopback, false) => {}
            (_, false) => hello["auth"]["scopes"] = json!([]),
            (Peer::Unapproved, true) => return Err(self.frames["pairing_required"].clone()),
            (_, true) => hello["auth"]["deviceToken"] = json!(DEVICE_TOKEN),
        }
        Ok(hello)
    }

    fn take_call(&mut self, request: &Value) -> Option<Answer> {
        self.requests.push(request.clone());
        let method = request["method"].as_str().unwrap();
        if self.life == Life::Frozen || self.unanswered.contains(&method) {
            return None;
        }
        (self.on_call)(method, &mut self.agents);
        let answer = self.answer(method, &request["params"]);
        self.send_agents_events();
        if self.unconfirmed.contains(&method) {
            return None;
        }
        Some(answer)
    }

    fn send_agents_events(&mut self) {
        for (name, payload) in std::mem::take(&mut self.agents.events) {
            self.clients
                .retain(|client| client.send(event(&name, &payload)).is_ok());
        }
    }

    fn answer(&mut self, method: &str, params: &Value) -> Answer {
        let Some(mut payload) = self.answers.get(method).cloned() else {
            let answer = self.agents.answer(method, params);
            return answer.unwrap_or_else(|| Err(self.frames["unknown_method"].clone()));
        };
        if let Some(statuses) = params["statuses"].as_array()
            && let Some(entries) = payload["entries"].as_array_mut()
        {
            entries.retain(|entry| statuses.contains(&entry["status"]));
        }
        Ok(payload)
    }
}

/// Whether a login has a device. One whose signature is wrong fails the test.
fn is_signed(params: &Value) -> bool {
    let device = &params["device"];
    if device.is_null() {
        return false;
    }
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let auth = &params["auth"];
    let signed = [
        "v3".to_owned(),
        text(&device["id"]),
        text(&params["client"]["id"]),
        text(&params["client"]["mode"]),
        text(&params["role"]),
        text(&params["scopes"][0]),
        device["signedAt"].to_string(),
        text(auth.get("token").unwrap_or(&auth["deviceToken"])),
        text(&device["nonce"]),
        text(&params["client"]["platform"]),
        String::new(),
    ];
    let bytes = |name: &str| BASE64.decode(text(&device[name])).unwrap();
    UnparsedPublicKey::new(&ED25519, bytes("publicKey"))
        .verify(signed.join("|").as_bytes(), &bytes("signature"))
        .expect("the device's signature is wrong");
    true
}
