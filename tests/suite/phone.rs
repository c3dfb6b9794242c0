//! From the phone to the gateway and back, through every stage.

use std::time::Duration;

use fastrand::Rng;

use crate::bot::owned_world;
use crate::support::agents::Origin;
use crate::support::gateway::{Gateway, RELEASES};
use crate::support::phone::Phone;
use crate::support::*;

const WHOLE_FEED: &str =
    "oc-tail --ack | oc-bot | oc-health --ack | oc-act --name feed | oc-fmt | oc-merge | oc-tg";

struct Scene {
    world: World,
    gateway: Gateway,
    store: Store,
}

/// An owner, a gateway and a store, each with one idle session.
fn scene(release: &str) -> Scene {
    let mut world = owned_world();
    let gateway = Gateway::start(release);
    gateway.serve_to(&mut world);
    world.unset("OC_STAGE_PULSE");
    world.unset("OPENCLAW_BIN");
    gateway.state().agents.add(MAIN, "s1");
    let mut store = Store::new(&world, Era::Jsonl);
    store.open(MAIN, "s1", &[]);
    world.ok("oc-tail --once; oc-tail --once --name monitor");
    Scene {
        world,
        gateway,
        store,
    }
}

impl Scene {
    fn start_looping(&self) {
        self.gateway
            .state()
            .agents
            .start_run(MAIN, Origin::Telegram);
        let mut entries = vec![user("Fix it.")];
        for id in 0..8 {
            let id = format!("c{id}");
            let call = json!({"type": "toolCall", "id": id, "name": "exec", "arguments": {"command": "make"}});
            entries.push(message(
                json!({"role": "assistant", "content": [call], "stopReason": "toolUse"}),
            ));
            let output = [json!({"type": "text", "text": "failed"})];
            entries.push(message(json!({"role": "toolResult", "toolCallId": id, "toolName": "exec", "content": output, "isError": true})));
        }
        self.store.append("s1", &entries);
    }

    fn is_running(&self) -> bool {
        !self.gateway.state().agents.running().is_empty()
    }
}

#[test]
fn one_tap_ends_a_loop_and_the_alert_says_so() {
    for release in RELEASES {
        let scene = scene(release);
        let phone = Phone::of_owner(&scene.world.telegram);
        scene.world.ok("oc-monitor start");
        scene.start_looping();
        let alert = phone.presses("Stop");
        assert!(!alert.message.silent && !alert.message.text.contains("oc-sessions"));

        let edited = phone.reads("Stopped by Mina (1001): the run has ended.");
        assert_eq!(edited.id, alert.id);
        assert_eq!(edited.message.buttons, []);
        assert!(!scene.is_running());
        assert_eq!(
            scene
                .world
                .read(".local/state/oc/audit.log")
                .lines()
                .count(),
            1
        );
    }
}

#[test]
fn an_old_button_spares_a_new_run() {
    let scene = scene(RELEASES[0]);
    let phone = Phone::of_owner(&scene.world.telegram);
    let _feed = scene.world.start(WHOLE_FEED);
    scene.start_looping();
    phone.finds("the alert", |message| message.labels().contains(&"Stop"));
    let alerted_by = tick();
    until("a later moment", || {
        oc::sys::time::Time::now().0 > alerted_by
    });
    scene.gateway.state().agents.start_run(MAIN, Origin::Web);

    phone.presses("Stop");
    phone.reads("began later");
    assert!(scene.is_running());
}

#[test]
fn an_approval_is_answered_from_its_message() {
    for release in RELEASES {
        let scene = scene(release);
        let phone = Phone::of_owner(&scene.world.telegram);
        let request = json!({"request": {"command": "rm -r build", "sessionKey": MAIN}});
        scene.gateway.state().agents.request_approval("a1", request);
        scene.world.ok("oc-monitor start");
        let question = phone.presses("Allow once");
        assert!(question.message.text.contains("rm -r build"));
        assert_eq!(phone.reads("Allowed once by Mina").id, question.id);
        assert_eq!(scene.gateway.calls("exec.approval.resolve").len(), 1);
    }
}

#[test]
fn whenever_the_stages_are_killed_each_order_is_answered_and_none_is_carried_out_twice() {
    const ORDERS: usize = 24;
    let scene = scene(RELEASES[0]);
    let phone = Phone::of_owner(&scene.world.telegram);
    let mut random = Rng::with_seed(14);
    let mut typed = Vec::new();
    for number in 0..ORDERS {
        let polls = || {
            scene
                .world
                .telegram
                .chats()
                .calls
                .iter()
                .filter(|call| call.method == "getMe")
                .count()
        };
        let polls_before = polls();
        let feed = scene.world.start(WHOLE_FEED);
        until("the bot has started", || polls() > polls_before);
        typed.push(phone.types(&format!("/send {MAIN} order {number}.")));
        // This chooses the step at which the kill falls, and is no wait for anything.
        std::thread::sleep(Duration::from_millis(random.u64(..60)));
        if let Some((stage, _)) = random.choice(children(feed.pid())) {
            kill(stage);
        }
    }

    let _feed = scene.world.start(WHOLE_FEED);
    let answers: Vec<Message> = typed
        .iter()
        .map(|id| phone.answer_to(*id).message)
        .collect();
    let sent = json!(scene.gateway.calls("sessions.send")).to_string();
    assert!(answers.iter().any(|answer| answer.silent));
    for (number, answer) in answers.iter().enumerate() {
        let times_sent = sent.matches(&format!("order {number}.")).count();
        let is_told_as_failed = !answer.silent;
        assert_eq!(
            times_sent,
            usize::from(!is_told_as_failed),
            "{number}: {}",
            answer.text
        );
    }
}

#[test]
fn an_answer_to_an_approval_that_did_not_get_through_can_be_given_again() {
    let scene = scene(RELEASES[0]);
    let phone = Phone::of_owner(&scene.world.telegram);
    let request = json!({"request": {"command": "ls", "sessionKey": MAIN}});
    scene.gateway.state().agents.request_approval("a1", request);
    scene.world.ok("oc-monitor start");
    phone.reads("Waiting for approval");
    scene.gateway.kill();
    phone.presses("Deny");
    phone.reads("Deny by Mina (1001) failed");
    scene.gateway.revive();
    phone.presses("Try again");
    phone.reads("Denied by Mina");
}

#[test]
fn doctor_says_whether_orders_would_work() {
    let mut scene = scene(RELEASES[0]);
    let findings = |world: &World| world.run("oc-monitor doctor").out;
    assert!(findings(&scene.world).contains("ok    orders    1 owner may give orders"));
    scene.world.set("OC_STAGE_ACT", "off");
    assert!(findings(&scene.world).contains("FAIL  orders    OC_STAGE_ACT is off"));
    scene.world.unset("OC_STAGE_ACT");
    scene.world.set("TELEGRAM_BOT_TOKEN", TOKEN);
    assert!(findings(&scene.world).contains("FAIL  orders    OpenClaw listens to this bot"));
}
