//! Making a host's record fit to enter the collector's feed.
//!
//! A host runs agents, so it may be taken over. Whatever it sends must speak only for itself: not
//! for another host, not to the ledger, and not through a button to any other machine. Nor may it
//! send a record at which a later stage would stop, since that would come again after every restart.

use std::sync::Arc;

use oc::config::settings::Settings;
use oc::config::{fleet, host};
use oc::text;
use oc::wire::{Action, Alert, AlertTag, Approval, Button, Event, Notice, Owner, Session};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::subjects::{Content, Host};

/// What follows the name of a host that has the collector's own.
pub const NAMESAKE: &str = " (namesake)";

/// An alert with one of these rules could join or end one that the collector raises about another host.
const RESERVED_RULES: [&str; 3] = [HOST_RULE, BROKER_RULE, AlertTag::APPROVAL];
pub const HOST_RULE: &str = "host";
pub const BROKER_RULE: &str = "broker";

pub struct Adopted {
    /// All of the record, with the fields that this release does not know.
    pub fields: Map<String, Value>,
    /// The name of its session, or of its host if it has none.
    pub thread: String,
}

#[derive(Debug, PartialEq)]
pub enum Unfit {
    /// It does not even claim to be a record. Anybody can have the broker send its answers to a
    /// subject, so this need not be from the host.
    Stray,
    Malformed,
}

pub struct Adopter {
    /// The collector's own name, where commands for that name are carried out here.
    reserved_name: Option<String>,
}

impl Adopter {
    pub fn new(settings: &Settings, passes_input: bool) -> Adopter {
        let mut reserved_name = None;
        if passes_input || fleet::is_collector(settings) {
            reserved_name = Some(host::name(settings));
        }
        Adopter { reserved_name }
    }

    /// What the feed calls a host.
    pub fn name_of(&self, host: &Host) -> String {
        match &self.reserved_name {
            Some(own) if own.eq_ignore_ascii_case(host.name()) => format!("{host}{NAMESAKE}"),
            _ => host.name().to_owned(),
        }
    }

    pub fn adopt(&self, host: &Host, content: Content, payload: &[u8]) -> Result<Adopted, Unfit> {
        let mut record: Value = serde_json::from_slice(payload).map_err(|_| Unfit::Stray)?;
        if record.get("type").is_none() {
            return Err(Unfit::Stray);
        }
        if record["type"] != content.name() {
            return Err(Unfit::Malformed);
        }
        let name = self.name_of(host);
        confine(&mut record, &name).ok_or(Unfit::Malformed)?;
        let owner = owner_of(&record, content).ok_or(Unfit::Malformed)?;
        let Value::Object(fields) = record else {
            return Err(Unfit::Malformed);
        };
        let thread = owner.thread();
        Ok(Adopted { fields, thread })
    }
}

/// Sets every field by which a record could reach beyond its host. `None` if one cannot be read.
fn confine(record: &mut Value, host: &str) -> Option<()> {
    let fields = record.as_object_mut()?;
    fields.insert("host".into(), host.into());
    fields.shift_remove("ack");
    match fields.get_mut("session") {
        Some(Value::Object(session)) => drop(session.shift_remove("host")),
        Some(Value::Null) | None => {}
        // Serde would read a list as a session too.
        Some(_) => return None,
    }
    if let Some(Value::String(rule)) = fields.get_mut("rule")
        && RESERVED_RULES.contains(&&*text::clean(rule))
    {
        rule.insert_str(0, "own-");
    }
    if let Some(Value::String(pin)) = fields.get_mut("pin") {
        *pin = format!("host/{host}/{pin}");
    }
    if let Some(actions) = fields.get_mut("actions") {
        let buttons = Option::<Vec<Button>>::deserialize(&*actions).ok()?;
        *actions = serde_json::to_value(own_buttons(buttons.unwrap_or_default(), host)).ok()?;
    }
    Some(())
}

/// The buttons, each for this host. One that mutes would act on the collector, which offers its own.
fn own_buttons(mut buttons: Vec<Button>, host: &str) -> Vec<Button> {
    buttons.retain(|button| !matches!(button.command.action, Action::Mute | Action::Unmute));
    for button in &mut buttons {
        button.alert = None;
        button.command.host = Some(host.into());
        if let Some(session) = &mut button.command.session {
            Arc::make_mut(session).host = None;
        }
    }
    buttons
}

/// `None` if a later stage could not read the record.
fn owner_of(record: &Value, content: Content) -> Option<Owner> {
    Some(match content {
        Content::Event => Owner::of_event(&Event::deserialize(record).ok()?),
        Content::Session => Owner::of_session(&Session::deserialize(record).ok()?),
        Content::Alert => Owner::of_alert(&Alert::deserialize(record).ok()?),
        Content::Approval => of_host(Approval::deserialize(record).ok()?.host),
        Content::Notice => of_host(Notice::deserialize(record).ok()?.host),
        Content::Part | Content::Check => return None,
    })
}

fn of_host(host: Option<Arc<str>>) -> Owner {
    Owner {
        host,
        ..Owner::default()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn adopt(host: &str, content: Content, record: &Value) -> Result<Value, Unfit> {
        let adopter = Adopter {
            reserved_name: Some("hub".into()),
        };
        let payload = record.to_string();
        let adopted = adopter.adopt(&Host::new(host).unwrap(), content, payload.as_bytes())?;
        Ok(adopted.fields.into())
    }

    #[test]
    fn a_record_speaks_only_for_the_host_of_its_subject() {
        let on_beta = json!({"key": "agent:main:main", "host": "beta"});
        let notice = json!({
            "type": "notice", "text": "Hi", "host": "beta", "session": on_beta, "pin": "board", "extra": 1,
            "ack": ["oc1.made-up"],
            "actions": [
                {"label": "OK", "command": {"action": "reset", "host": "beta", "session": on_beta}},
                {"label": "OK", "command": {"action": "mute", "text": "7d"}},
            ],
        });
        let session = json!({"key": "agent:main:main"});
        let reset =
            json!({"type": "command", "action": "reset", "session": session, "host": "alpha"});
        let confined = json!({
            "type": "notice", "text": "Hi", "host": "alpha", "session": session, "pin": "host/alpha/board",
            "extra": 1, "actions": [{"label": "OK", "command": reset}],
        });
        assert_eq!(adopt("alpha", Content::Notice, &notice), Ok(confined));
    }

    #[test]
    fn a_host_cannot_raise_the_collectors_alerts() {
        let alert = json!({"type": "alert", "rule": "host", "level": "critical", "text": "", "cause": "quiet"});
        assert_eq!(
            adopt("alpha", Content::Alert, &alert).unwrap()["rule"],
            "own-host"
        );
    }

    #[test]
    fn a_host_with_the_collectors_name_gets_another() {
        let adopted = adopt(
            "HUB",
            Content::Notice,
            &json!({"type": "notice", "text": "Hi"}),
        );
        assert_eq!(adopted.unwrap()["host"], "HUB (namesake)");
    }

    #[test]
    fn nothing_passes_that_is_a_command_or_would_stop_a_stage() {
        for record in [
            json!({"type": "command", "action": "stop", "kind": "user"}),
            json!({"type": "event"}),
            json!({"type": "event", "kind": "user", "ts": "soon"}),
            json!({"type": "event", "kind": "user", "session": ["s", "k"]}),
        ] {
            let adopted = adopt("alpha", Content::Event, &record);
            assert_eq!(adopted, Err(Unfit::Malformed), "{record}");
        }
        let brokers_answer = json!({"stream": "OC", "seq": 7});
        assert_eq!(
            adopt("alpha", Content::Event, &brokers_answer),
            Err(Unfit::Stray)
        );
    }
}
