//! The courier through set stories that would take minutes or months on a real clock.

use std::cell::Cell;
use std::time::Duration;

use oc::ledger::Ledger;
use oc::sys::time::{DAY, HOUR, MINUTE, Time};
use oc::telegram::config::Chat;
use oc::wire::{Op, Verb};

use crate::stages::Network;
use crate::support::Fault;
use crate::tg::courier::{Courier, Step};
use crate::tg::outbox::Outbox;

const PACE: Duration = Duration::from_secs(3);

/// An outbox and a clock.
struct Desk {
    dir: tempfile::TempDir,
    outbox: Outbox,
    now: Cell<Time>,
}

struct Run<'a> {
    desk: &'a Desk,
    courier: Courier<'a>,
    network: Network,
}

impl Desk {
    fn put(&self, ops: impl IntoIterator<Item = Op>) {
        let records: Vec<_> = ops.into_iter().map(|op| (Some(op), Vec::new())).collect();
        self.outbox.take(&records, self.now.get()).unwrap();
    }

    fn count(&self, state: &str) -> u32 {
        let sql = "SELECT count(*) FROM outbox WHERE state = ?";
        Ledger::open(self.dir.path())
            .unwrap()
            .read(|db| db.query_row(sql, [state], |row| row.get(0)))
            .unwrap()
    }
}

impl Run<'_> {
    /// Sends for this long.
    fn pass(&mut self, time: Duration) {
        let end = self.desk.now.get() + time;
        while self.desk.now.get() < end {
            match self.courier.step(&mut self.network).unwrap() {
                Step::Idle => self.desk.now.set(end),
                Step::WaitUntil(due) => self.desk.now.set(due.min(end)),
                Step::Did(_) => {}
            }
        }
    }

    fn files(&self) -> usize {
        self.network
            .0
            .messages
            .iter()
            .filter(|message| message.caption.is_some())
            .count()
    }
}

fn story(tell: impl FnOnce(&Desk, &mut Run)) {
    let dir = tempfile::tempdir().unwrap();
    let chat = Chat {
        id: "1".into(),
        topic: None,
    };
    let outbox = Outbox::open(Ledger::open(dir.path()).unwrap(), "1", &chat, true).unwrap();
    let desk = Desk {
        dir,
        outbox,
        now: Cell::new(Time(1 << 40)),
    };
    let clock = || desk.now.get();
    let courier = Courier::new(&desk.outbox, &clock, PACE, fastrand::Rng::with_seed(1)).unwrap();
    tell(
        &desk,
        &mut Run {
            desk: &desk,
            courier,
            network: Network::default(),
        },
    );
}

fn op(key: impl ToString, text: &str) -> Op {
    Op {
        op: Verb::Edit,
        key: key.to_string(),
        text: text.into(),
        ..Op::default()
    }
}

/// So many messages of a hundred lines.
fn burst(name: &str, messages: usize) -> Vec<Op> {
    (0..messages)
        .map(|number| op(format!("{name}{number}"), &"line\n".repeat(100)))
        .collect()
}

#[test]
fn after_a_burst_a_busy_feed_returns_to_messages() {
    story(|desk, run| {
        desk.put(burst("burst", 15));
        // Twenty sessions each add a line every 8 seconds, until their messages are long.
        let mut texts = vec!["title".to_owned(); 20];
        for step in 0..2000 {
            texts[step % 20] += "\nstep";
            desk.put([op(step % 20, &texts[step % 20])]);
            run.pass(Duration::from_millis(400));
        }
        assert!((1..=2).contains(&run.files()), "{} files", run.files());
    });
}

#[test]
fn a_burst_of_5000_lines_is_current_in_30_seconds() {
    for messages_a_second in [50, 25, 10, 5] {
        story(|desk, run| {
            for second in 0..50 / messages_a_second {
                desk.put(burst(&format!("{second}-"), messages_a_second));
                run.pass(Duration::from_secs(1));
            }
            run.pass(Duration::from_secs(20));
            assert_eq!(desk.count("waiting"), 0, "{messages_a_second} a second");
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
        story(|desk, run| {
            run.network.0.always.push(("sendDocument", fault));
            desk.put(burst("burst", 50));
            run.pass(3 * MINUTE);
            assert_eq!((run.network.0.messages.len(), run.files()), (50, 0));
        });
    }
}

#[test]
fn a_long_outage_changes_no_order_and_ends_in_a_file() {
    story(|desk, run| {
        run.network.0.always.push(("", Fault::PageWith(404)));
        desk.put([op(1, "one"), op(2, "two")]);
        run.pass(HOUR);
        desk.put(burst("burst", 50));
        run.pass(HOUR);
        run.network.0.always.clear();
        run.pass(MINUTE);
        let texts = run.network.0.texts();
        assert!(
            texts.len() == 2 && texts[0] == "one" && texts[1].starts_with("two"),
            "{texts:?}"
        );
    });
}

#[test]
fn an_hour_in_which_only_sends_fail_changes_no_order_within_a_thread() {
    for minutes in [1, 2, 3, 10, 60] {
        story(|desk, run| {
            let in_thread = |text: &str| Op {
                thread: Some("notice/one".into()),
                ..op(text, text)
            };
            desk.put(["first", "second", "third"].map(in_thread));
            run.network.0.always.push(("sendMessage", Fault::Page));
            run.pass(minutes * MINUTE);
            run.network.0.always.clear();
            run.pass(2 * MINUTE);
            let texts: Vec<_> = run
                .network
                .0
                .messages
                .iter()
                .map(|message| message.text.as_str())
                .collect();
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
        story(|desk, run| {
            run.network.0.always.push(("poison", fault));
            desk.put([op(1, "poison"), op(2, "poison")]);
            run.pass(HOUR);
            assert_eq!(
                desk.count("waiting"),
                2,
                "nothing shows yet that the fault is theirs"
            );
            desk.put([op(3, "three"), op(4, "four")]);
            run.pass(3 * MINUTE);
            assert_eq!(run.network.0.texts(), ["three", "four"]);
            assert_eq!(desk.count("aside"), 2);
        });
    }
}

#[test]
fn when_no_topic_can_be_made_messages_go_without() {
    story(|desk, run| {
        run.network.0.always.push(("createForumTopic", Fault::Page));
        let in_thread = |name: &str| Op {
            thread: Some(name.into()),
            ..op(name, name)
        };
        desk.put([in_thread("one"), in_thread("two")]);
        run.pass(2 * MINUTE);
        run.network.0.always.clear();
        run.pass(HOUR);
        desk.put([in_thread("three")]);
        run.pass(MINUTE);
        let topics: Vec<_> = run
            .network
            .0
            .messages
            .iter()
            .map(|message| message.topic)
            .collect();
        assert_eq!(topics, [None, None, Some(100)]);
    });
}

#[test]
fn rows_that_were_set_aside_are_pruned_by_number_and_age() {
    story(|desk, _| {
        desk.put((0..1005).map(|number| op(number, "refused")));
        while let Some(row) = desk.outbox.first(&[]).unwrap() {
            desk.outbox.set_aside(&row, "odd", desk.now.get()).unwrap();
        }
        desk.outbox.prune(desk.now.get() + 29 * DAY).unwrap();
        assert_eq!(desk.count("aside"), 1000);
        desk.outbox.prune(desk.now.get() + 31 * DAY).unwrap();
        assert_eq!(desk.count("aside"), 0);
    });
}

#[test]
fn a_clock_that_was_ahead_holds_nothing_back() {
    story(|desk, run| {
        let present = desk.now.get();
        desk.now.set(present + 365 * DAY);
        run.network
            .0
            .faults
            .push_back(Fault::Error(400, "no files"));
        desk.put(burst("future", 2050));
        run.pass(3 * HOUR);

        desk.now.set(present);
        let files = run.files();
        desk.put(burst("present", 50));
        run.pass(Duration::from_secs(10));
        assert_eq!(run.files(), files + 1);

        // The rows from the future do not crowd out one that is still being edited.
        desk.put([op("open", "title\none")]);
        run.pass(MINUTE);
        desk.outbox.prune(desk.now.get()).unwrap();
        let messages = run.network.0.messages.len();
        desk.put([op("open", "title\none\ntwo")]);
        run.pass(MINUTE);
        assert_eq!(run.network.0.messages.len(), messages);

        desk.outbox.prune(present + 8 * DAY).unwrap();
        assert_eq!(desk.count("sent"), 0);
    });
}
