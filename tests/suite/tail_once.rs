//! oc-tail: each thing that happened comes out once, whatever is done to the store.

use std::fs;

use rustix::process::Signal;

use crate::support::*;

/// Plays a story in both eras, to a reader that is running and to one that is stopped.
/// `look` says that everything up to a text should be out.
fn story(eras: &[Era], expected: &[&str], play: impl Fn(&mut Store, &dyn Fn(&str))) {
    for &era in eras {
        let world = World::new();
        let mut store = Store::new(&world, era);
        let (running, stopped) = (
            world.start("exec oc-tail --name running --from start"),
            std::cell::RefCell::new(Vec::new()),
        );
        let look = |text: &str| {
            running.sees(&format!("\"{text}\""));
            stopped.borrow_mut().extend(texts(
                &world.records("oc-tail --name stopped --from start --once"),
            ));
        };
        play(&mut store, &look);
        look(expected.last().unwrap());
        assert_eq!(*stopped.borrow(), expected, "stopped, {era:?}");
        assert_eq!(
            (texts(&parse(&running.out())), running.err()),
            (stopped.take(), String::new()),
            "running, {era:?}"
        );
    }
}

#[test]
fn through_a_trim_that_renumbers() {
    story(&ERAS, &["a", "b", "c", "d", "e"], |store, look| {
        let [a, b, c, d] = [user("a"), reply("b"), user("c"), reply("d")];
        store.open(MAIN, "s", &[a, b, c.clone()]);
        look("c");
        store.replace("s", &[c, d, user("e")]);
    });
}

#[test]
fn through_the_removal_of_the_last_entries() {
    story(
        &ERAS,
        &["a", "b", "b", "b", "b", "b", "b", "c"],
        |store, look| {
            let a = user("a");
            store.open(
                MAIN,
                "s",
                &[
                    a.clone(),
                    reply("b"),
                    reply("b"),
                    reply("b"),
                    reply("b"),
                    reply("b"),
                ],
            );
            store.append("s", &[with(reply("b"), json!({ "id": "last" }))]);
            look("s:last:0");
            store.replace("s", &[a, reply("c")]);
        },
    );
}

#[test]
fn through_history_appended_again_under_new_ids() {
    story(&ERAS, &["ok", "fine", "ok", "end"], |store, look| {
        let history = [user("ok"), reply("fine")];
        store.open(MAIN, "s", &history);
        store.append(
            "s",
            &(0..9)
                .map(|_| entry("custom", json!({})))
                .collect::<Vec<_>>(),
        );
        look("fine");
        store.append(
            "s",
            &[
                copy(&history[0]),
                copy(&history[1]),
                user("ok"),
                reply("end"),
            ],
        );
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
        fs::write(store.file("s"), &whole[..whole.len() - 20]).unwrap();
        store.open("agent:main:other", "t", &[user("other")]);
        look("other");
        store.append_bytes("s", &whole[whole.len() - 20..]);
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
        store.append(
            "t",
            &[
                &[with(header("t"), json!({ "parentSession": "s" }))],
                &history[..],
                &[user("c")],
            ]
            .concat(),
        );
    });
}

#[test]
fn through_cold_storage_and_back() {
    story(&[Era::Sqlite], &["a", "b", "c"], |store, look| {
        let history = [user("a"), reply("b")];
        store.open(MAIN, "s", &history[..1]);
        look("a");
        let rows: Vec<_> = history
            .iter()
            .map(|entry| json!({ "kind": "event", "row": { "event_json": entry.to_string() } }))
            .collect();
        let (db, blob) = (
            store.db.as_ref().unwrap(),
            zstd::bulk::compress(lines(&rows).as_bytes(), 1).unwrap(),
        );
        db.execute_batch("BEGIN; DELETE FROM transcript_events")
            .unwrap();
        db.execute(
            "INSERT INTO session_transcript_cold_archives VALUES ('s', 'cold.jsonl.zst', ?)",
            [blob],
        )
        .unwrap();
        db.execute_batch("COMMIT").unwrap();
        look("b");
        store.replace("s", &[&history[..], &[user("c")]].concat());
        db.execute_batch("DELETE FROM session_transcript_cold_archives")
            .unwrap();
    });
}

#[test]
fn through_a_copy_of_the_file() {
    for name in ["s-backup", "s copy", "a", "z"] {
        story(
            &[Era::Jsonl],
            &["a", "b", "c", "reset", "d"],
            |store, look| {
                store.open(MAIN, "s", &[user("a")]);
                look("a");
                fs::copy(store.file("s"), store.file(name)).unwrap();
                store.append("s", &[reply("b")]);
                look("b");
                fs::copy(store.file("s"), store.file(name)).unwrap();
                store.append("s", &[user("c")]);
                store.archive("s", "reset");
                store.open(MAIN, "t", &[user("d")]);
            },
        );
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
    assert_eq!(
        sessions
            .map(|session| session["context"]["used"].clone())
            .collect::<Vec<_>>(),
        [3000]
    );
    fs::remove_file(store.file("s")).unwrap();
    assert_eq!(texts(&news()), [""; 0]);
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
    for keeps_it in [false, true] {
        story(
            &ERAS,
            &["a", "future", "b", "b", "b", "b", "last", "c"],
            |store, look| {
                let history = [user("a"), tomorrow(reply("future"))];
                store.open(MAIN, "s", &history);
                store.append(
                    "s",
                    &[
                        reply("b"),
                        reply("b"),
                        reply("b"),
                        reply("b"),
                        reply("last"),
                    ],
                );
                look("last");
                let restored = if keeps_it {
                    &history[..]
                } else {
                    &history[..1]
                };
                store.replace("s", &[restored, &[user("c")]].concat());
            },
        );
    }
}

#[test]
fn through_a_rewrite_that_copies_an_entry_from_the_future() {
    story(&ERAS, &["future", "a", "b"], |store, look| {
        let future = tomorrow(user("future"));
        store.open(MAIN, "s", std::slice::from_ref(&future));
        let padding = (0..600).map(|number| {
            entry(
                "custom",
                json!({ "id": number.to_string(), "timestamp": 1 }),
            )
        });
        store.append("s", &padding.chain([reply("a")]).collect::<Vec<_>>());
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
    fs::rename(
        store.file("s"),
        store
            .dir
            .join("sessions/s.jsonl.reset.2999-01-01T00-00-00.000Z"),
    )
    .unwrap();
    assert_eq!(news(), ["a", "reset"]);
    store.open(MAIN, "s", &[user("b")]);
    store.archive("s", "reset");
    assert_eq!(news(), ["b", "reset"]);
    assert_eq!(news(), [""; 0]);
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
        let updated =
            oc::sys::time::Time::parse(&pluck(&records, "session", "/updated")[0]).unwrap();
        assert!(updated < oc::sys::time::Time::now() + oc::sys::time::MINUTE);
    }
}

#[test]
fn a_copy_of_a_long_history_adds_nothing() {
    let world = World::new();
    let history: Vec<_> = (0..3000)
        .map(|number| user(&format!("m{number}")))
        .collect();
    Store::new(&world, Era::Jsonl).open(
        MAIN,
        "s",
        &[history.clone(), history.iter().map(copy).collect()].concat(),
    );
    assert_eq!(texts(&world.records("oc-tail --all")).len(), 3000);
}

#[test]
fn ok_twice_in_one_second_is_shown_twice() {
    let world = World::new();
    let ok =
        || message(json!({ "role": "user", "content": "ok", "__openclaw": { "senderId": "1" } }));
    let second = json!({ "message": { "timestamp": tick() / 1000 * 1000 } });
    Store::new(&world, Era::Jsonl).open(
        MAIN,
        "s",
        &[with(ok(), second.clone()), with(ok(), second)],
    );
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
        Store::at(world.path(".openclaw/agents/ops"), era).open(
            "agent:ops:main",
            "t",
            &[aged(90, user("new agent"))],
        );
        // A casual look uses up nothing.
        assert_eq!(
            texts(&world.records("oc-tail --once --from 1h --agent 'm*'")),
            ["history", "news"]
        );
        assert_eq!(
            texts(&world.records("oc-tail --once --from start --session 'agent:ops:*'")),
            ["new agent"]
        );
        assert_eq!(
            texts(&world.records("oc-tail --once")),
            ["news", "new agent"]
        );
        assert_eq!(
            world.ok("oc-tail --once .openclaw/agents/main/sessions"),
            ""
        );
    }
}

#[test]
fn stores_that_appear_are_noticed_without_the_poll() {
    let world = World::new();
    let tail = world.start("POLL=600000 exec oc-tail");
    until("it waits", || tail.err().contains("waiting for it"));
    for (era, agent) in ERAS.into_iter().zip(["one", "two"]) {
        let mut store = Store::at(world.path(&format!(".openclaw/agents/{agent}")), era);
        store.open(
            &format!("agent:{agent}:main"),
            agent,
            &[user(&format!("from {agent}"))],
        );
        tail.sees(&format!("from {agent}"));
        store.index(
            &format!("agent:{agent}:main"),
            json!({ "label": format!("{agent} renamed") }),
        );
        tail.sees(&format!("{agent} renamed"));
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
    let (world, kept) = (World::new(), user("b"));
    let mut store = Store::new(&world, Era::Jsonl);
    store.open(MAIN, "s", &[user("a"), kept.clone()]);
    store.archive("s", "bak");
    assert_eq!(
        pluck(&world.records("oc-sessions list"), "session", "/archived"),
        [""; 0]
    );
    store.replace("s", &[kept, user("c")]);
    assert_eq!(texts(&world.records("oc-tail --all")), ["a", "b", "c"]);
}

#[test]
fn a_large_store_is_followed_by_its_hints() {
    for era in ERAS {
        let world = World::new();
        let mut store = Store::new(&world, era);
        for number in 0..120 {
            store.index_quietly(
                &format!("agent:main:k{number}"),
                json!({ "sessionId": format!("s{number}"), "bulk": "x".repeat(10_000) }),
            );
            store.append(
                &format!("s{number}"),
                &[header(&format!("s{number}")), user("old")],
            );
        }
        store.open(MAIN, "s", &[user("ready")]);
        let tail = world.start("POLL=600000 exec oc-tail --from start");
        tail.sees("ready");
        store.index("agent:main:k1", json!({ "bulk": "" }));
        store.index("agent:main:k77", json!({ "label": "seventy-seven" }));
        store.append("s77", &[user("one")]);
        store.open("agent:main:new", "n", &[user("two")]);
        tail.sees("\"one\"");
        let records = tail.sees("\"two\"");
        let of = |text: &str| {
            records
                .iter()
                .find(|record| record["text"] == text)
                .unwrap()["session"]
                .clone()
        };
        assert_eq!(
            (&of("one")["label"], &of("two")["key"]),
            (&json!("seventy-seven"), &json!("agent:main:new"))
        );
    }
}

#[test]
fn a_blocked_pipe_holds_no_transaction() {
    let world = World::new();
    let mut store = Store::new(&world, Era::Sqlite);
    store.open(
        MAIN,
        "s",
        &(0..3000)
            .map(|_| reply(&"words ".repeat(100)))
            .collect::<Vec<_>>(),
    );
    let blocked =
        world.start("exec 3<&0; oc-tail --all | { read -r line; echo \"$line\"; read -r _ <&3; }");
    blocked.sees("session");
    store.append("s", &[user("more")]);
    let busy = || {
        store
            .db
            .as_ref()
            .unwrap()
            .query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| {
                row.get::<_, bool>(0)
            })
            .unwrap()
    };
    until("the log can be truncated", || !busy());
}

#[test]
fn an_unknown_store_is_loud_and_the_others_go_on() {
    let world = World::new();
    Store::new(&world, Era::Jsonl).open(MAIN, "s", &[user("fine")]);
    let odd = Store::at(world.path(".openclaw/agents/odd"), Era::Sqlite);
    odd.db
        .as_ref()
        .unwrap()
        .execute_batch("ALTER TABLE transcript_events RENAME COLUMN seq TO number")
        .unwrap();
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
    store.append_bytes(
        "s",
        format!(
            "\u{feff}{}\r\n\r\n{}\r\n{{broken\n",
            header("s"),
            user("cut X").to_string().replace('X', r"\ud83d")
        ),
    );
    store.append_bytes("s", [&vec![b'x'; (64 << 20) + 9][..], b"\n"].concat());
    store.append_bytes("s", user("last").to_string());
    let done = world
        .run("oc-tail --name n --from start --once")
        .ends(0, "s.jsonl:4: skipped")
        .ends(0, "s.jsonl:5: skipped: it is over 64 MiB");
    assert_eq!(
        (texts(&parse(&done.out)), done.err.lines().count()),
        (vec!["cut \u{fffd}".into(), "last".into()], 2)
    );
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
        assert_eq!(
            texts(&world.records(&format!("oc-tail --all {path}"))),
            ["file"],
            "{path}"
        );
    }
    for path in [
        "other/agents",
        "other/agents/ops/sessions",
        "other/agents/ops/agent/openclaw-agent.sqlite",
    ] {
        assert_eq!(
            pluck(
                &world.records(&format!("oc-tail --all {path}")),
                "event",
                "/agent"
            ),
            ["ops"],
            "{path}"
        );
    }
    world.write(".openclaw/openclaw.json", "{ agents: { $include: 'agents.json5' }, session: { store: '~/other/agents/{agentId}/sessions/sessions.json' } }");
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
