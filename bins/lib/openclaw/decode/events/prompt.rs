//! Messages with the role `user`.
//!
//! OpenClaw gives that role to whatever starts a turn: a person's words, but also a heartbeat, a
//! scheduled job or another session's message. Only a person's words become a `user` event.

use super::{event, push_note, system_event};
use crate::openclaw::decode::entry::{Message, Meta, Provenance};
use crate::openclaw::decode::envelope;
use crate::openclaw::some;
use crate::wire::{Event, Kind};

pub(super) fn decode(message: Message, out: &mut Vec<Event>) {
    let meta = message.meta.unwrap_or_default();
    let injected_by = message.provenance.filter(is_not_a_person);
    // The message's own `senderName` does not count here, because the Codex harness can store one
    // beside a prompt that is still in its envelope.
    let was_typed = names_a_sender(&meta) && injected_by.is_none();
    let stored = message.content.into_text();
    let opened = if was_typed {
        envelope::open_typed(&stored)
    } else {
        envelope::open_wrapped(&stored)
    };

    push_note("event", opened.notes, out);
    if opened.text.is_empty() {
        return;
    }
    if let Some(source) = source(injected_by.as_ref(), opened.source) {
        out.push(system_event(source, opened.text));
        return;
    }
    let names = [meta.sender_name, message.sender_name, meta.sender_username];
    let recorded_sender = names.iter().find_map(|name| some(name));
    out.push(Event {
        sender: recorded_sender.or(opened.sender),
        ..event(Kind::User, opened.text)
    });
}

fn is_not_a_person(provenance: &Provenance) -> bool {
    !matches!(&*provenance.kind, "" | "external_user")
}

fn names_a_sender(meta: &Meta) -> bool {
    let names = [&meta.sender_id, &meta.sender_name, &meta.sender_username];
    names.iter().any(|name| !name.is_empty())
}

/// What injected a prompt, by its provenance and by what its envelope says. `None` is a person.
fn source<'a>(
    provenance: Option<&'a Provenance>,
    from_envelope: Option<&'a str>,
) -> Option<&'a str> {
    // The provenance of a webhook's prompt says that it came from cron.
    if from_envelope == Some(envelope::WEBHOOK_SOURCE) {
        return from_envelope;
    }
    match provenance {
        Some(provenance) if !provenance.source_tool.is_empty() => Some(&provenance.source_tool),
        Some(provenance) => from_envelope.or(Some(&provenance.kind)),
        None => from_envelope,
    }
}
