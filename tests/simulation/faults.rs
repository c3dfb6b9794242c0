//! The sender through set stories that would take minutes or months on a real clock.

use std::cell::{Cell, RefCell, RefMut};
use std::time::Duration;

use oc::ledger::outbox::{Incoming, RowState};
use oc::outbox::planner::{Layout, Planner};
use oc::outbox::{Outbox, Sender, Step, Topics};
use oc::sys::time::{DAY, HOUR, MINUTE, Time};
use oc::telegram::Telegram;
use oc::wire::{AlertTag, Block, Level, Op, Verb};

use super::network::{Network, TelegramSender, open_outbox};
use super::stages::plan;
use crate::support::{Chats, Fault};

const INTERVAL: Duration = Duration::from_secs(3);

/// A sender, with its outbox, its clock and the chats that it writes to.
struct Scene<'a> {
    sender: TelegramSender<'a>,
    outbox: &'a Outbox,
    now: &'a Cell<Time>,
    chats: &'a RefCell<Chats>,
}

impl Scene<'_> {
    fn put(&self, ops: impl IntoIterator<Item = Op>) {
        let without_acks = |op| Incoming {
            op: Some(op),
            acks: Vec::new(),
        };
        let records: Vec<Incoming> = ops.into_iter().map(without_acks).collect();
        self.outbox.take_in(&records, self.now.get()).unwrap();
    }

    fn send_for(&mut self, time: Duration) {
        let end = self.now.get() + time;
        while self.now.get() < end {
            match self.sender.step().unwrap() {
                Step::Idle => self.now.set(end),
                Step::WaitUntil(due) => self.now.set(due.min(end)),
                Step::Worked(_) => {}
            }
        }
    }

    fn count(&self, state: RowState) -> u32 {
        self.outbox.store().count(state).unwrap()
    }

    fn chats(&self) -> RefMut<'_, Chats> {
        self.chats.borrow_mut()
    }

    fn files(&self) -> usize {
        let chats = self.chats();
        chats
            .messages
            .iter()
            .filter(|message| message.caption.is_some())
            .count()
    }
}

fn story(tell: impl FnOnce(&mut Scene)) {
    let state_dir = tempfile::tempdir().unwrap();
    let outbox = open_outbox(state_dir.path(), Topics::PerThread);
    let now = Cell::new(Time(1 << 40));
    let clock = || now.get();
    let chats = RefCell::default();
    let sink = Telegram::new(Network(&chats));
    let random = fastrand::Rng::with_seed(1);
    tell(&mut Scene {
        sender: Sender::new(sink, &outbox, &clock, INTERVAL, random).unwrap(),
        outbox: &outbox,
        now: &now,
        chats: &chats,
    });
}

fn op(key: impl ToString, text: &str) -> Op {
    Op {
        op: Verb::Edit,
        key: key.to_string(),
        text: text.into(),
        ..Op::default()
    }
}

/// Each message has a hundred lines.
fn burst(name: &str, messages: usize) -> Vec<Op> {
    (0..messages)
        .map(|number| op(format!("{name}{number}"), &"line\n".repeat(100)))
        .collect()
}

#[test]
fn after_a_burst_a_busy_feed_returns_to_messages() {
    story(|scene| {
        scene.put(burst("burst", 15));
        // Twenty sessions each add a line every 8 seconds, until their messages are long.
        let mut texts = vec!["title".to_owned(); 20];
        for step in 0..2000 {
            texts[step % 20] += "\nstep";
            scene.put([op(step % 20, &texts[step % 20])]);
            scene.send_for(Duration::from_millis(400));
        }
        assert!((1..=2).contains(&scene.files()), "{} files", scene.files());
    });
}

#[test]
fn a_burst_of_5000_lines_is_current_in_30_seconds() {
    for messages_a_second in [50, 25, 10, 5] {
        story(|scene| {
            for second in 0..50 / messages_a_second {
                scene.put(burst(&format!("{second}-"), messages_a_second));
                scene.send_for(Duration::from_secs(1));
            }
            scene.send_for(Duration::from_secs(20));
            assert_eq!(
                scene.count(RowState::Waiting),
                0,
                "{messages_a_second} a second"
            );
        });
    }
}

#[test]
fn when_only_uploads_fail_the_backlog_goes_as_messages() {
    for fault in [
        Fault::Page,
        Fault::PageWith(413),
        Fault::PageWith(403),
        Fault::HangUp,
        Fault::Error(400, "odd"),
    ] {
        story(|scene| {
            scene.chats().always.push(("sendDocument", fault));
            scene.put(burst("burst", 50));
            scene.send_for(3 * MINUTE);
            assert_eq!(scene.chats().messages.len(), 50);
            assert_eq!(scene.files(), 0);
        });
    }
}

#[test]
fn a_long_outage_changes_no_order_and_ends_in_a_file() {
    story(|scene| {
        scene.chats().always.push(("", Fault::PageWith(404)));
        scene.put([op(1, "one"), op(2, "two")]);
        scene.send_for(HOUR);
        scene.put(burst("burst", 50));
        scene.send_for(HOUR);
        scene.chats().always.clear();
        scene.send_for(MINUTE);
        let texts = scene.chats().texts();
        assert_eq!(texts.len(), 2, "{texts:?}");
        assert_eq!(texts[0], "one");
        assert!(texts[1].starts_with("two"), "{texts:?}");
    });
}

#[test]
fn an_hour_in_which_only_sends_fail_changes_no_order_within_a_thread() {
    for minutes in [1, 2, 3, 10, 60] {
        story(|scene| {
            let in_thread = |text: &str| Op {
                thread: Some("notice/one".into()),
                ..op(text, text)
            };
            scene.put(["first", "second", "third"].map(in_thread));
            scene.chats().always.push(("sendMessage", Fault::Page));
            scene.send_for(minutes * MINUTE);
            scene.chats().always.clear();
            scene.send_for(2 * MINUTE);
            let texts = scene.chats().texts();
            assert_eq!(
                texts,
                ["first", "second", "third"],
                "after {minutes} minutes"
            );
        });
    }
}

#[test]
fn messages_that_never_get_an_answer_block_no_other() {
    for fault in [Fault::Page, Fault::PageWith(403), Fault::HangUp] {
        story(|scene| {
            scene.chats().always.push(("poison", fault));
            scene.put([op(1, "poison"), op(2, "poison")]);
            scene.send_for(HOUR);
            assert_eq!(
                scene.count(RowState::Waiting),
                2,
                "nothing shows yet that the fault is theirs"
            );
            scene.put([op(3, "three"), op(4, "four")]);
            scene.send_for(3 * MINUTE);
            assert_eq!(scene.chats().texts(), ["three", "four"]);
            assert_eq!(scene.count(RowState::Aside), 2);
        });
    }
}

#[test]
fn when_no_topic_can_be_made_messages_go_without() {
    story(|scene| {
        scene.chats().always.push(("createForumTopic", Fault::Page));
        let in_thread = |name: &str| Op {
            thread: Some(name.into()),
            ..op(name, name)
        };
        scene.put([in_thread("one"), in_thread("two")]);
        scene.send_for(2 * MINUTE);
        scene.chats().always.clear();
        scene.send_for(HOUR);
        scene.put([in_thread("three")]);
        scene.send_for(MINUTE);
        let topics: Vec<_> = scene
            .chats()
            .messages
            .iter()
            .map(|message| message.topic)
            .collect();
        assert_eq!(topics, [None, None, Some(100)]);
    });
}

#[test]
fn rows_that_were_set_aside_are_pruned_by_number_and_age() {
    story(|scene| {
        scene.put((0..1005).map(|number| op(number, "refused")));
        let store = scene.outbox.store();
        for revision in store.all_waiting().unwrap() {
            store.set_aside(revision, "odd", scene.now.get()).unwrap();
        }
        scene.outbox.prune(scene.now.get() + 29 * DAY).unwrap();
        assert_eq!(scene.count(RowState::Aside), 1000);
        scene.outbox.prune(scene.now.get() + 31 * DAY).unwrap();
        assert_eq!(scene.count(RowState::Aside), 0);
    });
}

#[test]
fn a_clock_that_was_ahead_holds_nothing_back() {
    story(|scene| {
        let present = scene.now.get();
        scene.now.set(present + 365 * DAY);
        scene
            .chats()
            .faults
            .push_back(Fault::Error(400, "no files"));
        scene.put(burst("future", 2050));
        scene.send_for(3 * HOUR);

        scene.now.set(present);
        let files = scene.files();
        scene.put(burst("present", 50));
        scene.send_for(Duration::from_secs(10));
        assert_eq!(scene.files(), files + 1);

        // The rows from the future do not crowd out one that is still being edited.
        scene.put([op("open", "title\none")]);
        scene.send_for(MINUTE);
        scene.outbox.prune(scene.now.get()).unwrap();
        let messages = scene.chats().messages.len();
        scene.put([op("open", "title\none\ntwo")]);
        scene.send_for(MINUTE);
        assert_eq!(scene.chats().messages.len(), messages);

        scene.outbox.prune(present + 8 * DAY).unwrap();
        assert_eq!(scene.count(RowState::Sent), 0);
    });
}

fn alert(session: usize, level: Level, now: Time) -> Block {
    Block {
        text: format!("failure {}", level.name()),
        thread: Some(format!("session {session}")),
        ts: Some(now),
        urgent: level > Level::Resolved,
        alert: Some(AlertTag {
            rule: "failure".into(),
            level,
            cause: Some("credit".into()),
            of_session: true,
        }),
        ..Block::default()
    }
}

#[test]
fn a_storm_of_ten_minutes_rings_once_and_holds_nothing_up() {
    story(|scene| {
        let mut planner = Planner::new("storm".into(), MINUTE, Layout::Session);
        let mut raise = |scene: &Scene, session, level| {
            scene.put(plan(&mut planner, alert(session, level, scene.now.get())));
        };
        // Each second one more session fails. The feed takes more than half of the calls.
        for second in 0..600 {
            raise(scene, second, Level::Critical);
            if second % 5 == 0 {
                scene.put([op(second, "reply")]);
            }
            scene.send_for(Duration::from_secs(1));
            assert!(scene.count(RowState::Waiting) <= 5, "at second {second}");
        }
        let first_with = |scene: &Scene, words: &str| {
            let texts = scene.chats().texts();
            texts.into_iter().find(|text| text.contains(words))
        };
        let storm = first_with(scene, "failure").unwrap();
        let count: u32 = storm.split(' ').next().unwrap().parse().unwrap();
        assert!(count >= 585, "the count is over 15 seconds old: {storm}");

        // A backlog goes in a file, but the storm's message is still edited where it is.
        scene.put(burst("burst", 50));
        raise(scene, 0, Level::Emergency);
        scene.send_for(3 * INTERVAL);
        assert!(first_with(scene, "failure emergency").is_some());
        for session in 0..600 {
            raise(scene, session, Level::Resolved);
        }
        scene.send_for(MINUTE);
        let storm = first_with(scene, "failure critical").unwrap();
        assert!(storm.starts_with("600 sessions · all over"), "{storm}");
        let chats = scene.chats();
        let ringing = chats.messages.iter().filter(|message| !message.silent);
        assert_eq!(ringing.count(), 2);
    });
}
