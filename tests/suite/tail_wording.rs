//! oc-tail: what OpenClaw and the models write around the words is understood, in both storage eras.
//!
//! The wordings themselves have unit tests. These follow an entry through to its events and their ids.

use crate::support::*;

const DATE: &str = "System: [2026-07-01 12:30:00 UTC]";
const SAM: &str = "Sender (untrusted metadata):\n```json\n{\"name\": \"Sam\"}\n```\n\n";

fn world_with(era: Era, entries: &[Value]) -> World {
    let world = World::new();
    Store::new(&world, era).open(MAIN, "s", entries);
    world
}

/// Checks a line for each event: the last part of its id, its kind, its source or sender, and its text.
#[track_caller]
fn gives(entries: &[Value], expected: &[&str]) {
    let line = |event: &Value| {
        let number = event["id"].as_str().unwrap().rsplit(':').next();
        let names = ["kind", "source", "sender", "text"];
        let fields = names.iter().filter_map(|name| event[name].as_str());
        number
            .into_iter()
            .chain(fields)
            .collect::<Vec<_>>()
            .join(" ")
    };
    for era in ERAS {
        let records = world_with(era, entries).records("oc-tail --all");
        let events = records.iter().filter(|record| record["type"] == "event");
        assert_eq!(events.map(line).collect::<Vec<_>>(), expected, "{era:?}");
    }
}

fn adding(entry: Value, fields: Value) -> Value {
    with(entry, json!({ "message": fields }))
}

fn by_cli(text: &str, key: &str) -> Value {
    adding(reply(text), json!({ "api": "cli", "idempotencyKey": key }))
}

fn with_zero_usage(text: &str) -> Value {
    let zeros = json!({ "input": 0, "output": 0, "cost": { "total": 0 } });
    adding(reply(text), json!({ "usage": zeros }))
}

#[test]
fn a_cli_reply_is_a_copy_only_within_its_turn_and_run() {
    let done = ["0 assistant Done.", "1 usage"];
    gives(
        &[
            reply("Done."),
            by_cli("Done.", ""),
            user("again"),
            by_cli("Done.", ""),
        ],
        &[&done[..], &["0 user again"], &done].concat(),
    );
    gives(
        &[
            by_cli("Done.", "a"),
            by_cli("Done.", "a"),
            by_cli("Done.", "b"),
        ],
        &[done, done].concat(),
    );
}

#[test]
fn a_prompt_that_slips_in_before_a_copy_begins_no_turn() {
    gives(
        &[reply("Done."), user("more"), by_cli("Done.", "")],
        &["0 assistant Done.", "1 usage", "0 user more"],
    );
    let yields = json!({ "content": ["Wait.", { "type": "toolCall", "name": "sessions_yield" }] });
    gives(
        &[
            adding(sized("", 5), yields),
            user("more"),
            by_cli("Wait.", ""),
        ],
        &[
            "0 assistant Wait.",
            "1 tool_call ",
            "2 usage",
            "0 user more",
        ],
    );
    gives(
        &[sized("Done.", 5), user("more"), by_cli("Done.", "")],
        &[
            "0 assistant Done.",
            "1 usage",
            "0 user more",
            "0 assistant Done.",
            "1 usage",
        ],
    );
}

#[test]
fn a_turn_is_remembered_from_one_run_to_the_next() {
    for era in ERAS {
        let world = World::new();
        let mut store = Store::new(&world, era);
        store.open(MAIN, "s", &[by_cli("Done.", ""), user("again")]);
        let read = "oc-tail --once --name n --from start";
        world.ok(read);
        store.append("s", &[by_cli("Done.", "")]);
        assert_eq!(texts(&world.records(read)), ["Done."], "{era:?}");
    }
}

#[test]
fn media_that_only_the_entry_lists_is_named() {
    let photo = json!({ "path": "/m/a.jpg", "contentType": "image/jpeg", "kind": "image" });
    let listed = json!({ "__openclaw": { "senderName": "Sam", "media": [photo] } });
    let by_type = json!({ "__openclaw": { "senderName": "Sam" }, "MediaTypes": ["audio/ogg"] });
    let inline = json!({ "content": [{ "type": "image", "mimeType": "image/png", "data": "AA" }] });
    gives(
        &[
            adding(user(""), listed.clone()),
            adding(user("look"), listed.clone()),
            adding(adding(user(""), listed), inline),
            adding(user("<media:audio>"), by_type),
        ],
        &[
            "0 user Sam [image/jpeg]",
            "0 user Sam look\n[image/jpeg]",
            "0 user Sam [image/png]",
            "0 user Sam [voice message]",
        ],
    );
}

#[test]
fn a_prompts_number_depends_only_on_whether_its_entry_opens_with_a_note() {
    let queue = "[Queued messages while agent was busy]\n\n---\nQueued #1\na\n\n---\nQueued #2\nb";
    gives(
        &[
            user(&format!("{DATE} done\n\n{SAM}hi")),
            user(&format!("{DATE} Slack DM from Sam: hi\n\n{SAM}hi")),
            user(&format!("System: Slack: linked\n\n{SAM}hi")),
            user(queue),
        ],
        &[
            "0 system event done",
            "1 user Sam hi",
            "1 user Sam hi",
            "0.1 system event Slack: linked",
            "0 user Sam hi",
            "0.1 user a",
            "0 user b",
        ],
    );
}

#[test]
fn reasoning_and_control_words_are_no_part_of_a_reply_or_its_mirror() {
    gives(
        &[
            reply("<think>Hm.</think><final>Yes.\nNO_REPLY</final>"),
            adding(reply("Yes."), json!({ "model": "delivery-mirror" })),
            reply("<think>Hm.</think>"),
            reply("<final></final>"),
        ],
        &[
            "0.1 thinking Hm.",
            "0 assistant Yes.",
            "1 usage",
            "0 thinking Hm.",
            "1 usage",
            "1 usage",
        ],
    );
}

#[test]
fn a_reply_that_is_silent_after_its_reasoning_is_silent() {
    let world = world_with(Era::Jsonl, &[reply("<think>Not for me.</think>NO_REPLY")]);
    let records = world.records("oc-tail --all");
    let reply = records.iter().find(|record| record["kind"] == "assistant");
    assert_eq!(reply.unwrap()["silent"], true);
}

#[test]
fn zeros_count_as_a_call_only_where_a_model_answered() {
    let codex_item = json!({ "__openclaw": { "mirrorIdentity": "t:plan" } });
    let entries = [
        with_zero_usage("local"),
        adding(with_zero_usage("plan"), codex_item),
        adding(
            with_zero_usage("sent"),
            json!({ "model": "delivery-mirror" }),
        ),
        adding(with_zero_usage(""), json!({ "stopReason": "error" })),
    ];
    gives(
        &entries,
        &[
            "0 assistant local",
            "1 usage",
            "0 assistant plan",
            "0 assistant gateway sent",
            "0 error error",
        ],
    );
}

#[test]
fn a_long_task_leaves_room_for_the_result() {
    let task = "Look at every page. ".repeat(30);
    let report = format!(
        "[Internal task completion event]\ntask: {task}\nstatus: done\n\n<prompt-data>\nTwo are gone.\n</prompt-data>"
    );
    for era in ERAS {
        let world = world_with(era, &[user(&report)]);
        let shown = world.ok("oc-tail --all | oc-fmt --text");
        assert!(shown.contains("…: done Two are gone."), "{shown}");
    }
}
