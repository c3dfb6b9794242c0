//! oc-tail with a gateway as its source, against the stand-in of each release.

mod gaps;
mod programs;
mod sources;

use rustix::process::Signal;

use crate::support::agents::Origin;
use crate::support::gateway::{GATEWAY_TOKEN, Gateway, Peer, RELEASES};
use crate::support::*;

const OLD_RELEASE: &str = "2026.7.35";
const NEW_RELEASE: &str = "2026.9.6";
const OTHER: &str = "agent:main:other";
/// Where the gateway's own files are. No program looks there unless it is told to.
const FILES: &str = "host/agents/main";
const ONCE: &str = "oc-tail --once --name feed --from start";

/// A gateway that the settings lead to, and its store, which a test keeps in step with it.
struct Host {
    world: World,
    gateway: Gateway,
    store: Store,
}

impl Host {
    fn new(release: &str) -> Host {
        let mut world = World::new();
        let gateway = Gateway::start(release);
        gateway.serve_to(&mut world);
        world.unset("OPENCLAW_BIN");
        // A real `openclaw` further down the PATH must never be run.
        world.script("bin/openclaw", "exit 1");
        let era = if release == OLD_RELEASE {
            Era::Jsonl
        } else {
            Era::Sqlite
        };
        let store = Store::at(world.path(FILES), era);
        Host {
            world,
            gateway,
            store,
        }
    }

    /// Starts a session. Its id is a UUID that ends in `number`, as OpenClaw's ids are UUIDs.
    fn open(&mut self, key: &str, number: u32, entries: &[Value]) {
        self.store.open(key, &id(number), entries);
        self.gateway.change(|agents| {
            agents.add(key, &id(number));
            agents.append(key, entries);
        });
    }

    fn append(&self, key: &str, number: u32, entries: &[Value]) {
        self.store.append(&id(number), entries);
        self.gateway.change(|agents| agents.append(key, entries));
    }

    /// Starts oc-tail, and waits until it has made its first look.
    fn follow(&self, flags: &str) -> Running {
        let line = format!("exec oc-tail --ack --name feed --keepalive 50ms {flags}");
        let tail = self.world.start(&line);
        until("a second keepalive", || {
            tail.out().matches("mark").count() > 1
        });
        tail
    }

    /// What has been said in the records that a line prints.
    #[track_caller]
    fn said(&self, line: &str) -> Vec<String> {
        said(&self.world.records(line))
    }
}

fn id(number: u32) -> String {
    format!("00000000-0000-4000-8000-{number:012}")
}

fn of_type(records: &[Value], name: &str) -> Vec<Value> {
    let matching = records.iter().filter(|record| record["type"] == name);
    matching.cloned().collect()
}

fn said(records: &[Value]) -> Vec<String> {
    let mut events = of_type(records, "event");
    events.retain(|event| event["kind"] != "usage");
    texts(&events)
}

fn gaps(records: &[Value]) -> Vec<String> {
    pluck(records, "notice", "/text")
}

fn reset() -> Value {
    entry("reset", json!({ "reason": "reset" }))
}

fn numbered_prompts(count: usize) -> Vec<Value> {
    (0..count).map(|n| user(&format!("line {n}"))).collect()
}

#[test]
fn a_gateway_gives_the_events_that_its_store_does() {
    for release in RELEASES {
        let mut host = Host::new(release);
        let mut turn = vec![user("Build it.")];
        let failure = json!({ "details": { "exitCode": 3 }, "isError": true });
        turn.extend(tool_use("exec", json!({ "command": "make" }), failure));
        turn.extend([model_error("429 rate limit"), reply("NO_REPLY")]);
        host.open(MAIN, 1, &turn);

        let stored = host.world.records(&format!("oc-tail --all {FILES}"));
        let url = host.gateway.url();
        let followed = host.world.records(&format!("oc-tail --all {url}"));
        assert_eq!(of_type(&followed, "event").len(), 6);
        assert_eq!(of_type(&followed, "event"), of_type(&stored, "event"));
        assert_eq!(pluck(&followed, "session", "/context/used"), ["1000"]);
    }
}

#[test]
fn the_filters_and_the_start_apply_to_a_gateway() {
    let mut host = Host::new(NEW_RELEASE);
    host.open(MAIN, 1, &[aged(90, user("old")), user("new"), reply("yes")]);
    host.open(OTHER, 2, &[user("other")]);
    host.open("agent:ops:main", 3, &[user("ops")]);
    host.open("agent:main:dashboard:incognito-1", 4, &[user("private")]);

    assert_eq!(host.said("oc-tail --all").len(), 5);
    assert_eq!(host.said("oc-tail --all --agent ops"), ["ops"]);
    assert_eq!(host.said("oc-tail --all --session '*:other'"), ["other"]);
    assert_eq!(host.said("oc-tail --all --kind assistant"), ["yes"]);
    let recent = format!("oc-tail --all --from 1h --session {MAIN}");
    assert_eq!(host.said(&recent), ["new", "yes"]);
}

#[test]
fn kind_leaves_events_out_and_their_acks_still_advance() {
    let mut host = Host::new(NEW_RELEASE);
    host.open(MAIN, 1, &[user("question"), reply("answer")]);
    for (name, source) in [("a", FILES.to_owned()), ("b", host.gateway.url())] {
        let tail = format!("oc-tail --once --ack --name {name} --from start {source}");
        let chosen = host.world.records(&format!("{tail} --kind user,Error"));
        assert_eq!(pluck(&chosen, "event", "/kind"), ["user"]);
        host.world.pipe("oc-tail --commit", lines(&chosen));
        assert_eq!(
            of_type(&host.world.records(&tail), "event"),
            [] as [Value; 0]
        );
    }
    let wrong = host.world.run("oc-tail --all --kind users");
    wrong.ends(2, "is not one of user, system");
}

#[test]
fn what_is_not_acknowledged_comes_again() {
    let mut host = Host::new(OLD_RELEASE);
    host.open(MAIN, 1, &[user("one"), reply("two"), user("three")]);
    let tail = format!("{ONCE} --ack");
    let first = host.world.records(&tail);
    let up_to_reply = first.iter().position(|record| record["text"] == "two");
    let delivered = lines(&first[..=up_to_reply.unwrap()]);
    host.world.pipe("oc-tail --commit", delivered);

    let second = host.world.records(&tail);
    assert_eq!(pluck(&second, "event", "/kind"), ["usage", "user"]);
    host.world.pipe("oc-tail --commit", lines(&second));
    assert_eq!(host.said(&tail), [""; 0]);
}

#[test]
fn idle_sessions_are_not_read() {
    let mut host = Host::new(NEW_RELEASE);
    for number in 0..520 {
        let key = format!("agent:main:idle-{number}");
        host.gateway.change(|agents| {
            agents.add(&key, &id(number + 10));
            agents.append(&key, &[aged(3000, user("old"))]);
        });
    }
    host.open(MAIN, 1, &[aged(1, user("before"))]);
    let tail = host.follow("");
    host.append(MAIN, 1, &[user("after")]);
    assert_eq!(said(&tail.sees("after")), ["after"]);
    assert_eq!(host.world.records("oc-sessions list").len(), 521);

    let reads = host.gateway.calls("sessions.get");
    assert!(
        reads.iter().all(|params| params["key"] == MAIN),
        "{reads:?}"
    );
}

#[test]
fn a_follower_reads_what_events_point_to_and_what_none_does() {
    for release in RELEASES {
        let mut host = Host::new(release);
        host.open(MAIN, 1, &[user("history")]);
        host.gateway
            .state()
            .agents
            .start_run(MAIN, Origin::Telegram);
        let tail = host.follow("");

        let long = "word ".repeat(4000) + "end";
        host.append(MAIN, 1, &[user(&long)]);
        tail.sees("word end");
        let call = tool_use("exec", json!({}), json!({ "content": "unannounced" }));
        host.append(MAIN, 1, &call[..1]);
        tail.sees("tool_call");
        host.append(MAIN, 1, &call[1..]);
        tail.sees("unannounced");
        host.open("agent:codex:acp:1", 2, &[user("a new agent")]);
        let records = tail.sees("a new agent");
        let kinds = pluck(&records, "event", "/kind");
        assert_eq!(kinds, ["user", "tool_call", "tool_result", "user"]);

        tail.signal(Signal::TERM);
        tail.finish().ends(0, "");
    }
}

#[test]
fn a_single_look_sees_what_a_run_has_added_since_the_last() {
    let mut host = Host::new(NEW_RELEASE);
    host.open(MAIN, 1, &[user("Go.")]);
    host.gateway.state().agents.start_run(MAIN, Origin::Web);
    assert_eq!(host.said(ONCE), ["Go."]);
    host.append(MAIN, 1, &[reply("Halfway.")]);
    assert_eq!(host.said(ONCE), ["Halfway."]);
}

#[test]
fn a_long_backlog_is_read_back_to_the_position() {
    let mut host = Host::new(NEW_RELEASE);
    host.open(MAIN, 1, &numbered_prompts(200));
    assert_eq!(host.said(ONCE).len(), 200);
    host.append(MAIN, 1, &numbered_prompts(150));
    let records = host.world.records(ONCE);
    assert_eq!(said(&records).len(), 150);
    assert_eq!(gaps(&records), [""; 0]);
}

#[test]
fn a_rewritten_branch_a_fork_and_a_rewind_repeat_nothing() {
    let mut host = Host::new(NEW_RELEASE);
    let history = numbered_prompts(8);
    host.open(MAIN, 1, &history);
    host.world.ok(ONCE);

    // The gateway shows only the active branch, on which every message has a new id.
    let mut copies: Vec<Value> = history.iter().map(copy).collect();
    copies.push(user("after the rewrite"));
    host.gateway.change(|agents| agents.rewrite(MAIN, &copies));
    assert_eq!(host.said(ONCE), ["after the rewrite"]);

    let fork = json!({ "forkedFromParent": true, "createdAt": tick() });
    host.open(OTHER, 2, &[&history[..], &[user("forked")]].concat());
    host.gateway.state().agents.describe(OTHER, fork);
    assert_eq!(host.said(ONCE), ["forked"]);

    host.open(MAIN, 3, &[&copies[..3], &[user("rewound")]].concat());
    assert_eq!(host.said(ONCE), ["rewound"]);
}

#[test]
fn a_jobs_run_is_followed_under_the_jobs_key() {
    const JOB: &str = "agent:main:cron:nightly";
    for release in RELEASES {
        let mut host = Host::new(release);
        host.open(JOB, 1, &[user("last night")]);
        let tail = host.follow("");

        host.gateway.change(|agents| {
            agents.add(JOB, &id(2));
            agents.start_run(JOB, Origin::Job);
            agents.append(JOB, &[user("tonight")]);
            agents.append(JOB, &tool_use("exec", json!({}), json!({})));
        });
        host.gateway.await_calls("sessions.list", 1);
        host.gateway.change(|agents| {
            agents.append(JOB, &[reply("all green")]);
            agents.finish_run(JOB);
        });
        let records = tail.sees("usage");
        let kinds = ["user", "tool_call", "tool_result", "assistant", "usage"];
        assert_eq!(pluck(&records, "event", "/kind"), kinds, "{release}");
        assert_eq!(pluck(&records, "event", "/session/key"), [JOB; 5]);
        assert_eq!(gaps(&records), [""; 0]);
    }
}

#[test]
fn the_displayed_history_serves_if_the_stored_form_is_refused() {
    let mut host = Host::new(NEW_RELEASE);
    host.open(MAIN, 1, &[user("hello"), reply("hi")]);
    host.gateway.state().agents.unknown_methods = vec!["sessions.get"];
    assert_eq!(host.said("oc-tail --all"), ["hello", "hi"]);

    host.gateway.state().agents.unknown_methods = vec!["sessions.get", "chat.history"];
    let failed = host.world.run("oc-tail --all");
    failed.ends(1, "it refused sessions.get");
}

#[test]
fn odd_rows_and_messages_cost_only_themselves() {
    let host = Host::new(NEW_RELEASE);
    let row = json!({ "key": MAIN, "sessionId": "s", "updatedAt": "soon", "totalTokens": [] });
    let rows = json!({ "sessions": [7, {}, { "key": OTHER }, row], "hasMore": "no" });
    host.gateway.answer("sessions.list", rows);
    let good = json!({ "role": "user", "content": "still here", "__openclaw": 3 });
    let messages = json!({ "messages": [null, "text", { "role": 4 }, good] });
    host.gateway.answer("sessions.get", messages);
    assert_eq!(host.said("oc-tail --all"), ["still here"]);

    host.gateway.answer("sessions.get", json!([]));
    let failed = host.world.run("oc-tail --all");
    failed.ends(1, "it sent something that oc cannot read");
}

#[test]
fn a_gateway_that_cannot_be_used_is_a_clear_error() {
    let mut host = Host::new(NEW_RELEASE);
    host.open(MAIN, 1, &[user("hello")]);
    let url = host.gateway.url();
    let fails = |line: &str, words: &str| host.world.run(line).ends(1, words);

    fails("oc-tail --all ws://", "expected a URL such as");
    let with_secret = fails(
        &format!("oc-tail --all {url}/?token=hunter2"),
        "no password",
    );
    assert!(!with_secret.err.contains("hunter2"));
    let wrong_token = format!("OPENCLAW_GATEWAY_TOKEN=wrong oc-tail --all {url}");
    fails(&wrong_token, "it refused the login");

    host.gateway.state().peer = Peer::Unapproved;
    fails("oc-tail --all", "run `openclaw devices approve ");
    host.gateway.state().peer = Peer::Approved;
    assert_eq!(host.said("oc-tail --all"), ["hello"]);
    assert_eq!(
        host.said("OPENCLAW_GATEWAY_TOKEN= oc-tail --all"),
        ["hello"]
    );
    let logins = host.gateway.calls("connect");
    assert!(
        logins
            .iter()
            .all(|login| login["scopes"] == json!(["operator.read"]))
    );

    host.gateway.kill();
    let down = fails(
        &format!("oc-tail --all {url}"),
        "start it, or correct its address",
    );
    assert!(down.err.contains(&url) && !down.err.contains(GATEWAY_TOKEN));
}
