//! oc-merge: which messages a chat ends up with. The planner has unit tests of its own.

use oc::sys::time::Time;

use crate::support::*;

/// A block whose title is its thread's name.
fn block(thread: &str, second: i64, text: &str) -> Value {
    json!({ "type": "block", "thread": thread, "title": thread, "ts": Time(second * 1000), "text": text })
}

/// The texts of the messages that the blocks become.
fn chat(flags: &str, blocks: &[Value]) -> Vec<String> {
    let world = World::new();
    world.filter(&format!("oc-merge {flags} | oc-tg"), blocks);
    world.telegram.texts()
}

#[test]
fn windows_follow_the_blocks_own_times() {
    let blocks = [
        block("A", 0, "1"),
        block("B", 10, "2"),
        block("A", 170, "3"),
        block("A", 340, "4"),
        block("A", 600, "5"),
    ];
    assert_eq!(chat("", &blocks), ["A\n1\n3\n4", "B\n2", "A\n5"]);
    assert_eq!(
        chat("--layout board", &blocks),
        ["A\n1\n3\n4\n\nB\n2", "A\n5"]
    );
    assert_eq!(chat("--window 1h", &blocks), ["A\n1\n3\n4\n5", "B\n2"]);
    assert_eq!(chat("--window 0", &blocks).len(), 5);
}

#[test]
fn an_urgent_block_has_a_message_of_its_own() {
    let alert = with(block("A", 1, "!"), json!({ "urgent": true }));
    let blocks = [block("A", 0, "1"), alert, block("A", 2, "2")];
    let ops = World::new().filter("oc-merge", &blocks);
    assert_eq!(pluck(&ops, "op", "/text"), ["A\n1", "A\n!", "A\n2"]);
    assert_eq!(pluck(&ops, "op", "/urgent"), ["true"]);
}

#[test]
fn plain_and_html_blocks_share_a_message() {
    let plain = block("<A>", 0, "1 < 2");
    let html = with(
        block("<A>", 1, "<b>x</b>"),
        json!({ "format": "html", "title": null }),
    );
    assert_eq!(chat("", &[plain, html]), ["<A>\n1 < 2\nx"]);
}

#[test]
fn no_message_passes_telegrams_limits() {
    let bold = with(block("A", 0, "<b>x</b>"), json!({ "format": "html" }));
    assert_eq!(chat("", &vec![bold; 300]).len(), 4);

    let pieces = chat("", &[block("A", 0, &"😀 word\n".repeat(3000))]);
    assert_eq!(pieces.concat().matches("😀 word").count(), 3000);
    assert!(pieces.iter().all(|piece| piece.starts_with("A\n")));
}

#[test]
fn an_ack_never_overtakes_its_text() {
    let acked = |thread, ack: &str| with(block(thread, 0, ack), json!({ "ack": [ack] }));
    let mark = json!({ "type": "mark", "ack": ["m"] });
    let records = [acked("A", "a"), acked("B", "b"), mark, acked("A", "c")];
    let ops = World::new().filter("oc-merge", &records);
    let acks: Vec<_> = ops
        .iter()
        .flat_map(|op| op["ack"].as_array().unwrap())
        .collect();
    assert_eq!(json!(acks), json!(["a", "b", "m", "c"]));
    assert_eq!(pluck(&ops, "op", "/op"), ["send", "send", "edit"]);
}
