//! Working out where to cut a transcript so that only its recent turns are left.
//!
//! OpenClaw's trim keeps a number of lines, wherever that falls. A turn starts at a user's message, and
//! cutting there never parts a tool call from its result.

use anyhow::Result;

use crate::openclaw::decode::entry::Entry;
use crate::openclaw::transcript::segments::Transcript;
use crate::sys::time::Time;

/// What a trim would keep.
#[derive(Debug, PartialEq)]
pub struct Kept {
    /// For `--max-lines`, which counts the header too.
    pub lines: u64,
    /// How much of the context goes: the growth between the first call and the first one kept.
    pub freed: u64,
}

/// The start of a turn, as a place to cut at.
#[derive(Clone, Copy)]
struct Cut {
    lines_kept: u64,
    /// The size of the prompt at the first model call after it.
    prompt_tokens: Option<u64>,
}

/// The whole turns since `since`, and at least the last one. `None` if that is all there is.
pub fn kept(transcript: &mut Transcript, since: Time) -> Result<Option<Kept>> {
    let Some(source) = transcript.last_source()? else {
        return Ok(None);
    };
    // The header is always kept.
    let mut lines = 1;
    let mut earliest_prompt_tokens = None;
    let mut earliest_turn: Option<Cut> = None;
    // Settled once a turn is met that is too old to keep.
    let mut final_cut: Option<Cut> = None;
    let mut walk = source.walk_back();
    while let Some(line) = walk.next_line()? {
        let text = line.text();
        let Ok(entry) = Entry::parse(&text) else {
            continue;
        };
        if !entry.is_header() {
            lines += 1;
        }
        let Some(message) = &entry.message else {
            let starts_context = matches!(&*entry.r#type, "compaction" | "reset");
            if starts_context && final_cut.is_some() {
                break;
            }
            continue;
        };
        if let Some(usage) = message.usage() {
            earliest_prompt_tokens = Some(usage.prompt());
        }
        if message.role == "user" && final_cut.is_none() {
            let is_old = entry.time().is_none_or(|time| time < since);
            if is_old && earliest_turn.is_some() {
                final_cut = earliest_turn;
            } else {
                earliest_turn = Some(Cut {
                    lines_kept: lines,
                    prompt_tokens: earliest_prompt_tokens,
                });
            }
        }
    }
    let Some(cut) = final_cut else {
        return Ok(None);
    };
    let freed = match (cut.prompt_tokens, earliest_prompt_tokens) {
        (Some(at_cut), Some(at_start)) => at_cut.saturating_sub(at_start),
        _ => 0,
    };
    Ok(Some(Kept {
        lines: cut.lines_kept,
        freed,
    }))
}
