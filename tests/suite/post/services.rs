//! The ways of Discord, Slack and Feishu.

use super::*;

const EDITORS: [Service; 2] = [Service::Discord, Service::Slack];

#[test]
fn a_later_run_edits_the_message_and_sends_anew_one_that_was_deleted() {
    for service in EDITORS {
        let (world, post) = on(service);
        let receipts = world.filter(&post.sink(), &[op("send", "a", "one")]);
        assert!(receipts[0]["message"].is_string() && receipts[0]["message_id"].is_null());
        world.filter(&post.sink(), &[op("edit", "a", "two https://e.org")]);
        assert_eq!(post.messages()[0].edits, 1);
        post.channel().messages[0].is_deleted = true;
        world.filter(&post.sink(), &[op("edit", "a", "three")]);
        assert_eq!(post.texts(), ["three"]);
    }
}

#[test]
fn a_part_that_a_message_no_longer_needs_is_emptied() {
    let (world, post) = on(Service::Discord);
    let mut sink = world.start(&post.sink());
    sink.send(&[op("send", "a", &format!("{}end", "word ".repeat(500)))]);
    post.sees("end");
    sink.send(&[op("edit", "a", "short")]);
    sink.finish().ends(0, "");
    assert_eq!(post.texts(), ["short", "…"]);
}

#[test]
fn styles_survive_the_way_from_html() {
    let html =
        "<b>Ops</b>\n<a href=\"https://e.org\">see</a> <code>a&lt;b</code>\n<pre>x</pre>\nend";
    let styled = [with(op("send", "a", html), json!({"format": "html"}))];

    let (world, discord) = on(Service::Discord);
    world.filter(&discord.sink(), &styled);
    let markdown = "**Ops**\nsee (<https://e.org>) `a<b`\n```\nx\n```\nend";
    assert_eq!(discord.texts(), [markdown]);
    world.filter(
        "oc-tg",
        &[with(
            op("send", "a", markdown),
            json!({"format": "discord"}),
        )],
    );
    assert_eq!(world.telegram.count("see (https://e.org)"), 1);
    assert_eq!(world.telegram.count("**"), 0);

    let (world, slack) = on(Service::Slack);
    world.filter(&slack.sink(), &styled);
    assert_eq!(slack.texts(), ["Ops\nsee (https://e.org) a<b\nx\nend"]);
    let parts = &slack.messages()[0].request["blocks"][0]["elements"];
    assert_eq!(parts[0]["elements"][0]["style"], json!({"bold": true}));
    assert_eq!(parts[1]["type"], "rich_text_preformatted");
}

#[test]
fn a_file_and_a_backlog_are_uploaded() {
    for service in EDITORS {
        let (mut world, post) = on(service);
        world.set(&format!("{}_RATE", service.name().to_uppercase()), "600");
        let file = json!({"file": {"name": "a b.txt", "text": "the file's text"}});
        let mut sink = world.start(&post.sink());
        sink.send(&[
            op("send", "first", "hello"),
            with(op("send", "a", "here"), file),
        ]);
        post.sees("the file's text");
        let backlog = (0..1500).map(|number| op("send", "b", &format!("line {number};")));
        sink.send(&Vec::from_iter(backlog));
        sink.finish().ends(0, "");
        assert_eq!(post.count("line "), 1500);
        assert!(post.texts().len() < 1000, "{service}");
    }
}

#[test]
fn only_an_urgent_message_rings_in_discord_and_a_thread_is_named_each_time() {
    let (world, post) = on(Service::Discord);
    let sink = "DISCORD_WEBHOOK_URL=$DISCORD_WEBHOOK_URL?thread_id=9 oc-post discord";
    world.filter(sink, &[op("send", "a", "quiet")]);
    let loud = with(op("send", "b", "loud"), json!({"urgent": true}));
    world.filter(sink, &[loud, op("edit", "a", "still quiet")]);
    assert_eq!(post.texts(), ["still quiet", "loud"]);
    let messages = post.messages();
    assert_eq!(messages[0].request["flags"], 4100);
    assert_eq!(messages[1].request["flags"], 4);
    assert_eq!(messages[1].request["is_in_thread"], true);
}

#[test]
fn discords_announced_limit_and_feishus_own_pace_are_kept() {
    let ops = Vec::from_iter((0..6).map(|number| op("send", "a", &format!("m{number}"))));
    for service in [Service::Discord, Service::Feishu] {
        let (mut world, post) = on(service);
        world.unset("FEISHU_RATE");
        post.channel().limits_rate = true;
        world.filter(&post.sink(), &ops);
        assert_eq!(post.texts().len(), ops.len());
        assert_eq!(post.channel().calls_too_fast, 0, "{service}");
    }
}

#[test]
fn a_deleted_webhook_stops_the_sending_and_a_new_one_adopts_its_messages() {
    let (world, post) = on(Service::Discord);
    let old = "DISCORD_WEBHOOK_URL=$(echo $DISCORD_WEBHOOK_URL | sed s/4242/41/) oc-post discord";
    world
        .feed(old, lines(&[op("send", "a", "kept")]))
        .ends(1, "10015 Unknown Webhook): copy the webhook's URL");
    assert_eq!(post.channel().calls.len(), 1);
    world
        .run("oc-post discord")
        .ends(0, "`oc-post discord --adopt 41`");
    world.ok("oc-tg");
    world
        .run("oc-post discord --adopt 41")
        .ends(0, "1 message taken over");
    assert_eq!(post.texts(), ["kept"]);
}

#[test]
fn a_refusal_with_the_status_200_is_no_delivery() {
    for (service, setting, advice) in [
        (
            Service::Slack,
            "SLACK_BOT_TOKEN=xoxb-other",
            "into SLACK_BOT_TOKEN",
        ),
        (Service::Slack, "SLACK_CHANNEL=C0", "correct SLACK_CHANNEL"),
        (Service::Feishu, "FEISHU_SECRET=", "in FEISHU_SECRET"),
    ] {
        let (world, post) = on(service);
        let sink = post.sink();
        let message = lines(&[op("send", "a", "kept")]);
        world
            .feed(&format!("{setting} {sink}"), message)
            .ends(1, advice);
        assert_eq!(world.records(&format!("{sink} --status"))[0]["waiting"], 1);
    }
}

#[test]
fn a_bad_setting_is_named_and_not_quoted() {
    let world = World::new();
    for (line, complaint) in [
        ("oc-post discord", "DISCORD_WEBHOOK_URL is not set"),
        (
            "DISCORD_WEBHOOK_URL=http://127.0.0.1/$S oc-post discord",
            "not a webhook's URL",
        ),
        ("FEISHU_WEBHOOK_URL=$S oc-post feishu", "is not a URL"),
        (
            "NTFY_URL=http://127.0.0.1 oc-post ntfy",
            "does not end in a topic",
        ),
        (
            "NTFY_URL=http://me:$S@127.0.0.1/a oc-post ntfy",
            "no password",
        ),
        (
            "NTFY_URL=http://127.0.0.1/a NTFY_TOKEN=\"é$S\" oc-post ntfy",
            "unusual character",
        ),
        (
            "SLACK_BOT_TOKEN=C1 SLACK_CHANNEL=xoxb-$S oc-post slack",
            "not a channel",
        ),
    ] {
        let done = world.run(&format!("S={SECRET}; {line}")).ends(1, complaint);
        assert!(!done.err.contains(SECRET), "{}", done.err);
    }
    world
        .run("oc-post telegram")
        .ends(2, "discord, slack, feishu, ntfy");
}

#[test]
fn a_webhook_in_a_transcript_is_masked_for_every_chat() {
    let mut world = World::new();
    world.set("NTFY_URL", &format!("http://127.0.0.1/{SECRET}"));
    let shown = world.pipe(
        "oc-fmt --text",
        lines(&[said(&format!("ntfy pub {SECRET} hi"))]),
    );
    assert!(
        shown.contains("ntfy pub") && !shown.contains(SECRET),
        "{shown}"
    );
}

#[test]
fn passing_states_and_the_board_go_only_where_they_can_be_edited() {
    let interim = with(
        op("send", "turn", "title\nworking"),
        json!({"interim": true}),
    );
    let board = |text| with(op("edit", "pin/board", text), json!({"pin": "board"}));
    for (service, expected) in [
        (Service::Discord, vec!["title\ndone", "idle"]),
        (Service::Feishu, vec!["title\ndone"]),
    ] {
        let (world, post) = on(service);
        let foreign_ack = json!({"ack": ["another host's"]});
        let receipts = world.filter(
            &post.sink(),
            &[with(interim.clone(), foreign_ack), board("busy")],
        );
        assert_eq!(pluck(&receipts, "receipt", "/ack/0"), ["another host's"]);
        world.filter(
            &post.sink(),
            &[op("edit", "turn", "title\ndone"), board("idle")],
        );
        assert_eq!(post.texts(), expected);
    }
}

#[test]
fn feishu_gathers_lines_but_an_alert_does_not_wait() {
    let (mut world, post) = on(Service::Feishu);
    world.set("FEISHU_RATE", "12");
    let mut sink = world.start(&post.sink());
    sink.send(&[op("send", "a", "title\none")]);
    sink.send(&[with(op("send", "b", "alert"), json!({"urgent": true}))]);
    post.sees("alert");
    sink.send(&[op("edit", "a", "title\none\ntwo")]);
    sink.finish().ends(0, "");
    assert_eq!(post.texts(), ["alert", "title\none\ntwo"]);
}
