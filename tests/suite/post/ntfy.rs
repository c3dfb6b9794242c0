//! The ways of ntfy, on the real server.

use super::*;
use crate::support::post::ntfy::Server;

#[test]
#[ignore = "needs ntfy: make test-tools"]
fn an_edit_replaces_the_notification_and_a_lost_answer_shows_no_repeat() {
    let (world, post) = on(Service::Ntfy);
    post.fail([Mishap::LoseAnswer]);
    let titled = |verb, text| with(op(verb, "a", text), json!({"format": "ntfy"}));
    world
        .feed(&post.sink(), lines(&[titled("send", "Ops\none")]))
        .ends(0, "answers again");
    world.filter(&post.sink(), &[titled("edit", "长 a\\nb\none\\n\ntwo")]);
    assert_eq!(post.texts(), ["长 a\\nb\none\\n\ntwo"]);
    assert_eq!(post.messages()[0].request["title"], "Ops");
}

#[test]
#[ignore = "needs ntfy: make test-tools"]
fn the_priority_follows_the_level_and_an_empty_text_sends_nothing() {
    let (world, post) = on(Service::Ntfy);
    let alert = |level| {
        with(
            op("send", level, level),
            json!({"urgent": true, "level": level}),
        )
    };
    let ops = [
        alert("emergency"),
        alert("warning"),
        op("send", "a", "line"),
        op("send", "b", " "),
    ];
    world.filter(&post.sink(), &ops);
    let messages = post.messages().into_iter();
    let priorities = Vec::from_iter(messages.map(|it| it.request["priority"].clone()));
    assert_eq!(priorities, [5, 4, 2]);
}

#[test]
#[ignore = "needs ntfy: make test-tools"]
fn a_closed_server_needs_an_access_token_that_may_write() {
    let server = Server::start(&["auth-file: DIR/users.db", "auth-default-access: read-only"]);
    server.manage("user", &["add", "oc"]);
    server.manage("access", &["oc", SECRET, "write-only"]);
    let made = server.manage("token", &["add", "oc"]);
    let access_token = made
        .split(' ')
        .find(|word| word.starts_with("tk_"))
        .unwrap();
    let mut world = World::new();
    world.set("NTFY_URL", &format!("{}/{SECRET}/", server.url));

    world.run("oc-post ntfy --check").ends(1, "set NTFY_TOKEN");
    world.set("NTFY_TOKEN", "tk_00000000000000000000000000000");
    let message = lines(&[op("send", "a", "kept")]);
    world
        .feed("oc-post ntfy", message)
        .ends(1, "correct NTFY_TOKEN");
    world.set("NTFY_TOKEN", access_token);
    world.set("NTFY_RATE", "0");
    world.ok("oc-post ntfy --check");
    world.ok("oc-post ntfy");
    assert_eq!(server.messages(SECRET)[0].text, "kept");
}

#[test]
#[ignore = "needs ntfy: make test-tools"]
fn a_spent_quota_pauses_the_sending_and_keeps_the_rest() {
    let server = Server::start(&["visitor-message-daily-limit: 2"]);
    let mut world = World::new();
    world.set("NTFY_URL", &format!("{}/{SECRET}", server.url));
    world.set("NTFY_RATE", "0");
    let mut sink = world.start("oc-post ntfy");
    sink.send(&["a", "b", "c"].map(|key| op("send", key, key)));
    until("it pauses", || sink.err().contains("a pause of 1h"));
    assert_eq!(world.records("oc-post ntfy --status")[0]["waiting"], 1);
    assert_eq!(server.messages(SECRET).len(), 2);
}
