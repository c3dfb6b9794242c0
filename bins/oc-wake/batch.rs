//! What waits for the next turn: masked, bounded, and with the tokens that cover it.

use anyhow::Result;
use oc::feedback::{self, Feedback};
use oc::ledger::{Held, Ledger};
use oc::mask::Masker;
use oc::text;
use oc::wire::{Ack, Alert, Notice, Record, Refusals};

/// In UTF-16 units. The gateway takes 256 KiB, but the model is paid by the token.
const ITEM: usize = 4000;
const BATCH: usize = 12_000;

#[derive(Default)]
pub struct Batch {
    /// Each with its own tokens.
    items: Vec<(String, Ack)>,
    left_out: u64,
    pub ack: Held,
}

impl Batch {
    pub fn is_empty(&self) -> bool {
        self.items.is_empty() && self.left_out == 0
    }

    /// Drops what a newer run of its source brings again.
    pub fn drop_superseded(&mut self, ledger: &Ledger) -> Result<()> {
        for (text, ack) in std::mem::take(&mut self.items) {
            if !ledger.is_superseded(&ack)? {
                self.items.push((text, ack));
            }
        }
        Ok(())
    }

    pub fn text(&self) -> String {
        let more = (self.left_out > 0).then(|| format!("… and {} more that did not fit", self.left_out));
        self.items.iter().map(|(text, _)| text.clone()).chain(more).collect::<Vec<_>>().join("\n\n")
    }
}

pub struct Inbox {
    pub batch: Batch,
    masker: Masker,
    feedback: Feedback,
    refusals: Refusals,
}

impl Inbox {
    pub fn new(masker: Masker) -> Inbox {
        Inbox { batch: Batch::default(), masker, feedback: Feedback::default(), refusals: Refusals::default() }
    }

    pub fn take(&mut self, record: &Record) {
        let said = match &*record.kind() {
            "notice" => record
                .parse::<Notice>()
                .map(|notice| (notice.ts, notice.title.unwrap_or_default(), notice.text, notice.ack)),
            "alert" => record.parse::<Alert>().map(|alert| {
                let ours = alert.session.as_ref().is_some_and(|session| self.feedback.is_ours(session));
                let title = format!(
                    "{} {} {}",
                    alert.rule,
                    alert.level.name(),
                    alert.session.as_ref().map_or("", |session| session.handle())
                );
                (alert.ts, title, if ours { String::new() } else { alert.text }, alert.ack)
            }),
            "mark" => record.tokens().map(|ack| (None, String::new(), String::new(), ack)),
            _ => return self.refusals.note(record, |kind| matches!(kind, "event" | "session").then_some("oc-gate")),
        };
        let (Some((time, title, text, ack)), batch) = (said, &mut self.batch) else { return };
        if !text.trim().is_empty() && !text.contains(feedback::WAKE_MARK) {
            let heading = format!(
                "{} {}",
                time.map(|time| time.to_string()).unwrap_or_default(),
                text::one_line(&self.masker.start(&title, 200))
            );
            let item = format!("{}\n{}", heading.trim(), self.masker.start(&text, ITEM)).trim().to_owned();
            match batch.items.iter().map(|(text, _)| text).chain([&item]).map(|text| text::units(text) + 2).sum() {
                ..BATCH => batch.items.push((item, ack.clone())),
                _ => batch.left_out += 1,
            }
        }
        batch.ack.add(ack);
    }
}
