//! Messages with the role `user`.
//!
//! OpenClaw gives that role to whatever starts a turn: a person's words, but also a heartbeat, a
//! scheduled job or another session's message. Only a person's words become a `user` event.

use std::mem::take;

use super::{EntryEvents, event, system_event};
use crate::openclaw::decode::entry::{Content, Message, Provenance};
use crate::openclaw::decode::envelope::{self, Attachment, Evidence, Prompt};
use crate::openclaw::some;
use crate::wire::{Event, Kind};

/// The kind of provenance that a person's message has, if it has any.
const FROM_PERSON: &str = "external_user";

pub(super) fn decode(message: &mut Message, out: &mut EntryEvents) {
    let (stored, inline) = split_content(take(&mut message.content));
    let attachments = Attachment::merge(inline, listed_attachments(message));
    let mut opened = envelope::open(&stored, evidence(message), attachments);

    if opened.notes.is_empty() {
        if opened.began_with_note {
            out.skip();
        }
    } else if opened.began_with_note {
        out.push(system_event("event", opened.notes));
    } else {
        out.push_aside(system_event("event", opened.notes));
    }

    let Some(last) = opened.prompts.pop() else {
        return;
    };
    for prompt in opened.prompts {
        out.push_aside(prompt_event(prompt, message));
    }
    out.push(prompt_event(last, message));
}

/// The text of all the parts, and the pictures and sounds among them.
fn split_content(content: Content) -> (String, Vec<Attachment>) {
    let mut text = String::new();
    let mut inline = Vec::new();
    for part in content.into_parts() {
        if let Some(media_type) = part.media_type() {
            inline.push(Attachment::new(media_type, ""));
        } else if text.is_empty() {
            text = part.text.into();
        } else if !part.text.is_empty() {
            text.extend(["\n", &*part.text]);
        }
    }
    (text, inline)
}

fn listed_attachments(message: &Message) -> Vec<Attachment> {
    let media = message.media();
    let attachments = media
        .iter()
        .map(|item| Attachment::new(item.media_type(), &item.file_name));
    attachments.collect()
}

fn evidence(message: &Message) -> Evidence {
    if injected_by(message).is_some() {
        return Evidence::Nothing;
    }
    // The message's own `senderName` does not count here, because the Codex harness can store one
    // beside a prompt that is still in its envelope.
    let meta = message.meta.as_ref();
    let names_sender = meta.is_some_and(|meta| {
        let names = [&meta.sender_id, &meta.sender_name, &meta.sender_username];
        names.iter().any(|name| !name.is_empty())
    });
    let provenance = message.provenance.as_ref();
    // Both marks came with 2026.5, which stores a prompt before the plugins see it.
    let is_stored_on_arrival = meta.is_some_and(|meta| meta.sender_is_owner.is_some())
        || message.idempotency_key.ends_with(":user");
    if names_sender {
        Evidence::NamesSender
    } else if provenance.is_some_and(|provenance| provenance.kind == FROM_PERSON) {
        Evidence::FromPerson
    } else if is_stored_on_arrival {
        Evidence::WithoutPluginContext
    } else {
        Evidence::Nothing
    }
}

/// The message's provenance, unless it is a person's.
fn injected_by<'a>(message: &'a Message) -> Option<&'a Provenance<'a>> {
    let provenance = message.provenance.as_ref();
    provenance.filter(|provenance| !matches!(&*provenance.kind, "" | FROM_PERSON))
}

fn prompt_event(mut prompt: Prompt, message: &Message) -> Event {
    if let Some(source) = source(injected_by(message), prompt.source) {
        return system_event(source, prompt.into_text());
    }
    let sender = recorded_sender(message).or(prompt.sender.take());
    Event {
        sender,
        ..event(Kind::User, prompt.into_text())
    }
}

fn recorded_sender(message: &Message) -> Option<String> {
    let Some(meta) = &message.meta else {
        return some(&message.sender_name);
    };
    let names = [
        &meta.sender_name,
        &message.sender_name,
        &meta.sender_username,
    ];
    names.iter().find_map(|name| some(name))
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
