//! Messages with the role `assistant`: thinking, text, tool calls, a failure, and the tokens used.
//!
//! OpenClaw can store one reply up to three times: as the model wrote it, as a copy marked
//! `api:"cli"`, and as a "mirror" that records its delivery to a channel. Either of the last two
//! can also be the only record of a reply. So they are dropped only where they repeat one of the
//! [`RecentTexts`]. The first kind must also be in the same `turn`. A mirror need not, since it is
//! written after the delivery, when the next turn may have begun.

use std::mem::take;

use serde::{Deserialize, Serialize};

use super::turn::LastReply;
use super::{EntryEvents, EventDecoder, event};
use crate::openclaw::decode::entry::{Message, Part};
use crate::openclaw::decode::{control_words, reasoning, tools};
use crate::openclaw::{hash, hash_on, some};
use crate::wire::{Event, Kind, Origin, Usage};

/// Hashes of what the agent last said, in replies and through the `message` tool, oldest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct RecentTexts(Vec<u64>);

impl RecentTexts {
    const LIMIT: usize = 4;

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn contains(&self, text_hash: u64) -> bool {
        self.0.contains(&text_hash)
    }

    fn remember(&mut self, text_hash: u64) {
        if self.0.len() >= Self::LIMIT {
            self.0.remove(0);
        }
        self.0.push(text_hash);
    }

    fn forget(&mut self, text_hash: u64) {
        self.0.retain(|&known| known != text_hash);
    }
}

/// A hash of how a text starts and ends. It leaves out white space, which a mirror may change.
fn hash_text(text: &str) -> u64 {
    const START_BYTES: usize = 96;
    const END_BYTES: usize = 32;
    let visible = text.bytes().filter(|byte| !byte.is_ascii_whitespace());
    let start = visible.clone().take(START_BYTES);
    let end = visible.rev().take(END_BYTES);
    hash(start.chain(end).collect::<Vec<u8>>())
}

fn hash_usage(usage: Usage) -> u64 {
    hash_on(usage.prompt(), usage.output.to_le_bytes())
}

/// A hash of the key that names a CLI backend's run, if the reply has one.
fn cli_run(message: &Message) -> Option<u64> {
    if message.idempotency_key.is_empty() {
        None
    } else {
        Some(hash(&*message.idempotency_key))
    }
}

/// Who wrote a reply into the transcript.
#[derive(Clone, Copy, PartialEq)]
enum Writer {
    Model,
    /// Marked `api:"cli"`. It repeats the reply before it, usage and all, unless a CLI backend made it.
    Cli,
    /// OpenClaw itself: a mirror, or a note.
    Gateway,
}

impl Writer {
    fn of(message: &Message) -> Writer {
        if message.is_mirror() {
            Writer::Gateway
        } else if message.api == "cli" {
            Writer::Cli
        } else {
            Writer::Model
        }
    }
}

/// How the call to the model ended.
#[derive(Clone, Copy, PartialEq)]
enum Ending {
    Completed,
    Failed,
    /// Somebody stopped the turn.
    Aborted,
}

impl Ending {
    fn of(message: &Message) -> Ending {
        match &*message.stop_reason {
            "error" => Ending::Failed,
            "aborted" => Ending::Aborted,
            _ => Ending::Completed,
        }
    }
}

pub(super) fn decode(decoder: &mut EventDecoder, message: &mut Message, out: &mut EntryEvents) {
    let mut reply = Reply::begin(decoder, message, out);
    for part in take_visible_parts(message) {
        reply.add_part(part);
    }
    reply.remember_joined_texts();
    reply.add_failure(message);
    if let Some(usage) = message.usage() {
        reply.add_usage(usage, &message.provider);
    } else if is_uncounted_call(message) {
        reply.add_usage(Usage::default(), &message.provider);
    }
    reply.note_in_turn(message);
    reply.label_events(&message.model);
}

/// Whether a model has answered without saying what it used, as many local ones do.
///
/// OpenClaw stores zeros for that, but also for a failed call and for the replies that it makes up.
fn is_uncounted_call(message: &Message) -> bool {
    let is_made_up =
        message.is_mirror() || message.is_codex_item() || message.provider == "openclaw";
    message.usage.is_some() && Ending::of(message) == Ending::Completed && !is_made_up
}

/// The parts of a reply that OpenClaw would show to a person.
fn take_visible_parts<'a>(message: &mut Message<'a>) -> Vec<Part<'a>> {
    let is_hidden = message.display == Some(false);
    let is_audio_for_earlier_reply = message.openclaw_tts_supplement.is_some();
    if is_hidden || is_audio_for_earlier_reply {
        return Vec::new();
    }
    let displayed = take(&mut message.openclaw_display_content).into_parts();
    if displayed.is_empty() {
        take(&mut message.content).into_parts()
    } else {
        displayed
    }
}

/// One reply, while it is being decoded.
struct Reply<'a> {
    decoder: &'a mut EventDecoder,
    out: &'a mut EntryEvents,
    writer: Writer,
    ending: Ending,
    may_be_a_copy: bool,
    /// The texts of earlier messages that this one may be a copy of.
    originals: RecentTexts,
    /// How many of its texts were dropped as copies.
    dropped_copies: usize,
}

impl<'a> Reply<'a> {
    fn begin(decoder: &'a mut EventDecoder, message: &Message, out: &'a mut EntryEvents) -> Self {
        let writer = Writer::of(message);
        let may_be_a_copy = match writer {
            Writer::Model => false,
            Writer::Cli => {
                let usage_hash = message.usage().map(hash_usage);
                let has_same_usage = usage_hash == Some(decoder.last_usage_hash);
                decoder
                    .turn
                    .may_be_repeated(cli_run(message), has_same_usage)
            }
            Writer::Gateway => true,
        };
        let originals = if may_be_a_copy {
            decoder.recent_texts.clone()
        } else {
            RecentTexts::default()
        };
        if writer == Writer::Model {
            // The model speaks again only when all of its earlier calls have been answered.
            decoder.wrapped_calls.clear();
        }
        Reply {
            decoder,
            out,
            writer,
            ending: Ending::of(message),
            may_be_a_copy,
            originals,
            dropped_copies: 0,
        }
    }

    /// The events of one kind that this reply has given so far.
    fn events_of(&self, kind: Kind) -> impl Iterator<Item = &Event> {
        self.out.iter().filter(move |event| event.kind == kind)
    }

    fn add_part(&mut self, part: Part) {
        match &*part.r#type {
            "thinking" | "redacted_thinking" if part.thinking.trim().is_empty() => {}
            "thinking" => self.out.push(event(Kind::Thinking, part.thinking)),
            "toolCall" | "tool_use" | "function" => self.add_tool_call(&part),
            _ => self.add_text(control_words::spoken(part.into_text())),
        }
    }

    fn add_tool_call(&mut self, part: &Part) {
        // OpenClaw does not run the calls of a reply that broke off.
        if self.ending != Ending::Completed {
            return;
        }
        let call = self.decoder.wrapped_calls.decode_call(part);
        if let Some(tool) = &call.tool
            && let Some(args) = &tool.args
            && let Some(text) = tools::sent_text(&tool.name, &args.0)
        {
            self.decoder.recent_texts.remember(hash_text(&text));
        }
        self.out.push(call);
    }

    fn add_text(&mut self, stored: String) {
        if stored.trim().is_empty() || control_words::is_failure_placeholder(&stored) {
            return;
        }
        let sorted = reasoning::sort(stored);
        let answer = control_words::delivered(sorted.answer);
        if self.drop_if_copy(&answer) {
            return;
        }
        if answer.is_empty() {
            self.add_reasoning_alone(sorted.reasoning);
            return;
        }
        if !sorted.reasoning.is_empty() {
            self.out.push_aside(event(Kind::Thinking, sorted.reasoning));
        }
        if self.writer != Writer::Gateway {
            self.decoder.recent_texts.remember(hash_text(&answer));
        }
        self.out.push(Event {
            silent: control_words::is_silent(&answer),
            ..event(Kind::Assistant, answer)
        });
    }

    fn add_reasoning_alone(&mut self, reasoning: String) {
        if reasoning.is_empty() {
            self.out.skip();
        } else {
            self.out.push(event(Kind::Thinking, reasoning));
        }
    }

    /// Whether `answer` repeats an earlier text. If so, it is noted as dropped.
    fn drop_if_copy(&mut self, answer: &str) -> bool {
        if self.originals.is_empty() {
            return false;
        }
        let text_hash = hash_text(answer);
        if !self.originals.contains(text_hash) {
            return false;
        }
        self.dropped_copies += 1;
        if self.writer == Writer::Gateway {
            // A reply is delivered once, so a second mirror of it is a second delivery.
            self.decoder.recent_texts.forget(text_hash);
        }
        true
    }

    /// The mirror of a reply that has several texts holds them joined into one.
    fn remember_joined_texts(&mut self) {
        let has_several_texts = self.events_of(Kind::Assistant).count() > 1;
        if has_several_texts && self.writer != Writer::Gateway {
            let joined: String = self.events_of(Kind::Assistant).map(Event::text).collect();
            self.decoder.recent_texts.remember(hash_text(&joined));
        }
    }

    fn add_failure(&mut self, message: &Message) {
        let source = match self.ending {
            Ending::Completed => return,
            Ending::Failed => None,
            Ending::Aborted => some(Origin::Aborted.into()),
        };
        let reason = if message.error_message.is_empty() {
            &*message.stop_reason
        } else {
            &*message.error_message
        };
        self.out.push(Event {
            error: Some(true),
            source,
            ..event(Kind::Error, reason)
        });
    }

    /// Adds the tokens used, unless this is a copy whose original has counted them.
    fn add_usage(&mut self, usage: Usage, provider: &str) {
        let usage_hash = hash_usage(usage);
        let repeats = self.dropped_copies > 0 || usage_hash == self.decoder.last_usage_hash;
        if self.may_be_a_copy && repeats {
            return;
        }
        self.decoder.last_usage_hash = usage_hash;
        self.out.push(Event {
            kind: Kind::Usage,
            usage: Some(usage),
            provider: some(provider),
            ..Event::default()
        });
    }

    fn calls_a_tool(&self) -> bool {
        self.events_of(Kind::ToolCall).next().is_some()
    }

    fn note_in_turn(&mut self, message: &Message) {
        let reply = match self.writer {
            Writer::Gateway => return,
            Writer::Cli => LastReply::Cli(cli_run(message)),
            Writer::Model if self.calls_a_tool() => LastReply::ToolCall,
            Writer::Model => LastReply::Model,
        };
        self.decoder.turn.note_reply(reply);
    }

    /// Tells each of the reply's events who wrote it, and whether the turn is over.
    fn label_events(self, model: &str) {
        let ends_turn = self.ending == Ending::Completed && !self.calls_a_tool();
        for event in self.out.iter_mut() {
            event.ends_turn = ends_turn && event.kind != Kind::Thinking;
            if self.writer != Writer::Gateway {
                event.model = some(model);
            } else if event.source.is_none() {
                event.source = some(Origin::Gateway.into());
            }
        }
    }
}
