//! oc-merge.

use oc::sys::time::Time;

use crate::support::*;

fn block(thread: &str, second: i64, text: &str) -> Value {
    json!({ "type": "block", "thread": thread, "title": thread, "ts": Time(second * 1000), "text": text })
}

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
    let ops = World::new().filter(
        "oc-merge",
        &[
            block("A", 0, "1"),
            with(block("A", 1, "!"), json!({ "urgent": true })),
            block("A", 2, "2"),
        ],
    );
    assert_eq!(
        (pluck(&ops, "op", "/text"), pluck(&ops, "op", "/urgent")),
        (
            vec!["A\n1".into(), "A\n!".into(), "A\n2".into()],
            vec!["true".into()]
        )
    );
}

#[test]
fn plain_and_html_blocks_share_a_message() {
    assert_eq!(
        chat(
            "",
            &[
                block("<A>", 0, "1 < 2"),
                with(
                    block("<A>", 1, "<b>x</b>"),
                    json!({ "format": "html", "title": null })
                )
            ]
        ),
        ["<A>\n1 < 2\nx"]
    );
}

#[test]
fn no_message_passes_telegrams_limits() {
    let bold: Vec<_> = (0..300)
        .map(|_| with(block("A", 0, "<b>x</b>"), json!({ "format": "html" })))
        .collect();
    assert_eq!(chat("", &bold).len(), 4);
    let pieces = chat("", &[block("A", 0, &"😀 word\n".repeat(3000))]);
    assert_eq!(pieces.concat().matches("😀 word").count(), 3000);
    assert!(pieces.iter().all(|piece| piece.starts_with("A\n")));
}

#[test]
fn a_token_never_overtakes_its_text() {
    let acked = |thread, token: &str| with(block(thread, 0, token), json!({ "ack": [token] }));
    let ops = World::new().filter(
        "oc-merge",
        &[
            acked("A", "a"),
            acked("B", "b"),
            json!({ "type": "mark", "ack": ["m"] }),
            acked("A", "c"),
        ],
    );
    let tokens: Vec<_> = ops
        .iter()
        .flat_map(|op| op["ack"].as_array().unwrap().clone())
        .collect();
    assert_eq!(json!(tokens), json!(["a", "b", "m", "c"]));
    assert_eq!(pluck(&ops, "op", "/op"), ["send", "send", "edit"]);
}
