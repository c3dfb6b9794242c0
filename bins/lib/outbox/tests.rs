//! The sender with a sink that can only send: it has text ids, counts bytes and takes idempotency keys.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::time::Duration;

use tempfile::TempDir;

use super::sink::*;
use super::{Outbox, Sender, Step, Topics};
use crate::ledger::outbox::{ChatAddress, Incoming, RowState};
use crate::sys::time::{MINUTE, Time};
use crate::wire::{Markup, Op, Receipt, Verb};

const MESSAGE_BYTES: usize = 500;
const INTERVAL: Duration = Duration::from_secs(5);

enum Twist {
    /// The message arrives, but the sender never hears of it.
    LoseAnswer,
    GiveNoId,
    AnnounceWait(Duration),
    Fail(Failure),
}

struct Page {
    text: String,
    idempotency_key: String,
    at: Time,
}

/// An outbox, a clock, and the memory of the service.
struct Scene {
    _state_dir: TempDir,
    outbox: Outbox,
    now: Cell<Time>,
    pages: RefCell<Vec<Page>>,
    /// What the next sends meet.
    twists: RefCell<VecDeque<Twist>>,
}

struct Pager<'a>(&'a Scene);

impl Sink for Pager<'_> {
    const NAMES: Names = Names {
        service: "Pager",
        program: "oc-pager",
        chat_setting: "PAGER_NUMBER",
    };

    const MARKUP: Markup = Markup::Discord;

    const ABILITIES: &'static [Ability] = &[];

    fn limits(&self) -> Limits {
        Limits::without_files(MESSAGE_BYTES)
    }

    fn size_of(text: &str) -> usize {
        text.len()
    }

    fn without_secrets(&self, text: &str) -> String {
        text.to_owned()
    }

    fn send(&mut self, _chat: &str, message: &NewMessage) -> Answer {
        if message.content.text.len() > MESSAGE_BYTES {
            return Err(Permanent::TooLong.into());
        }
        let twist = self.0.twists.borrow_mut().pop_front();
        if let Some(Twist::Fail(failure)) = twist {
            return Err(failure);
        }
        let mut pages = self.0.pages.borrow_mut();
        let is_repeat = pages
            .iter()
            .any(|page| page.idempotency_key == message.idempotency_key);
        if !is_repeat {
            pages.push(Page {
                text: message.content.text.to_owned(),
                idempotency_key: message.idempotency_key.to_owned(),
                at: self.0.now.get(),
            });
        }
        let id = Some(ServiceId(format!("page_{}", pages.len())));
        match twist {
            Some(Twist::LoseAnswer) => Err(Transient::NoAnswer("timeout".into()).into()),
            Some(Twist::GiveNoId) => Ok(Accepted::default()),
            Some(Twist::AnnounceWait(wait)) => Ok(Accepted {
                id,
                wait: Some(wait),
            }),
            _ => Ok(Accepted { id, wait: None }),
        }
    }

    fn edit(&mut self, _: &str, _: &ServiceId, _: Content) -> Answer {
        panic!("a pager was asked to edit")
    }

    fn upload(&mut self, _: &str, _: &File) -> Answer {
        panic!("a pager was asked to upload")
    }

    fn make_topic(&mut self, _: &str, _: &str) -> Answer {
        panic!("a pager was asked for a topic")
    }

    fn probe(&mut self) -> Answer {
        panic!("a pager was probed")
    }
}

impl Scene {
    fn new() -> Scene {
        let state_dir = tempfile::tempdir().unwrap();
        let address = ChatAddress {
            bot: "pager".into(),
            chat: "on-call".into(),
            topic: None,
        };
        Scene {
            outbox: Outbox::open(state_dir.path(), &address, Topics::PerThread).unwrap(),
            _state_dir: state_dir,
            now: Cell::new(Time(1 << 40)),
            pages: RefCell::default(),
            twists: RefCell::default(),
        }
    }

    fn expect(&self, twist: Twist) {
        self.twists.borrow_mut().push_back(twist);
    }

    /// Queues a message, or a new revision of it.
    fn put(&self, key: &str, text: &str) {
        let op = Op {
            op: Verb::Edit,
            key: key.into(),
            text: text.into(),
            format: Markup::Discord,
            thread: Some("session".into()),
            ..Op::default()
        };
        let record = Incoming {
            op: Some(op),
            acks: Vec::new(),
        };
        self.outbox.take_in(&[record], self.now.get()).unwrap();
    }

    /// Runs a new sender until nothing waits.
    fn send_all(&self) -> anyhow::Result<Vec<Receipt>> {
        let clock = || self.now.get();
        let random = fastrand::Rng::with_seed(1);
        let mut sender = Sender::new(Pager(self), &self.outbox, &clock, INTERVAL, random)?;
        let mut receipts = Vec::new();
        for _ in 0..10_000 {
            match sender.step()? {
                Step::Idle => return Ok(receipts),
                Step::WaitUntil(due) => self.now.set(due),
                Step::Worked(more) => receipts.extend(more),
            }
        }
        panic!("the sending never ends")
    }

    fn texts(&self) -> Vec<String> {
        self.pages
            .borrow()
            .iter()
            .map(|page| page.text.clone())
            .collect()
    }
}

#[test]
fn lines_that_are_added_to_a_message_arrive_once_under_its_title() {
    let scene = Scene::new();
    scene.expect(Twist::GiveNoId);
    for revision in [
        "title\none",
        "title\none\ntwo\nthree",
        "new title\none\ntwo\nthree",
        "new title\none\ntwo\nthree\nfour",
    ] {
        scene.put("a", revision);
        scene.send_all().unwrap();
    }
    assert_eq!(
        scene.texts(),
        ["title\none", "title\ntwo\nthree", "new title\nfour"]
    );
}

#[test]
fn lines_are_gathered_and_a_last_line_that_changes_repeats_no_other() {
    let scene = Scene::new();
    let clock = || scene.now.get();
    let random = fastrand::Rng::with_seed(1);
    let mut sender = Sender::new(Pager(&scene), &scene.outbox, &clock, INTERVAL, random).unwrap();
    let mut pass = |calls: u32| {
        scene.now.set(scene.now.get() + INTERVAL * calls);
        while let Step::Worked(_) = sender.step().unwrap() {}
    };
    for revision in ["title\none", "title\none\ntwo", "title\none\ntwo\nthree"] {
        scene.put("a", revision);
        pass(2);
    }
    assert!(scene.texts().is_empty());
    pass(20);
    for revision in [
        "title\none\ntwo\nthree ×2",
        "title\none\ntwo\nthree ×3\nfour",
    ] {
        scene.put("a", revision);
        pass(2);
    }
    pass(20);
    assert_eq!(
        scene.texts(),
        ["title\none\ntwo\nthree", "title\nthree ×3\nfour"]
    );
}

#[test]
fn a_growing_message_is_split_by_bytes_and_each_line_arrives_once() {
    let scene = Scene::new();
    let lines: Vec<String> = (0..120)
        .map(|number| format!("第{number}行：今天的天气很好"))
        .collect();
    for count in [3, 50, 51, 120] {
        scene.put("a", &format!("title\n{}", lines[..count].join("\n")));
        scene.send_all().unwrap();
    }
    let texts = scene.texts();
    let arrived: Vec<&str> = texts
        .iter()
        .flat_map(|text| text.lines())
        .filter(|line| *line != "title")
        .collect();
    assert_eq!(arrived, lines);
}

#[test]
fn a_backlog_goes_out_message_by_message() {
    let scene = Scene::new();
    let texts: Vec<String> = (0..100).map(|number| format!("message {number}")).collect();
    for text in &texts {
        scene.put(text, text);
    }
    let receipts = scene.send_all().unwrap();
    assert_eq!(scene.texts(), texts);
    assert_eq!(receipts.len(), texts.len());
    assert_eq!(receipts[0].message_id, None);
    assert_eq!(receipts[0].message.as_deref(), Some("page_1"));
}

#[test]
fn the_idempotency_key_hides_the_repeats_after_lost_answers() {
    let scene = Scene::new();
    for _ in 0..5 {
        scene.expect(Twist::LoseAnswer);
    }
    scene.put("a", "the same words");
    scene.put("b", "the same words");
    scene.send_all().unwrap();
    assert_eq!(scene.texts(), ["the same words", "the same words"]);
}

#[test]
fn a_wait_that_is_announced_on_success_is_kept() {
    let scene = Scene::new();
    scene.expect(Twist::AnnounceWait(MINUTE));
    for key in ["a", "b", "c"] {
        scene.put(key, key);
    }
    scene.send_all().unwrap();
    let pages = scene.pages.borrow();
    assert!(pages[1].at - pages[0].at >= MINUTE);
    assert!(pages[2].at - pages[1].at < INTERVAL + Duration::from_secs(1));
}

#[test]
fn refused_markup_is_dropped_in_the_sinks_own_way() {
    let scene = Scene::new();
    scene.expect(Twist::Fail(Permanent::Other("bad markup".into()).into()));
    scene.put("a", r"*hello* \[all\]");
    scene.send_all().unwrap();
    assert_eq!(scene.texts(), ["hello [all]"]);
}

#[test]
fn a_chat_that_refuses_everything_is_explained_in_the_sinks_names() {
    let scene = Scene::new();
    for key in ["a", "b", "c"] {
        scene.put(key, key);
        // Each is tried with its markup and without.
        for _ in 0..2 {
            scene.expect(Twist::Fail(Permanent::Other("closed".into()).into()));
        }
    }
    let error = scene.send_all().err().unwrap().to_string();
    assert!(
        error.contains("chat on-call refuses every message (closed)"),
        "{error}"
    );
    assert!(error.contains("PAGER_NUMBER"), "{error}");
    assert_eq!(scene.outbox.store().count(RowState::Waiting).unwrap(), 3);
}

#[test]
fn only_an_id_that_is_spelt_as_a_number_is_one() {
    let as_number = |id: &str| ServiceId(id.into()).as_number();
    assert_eq!(as_number("1234567890123456789"), Some(1234567890123456789));
    for id in ["007", "+7", "1700000000.000100", "om_7", ""] {
        assert_eq!(as_number(id), None, "{id}");
    }
}
