use std::io::{Read, Seek};

use serde_json::{Value, json};

use super::*;
use crate::markup::format_of;
use crate::wire::Markup;

const QUIET: Duration = Duration::from_secs(60);

/// A block whose title is its thread's name.
fn block(thread: &str, second: i64, text: &str) -> Block {
    Block {
        thread: Some(thread.into()),
        title: Some(thread.into()),
        ts: Some(Time(second * 1000)),
        text: text.into(),
        ..Block::default()
    }
}

fn urgent(block: Block) -> Block {
    Block {
        urgent: true,
        ..block
    }
}

fn html(block: Block) -> Block {
    Block {
        format: Markup::Html,
        ..block
    }
}

fn acked(ack: &str, block: Block) -> Block {
    Block {
        ack: vec![ack.into()],
        ..block
    }
}

fn planner(layout: Layout) -> Planner {
    Planner::new("run".into(), QUIET, layout)
}

/// The records that a planner writes for blocks that arrive together.
fn plan(planner: &mut Planner, blocks: impl IntoIterator<Item = Block>) -> Vec<Value> {
    let mut file = tempfile::tempfile().unwrap();
    let mut out = Output::to(file.try_clone().unwrap());
    for block in blocks {
        planner.add(block, Time(0), &mut out).unwrap();
    }
    planner.flush(&mut out).unwrap();
    out.flush().unwrap();

    let mut written = String::new();
    file.rewind().unwrap();
    file.read_to_string(&mut written).unwrap();
    written
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// Each op as its verb, its key and its text.
fn summary(ops: &[Value]) -> Vec<String> {
    let line = |op: &Value| {
        ["op", "key", "text"]
            .map(|field| op[field].as_str().unwrap())
            .join(" ")
    };
    ops.iter().map(line).collect()
}

fn plan_sessions(blocks: impl IntoIterator<Item = Block>) -> Vec<Value> {
    plan(&mut planner(Layout::Session), blocks)
}

#[test]
fn a_burst_makes_one_op() {
    let ops = plan_sessions([block("A", 0, "1"), block("A", 1, "2")]);
    assert_eq!(summary(&ops), ["send run-1 A\n1\n2"]);
}

#[test]
fn a_later_block_edits_the_message_and_renews_its_title() {
    let mut planner = planner(Layout::Session);
    plan(&mut planner, [block("A", 0, "1")]);
    let retitled = Block {
        title: Some("A 50%".into()),
        ..block("A", 1, "2")
    };
    let untitled = Block {
        title: None,
        ..block("A", 2, "3")
    };
    let ops = plan(&mut planner, [retitled, untitled]);
    assert_eq!(summary(&ops), ["edit run-1 A 50%\n1\n2\n3"]);
}

#[test]
fn the_quiet_time_counts_from_the_newest_block() {
    let ops = plan_sessions([
        block("A", 0, "1"),
        block("A", 60, "2"),
        block("A", 30, "3"),
        block("A", 120, "4"),
        block("A", 181, "5"),
    ]);
    assert_eq!(
        summary(&ops),
        ["send run-1 A\n1\n2\n3\n4", "send run-2 A\n5"]
    );
}

#[test]
fn a_much_older_block_starts_a_message() {
    let ops = plan_sessions([block("A", 100, "1"), block("A", 39, "2")]);
    assert_eq!(summary(&ops), ["send run-1 A\n1", "send run-2 A\n2"]);
}

#[test]
fn no_quiet_time_merges_nothing() {
    let mut planner = Planner::new("run".into(), Duration::ZERO, Layout::Session);
    let ops = plan(&mut planner, [block("A", 0, "1"), block("A", 0, "2")]);
    assert_eq!(summary(&ops), ["send run-1 A\n1", "send run-2 A\n2"]);
}

#[test]
fn an_urgent_block_stands_alone_and_closes_only_its_own_thread() {
    let ops = plan_sessions([
        block("A", 0, "1"),
        block("B", 0, "2"),
        urgent(block("A", 1, "!")),
        block("A", 2, "3"),
        block("B", 2, "4"),
    ]);
    let expected = [
        "send run-1 A\n1",
        "send run-2 B\n2",
        "send run-3 A\n!",
        "send run-4 A\n3",
        "edit run-2 B\n2\n4",
    ];
    assert_eq!(summary(&ops), expected);
    assert_eq!(ops[2]["urgent"], true);
}

#[test]
fn an_urgent_block_is_not_held() {
    let mut planner = planner(Layout::Session);
    let mut out = Output::to(io::sink());
    planner.add(block("A", 0, "1"), Time(0), &mut out).unwrap();
    assert!(planner.is_holding());
    planner
        .add(urgent(block("A", 0, "!")), Time(0), &mut out)
        .unwrap();
    assert!(!planner.is_holding());
}

#[test]
fn the_board_has_a_section_for_each_thread() {
    let blocks = [block("A", 0, "1"), block("B", 1, "2"), block("A", 2, "3")];
    let ops = plan(&mut planner(Layout::Board), blocks);
    assert_eq!(summary(&ops), ["send run-1 A\n1\n3\n\nB\n2"]);
}

#[test]
fn on_the_board_only_an_urgent_block_keeps_its_topic() {
    let topic = Topic {
        key: "a".into(),
        name: "A".into(),
    };
    let in_topic = Block {
        topic: Some(topic),
        ..block("A", 0, "1")
    };
    let ops = plan(
        &mut planner(Layout::Board),
        [in_topic.clone(), urgent(in_topic)],
    );
    assert_eq!(ops[0]["topic"], Value::Null);
    assert_eq!(ops[1]["topic"]["key"], "a");
}

#[test]
fn plain_text_is_escaped_when_markup_joins_it() {
    let ops = plan_sessions([block("A", 0, "1 < 2"), html(block("A", 1, "<b>3</b>"))]);
    assert_eq!(summary(&ops), ["send run-1 A\n1 &lt; 2\n<b>3</b>"]);
    assert_eq!(ops[0]["format"], "html");
}

#[test]
fn a_full_message_overflows_into_a_new_one_under_the_same_title() {
    let half = "x".repeat(format_of(Markup::Plain).limits().message.units / 2);
    let ops = plan_sessions([
        block("A", 0, &half),
        block("A", 1, &half),
        block("A", 2, "end"),
    ]);
    let expected = [
        format!("send run-1 A\n{half}"),
        format!("send run-2 A\n{half}\nend"),
    ];
    assert_eq!(summary(&ops), expected);
}

#[test]
fn a_block_that_fits_no_message_is_split_and_acked_by_its_last_op() {
    let long = html(block("A", 0, &"<b>word</b> ".repeat(2000)));
    let ops = plan_sessions([acked("a", long)]);
    assert_eq!(summary(&ops).concat().matches("word").count(), 2000);
    let acks: Vec<&Value> = ops.iter().map(|op| &op["ack"]).collect();
    assert_eq!(json!(acks), json!([null, null, ["a"]]));
}

#[test]
fn an_ack_leaves_with_or_after_all_the_text_before_it() {
    let records = plan_sessions([
        acked("blank", block("A", 0, " ")),
        acked("a1", block("A", 0, "1")),
        acked("b", block("B", 0, "2")),
        acked("blank again", block("A", 0, " ")),
        acked("a2", block("A", 0, "3")),
    ]);
    let texts_and_acks: Vec<Value> = records
        .iter()
        .map(|record| json!([record["text"], record["ack"]]))
        .collect();
    let expected = [
        json!([null, ["blank"]]),
        json!(["A\n1", ["a1"]]),
        json!(["B\n2", ["b", "blank again"]]),
        json!(["A\n1\n3", ["a2"]]),
    ];
    assert_eq!(texts_and_acks, expected);
}

#[test]
fn past_the_limit_the_message_used_longest_ago_is_closed() {
    let mut planner = planner(Layout::Session);
    let threads = (0..=OPEN_LIMIT.get()).map(|number| block(&number.to_string(), 0, "first"));
    plan(&mut planner, threads);
    let ops = plan(
        &mut planner,
        [block("1", 1, "second"), block("0", 1, "second")],
    );
    assert_eq!(ops[0]["op"], "edit");
    assert_eq!(ops[1]["op"], "send");
}
