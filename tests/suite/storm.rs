//! Alerts from oc-fmt to the chat: how many messages they make, in what order, and which ring.

use oc::sys::time::Time;

use crate::support::*;

const CAUSE: &str = "Out of credit: 402 <pay> up";

/// An alert about the session with this number.
fn alert(session: usize, rule: &str, level: &str, text: &str) -> Value {
    let session = json!({ "id": format!("s{session}"), "key": format!("agent:main:k{session}") });
    json!({
        "type": "alert", "rule": rule, "level": level, "text": text,
        "agent": "main", "session": session, "ts": Time(1_000_000),
    })
}

fn failure(session: usize) -> Value {
    let failure = alert(session, "failure", "critical", CAUSE);
    with(failure, json!({ "cause": "credit" }))
}

fn recovery(session: usize) -> Value {
    alert(session, "failure", "resolved", "The model answers again.")
}

fn about_no_session(rule: &str, level: &str, text: &str) -> Value {
    json!({ "type": "alert", "rule": rule, "level": level, "text": text })
}

fn at_minute(minute: usize, alert: Value) -> Value {
    with(alert, json!({ "ts": Time(minute as i64 * 60_000) }))
}

fn all(sessions: usize, alert: impl Fn(usize) -> Value) -> Vec<Value> {
    (0..sessions).map(alert).collect()
}

/// The texts of the messages that made a sound.
fn rings(world: &World) -> Vec<String> {
    let chats = world.telegram.chats();
    let ringing = chats.messages.iter().filter(|message| !message.silent);
    ringing.map(|message| message.text.clone()).collect()
}

/// Runs the feed once for each input while Telegram refuses the bot, and then sends what waits.
fn after_outage(runs: &[Vec<Value>]) -> World {
    let world = World::new();
    let refusal = ("sendMessage", Fault::Error(401, "Unauthorized"));
    world.telegram.chats().always.push(refusal);
    for records in runs {
        let ops = world.pipe("oc-fmt | oc-merge", lines(records));
        world.write("ops", ops);
        world.run("oc-tg <ops").ends(1, "BOT_TOKEN");
    }
    world.telegram.chats().always.clear();
    world.ok("oc-tg </dev/null");
    world
}

/// The text that each message has after the last of the ops.
fn planned(feed: &str, alerts: &[Value]) -> Vec<String> {
    let mut keys = Vec::new();
    let mut texts = Vec::new();
    for op in World::new().filter(feed, alerts) {
        let text = op["text"].as_str().unwrap().to_owned();
        match keys.iter().position(|key| *key == op["key"]) {
            Some(index) => texts[index] = text,
            None => {
                keys.push(op["key"].clone());
                texts.push(text);
            }
        }
    }
    texts
}

const PLAIN: &str = "oc-fmt --markup plain | oc-merge";

#[test]
fn one_cause_is_one_message_whatever_the_flags() {
    for feed in [
        FEED,
        "oc-fmt --markup plain | oc-merge | oc-tg",
        "oc-fmt | oc-merge --layout board | oc-tg",
        "oc-fmt | oc-merge --window 0 | oc-tg",
        "oc-fmt | oc-merge | oc-tg --topics",
    ] {
        let world = World::new();
        world.filter(feed, &all(200, failure));
        let texts = world.telegram.texts();
        assert_eq!(texts.len(), 1, "{feed}");
        assert_eq!(rings(&world), texts);
        assert!(texts[0].starts_with("200 sessions\n🔴 A turn failed\n"));
        assert_eq!(texts[0].matches(CAUSE).count(), 1);
        assert!(texts[0].ends_with("k9\nand 190 more"), "{}", texts[0]);
    }
}

#[test]
fn a_lone_alert_and_its_end_are_shown_under_the_sessions_title() {
    let texts = planned(PLAIN, &[failure(1), recovery(1)]);
    let title = texts[0].lines().next().unwrap();
    assert!(title.ends_with("k1"), "{title}");
    assert_eq!(
        texts,
        [
            format!("{title}\n🔴 A turn failed\n{CAUSE}"),
            format!("{title}\n✅ The failure is over\nThe model answers again."),
        ]
    );
}

#[test]
fn the_message_counts_what_is_resolved() {
    let texts = planned(PLAIN, &[all(30, failure), all(12, recovery)].concat());
    assert_eq!(texts.len(), 1);
    assert!(texts[0].starts_with("18 of 30 sessions\n"));
    assert!(texts[0].ends_with("k21\nand 8 more\n✅ 12 resolved"));
}

#[test]
fn alerts_without_a_cause_share_a_message_and_a_rise_rings_again() {
    let warning = |n| alert(n, "context", "warning", &format!("Full: {n}."));
    let mut alerts = all(200, warning);
    alerts.push(alert(7, "context", "emergency", "Nearly over."));
    alerts.push(alert(7, "stall", "warning", "No progress."));
    let rings = rings(&after_outage(&[alerts]));
    assert_eq!(rings.len(), 3);
    assert!(rings[0].ends_with("k7\n🚨 The context is about to overflow\nNearly over."));
    assert!(rings[1].starts_with("200 sessions"));
    assert!(rings[1].contains("k2\n⚠️ The context is filling up\nFull: 2."));
}

#[test]
fn a_storm_may_take_minutes_but_a_later_alert_is_news() {
    let mut alerts = all(40, |n| at_minute(n, alert(n, "stall", "warning", "Slow.")));
    alerts.push(at_minute(60, alert(99, "stall", "warning", "Slow.")));
    let texts = planned(PLAIN, &alerts);
    assert_eq!(texts.len(), 2);
    assert!(texts[0].starts_with("40 sessions"));
}

#[test]
fn a_cause_that_returns_after_it_was_over_rings_again() {
    let alerts = [all(3, failure), all(3, recovery), all(2, failure)].concat();
    let world = after_outage(&[alerts]);
    assert_eq!(world.telegram.texts().len(), 2);
    assert_eq!(rings(&world).len(), 1);
    assert!(rings(&world)[0].starts_with("2 sessions"));
}

#[test]
fn higher_levels_go_first() {
    let levels = ["resolved", "warning", "critical", "emergency"];
    let alerts = levels.map(|level| about_no_session(level, level, level));
    let texts = after_outage(&[alerts.to_vec()]).telegram.texts();
    let last_lines = texts.iter().rev().map(|text| text.lines().last().unwrap());
    assert_eq!(Vec::from_iter(last_lines), levels);
}

#[test]
fn what_is_over_arrives_in_its_turn_and_in_silence_even_after_a_restart() {
    for sessions in [1, 30] {
        let notice = vec![json!({ "type": "notice", "text": "earlier" })];
        let raised = [notice, all(sessions, failure)].concat();
        let resolved = all(sessions, recovery);
        let in_one_run = vec![[raised.clone(), resolved.clone()].concat()];
        for runs in [in_one_run, vec![raised, resolved]] {
            let world = after_outage(&runs);
            let texts = world.telegram.texts();
            assert_eq!(rings(&world), [""; 0]);
            assert!(texts.len() <= 3, "{texts:?}");
            assert_eq!(texts[0], "earlier");
            assert!(texts[1].contains(CAUSE) && texts[1].contains(" over"));
        }
    }
}

#[test]
fn one_session_that_still_fails_rings() {
    let world = after_outage(&[all(30, failure), all(29, recovery)]);
    assert_eq!(rings(&world).len(), 1);
}

#[test]
fn alerts_about_no_session_share_a_message_only_by_their_cause() {
    let job = |name: &str| about_no_session("cron", "critical", &format!("Job {name} failed."));
    let offline = |name| with(job(name), json!({ "cause": "offline" }));
    let texts = planned(PLAIN, &[job("a"), job("b"), offline("c"), offline("d")]);
    assert_eq!(texts.len(), 3);
    assert_eq!(texts[0], "🔴 A job is in trouble\nJob a failed.");
    assert!(texts[2].starts_with("2 alerts"));
    assert!(texts[2].contains("Job c") && texts[2].contains("Job d"));
}

#[test]
fn the_end_of_one_jobs_trouble_does_not_silence_anothers() {
    let alerts = vec![
        about_no_session("cron", "warning", "Job a failed."),
        about_no_session("cron", "critical", "Job b failed."),
        about_no_session("cron", "resolved", "Job a works."),
        about_no_session("gateway", "critical", "It is down."),
        about_no_session("gateway", "resolved", "It is back."),
    ];
    let rings = rings(&after_outage(&[alerts])).concat();
    assert!(rings.contains("Job b") && !rings.contains("It is down."));
}

#[test]
fn long_texts_stay_within_a_message() {
    let long = |n| alert(n, "loop", "warning", &format!("{n} {}", "<&> ".repeat(900)));
    let world = after_outage(&[all(20, long)]);
    assert_eq!(world.telegram.texts().len(), 1);
    assert!(rings(&world)[0].ends_with(" more"));
}

#[test]
fn a_stage_that_clears_urgent_silences_alerts() {
    let unring = r#"sed 's/"urgent":true/"urgent":false/'"#;
    for feed in [
        format!("oc-fmt | {unring} | oc-merge | oc-tg"),
        format!("oc-fmt | oc-merge | {unring} | oc-tg"),
    ] {
        let world = World::new();
        world.filter(&feed, &[failure(1)]);
        assert_eq!(world.telegram.count(CAUSE), 1);
        assert_eq!(rings(&world), [""; 0]);
    }
}

#[test]
fn no_ack_overtakes_an_alert() {
    let acked = |ack: &str, alert| with(alert, json!({ "ack": [ack] }));
    let alerts = [
        acked("a", failure(1)),
        acked("b", recovery(1)),
        acked("c", failure(2)),
        acked("d", failure(3)),
    ];
    let ops = World::new().filter(PLAIN, &alerts);
    let carrier = |ack: &str| {
        let carries = |op: &&Value| op["ack"].as_array().unwrap().contains(&json!(ack));
        ops.iter().find(carries).unwrap()["text"].as_str().unwrap()
    };
    assert!(carrier("a").contains(CAUSE));
    assert!(carrier("b").contains("answers again"));
    assert!(carrier("c").contains("k2"));
    assert!(carrier("d").contains("k3"));
}
