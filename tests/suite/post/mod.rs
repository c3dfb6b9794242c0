//! oc-post: what holds for every service. Each one's own ways are in [`services`] and [`ntfy`].

mod monitor;
mod ntfy;
mod services;

use crate::support::post::*;
use crate::support::*;

/// All that a service might take for markup, a mention or a link to unfurl.
const AWKWARD: &str =
    "<@1> <!channel> <at user_id=\"all\"></at> @everyone *a* _b_ [c](https://e.org) &amp;";

fn op(verb: &str, key: &str, text: &str) -> Value {
    json!({"type": "op", "op": verb, "key": key, "text": text})
}

fn said(text: &str) -> Value {
    let session = json!({"key": MAIN, "id": "s"});
    json!({"type": "event", "kind": "user", "agent": "main", "session": session, "text": text})
}

fn on(service: Service) -> (World, Post) {
    let mut world = World::new();
    let post = Post::start(service, &mut world);
    (world, post)
}

/// Makes a test of a story for each service.
macro_rules! on_each_service {
    ($($story:ident),* $(,)?) => {$(
        mod $story {
            use super::*;

            #[test]
            fn on_the_stand_ins() {
                for service in STAND_INS {
                    let (world, post) = on(service);
                    super::$story(world, post);
                }
            }

            #[test]
            #[ignore = "needs ntfy: make test-tools"]
            fn on_ntfy() {
                let (world, post) = on(Service::Ntfy);
                super::$story(world, post);
            }
        }
    )*};
}

on_each_service!(
    each_line_of_a_growing_message_arrives_once_in_any_markup,
    text_stays_text_in_any_markup,
    the_longest_texts_arrive_whole,
    an_outage_loses_nothing_and_shows_no_secret,
    a_check_and_a_dry_run_send_nothing,
    a_refused_message_is_set_aside_and_can_be_retried,
    an_approval_is_one_message,
);

/// The message outgrows the service's limit, since it was planned for Telegram.
fn each_line_of_a_growing_message_arrives_once_in_any_markup(world: World, post: Post) {
    for markup in ["html", "plain", post.service.name()] {
        let line = format!("oc-fmt --markup {markup} | oc-merge | {}", post.sink());
        let mut feed = world.start(&line);
        let mut expected = Vec::new();
        for round in 0..6 {
            let texts =
                (0..12).map(|step| format!("={markup}{round}x{step}= {}", "*长".repeat(18)));
            let texts = Vec::from_iter(texts);
            feed.send(&Vec::from_iter(texts.iter().map(|text| said(text))));
            post.sees(&format!("={markup}{round}x11="));
            expected.extend((0..12).map(|step| format!("{markup}{round}x{step}")));
        }
        feed.finish().ends(0, "");
        let chat = post.texts().join("\n");
        let arrived = Vec::from_iter(chat.split('=').filter(|part| part.starts_with(markup)));
        assert_eq!(arrived, expected, "{}", post.service);
    }
}

fn text_stays_text_in_any_markup(world: World, post: Post) {
    let expected = match post.service {
        Service::Discord => {
            r#"\<@1> \<!channel> \<at user\_id="all">\</at> @everyone \*a\* \_b\_ \[c\](<https://e.org>) &amp;"#
        }
        _ => AWKWARD,
    };
    world.filter(&post.sink(), &[op("send", "script", AWKWARD)]);
    for markup in ["html", "plain", "discord", "slack", "feishu", "ntfy"] {
        let line = format!("oc-fmt --markup {markup} | oc-merge | {}", post.sink());
        world.filter(&line, &[said(AWKWARD)]);
    }
    let texts = post.texts();
    assert_eq!(texts.len(), 7);
    for text in texts {
        // Telegram's HTML has a mention as code.
        let visible = text.replace(['\u{200b}', '\u{2060}', '`'], "");
        // After code, Discord's writer escapes a `>` as if it began a line. That shows the same.
        let visible = visible.replace(r"\>", ">");
        assert!(visible.ends_with(expected), "{}: {text}", post.service);
    }
}

fn the_longest_texts_arrive_whole(world: World, post: Post) {
    for sign in ["😀", "长", "\"", "&", "_", "\u{1}"] {
        let text = format!("z{}z", sign.repeat(9000));
        world.filter(&post.sink(), &[op("send", "long", &text)]);
        assert_eq!(post.count(sign), 9000, "{}: {sign}", post.service);
    }
}

fn an_outage_loses_nothing_and_shows_no_secret(world: World, post: Post) {
    let sink = post.sink();
    post.fail(vec![Mishap::Page; 50]);
    let ops = [
        op("send", "a", &format!("one {SECRET}")),
        op("send", "b", "two"),
    ];
    let ops = match post.service {
        Service::Slack => lines(&ops).replace(SECRET, &format!("xoxb-{SECRET}")),
        _ => lines(&ops),
    };
    let mut first = world.start(&format!("exec {sink}"));
    first.send(&parse(&ops));
    let status = format!("{sink} --status");
    until("it has an error", || world.ok(&status).contains("HTTP 502"));
    let complaints = first.err();
    drop(first);
    assert_eq!(world.records(&status)[0]["waiting"], 2);
    assert_eq!(world.ok("oc-tg --status"), "");
    let printed = [
        complaints,
        world.ok(&status),
        world.ok(&format!("{status} --format table")),
    ];
    assert!(!printed.concat().contains(SECRET), "{printed:?}");
    world.run(&format!("grep -r {SECRET} .local")).ends(1, "");

    post.channel().mishaps = [Mishap::Limit, Mishap::HangUp].into();
    world.run(&sink).ends(0, "answers again");
    assert_eq!(post.texts().len(), 2);
    assert_eq!(post.texts()[0].replace('\\', ""), "one ***");
}

fn a_check_and_a_dry_run_send_nothing(world: World, post: Post) {
    let sink = post.sink();
    let found = world.ok(&format!("{sink} --check"));
    assert!(!found.is_empty() && !found.contains(SECRET), "{found}");
    post.fail([Mishap::Answer(
        200,
        json!({"welcome": "to the hotel's network"}),
    )]);
    world
        .run(&format!("{sink} --check"))
        .ends(1, "is not at that address");

    let line = format!("{} --dry-run", post.feed());
    let shown = world.pipe(&line, lines(&[said("2 * 3 < 7_000")]));
    assert!(shown.contains("2 * 3 < 7_000"), "{shown}");
    assert!(post.texts().is_empty());
    assert!(!world.path(".local/state/oc/ledger.sqlite").exists());
}

fn a_refused_message_is_set_aside_and_can_be_retried(world: World, post: Post) {
    let refusal = match post.service {
        Service::Discord => Mishap::Answer(400, json!({"code": 200000, "message": "Blocked"})),
        Service::Slack => Mishap::Answer(200, json!({"ok": false, "error": "Blocked"})),
        Service::Feishu => Mishap::Answer(200, json!({"code": 9499, "msg": "Blocked"})),
        _ => Mishap::Answer(400, json!({"code": 40049, "error": "Blocked"})),
    };
    post.fail([refusal]);
    let sink = post.sink();
    let ops = lines(&[op("send", "a", "one"), op("send", "b", "two")]);
    world.feed(&sink, ops).ends(0, &format!("`{sink} --retry`"));
    let status = world.records(&format!("{sink} --status")).remove(0);
    assert!(
        status["set_aside"][0]["error"]
            .as_str()
            .unwrap()
            .contains("Blocked")
    );
    world
        .run(&format!("{sink} --retry"))
        .ends(0, "1 message queued again");
    assert_eq!(post.texts(), ["two", "one"]);
}

fn an_approval_is_one_message(world: World, post: Post) {
    let text = "echo 长&长 ".repeat(400);
    let approval = json!({"type": "approval", "id": "1", "state": "open", "text": text});
    world.feed(&post.feed(), lines(&[approval])).ends(0, "");
    let first = post.texts().remove(0);
    assert!(first.contains("Waiting for approval"), "{first}");
    assert!(first.contains("The text was cut"), "{first}");
}
