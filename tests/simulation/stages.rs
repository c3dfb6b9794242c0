//! The stages, with queues in the place of pipes.

use std::collections::VecDeque;
use std::io::{BufRead, Write};
use std::path::Path;
use std::sync::{Arc, Mutex};

use oc::config::settings::Settings;
use oc::ledger::{StateOwner, StateStore};
use oc::openclaw::Root;
use oc::openclaw::follow::positions::{Begin, Positions, Saved, Use};
use oc::openclaw::follow::{Follower, Options};
use oc::outbox::planner::{Layout, Planner};
use oc::sys::time::{MINUTE, Time};
use oc::telegram::api::{Api, Document};
use oc::telegram::errors::{self, Failure};
use oc::wire::{Block, Event, Mark, Output, Record, Refusals};

use crate::support::http::Reply;
use crate::support::{Chats, Value};
use crate::tg::intake;
use crate::tg::outbox::Outbox;

#[derive(Clone, Default)]
struct Pipe(Arc<Mutex<VecDeque<u8>>>);

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

impl Pipe {
    fn take(&self, most: usize) -> Vec<String> {
        (&mut *self.0.lock().unwrap())
            .lines()
            .take(most)
            .map(Result::unwrap)
            .collect()
    }
}

/// One run of `oc-tail --ack | … | oc-merge`.
pub struct Feed {
    follower: Follower,
    events: Pipe,
    planner: Planner,
    ops: Pipe,
}

impl Feed {
    pub fn start(dir: &Path, root: &Path, run: u32, merging: bool) -> Feed {
        let (events, memory) = (
            Pipe::default(),
            StateStore::claim(&dir.join("state"), StateOwner::Tail("n".into())).unwrap(),
        );
        let options = Options {
            begin: Begin::Start,
            once: false,
            raw: false,
            agents: Default::default(),
            sessions: Default::default(),
        };
        let roots = Root::all(&[root.to_owned()], &Settings::default()).unwrap();
        let follower = Follower::new(
            Settings::default(),
            roots,
            options,
            Positions::new(
                Some(Saved::as_owner(memory, Use::Acknowledged).unwrap()),
                true,
            )
            .unwrap(),
            Output::to(events.clone()),
        );
        Feed {
            follower,
            events,
            planner: Planner::new(
                run.to_string(),
                MINUTE * u32::from(merging),
                Layout::Session,
            ),
            ops: Pipe::default(),
        }
    }

    pub fn read(&mut self) {
        self.follower.scan().unwrap();
        self.follower.drain().unwrap();
        assert!(!self.follower.has_failed());
    }

    /// Words some events as plainly as can be.
    fn blocks(&self, most: usize) -> Vec<Block> {
        let word = |line: &String| match serde_json::from_str::<Event>(line) {
            Ok(event) => Block {
                text: event.text().into(),
                title: Some("title".into()),
                // A transcript that began and ended between two looks at the index has no key, so the
                // thread comes from the text, which starts with the key's number.
                thread: event.text().split('.').next().map(str::to_owned),
                ack: event.ack,
                ..Block::default()
            },
            Err(_) => Block {
                ack: serde_json::from_str::<Mark>(line).unwrap().ack,
                ..Block::default()
            },
        };
        self.events.take(most).iter().map(word).collect()
    }

    pub fn plan(&mut self, most: usize) {
        let mut out = Output::to(self.ops.clone());
        for block in self.blocks(most) {
            self.planner.add(block, Time(0), &mut out).unwrap();
        }
        self.planner
            .flush(&mut out)
            .and_then(|()| out.flush())
            .unwrap();
    }

    /// All that there is to read goes to the outbox as blocks and marks.
    pub fn run_without_planner(mut self, outbox: &Outbox, now: Time) {
        self.read();
        let line = |block: Block| match block.text.as_str() {
            "" => serde_json::to_string(&Mark { ack: block.ack }).unwrap(),
            _ => serde_json::to_string(&block).unwrap(),
        };
        take(
            outbox,
            self.blocks(usize::MAX).into_iter().map(line).collect(),
            now,
        );
    }

    pub fn ops(&self, most: usize) -> Vec<String> {
        self.ops.take(most)
    }
}

/// Takes lines in as oc-tg does, up to where it would stop.
pub fn take(outbox: &Outbox, lines: Vec<String>, now: Time) {
    let mut refusals = Refusals::default();
    let accepted = lines
        .iter()
        .map_while(|line| intake::accept(&Record::new(line, 1), &mut refusals).ok());
    outbox
        .take(&accepted.flatten().collect::<Vec<_>>(), now)
        .unwrap();
}

#[derive(Default)]
pub struct Network(pub Chats);

impl Api for Network {
    fn call(
        &mut self,
        method: &str,
        params: &Value,
        document: Option<Document>,
    ) -> Result<Value, Failure> {
        let mut params = params.clone();
        params["document"] = document.map(|document| document.text).into();
        match self.0.answer(method, &params) {
            Reply::Status(200, body) => {
                Ok(serde_json::from_str::<Value>(&body).unwrap()["result"].take())
            }
            Reply::Status(status, body) => Err(errors::classify(status, &body, None, "1")),
            _ => Err(Failure::Passing("no answer".into())),
        }
    }
}
