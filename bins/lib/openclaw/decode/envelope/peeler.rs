//! Taking the layers of an envelope off, one at a time.
//!
//! OpenClaw builds a prompt from the inside out: the person's words, then the headers about them,
//! then notes, media and whatever plugins add. So once a header has named a person, only the few
//! layers that a channel adds can follow, and all else is that person's own.

use super::wrappers::{self, Layer};
use super::{Attachment, Evidence, Opened, Prompt};
use super::{headers, media, next_known_paragraph, notes, own_prompts, push_line, queue, reports};

/// No prompt has this many layers. Finding a layer's end may read all of the text, so the limit
/// keeps the time linear.
const MOST_LAYERS: usize = 24;

pub(super) struct Peeler<'a, 'out> {
    /// What has not been taken off.
    rest: &'a str,
    evidence: Evidence,
    is_from_person: bool,
    /// One prompt of a queue cannot be a queue itself.
    is_in_queue: bool,
    has_had_header: bool,
    has_had_timestamp: bool,
    source: Option<&'static str>,
    sender: Option<String>,
    notes: Vec<String>,
    attachments: Vec<Attachment>,
    out: &'out mut Opened,
}

impl<'a, 'out> Peeler<'a, 'out> {
    pub(super) fn new(text: &'a str, evidence: Evidence, out: &'out mut Opened) -> Self {
        Peeler {
            rest: text.trim(),
            evidence,
            is_from_person: false,
            is_in_queue: false,
            has_had_header: false,
            has_had_timestamp: false,
            source: None,
            sender: None,
            notes: Vec::new(),
            attachments: Vec::new(),
            out,
        }
    }

    /// Adds the text's notes and prompts to `out`.
    pub(super) fn open(mut self) {
        if !self.is_in_queue {
            self.out.began_with_note = notes::opens_with_date(self.rest);
        }
        for _ in 0..MOST_LAYERS {
            let Some(inner) = self.take_layer() else {
                break;
            };
            self.rest = inner.trim_start();
        }
        for note in &self.notes {
            if !notes::is_preview_of(note, self.rest) {
                push_line(&mut self.out.notes, note);
            }
        }

        let may_be_a_queue = !self.is_in_queue && !self.is_from_person;
        if may_be_a_queue && let Some(items) = queue::split(self.rest) {
            self.open_queue(items);
        } else {
            self.open_prompt();
        }
    }

    /// Takes in the outermost layer, and returns what is inside it.
    fn take_layer(&mut self) -> Option<&'a str> {
        if let Some(inner) = self.take_header() {
            return Some(inner);
        }
        if !self.has_had_timestamp
            && let Some(inner) = headers::after_timestamp(self.rest)
        {
            self.has_had_timestamp = true;
            return Some(inner);
        }
        if let Some(inner) = self.take_wrapper(Layer::Inner) {
            return Some(inner);
        }
        if self.is_from_person {
            return None;
        }
        let inner = self.take_outer_layer()?;
        // The gateway dates a prompt again when it passes it on.
        self.has_had_timestamp = false;
        Some(inner)
    }

    fn take_outer_layer(&mut self) -> Option<&'a str> {
        notes::take(self.rest, &mut self.notes)
            .or_else(|| media::take_notes(self.rest, &mut self.attachments))
            .or_else(|| self.take_wrapper(Layer::Outer))
            .or_else(|| self.take_reports())
            .or_else(|| self.take_plugin_context())
    }

    fn take_header(&mut self) -> Option<&'a str> {
        let header = headers::take(self.rest)?;
        // This header comes first, so a second one is a part of the message.
        if self.is_from_person && header.is_about_conversation() {
            return None;
        }
        if let Some(person) = header.person() {
            self.is_from_person = true;
            self.sender = person.name.or(self.sender.take());
        }
        self.has_had_header = true;
        self.has_had_timestamp = false;
        Some(header.rest)
    }

    fn take_wrapper(&mut self, layer: Layer) -> Option<&'a str> {
        let unwrapped = wrappers::take(self.rest, layer)?;
        self.source = unwrapped.source.or(self.source);
        Some(unwrapped.rest)
    }

    fn take_reports(&mut self) -> Option<&'a str> {
        let context = reports::take(self.rest)?;
        self.push_reports(context.reports);
        Some(context.rest)
    }

    fn push_reports(&mut self, text: String) {
        self.out.prompts.push(Prompt {
            text,
            source: Some(reports::SOURCE),
            ..Prompt::default()
        });
    }

    /// A plugin may put any text before a prompt. It shows only by the envelope that follows it.
    fn take_plugin_context(&mut self) -> Option<&'a str> {
        if self.evidence != Evidence::Nothing || self.has_had_header {
            return None;
        }
        let (context, inner) = self.rest.split_at(next_known_paragraph(self.rest)?);
        let has_envelope = headers::are_in(inner) || inner.contains(own_prompts::TIME_LINE);
        // What a webhook has sent must not be able to pass for an envelope.
        let opens_a_prompt = own_prompts::opens_like_one(context)
            || own_prompts::has_webhook_fence(context)
            || queue::opens(context);
        if !has_envelope || opens_a_prompt {
            return None;
        }
        self.notes.push(context.trim().to_owned());
        Some(inner)
    }

    fn open_queue(self, items: Vec<queue::Item>) {
        for item in items {
            let mut peeler = Peeler::new(item.text, self.evidence, self.out);
            peeler.is_in_queue = true;
            peeler.source = self.source;
            peeler.sender = item.sender.map(str::to_owned);
            peeler.open();
        }
    }

    fn open_prompt(mut self) {
        let mut body = self.rest;
        if !self.is_from_person
            && let Some(context) = reports::take_from_end(body)
        {
            self.push_reports(context.reports);
            body = context.rest;
        }
        let body = wrappers::without_endings(body);

        let own_prompt = if self.is_from_person || self.evidence == Evidence::FromPerson {
            own_prompts::recognise_greeting(body)
        } else {
            own_prompts::recognise(body)
        };
        let prompt = match own_prompt {
            Some(own) => Prompt {
                text: own.body.trim().to_owned(),
                attachments: self.attachments,
                source: Some(own.source),
                sender: None,
            },
            None => Prompt {
                source: self.source,
                sender: self.sender,
                ..media::open_body(body, self.attachments)
            },
        };
        self.out.prompts.push(prompt);
    }
}
