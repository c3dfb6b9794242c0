//! oc-tg: each of Telegram's answers, and the outbox.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use crate::support::*;

fn op(verb: &str, key: &str, text: &str) -> Value {
    json!({ "type": "op", "op": verb, "key": key, "text": text })
}

fn html(key: &str, text: &str) -> Value {
    with(op("send", key, text), json!({ "format": "html" }))
}

fn urgent(key: &str, text: &str) -> Value {
    with(op("send", key, text), json!({ "urgent": true }))
}

/// One detail of each message in the chat, from the top.
fn each_message<T>(world: &World, detail: impl Fn(&Message) -> T) -> Vec<T> {
    world.telegram.chats().messages.iter().map(detail).collect()
}

/// Has every call whose method or text holds `words` refused with this description.
fn always_refuse(world: &World, words: &'static str, description: &'static str) {
    let refusal = Fault::Error(400, description);
    world.telegram.chats().always.push((words, refusal));
}

/// The values at `path` in what `oc-tg --status` prints.
fn status(world: &World, path: &str) -> Vec<String> {
    pluck(&world.records("oc-tg --status"), "outbox", path)
}

fn send(world: &World, flags: &str, ops: &[Value]) -> Done {
    world.feed(&format!("oc-tg {flags}"), lines(ops))
}

#[test]
fn messages_are_silent_without_previews_on_one_connection() {
    let world = World::new();
    let mut tg = world.start("oc-tg");
    tg.send(&[op("send", "a", "one")]);
    tg.sees("message_id");
    tg.send(&[
        op("edit", "a", "two"),
        op("edit", "unknown", "new"),
        urgent("b", "alarm"),
    ]);
    let receipts = parse(&tg.finish().ends(0, "").out);

    assert_eq!(
        pluck(&receipts, "receipt", "/key"),
        ["a", "b", "a", "unknown"]
    );
    assert_eq!(world.telegram.texts(), ["two", "alarm", "new"]);
    assert_eq!(
        each_message(&world, |message| message.silent),
        [true, false, true]
    );
    for call in &world.telegram.chats().calls {
        assert_eq!(call.connection, 0);
        assert_eq!(call.params["link_preview_options"]["is_disabled"], true);
    }
}

#[test]
fn only_the_newest_revision_is_sent() {
    let world = World::new();
    send(
        &world,
        "",
        &[
            op("send", "a", "1"),
            op("edit", "a", "2"),
            op("edit", "a", "3"),
        ],
    )
    .ends(0, "");
    assert_eq!(world.telegram.chats().calls.len(), 1);
    assert_eq!(world.telegram.texts(), ["3"]);
}

#[test]
fn transient_faults_lose_nothing() {
    for fault in [
        Fault::Error(500, "Internal Server Error"),
        Fault::Page,
        Fault::PageWith(404),
        Fault::HangUp,
    ] {
        let world = World::new();
        world.telegram.fail([fault]);
        send(
            &world,
            "",
            &[op("send", "a", "one"), op("send", "b", "two")],
        )
        .ends(0, "trying again");
        assert_eq!(world.telegram.texts(), ["one", "two"]);
    }
}

#[test]
fn a_check_says_that_the_address_is_wrong() {
    for status in [404, 403, 200] {
        let world = World::new();
        world.telegram.fail([Fault::PageWith(status)]);
        world
            .run("oc-tg --check")
            .ends(1, "no Bot API at that address: correct TELEGRAM_API_URL");
    }
}

#[test]
fn a_lost_answer_repeats_one_message() {
    let world = World::new();
    world
        .telegram
        .fail([Fault::LoseAnswer, Fault::None, Fault::LoseAnswer]);
    send(&world, "", &[op("send", "a", "one")]).ends(0, "");
    // The repeated edit is answered "not modified", which is success.
    send(&world, "", &[op("edit", "a", "two")]).ends(0, "");
    assert_eq!(world.telegram.texts(), ["one", "two"]);
}

#[test]
fn retry_after_holds_across_a_restart() {
    let world = World::new();
    world.telegram.fail([Fault::Limit(3600)]);
    let mut first = world.start("exec oc-tg");
    first.send(&[op("send", "a", "one")]);
    until("the 429", || first.err().contains("pause"));
    drop(first);
    world
        .run("oc-tg --drain-timeout 0s")
        .ends(1, "1 message unsent");
    assert_eq!(world.telegram.chats().calls.len(), 1);
    assert_eq!(status(&world, "/held_until").len(), 1);
}

#[test]
fn the_drain_timeout_keeps_the_rows() {
    let world = World::new();
    world.telegram.fail([Fault::Limit(3600)]);
    send(&world, "--drain-timeout 0s", &[op("send", "a", "one")]).ends(1, "1 message unsent");
    assert_eq!(status(&world, "/waiting"), ["1"]);
}

#[test]
fn a_deleted_message_is_sent_anew_and_a_moved_chat_is_followed() {
    let world = World::new();
    send(&world, "", &[op("send", "a", "one")]).ends(0, "");
    world.telegram.chats().messages[0].deleted = true;
    send(&world, "", &[op("edit", "a", "two")]).ends(0, "");
    world.telegram.chats().moved = Some(Migration {
        from: CHAT,
        to: -1009,
    });
    send(&world, "", &[op("edit", "a", "three")]).ends(0, "has become -1009");
    world.pipe("oc-tg", lines(&[op("send", "b", "four")]));
    assert_eq!(world.telegram.texts(), ["two", "three", "four"]);
    assert_eq!(
        each_message(&world, |message| message.chat)[1..],
        [CHAT, -1009, -1009]
    );
}

#[test]
fn what_needs_an_operator_says_so_and_keeps_the_rows() {
    for (status, description, advice) in [
        (403, "Forbidden: bot was blocked by the user", "unblock"),
        (
            403,
            "Forbidden: bot was kicked from the supergroup chat",
            "add the bot to the chat",
        ),
        (
            400,
            "Bad Request: chat not found",
            "chat -1002000000001 not found: add the bot to the chat, or correct CHAT_ID",
        ),
        (
            400,
            "Bad Request: not enough rights to send text messages to the chat",
            "give the bot that right",
        ),
        (400, "Bad Request: TOPIC_CLOSED", "reopen the topic"),
        (
            400,
            "Bad Request: need administrator rights in the channel chat",
            "give the bot that right",
        ),
        (
            400,
            "Bad Request: CHAT_SEND_PLAIN_FORBIDDEN",
            "give the bot that right",
        ),
        (
            400,
            "Bad Request: CHANNEL_PRIVATE",
            "add the bot to the chat",
        ),
        (400, "Logged out", "TELEGRAM_API_URL"),
        (400, "Bad Request: FROZEN_METHOD_INVALID", "frozen the bot"),
        (401, "Unauthorized", "correct BOT_TOKEN"),
    ] {
        let world = World::new();
        world.telegram.fail([Fault::Error(status, description)]);
        send(&world, "", &[op("send", "a", "kept")]).ends(1, advice);
        world.ok("oc-tg");
        assert_eq!(world.telegram.texts(), ["kept"]);
    }
}

#[test]
fn rows_outlive_a_mistyped_bot_token_or_chat() {
    let world = World::new();
    world
        .feed("BOT_TOKEN=1:wrong oc-tg", lines(&[op("send", "a", "one")]))
        .ends(1, "BOT_TOKEN");
    world
        .telegram
        .fail([Fault::Error(400, "Bad Request: chat not found")]);
    world
        .feed("CHAT_ID=-5 oc-tg", lines(&[op("send", "b", "two")]))
        .ends(1, "CHAT_ID");
    world.run("oc-tg").ends(0, "oc-tg --adopt -5");
    world
        .run("oc-tg --adopt -5")
        .ends(0, "1 message taken over");
    assert_eq!(world.telegram.texts(), ["one", "two"]);
}

#[test]
fn a_bad_setting_is_explained_before_anything_is_read() {
    let world = World::new();
    for (setting, advice) in [
        ("BOT_TOKEN=", "BOT_TOKEN is not set"),
        ("BOT_TOKEN=abc", "not a token"),
        ("CHAT_ID=Dev", "not a chat"),
        ("TELEGRAM_RATE=x", "a number"),
        ("TELEGRAM_API_URL=host", "not a URL"),
    ] {
        let tg = world.start(&format!("{setting} oc-tg"));
        until(advice, || tg.err().contains(advice));
    }
    assert_eq!(
        world.pipe(
            "BOT_TOKEN= oc-tg --dry-run",
            lines(&[op("send", "a", "t\n1"), op("edit", "a", "t\n1\n2")])
        ),
        "──── send\nt\n1\n2\n"
    );
    assert!(!world.path(".local").exists());
}

#[test]
fn the_bot_token_is_in_no_error_and_no_file() {
    let world = World::new();
    world
        .telegram
        .fail([Fault::Error(400, TOKEN), Fault::Error(403, TOKEN)]);
    let ops = [op("send", "a", TOKEN), op("send", "b", TOKEN)];
    send(&world, "", &ops).ends(1, "set aside");

    let (_, secret) = TOKEN.split_once(':').unwrap();
    let search = world.run(&format!("grep -r {secret} .local"));
    assert_eq!(search.status, 1);
}

#[test]
fn a_refused_row_goes_plain_then_aside_and_blocks_nothing() {
    let world = World::new();
    let mendable = [
        html("a", "<b>open <code>/reset</code>"),
        op("send", "long", &"word ".repeat(2000)),
        op("send", "blank", " "),
    ];
    send(&world, "", &mendable).ends(0, "plain text");
    assert_eq!(world.telegram.texts()[0], "open /\u{2060}reset");
    assert_eq!(world.telegram.count("word"), 2000);

    // The next message is refused with its markup, and without.
    let refusal = Fault::Error(400, "Bad Request: odd");
    world.telegram.fail([refusal.clone(), refusal]);
    let ops = [html("b", "<b>refused</b>"), op("send", "c", "next")];
    let receipts = parse(&send(&world, "", &ops).ends(0, "set aside b (odd)").out);
    assert_eq!(pluck(&receipts, "receipt", "/error"), ["odd"]);
    let table = world.ok("oc-tg --status --format table");
    assert!(table.contains("refused"));

    world.run("oc-tg --retry").ends(0, "1 message queued again");
    let texts = world.telegram.texts();
    assert!(texts.ends_with(&["next".into(), "refused".into()]));
}

#[test]
fn equal_refusals_in_a_row_are_the_chats_fault() {
    let world = World::new();
    always_refuse(&world, "send", "Bad Request: NEW_WORDS");
    // The count goes on from one run to the next.
    send(&world, "", &[html("a", "<b>a</b>")]).ends(0, "set aside");
    send(
        &world,
        "",
        &[
            html("b", "<b>b</b>"),
            html("c", "<b>c</b>"),
            html("d", "<b>d</b>"),
        ],
    )
    .ends(1, "NEW_WORDS");
    world.run("oc-tg").ends(1, "refuses every message");
    let state = &world.records("oc-tg --status")[0];
    assert_eq!(state["waiting"], 4);
    assert_eq!(state["set_aside"], json!([]));
    assert!(state["error"].as_str().unwrap().contains("NEW_WORDS"));

    world.telegram.chats().always.clear();
    world.ok("oc-tg");
    let sent = each_message(&world, |message| message.html.clone());
    assert_eq!(sent, ["<b>a</b>", "<b>b</b>", "<b>c</b>", "<b>d</b>"]);
}

#[test]
fn a_few_bad_messages_do_not_block_a_sound_chat_for_ever() {
    let world = World::new();
    always_refuse(&world, "bad", "Bad Request: odd");
    let ops = [
        op("send", "a", "bad"),
        op("send", "b", "bad"),
        op("send", "c", "bad"),
        op("send", "d", "good"),
    ];
    send(&world, "", &ops).ends(1, "odd");
    world.run("oc-tg").ends(0, "set aside c");
    assert_eq!(world.telegram.texts(), ["good"]);
}

#[test]
fn a_link_keeps_its_address_wherever_markup_is_lost() {
    const LINK: &str = r#"<a href="https://example.com/r">report</a>"#;
    const PLAIN: &str = "report (https://example.com/r)";
    let world = World::new();
    let preview = world.pipe("oc-tg --dry-run", lines(&[html("a", LINK)]));
    assert!(preview.contains(PLAIN));

    let too_long = format!("{LINK} {}", "word ".repeat(1000));
    send(
        &world,
        "",
        &[
            html("refused", &format!("<b>{LINK}")),
            html("split", &too_long),
        ],
    )
    .ends(0, "plain text");
    world.filter(
        "oc-merge | oc-tg",
        &[json!({ "type": "block", "format": "html", "text": too_long })],
    );
    assert_eq!(world.telegram.count(PLAIN), 3);

    // The lines are short so that all the ops are in one read, and so in one file.
    let flood = format!("{LINK}{}", "\nx".repeat(11));
    let ops: Vec<Value> = (0..100)
        .map(|number| html(&number.to_string(), &flood))
        .collect();
    world.write("ops", lines(&ops));
    world.ok("TELEGRAM_RATE=120 oc-tg <ops");
    let is_file = each_message(&world, |message| message.caption.is_some());
    assert_eq!(is_file.last(), Some(&true));
    assert_eq!(world.telegram.count(PLAIN), 103);

    always_refuse(&world, "report", "Bad Request: odd");
    send(&world, "", &[html("aside", LINK)]).ends(0, "set aside");
    assert_eq!(status(&world, "/set_aside/0/text"), [PLAIN]);
}

#[test]
fn sending_goes_on_while_nothing_reads_the_receipts() {
    let world = World::new();
    // Long keys fill the pipe and the queue with few receipts.
    let acks: Vec<String> = (0..100).map(|number| format!("far{number}")).collect();
    let acked = |ack: &String| {
        with(
            op("send", &ack.repeat(5000), "text"),
            json!({ "ack": [ack] }),
        )
    };
    world.write("ops", lines(&acks.iter().map(acked).collect::<Vec<_>>()));
    let mut pipeline = world.start("exec 3<&0; oc-tg <ops | { read -r go <&3; cat; }");
    until("all is sent", || world.telegram.count("text") == 100);
    pipeline.send(&[json!("go")]);
    let receipts = parse(&pipeline.finish().ends(0, "nothing reads the receipts").out);
    assert!(receipts.len() < 100);
    let printed = receipts
        .iter()
        .filter_map(|receipt| receipt["ack"].as_array())
        .flatten();
    assert_eq!(json!(printed.collect::<Vec<_>>()), json!(acks));
}

#[test]
fn a_backlog_goes_out_as_a_file_behind_what_is_urgent() {
    let mut world = World::new();
    world.set("TELEGRAM_RATE", "300");
    let text = |number: u32| format!("title\n1\n2\n3\n4\nline {number}.");
    let mut ops: Vec<Value> = (0..200)
        .map(|number| op("send", &format!("k{number}"), &text(number)))
        .collect();
    ops.push(urgent("u", "alarm"));
    // The ops come from a file, so that they are all in one read.
    world.write("ops", lines(&ops));
    world.ok("oc-tg <ops");
    let grown = text(199) + "\nlater";
    send(&world, "", &[op("edit", "k199", &grown)]).ends(0, "");

    let chats = world.telegram.chats();
    assert_eq!(chats.messages[0].text, "alarm");
    let file = &chats.messages[1];
    assert_eq!(file.text.matches("line").count(), 200);
    assert!(file.caption.as_ref().unwrap().contains("200 messages"));
    assert_eq!(chats.messages[2].text, "title\nlater");
    for pair in chats.calls.windows(2) {
        let gap = pair[1].at - pair[0].at;
        assert!(
            gap >= Duration::from_millis(200),
            "the pace did not survive the restart"
        );
    }
}

#[test]
fn one_process_sends_and_another_takes_over() {
    let world = World::new();
    let mut first = world.start("exec oc-tg");
    first.send(&[op("send", "a", "one")]);
    first.sees("message_id");

    // The first process sends a second one's message, on its own connection.
    let receipts = world.filter("oc-tg", &[op("send", "b", "two")]);
    assert_eq!(pluck(&receipts, "receipt", "/message_id"), ["2"]);
    for call in &world.telegram.chats().calls {
        assert_eq!(call.connection, 0);
    }

    // When it dies in the middle of a call, the other takes its place.
    world.telegram.fail([Fault::Silence]);
    let mut second = world.start("oc-tg");
    second.send(&[op("send", "c", "three")]);
    until("the first tries", || {
        world.telegram.chats().calls.len() == 3
    });
    drop(first);
    second.finish().ends(0, "");
    assert_eq!(world.telegram.texts(), ["one", "two", "three"]);
}

#[test]
fn each_lasting_thread_has_a_topic() {
    let world = World::new();
    let event = |key: &str, parent: Option<&str>| {
        let session = json!({ "id": key, "key": format!("agent:a:{key}"), "parent": parent });
        json!({ "type": "event", "kind": "user", "text": "x", "session": session })
    };
    let events = [
        event("main", None),
        event("subagent:1", Some("agent:a:main")),
        event("cron:j:run:1", None),
        event("cron:j:run:2", None),
    ];
    world.filter("oc-fmt | oc-merge --window 0 | oc-tg --topics", &events);
    // Somebody deletes the first topic.
    world.telegram.chats().topics[0] = None;
    world.filter(
        "oc-fmt | oc-merge --window 0 | oc-tg --topics",
        &events[1..3],
    );
    world.filter(
        "oc-fmt | oc-merge | CHAT_ID=$CHAT_ID:42 oc-tg",
        &events[..1],
    );
    let topics = each_message(&world, |message| message.topic.unwrap());
    assert_eq!(topics, [100, 100, 101, 101, 102, 101, 42]);
}

/// A proxy that joins every client to the fake, whatever host it asks for.
fn proxy(world: &World, greet: fn(&mut BufReader<TcpStream>)) -> String {
    let target = world.telegram.url.replace("http://", "");
    http::listen(move |client, _| {
        let mut to_client = client.try_clone().unwrap();
        let mut from_client = BufReader::new(client);
        let mut to_server = TcpStream::connect(&target).unwrap();
        let mut from_server = to_server.try_clone().unwrap();
        greet(&mut from_client);
        std::thread::spawn(move || std::io::copy(&mut from_server, &mut to_client));
        std::io::copy(&mut from_client, &mut to_server).ok();
    })
}

fn greet_as_http_proxy(client: &mut BufReader<TcpStream>) {
    if !client.fill_buf().unwrap().starts_with(b"CONNECT") {
        return;
    }
    for line in client.by_ref().lines() {
        if line.unwrap().is_empty() {
            break;
        }
    }
    client
        .get_mut()
        .write_all(b"HTTP/1.1 200 OK\r\n\r\n")
        .unwrap();
}

fn greet_as_socks_proxy(client: &mut BufReader<TcpStream>) {
    const NO_LOGIN_NEEDED: &[u8] = &[5, 0];
    const CONNECTED: &[u8] = &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0];
    for answer in [NO_LOGIN_NEEDED, CONNECTED] {
        assert!(client.read(&mut [0; 512]).unwrap() > 0);
        client.get_mut().write_all(answer).unwrap();
    }
}

#[test]
fn http_and_socks_proxies_are_used() {
    let world = World::new();
    let connect = proxy(&world, greet_as_http_proxy);
    let socks = proxy(&world, greet_as_socks_proxy);
    let dead_end = http::serve(|_| http::Reply::HangUp);
    world.write(".config/oc/env", format!("ALL_PROXY=socks5h://{socks}"));
    for settings in [
        format!("TELEGRAM_API_URL={dead_end} http_proxy=http://{connect}"),
        format!("TELEGRAM_API_URL={dead_end}"),
        format!("HTTP_PROXY={dead_end} NO_PROXY=127.0.0.1"),
    ] {
        world.pipe(
            &format!("{settings} oc-tg --drain-timeout 20s"),
            lines(&[op("send", "a", "through")]),
        );
    }
    assert_eq!(world.telegram.count("through"), 3);
}
