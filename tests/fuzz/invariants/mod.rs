//! What must be true whatever the input, for each parser that we wrote.
//!
//! Each public module is a fuzz target: its `check` takes any bytes, and panics if an invariant does
//! not hold. The checking takes the code under test as an argument, so that the module's own tests
//! can hand it broken code and see it fail.
//!
//! All that is used of oc is imported here.

pub mod acks;
pub mod clean;
pub mod envelope;
pub mod json;
pub mod keys;
pub mod markdown;
pub mod mask;
pub mod reader;
pub mod settings;

use oc::config::settings::{Settings, parse as parse_settings};
use oc::ledger::{PendingAcks, StateWrite};
use oc::markup::markdown::render as render_markdown;
use oc::markup::rich::Rich;
use oc::markup::telegram::html::pieces as message_pieces;
use oc::openclaw::decode::control_words::{delivered, is_silent, spoken};
use oc::openclaw::decode::envelope::{Evidence, Opened, open as open_prompt};
use oc::openclaw::decode::reasoning::sort as sort_reasoning;
use oc::openclaw::{Deduplicator, Entry, Position, Reader, open_stores};
use oc::sys::json::mend;
use oc::text::clean as clean_text;
use oc::text::mask::Masker;
use oc::wire::key::{Key, parse as parse_key};
use oc::wire::{Event, Markup, SessionKind};

/// Whether a terminal or a chat would act on the character, instead of showing it.
fn is_unsafe_to_show(c: char) -> bool {
    let changes_direction = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    changes_direction || (c.is_control() && c != '\n' && c != '\t')
}

/// The letters and digits of a text.
fn letters(text: &str) -> impl Iterator<Item = char> {
    text.chars().filter(|c| c.is_alphanumeric())
}

/// Whether `whole` has all the letters and digits of `part`, in their order.
fn has_letters_of(whole: &str, part: &str) -> bool {
    let mut rest = letters(whole);
    letters(part).all(|wanted| rest.any(|found| found == wanted))
}
