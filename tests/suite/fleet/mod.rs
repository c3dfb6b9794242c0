//! Many machines in one chat. All but [`naming`] run the real nats-server.

mod carrying;
mod chaos;
mod logins;
mod monitor;
mod naming;
mod orders;
mod permissions;

use crate::support::nats::Broker;
use crate::support::*;

const SUB: &str = "oc-nats sub --once";

/// A reply in the main session, which has the same key and id on every host.
fn said(text: &str) -> Value {
    let session = json!({"id": "s1", "key": MAIN});
    json!({"type": "event", "kind": "assistant", "id": text, "text": text, "agent": "main", "session": session})
}

#[track_caller]
fn publish(host: &World, records: &[Value]) {
    assert_eq!(host.pipe("oc-nats pub", lines(records)), "");
}

/// Takes what is new to the chat, and returns the chat.
#[track_caller]
fn collect(collector: &World) -> Vec<String> {
    collector.ok(&format!("{SUB} | {FEED}"));
    collector.telegram.texts()
}
