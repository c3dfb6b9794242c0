//! `--dry-run`: the messages as a reader would see them.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;
use oc::markup::telegram::plain_text;
use oc::text;
use oc::wire::{Input, Markup, Op, Output, Refusals, Verb};

use crate::outbox::Extent;

/// Messages are held while input keeps coming, so that each is printed once and whole.
const PAUSE: Duration = Duration::from_millis(400);
const HELD: usize = 2048;

pub fn run() -> Result<()> {
    let (mut input, mut out, mut refusals) =
        (Input::stdin(), Output::stdout()?, Refusals::default());
    let (mut held, mut shown) = (Vec::<Op>::new(), HashMap::<String, Extent>::new());
    oc::sys::cli::exit_when_unread();
    loop {
        let more = input.fill()?;
        while let Some(record) = input.take() {
            // A dry run redeems nothing, so it can go on past a refused record.
            let Ok(Some((Some(op), _))) = crate::intake::accept(&record, &mut refusals) else {
                continue;
            };
            match held
                .iter_mut()
                .rfind(|earlier| op.op == Verb::Edit && earlier.key == op.key)
            {
                Some(earlier) => {
                    *earlier = Op {
                        op: earlier.op,
                        ..op
                    }
                }
                None => held.push(op),
            }
        }
        if !more || held.len() > HELD || !input.ready(PAUSE) {
            if shown.len() > 4 * HELD {
                shown.clear();
            }
            for op in held.drain(..) {
                let before = shown
                    .insert(op.key, Extent::of(&op.text))
                    .filter(|_| op.op == Verb::Edit);
                let Some(rest) = before.unwrap_or_default().rest(&op.text) else {
                    continue;
                };
                out.line(&format!(
                    "──── {}{}",
                    if before.is_some() { "edit" } else { "send" },
                    if op.urgent { ", with sound" } else { "" }
                ))?;
                out.line(&text::clean(&if op.format == Markup::Html {
                    plain_text(&rest)
                } else {
                    rest
                }))?;
            }
            out.flush()?;
        }
        if !more {
            return Ok(());
        }
    }
}
