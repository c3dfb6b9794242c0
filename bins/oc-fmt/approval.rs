//! The words for an approval.
//!
//! A person allows what they see. So the text is shown as code, with no markup of its own, and the
//! message says in which ways it differs from what would run.

use oc::markup::Format;
use oc::markup::rich::{Rich, Style};
use oc::sys::time::Time;
use oc::text;
use oc::wire::{Approval, ApprovalState, Attachment};

use crate::describe::Describer;

/// No more of the text is shown, however much a block holds.
const MOST_TEXT_UNITS: usize = 3000;
const DIRECTORY_UNITS: usize = 200;
/// How much of the text the line about its answer repeats.
const REMINDER_UNITS: usize = 60;

pub struct Request {
    pub words: Rich,
    /// The whole text, if the words hold only its start.
    pub whole: Option<Attachment>,
}

/// The words fit in one block of `format`, so that the buttons are under all that they allow.
pub fn request(describer: &Describer, approval: &Approval, format: &dyn Format) -> Request {
    let limit = format.limits().block;
    let mut units = MOST_TEXT_UNITS;
    loop {
        let request = request_showing(describer, approval, units);
        let words = &request.words;
        let size = format.measure(&format.write(words, words.whole()));
        if size.within(limit) || units == 0 {
            return request;
        }
        units = size.shorten(units.min(text::units(&words.text)), limit);
    }
}

fn request_showing(describer: &Describer, approval: &Approval, units: usize) -> Request {
    let original = approval.text.as_deref().unwrap_or_default();
    let visible = text::clean(original);
    let masked = describer.masker.all(&visible);
    let shown = text::prefix(&masked, units);

    let mut words = Rich::default();
    words.plain("🔐 ").push(Style::Bold, "Waiting for approval");
    words.plain("\n").push(Style::Pre, shown);
    if let Some(directory) = &approval.cwd {
        let directory = text::one_line(&describer.masker.start(directory, DIRECTORY_UNITS));
        words.plain("\nin ").push(Style::Code, &directory);
    }
    if original.trim().is_empty() {
        words.plain("\n⚠️ OpenClaw did not say what would be done.");
    }
    if visible != original {
        words.plain("\n⚠️ Invisible characters were removed.");
    }
    if approval.masked || masked != visible {
        words.plain("\n⚠️ A secret was masked.");
    }
    let mut whole = None;
    if shown.len() < masked.len() {
        let left_out = text::plural(masked[shown.len()..].chars().count(), "more character");
        words.plain(&format!("\n⚠️ The text was cut: the file has {left_out}."));
        whole = Some(Attachment {
            name: "approval.txt".to_owned(),
            text: masked,
        });
    }
    if let Some(expires) = approval.expires.filter(|&time| time > Time(0)) {
        words.plain(&expires.local("\nIt expires at %H:%M."));
    }
    Request { words, whole }
}

/// One line for an approval that waits no more.
pub fn ending(describer: &Describer, approval: &Approval) -> Rich {
    let mut words = Rich::default();
    words.plain(match approval.state {
        ApprovalState::Allowed => "🔓 allowed",
        ApprovalState::Denied => "🔒 denied",
        ApprovalState::Open | ApprovalState::Expired => "🔒 not answered in time",
    });
    if let Some(by) = &approval.by {
        words.plain(" by ").plain(&describer.name(by));
    }
    if let Some(text) = &approval.text {
        let reminder = text::one_line(&describer.masker.start(text, REMINDER_UNITS));
        words.plain(": ").push(Style::Code, &reminder);
    }
    words
}
