//! Blocks that share no message with any other: an answer, a named or pinned text, or one with buttons
//! or a file.

use std::io;

use super::message::{Addition, Message};
use super::piece::Content;
use super::repeats::Line;
use super::{Arrival, Planner};
use crate::wire::{Block, Button, Op, Output, Verb};

pub(super) fn is_single(block: &Block) -> bool {
    let has_extras = !block.actions.is_empty() || block.file.is_some();
    has_extras || block.answers.is_some() || block.pin.is_some() || block.replaces.is_some()
}

impl Planner {
    /// Writes a message for each text. The last has the buttons and the file.
    pub(super) fn place_single(
        &mut self,
        arrival: &Arrival,
        content: Content,
        buttons: Vec<Button>,
        out: &mut Output,
    ) -> io::Result<()> {
        self.flush(out)?;
        let block = arrival.block;
        if block.pin.is_none() {
            // What follows in its thread goes below it.
            self.windows.pop(&arrival.window);
        }
        let mut ops = Vec::new();
        for piece in content.texts {
            let mut message = Message::default();
            message.add(Addition {
                thread: block.thread.as_deref(),
                title: &content.title,
                line: Line {
                    piece,
                    likeness: None,
                },
            });
            ops.push(self.single_op(block, &message, ops.len()));
        }
        if block.pin.is_some() {
            ops.truncate(1);
        }
        if let Some(last) = ops.last_mut() {
            last.actions = buttons;
            last.file = block.file.clone();
        }
        ops.iter().try_for_each(|op| out.put(op))
    }

    /// A named or pinned message has the same key in every run, so that it is edited and not sent again.
    fn single_op(&mut self, block: &Block, message: &Message, part: usize) -> Op {
        self.messages_opened += 1;
        let (verb, key) = match (&block.pin, &block.replaces) {
            (Some(name), _) => (Verb::Edit, format!("pin/{name}")),
            (None, Some(name)) => (Verb::Edit, format!("named/{name}/{part}")),
            (None, None) => (
                Verb::Send,
                format!("{}-{}", self.key_prefix, self.messages_opened),
            ),
        };
        Op {
            op: verb,
            key,
            text: message.text(message.markup()),
            format: message.markup(),
            thread: block.thread.clone(),
            topic: block.topic.clone(),
            urgent: block.urgent,
            session: block.session.clone(),
            answers: block.answers.clone(),
            pin: block.pin.clone(),
            interim: block.interim,
            ..Op::default()
        }
    }
}
