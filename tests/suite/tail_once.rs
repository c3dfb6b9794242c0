//! oc-tail: each thing that happened comes out once, whatever is done to the store.

use std::cell::RefCell;
use std::fs;

use oc::sys::time::{MINUTE, Time};
use rustix::process::Signal;

use crate::support::*;

const NOTHING: [&str; 0] = [];

/// Plays a story in each era, to a reader that keeps running and to one that stops between looks.
/// The story calls `look` with a text when everything up to that text should be out.
fn story(eras: &[Era], expected: &[&str], play: impl Fn(&mut Store, &dyn Fn(&str))) {
    for &era in eras {
        let world = World::new();
        let mut store = Store::new(&world, era);
        let running = world.start("exec oc-tail --name running --from start");
        let seen_by_stopped = RefCell::new(Vec::new());
        let look = |text: &str| {
            running.sees(&format!("\"{text}\""));
            let records = world.records("oc-tail --name stopped --from start --once");
            seen_by_stopped.borrow_mut().extend(texts(&records));
        };
        play(&mut store, &look);
        look(expected.last().unwrap());
        assert_eq!(seen_by_stopped.take(), expected, "stopped, {era:?}");
        assert_eq!(texts(&parse(&running.out())), expected, "running, {era:?}");
        assert_eq!(running.err(), "", "running, {era:?}");
    }
}

#[test]
fn through_a_trim_that_renumbers() {
    story(&ERAS, &["a", "b", "c", "d", "e"], |store, look| {
        let history = [user("a"), reply("b"), user("c")];
        store.open(MAIN, "s", &history);
        look("c");
        store.replace("s", &[history[2].clone(), reply("d"), user("e")]);
    });
}

#[test]
fn through_the_removal_of_the_last_entries() {
    let expected = ["a", "b", "b", "b", "b", "b", "b", "c"];
    story(&ERAS, &expected, |store, look| {
        let a = user("a");
        store.open(MAIN, "s", std::slice::from_ref(&a));
        // More are removed than a position names.
        store.append("s", &["b"; 5].map(reply));
        store.append("s", &[with(reply("b"), json!({ "id": "last" }))]);
        look("s:last:0");
        store.replace("s", &[a, reply("c")]);
    });
}

#[test]
fn through_history_appended_again_under_new_ids() {
    story(&ERAS, &["ok", "fine", "ok", "end"], |store, look| {
        let history = [user("ok"), reply("fine")];
        store.open(MAIN, "s", &history);
        let padding: Vec<_> = (0..9).map(|_| entry("custom", json!({}))).collect();
        store.append("s", &padding);
        look("fine");
        let mut rewrite: Vec<_> = history.iter().map(copy).collect();
        rewrite.extend([user("ok"), reply("end")]);
        store.append("s", &rewrite);
    });
}

#[test]
fn through_a_retry_that_repeats_the_prompt() {
    story(&ERAS, &["a", "b"], |store, look| {
        let a = user("a");
        store.open(MAIN, "s", std::slice::from_ref(&a));
        look("a");
        store.replace("s", &[copy(&a), reply("b")]);
    });
}

#[test]
fn through_truncation_and_a_half_written_line() {
    story(&[Era::Jsonl], &["a", "b", "other", "c"], |store, look| {
        store.open(MAIN, "s", &[user("a"), reply("b")]);
        look("b");
        let whole = fs::read_to_string(store.file("s")).unwrap() + &lines(&[user("c")]);
        let (start, rest) = whole.split_at(whole.len() - 20);
        fs::write(store.file("s"), start).unwrap();
        store.open("agent:main:other", "t", &[user("other")]);
        look("other");
        store.append_bytes("s", rest);
    });
}

#[test]
fn through_a_reset_that_renames_unread_lines_away() {
    story(&[Era::Jsonl], &["a", "b", "reset", "c"], |store, look| {
        store.open(MAIN, "s", &[user("a")]);
        look("a");
        store.append("s", &[reply("b")]);
        store.archive("s", "reset");
        store.open(MAIN, "t", &[user("c")]);
    });
}

#[test]
fn through_deletion() {
    story(&ERAS, &["a", "b"], |store, look| {
        store.open(MAIN, "s", &[user("a")]);
        look("a");
        store.append("s", &[reply("b")]);
        store.archive("s", "deleted");
    });
}

#[test]
fn through_the_upgrade_to_sqlite() {
    story(&[Era::Jsonl], &["a", "b", "c"], |store, look| {
        store.open(MAIN, "s", &[user("a")]);
        look("a");
        store.append("s", &[reply("b")]);
        store.upgrade();
        store.append("s", &[user("c")]);
    });
}

#[test]
fn through_a_fork_that_copies_history() {
    story(&ERAS, &["a", "b", "c"], |store, look| {
        let history = [user("a"), reply("b")];
        store.open(MAIN, "s", &history);
        look("b");
        store.index("agent:main:fork", json!({ "sessionId": "t" }));
        let mut fork = vec![with(header("t"), json!({ "parentSession": "s" }))];
        fork.extend(history);
        fork.push(user("c"));
        store.append("t", &fork);
    });
}

#[test]
fn through_cold_storage_and_back() {
    story(&[Era::Sqlite], &["a", "b", "c"], |store, look| {
        let history = [user("a"), reply("b")];
        store.open(MAIN, "s", &history[..1]);
        look("a");

        let cold_row =
            |entry: &Value| json!({ "kind": "event", "row": { "event_json": entry.to_string() } });
        let rows: Vec<_> = history.iter().map(cold_row).collect();
        let blob = zstd::bulk::compress(lines(&rows).as_bytes(), 1).unwrap();
        store.sql("BEGIN; DELETE FROM transcript_events");
        let insert =
            "INSERT INTO session_transcript_cold_archives VALUES ('s', 'cold.jsonl.zst', ?)";
        store.database().execute(insert, [blob]).unwrap();
        store.sql("COMMIT");
        look("b");

        store.replace("s", &[&history[..], &[user("c")]].concat());
        store.sql("DELETE FROM session_transcript_cold_archives");
    });
}

#[test]
fn through_a_copy_of_the_file() {
    let expected = ["a", "b", "c", "reset", "d"];
    for name in ["s-backup", "s copy", "a", "z"] {
        story(&[Era::Jsonl], &expected, |store, look| {
            store.open(MAIN, "s", &[user("a")]);
            look("a");
            fs::copy(store.file("s"), store.file(name)).unwrap();
            store.append("s", &[reply("b")]);
            look("b");
            fs::copy(store.file("s"), store.file(name)).unwrap();
            store.append("s", &[user("c")]);
            store.archive("s", "reset");
            store.open(MAIN, "t", &[user("d")]);
        });
    }
}

#[test]
fn a_copy_adds_nothing_when_the_original_is_trimmed_or_removed() {
    let world = World::new();
    let mut store = Store::new(&world, Era::Jsonl);
    let news = || world.records("oc-tail --name n --from start --once");
    let kept = sized("b", 2000);
    store.open(MAIN, "s", &[user("a"), kept.clone()]);
    assert_eq!(texts(&news()), ["a", "b"]);
    fs::copy(store.file("s"), store.file("s-backup")).unwrap();
    store.replace("s", &[kept, sized("c", 3000)]);
    let records = news();
    assert_eq!(texts(&records), ["c"]);
    let sessions = records.iter().filter(|record| record["type"] == "session");
    let sizes: Vec<_> = sessions
        .map(|session| session["context"]["used"].clone())
        .collect();
    assert_eq!(sizes, [3000]);
    fs::remove_file(store.file("s")).unwrap();
    assert_eq!(texts(&news()), NOTHING);
}

#[test]
fn two_different_files_with_one_header_are_both_read() {
    story(&[Era::Jsonl], &["a", "b", "c", "d"], |store, look| {
        store.open(MAIN, "s", &[user("a")]);
        look("a");
        fs::copy(store.file("s"), store.file("s-2")).unwrap();
        store.append("s-2", &[user("b")]);
        look("b");
        store.append("s", &[user("c")]);
        look("c");
        store.append("s-2", &[user("d")]);
    });
}

fn tomorrow(entry: Value) -> Value {
    aged(-24 * 60, entry)
}

#[test]
fn through_a_restore_after_an_entry_from_the_future() {
    let expected = ["a", "future", "b", "b", "b", "b", "last", "c"];
    // The restored transcript ends just before that entry, or just after it.
    for restored_count in [1, 2] {
        story(&ERAS, &expected, |store, look| {
            let history = [user("a"), tomorrow(reply("future"))];
            store.open(MAIN, "s", &history);
            store.append("s", &["b", "b", "b", "b", "last"].map(reply));
            look("last");
            let restored = &history[..restored_count];
            store.replace("s", &[restored, &[user("c")]].concat());
        });
    }
}

#[test]
fn through_a_rewrite_that_copies_an_entry_from_the_future() {
    story(&ERAS, &["future", "a", "b"], |store, look| {
        let future = tomorrow(user("future"));
        store.open(MAIN, "s", std::slice::from_ref(&future));
        // So many old entries end a search by time before it reaches the original.
        let old = |number: u32| {
            entry(
                "custom",
                json!({ "id": number.to_string(), "timestamp": 1 }),
            )
        };
        let mut entries: Vec<_> = (0..600).map(old).collect();
        entries.push(reply("a"));
        store.append("s", &entries);
        look("a");
        store.append("s", &[copy(&future), reply("b")]);
    });
}

#[test]
fn through_a_fork_with_a_header_from_the_future() {
    story(&ERAS, &["a", "b"], |store, look| {
        let a = user("a");
        store.open(MAIN, "s", std::slice::from_ref(&a));
        look("a");
        store.index("agent:main:fork", json!({ "sessionId": "t" }));
        let header = with(
            header("t"),
            json!({ "parentSession": "s", "timestamp": tomorrow(user(""))["timestamp"] }),
        );
        store.append("t", &[header, a, user("b")]);
    });
}

#[test]
fn an_archive_named_in_the_future_hides_no_later_one() {
    let world = World::new();
    let mut store = Store::new(&world, Era::Jsonl);
    let news = || texts(&world.records("oc-tail --name n --from start --once"));
    store.open(MAIN, "s", &[user("a")]);
    let archive = "sessions/s.jsonl.reset.2999-01-01T00-00-00.000Z";
    fs::rename(store.file("s"), store.dir.join(archive)).unwrap();
    assert_eq!(news(), ["a", "reset"]);
    store.open(MAIN, "s", &[user("b")]);
    store.archive("s", "reset");
    assert_eq!(news(), ["b", "reset"]);
    assert_eq!(news(), NOTHING);
}

#[test]
fn an_entry_from_the_future_is_neither_recent_nor_the_last_activity() {
    for era in ERAS {
        let world = World::new();
        let entries = [
            tomorrow(user("a")),
            aged(90, user("b")),
            user("c"),
            tomorrow(reply("d")),
        ];
        Store::new(&world, era).open(MAIN, "s", &entries);
        let records = world.records("oc-tail --all --from 1h");
        assert_eq!(texts(&records), ["c", "d"]);
        let updated = Time::parse(&pluck(&records, "session", "/updated")[0]).unwrap();
        assert!(updated < Time::now() + MINUTE);
    }
}

#[test]
fn a_copy_of_a_long_history_adds_nothing() {
    let world = World::new();
    let mut store = Store::new(&world, Era::Jsonl);
    let history: Vec<_> = (0..3000)
        .map(|number| user(&format!("m{number}")))
        .collect();
    let copies: Vec<_> = history.iter().map(copy).collect();
    store.open(MAIN, "s", &[history, copies].concat());
    assert_eq!(texts(&world.records("oc-tail --all")).len(), 3000);
}

#[test]
fn ok_twice_in_one_second_is_shown_twice() {
    let world = World::new();
    let whole_second = tick() / 1000 * 1000;
    let ok = || {
        let fields = json!({ "role": "user", "content": "ok", "__openclaw": { "senderId": "1" } });
        with(
            message(fields),
            json!({ "message": { "timestamp": whole_second } }),
        )
    };
    Store::new(&world, Era::Jsonl).open(MAIN, "s", &[ok(), ok()]);
    assert_eq!(texts(&world.records("oc-tail --all")), ["ok", "ok"]);
}

#[test]
fn a_new_name_begins_now_and_reads_what_appears_later_from_its_top() {
    for era in ERAS {
        let world = World::new();
        let mut store = Store::new(&world, era);
        store.open(MAIN, "s", &[user("history")]);
        assert_eq!(world.ok("oc-tail --once"), "");

        store.append("s", &[reply("news")]);
        let mut ops = Store::at(world.path(".openclaw/agents/ops"), era);
        ops.open("agent:ops:main", "t", &[aged(90, user("new agent"))]);
        drop(ops);

        // A casual look uses up nothing.
        let of_agent = world.records("oc-tail --once --from 1h --agent 'm*'");
        assert_eq!(texts(&of_agent), ["history", "news"]);
        let of_session = world.records("oc-tail --once --from start --session 'agent:ops:*'");
        assert_eq!(texts(&of_session), ["new agent"]);

        let news = world.records("oc-tail --once");
        assert_eq!(texts(&news), ["news", "new agent"]);
        let by_another_path = world.ok("oc-tail --once .openclaw/agents/main/sessions");
        assert_eq!(by_another_path, "");
    }
}

#[test]
fn stores_that_appear_are_noticed_without_the_poll() {
    let world = World::new();
    let tail = world.start("POLL=600000 exec oc-tail");
    until("it waits", || tail.err().contains("waiting for it"));
    for (era, agent) in ERAS.into_iter().zip(["one", "two"]) {
        let mut store = Store::at(world.path(&format!(".openclaw/agents/{agent}")), era);
        let key = format!("agent:{agent}:main");
        let text = format!("from {agent}");
        store.open(&key, agent, &[user(&text)]);
        tail.sees(&text);
        let label = format!("{agent} renamed");
        store.index(&key, json!({ "label": label }));
        tail.sees(&label);
    }
    world
        .run("oc-tail --once")
        .ends(1, &format!("locked by process {}", tail.pid()));
    tail.signal(Signal::TERM);
    tail.finish().ends(0, "");
    assert_eq!(world.ok("oc-tail --once"), "");
}

#[test]
#[cfg(target_os = "linux")]
fn it_polls_when_notifications_run_out() {
    for limit in ["max_inotify_instances", "max_inotify_watches"] {
        let world = World::new();
        // The limit is lowered in a user namespace of its own.
        let lowered = |then: &str| {
            format!("exec unshare -Ur sh -c 'echo 0 >/proc/sys/user/{limit} && exec {then}'")
        };
        let tried = world.run(&lowered("true"));
        assert_eq!(
            tried.status, 0,
            "this test needs user namespaces: {}",
            tried.err
        );
        let mut store = Store::new(&world, Era::Sqlite);
        store.open(MAIN, "s", &[user("one")]);
        let tail = world.start(&lowered("env POLL=600000 oc-tail --from start"));
        tail.sees("one");
        store.append("s", &[user("two")]);
        tail.sees("two");
        assert_eq!(tail.err().matches("polling instead").count(), 1);
    }
}

#[test]
fn the_moment_between_a_trims_two_files_is_no_end() {
    let world = World::new();
    let mut store = Store::new(&world, Era::Jsonl);
    let kept = user("b");
    store.open(MAIN, "s", &[user("a"), kept.clone()]);
    store.archive("s", "bak");
    let sessions = world.records("oc-sessions list");
    assert_eq!(pluck(&sessions, "session", "/archived"), NOTHING);
    store.replace("s", &[kept, user("c")]);
    assert_eq!(texts(&world.records("oc-tail --all")), ["a", "b", "c"]);
}

#[test]
fn a_large_store_is_followed_by_its_hints() {
    for era in ERAS {
        let world = World::new();
        let mut store = Store::new(&world, era);
        for number in 0..120 {
            let id = format!("s{number}");
            let fields = json!({ "sessionId": id, "bulk": "x".repeat(10_000) });
            store.index_quietly(&format!("agent:main:k{number}"), fields);
            store.append(&id, &[header(&id), user("old")]);
        }
        store.open(MAIN, "s", &[user("ready")]);
        let tail = world.start("POLL=600000 exec oc-tail --from start");
        tail.sees("ready");

        // An early entry shrinks, so all the later ones move.
        store.index("agent:main:k1", json!({ "bulk": "" }));
        store.index("agent:main:k77", json!({ "label": "seventy-seven" }));
        store.append("s77", &[user("one")]);
        store.open("agent:main:new", "n", &[user("two")]);
        tail.sees("\"one\"");
        let records = tail.sees("\"two\"");
        let event = |text: &str| {
            records
                .iter()
                .find(|record| record["text"] == text)
                .unwrap()
        };
        assert_eq!(event("one")["session"]["label"], "seventy-seven");
        assert_eq!(event("two")["session"]["key"], "agent:main:new");
    }
}

#[test]
fn a_blocked_pipe_holds_no_transaction() {
    let world = World::new();
    let mut store = Store::new(&world, Era::Sqlite);
    let replies: Vec<_> = (0..3000).map(|_| reply(&"words ".repeat(100))).collect();
    store.open(MAIN, "s", &replies);
    // The reader takes one line, and then waits on a standard input that stays silent.
    let blocked =
        world.start("exec 3<&0; oc-tail --all | { read -r line; echo \"$line\"; read -r _ <&3; }");
    blocked.sees("session");
    store.append("s", &[user("more")]);
    until("the log can be truncated", || {
        let checkpoint = "PRAGMA wal_checkpoint(TRUNCATE)";
        let is_busy: bool = store
            .database()
            .query_row(checkpoint, [], |row| row.get(0))
            .unwrap();
        !is_busy
    });
}

#[test]
fn an_unknown_store_is_loud_and_the_others_go_on() {
    let world = World::new();
    Store::new(&world, Era::Jsonl).open(MAIN, "s", &[user("fine")]);
    let odd = Store::at(world.path(".openclaw/agents/odd"), Era::Sqlite);
    odd.sql("ALTER TABLE transcript_events RENAME COLUMN seq TO number");
    let done = world.run("oc-tail --all").ends(
        1,
        "odd/agent/openclaw-agent.sqlite has an unknown schema (no column transcript_events.seq)",
    );
    assert_eq!(texts(&parse(&done.out)), ["fine"]);
    world.write(
        "mac.jsonl",
        lines(&[header("m"), user("x")]).replace('\n', "\r"),
    );
    world.run("oc-tail --all mac.jsonl").ends(1, "CR alone");
    world.run("oc-tail --once nowhere").ends(1, "nowhere");
}

#[test]
fn a_database_without_sessions_leaves_the_files_in_charge() {
    let world = World::new();
    Store::new(&world, Era::Jsonl).open(MAIN, "s", &[user("in a file")]);
    fs::create_dir(world.path(".openclaw/agents/main/agent")).unwrap();
    rusqlite::Connection::open(world.path(".openclaw/agents/main/agent/openclaw-agent.sqlite"))
        .unwrap()
        .execute_batch("CREATE TABLE auth_profile_store (x)")
        .unwrap();
    assert_eq!(texts(&world.records("oc-tail --all")), ["in a file"]);
}

#[test]
fn a_bad_line_costs_only_itself() {
    let world = World::new();
    let store = Store::new(&world, Era::Jsonl);
    let half_an_emoji = user("cut X").to_string().replace('X', r"\ud83d");
    store.append_bytes("s", format!("\u{feff}{}\r\n", header("s")));
    store.append_bytes("s", "\r\n");
    store.append_bytes("s", format!("{half_an_emoji}\r\n"));
    store.append_bytes("s", "{broken\n");
    store.append_bytes("s", "x".repeat((64 << 20) + 9) + "\n");
    store.append_bytes("s", user("last").to_string());
    let done = world
        .run("oc-tail --name n --from start --once")
        .ends(0, "s.jsonl:4: skipped")
        .ends(0, "s.jsonl:5: skipped: it is over 64 MiB");
    assert_eq!(texts(&parse(&done.out)), ["cut \u{fffd}", "last"]);
    assert_eq!(done.err.lines().count(), 2);

    store.append_bytes("s", format!("\n{}\n", user("after")));
    assert_eq!(texts(&world.records("oc-tail --name n --once")), ["after"]);
}

#[test]
fn every_kind_of_path_is_read() {
    let mut world = World::new();
    Store::new(&world, Era::Jsonl).open(MAIN, "s", &[user("file")]);
    Store::at(world.path("other/agents/ops"), Era::Sqlite).open(
        "agent:ops:main",
        "t",
        &[user("row")],
    );
    for path in [
        ".openclaw",
        ".openclaw/agents/main",
        ".openclaw/agents/main/sessions",
        ".openclaw/agents/main/sessions/s.jsonl",
        "- <.openclaw/agents/main/sessions/s.jsonl",
    ] {
        let records = world.records(&format!("oc-tail --all {path}"));
        assert_eq!(texts(&records), ["file"], "{path}");
    }
    for path in [
        "other/agents",
        "other/agents/ops/sessions",
        "other/agents/ops/agent/openclaw-agent.sqlite",
    ] {
        let records = world.records(&format!("oc-tail --all {path}"));
        assert_eq!(pluck(&records, "event", "/agent"), ["ops"], "{path}");
    }

    let config = "{
        agents: { $include: 'agents.json5' },
        session: { store: '~/other/agents/{agentId}/sessions/sessions.json' }
    }";
    world.write(".openclaw/openclaw.json", config);
    world.write(
        ".openclaw/agents.json5",
        "// names\n{ entries: { main: { identity: { name: 'Claw' } }, ops: { identity: { name: 'Ops' } } } }",
    );
    assert_eq!(
        pluck(&world.records("oc-tail --all"), "event", "/agent_name"),
        ["Claw", "Ops"]
    );
    world.set(
        "AGENTS",
        "First one|~/.openclaw/agents/main/sessions,二号|~/other/agents/ops/sessions",
    );
    assert_eq!(
        pluck(&world.records("oc-tail --all"), "event", "/agent_name"),
        ["First one", "二号"]
    );
}
