//! Where the words go: into blocks for oc-merge, or to a terminal.

use std::io;
use std::mem::take;

use oc::markup::rich::Rich;
use oc::markup::{self, Format};
use oc::sys::time::Time;
use oc::wire::{Acks, Block, Markup, Output};

use crate::terminal::Terminal;
use crate::threads::Title;

pub enum Target {
    Blocks(Markup),
    Terminal(Terminal),
}

impl Target {
    /// Whether the output is records, which carry acks to a later stage.
    pub fn passes_records_on(&self) -> bool {
        matches!(self, Target::Blocks(_))
    }

    /// The format that titles are made for. A terminal's titles are as long as plain ones.
    pub fn format(&self) -> &'static dyn Format {
        match self {
            Target::Blocks(markup) => markup::format_of(*markup),
            Target::Terminal(_) => markup::format_of(Markup::Plain),
        }
    }

    /// Says `words` under `title`. `block` has all else that is known about them.
    pub fn say(
        &mut self,
        title: &Title,
        words: &Rich,
        mut block: Block,
        out: &mut Output,
    ) -> io::Result<()> {
        match self {
            Target::Blocks(markup) => {
                block.format = *markup;
                if !title.marked_up.is_empty() {
                    block.title = Some(title.marked_up.clone());
                }
                write_blocks(words, block, out)
            }
            // A terminal cannot take a line back.
            Target::Terminal(_) if block.interim => Ok(()),
            Target::Terminal(terminal) => {
                let thread = block.thread.as_deref().unwrap_or_default();
                let time = block.ts.filter(|&time| time > Time(0));
                terminal.print(thread, &title.bare, time, words, out)
            }
        }
    }

    /// Gives a thread's open message a better title.
    pub fn retitle(&self, thread: String, title: &Title, out: &mut Output) -> io::Result<()> {
        let Target::Blocks(markup) = self else {
            return Ok(());
        };
        out.put(&Block {
            format: *markup,
            thread: Some(thread),
            title: Some(title.marked_up.clone()),
            ..Block::default()
        })
    }

    /// Passes on the acks of a record for which nothing is said.
    pub fn mark(&self, acks: Acks, out: &mut Output) -> io::Result<()> {
        match self {
            Target::Blocks(_) => out.mark(acks),
            Target::Terminal(_) => Ok(()),
        }
    }
}

/// Writes as many blocks as `words` need. An ack covers all before it, so only the last has the acks.
fn write_blocks(words: &Rich, mut block: Block, out: &mut Output) -> io::Result<()> {
    let acks = take(&mut block.ack);
    let file = block.file.take();
    // An alert's buttons go with its tag, and any others below all the text.
    let last_buttons = match block.alert {
        Some(_) => Vec::new(),
        None => take(&mut block.actions),
    };
    let mut pieces = markup::pieces(words, block.format);
    let Some(mut last) = pieces.pop() else {
        return out.mark(acks);
    };
    // A pinned text is one message, so each further block would replace the one before.
    if block.pin.is_some() && !pieces.is_empty() {
        last = pieces.swap_remove(0);
        pieces.clear();
    }
    for piece in pieces {
        // The parts of one long text are no repeats.
        block.likeness = None;
        block.text = piece;
        out.put(&block)?;
        // A long alert counts once and rings once.
        block.alert = None;
        block.urgent = false;
        block.actions.clear();
        if let Some(name) = &mut block.replaces {
            name.push('+');
        }
    }
    block.text = last;
    block.ack = acks;
    block.file = file;
    block.actions.extend(last_buttons);
    out.put(&block)
}
