//! `--dry-run`: printing the messages as a reader would see them, with no ledger and no service.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;

use super::fitter::Fitter;
use super::sink::Ability;
use super::{Sink, intake};
use crate::ledger::outbox::SentPrefix;
use crate::sys::cli;
use crate::wire::{Button, Input, Op, Output, Refusals, Verb};
use crate::{markup, text};

/// Messages are kept back until the input pauses for this long, so that each is printed once and whole.
const PAUSE: Duration = Duration::from_millis(400);
/// More messages than this are printed without waiting for a pause.
const MOST_PENDING: usize = 2048;
/// Past this many keys all are forgotten, and a later edit prints its whole message.
const MOST_REMEMBERED: usize = 4 * MOST_PENDING;

/// Reads ops from standard input until it ends.
pub fn run<S: Sink>() -> Result<()> {
    let mut input = Input::stdin();
    let mut out = Output::stdout()?;
    let mut refusals = Refusals::default();
    let mut preview = Preview::default();
    let mut fitter = Fitter::<S>::new(S::ABILITIES);
    cli::exit_when_unread();
    loop {
        let has_more = input.fill()?;
        while let Some(record) = input.take() {
            // A dry run redeems no acks, so it can go on past a refused record.
            let Ok(Some(accepted)) = intake::accept(&record, &mut refusals) else {
                continue;
            };
            for op in fitter.fit(accepted).into_iter().filter_map(|it| it.op) {
                preview.add(op);
            }
        }
        if !has_more {
            return preview.print::<S>(&mut out);
        }
        if preview.pending.len() > MOST_PENDING || !input.ready(PAUSE) {
            preview.print::<S>(&mut out)?;
        }
    }
}

#[derive(Default)]
struct Preview {
    pending: Vec<Op>,
    /// How much of each message has been printed, by key.
    printed: HashMap<String, SentPrefix>,
}

impl Preview {
    /// An edit of a pending message takes its place.
    fn add(&mut self, op: Op) {
        if op.op == Verb::Edit
            && let Some(earlier) = self
                .pending
                .iter_mut()
                .rfind(|earlier| earlier.key == op.key)
        {
            *earlier = Op {
                op: earlier.op,
                ..op
            };
        } else {
            self.pending.push(op);
        }
    }

    /// Prints the pending messages. Of one that was printed before, only the new lines are shown.
    fn print<S: Sink>(&mut self, out: &mut Output) -> Result<()> {
        if self.printed.len() > MOST_REMEMBERED {
            self.printed.clear();
        }
        let verb_for_more = if S::ABILITIES.contains(&Ability::Edit) {
            "edit"
        } else {
            "send"
        };
        for op in self.pending.drain(..) {
            let printed_before = self.printed.insert(op.key, SentPrefix::of(&op.text));
            let (verb, unseen) = match printed_before {
                Some(printed) if op.op == Verb::Edit => (verb_for_more, printed.rest(&op.text)),
                _ => ("send", Some(op.text)),
            };
            let Some(unseen) = unseen else {
                continue;
            };
            let plain = markup::visible_text(&unseen, op.format);
            let updates_an_alert = op.level.is_some() && op.op == Verb::Edit;
            let sound = if op.urgent && !updates_an_alert {
                ", with sound"
            } else {
                ""
            };
            out.line(&format!("──── {verb}{sound}"))?;
            out.line(&text::clean(&plain))?;
            if let Some(file) = &op.file {
                out.line(&format!("📎 {}", text::clean(&file.name)))?;
            }
            if !op.actions.is_empty() {
                out.line(&text::clean(&Button::labels(&op.actions)))?;
            }
        }
        out.flush()?;
        Ok(())
    }
}
