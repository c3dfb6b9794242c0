//! How a session's context has grown, by the end of its transcript.

use anyhow::Result;

use super::gauge::{Basis, ContextSize};
use super::history::Branch;
use super::segments::Transcript;
use crate::openclaw::decode::entry::Entry;
use crate::openclaw::decode::runtime::Runtime;
use crate::sys::time::Time;
use crate::wire::forecast::{Growth, TURNS_KEPT};
use crate::wire::{Context, Forecast, Session};

/// The walk back gives up after this many entries, and the pace is then that of fewer turns.
const MOST_ENTRIES: usize = 5000;

/// The size of the context at a turn's last call of the model.
struct TurnEnd {
    tokens: u64,
    at: Option<Time>,
}

pub(super) fn forecast(
    transcript: &mut Transcript,
    session: &Session,
    now: Time,
) -> Result<Option<Forecast>> {
    let turns = last_turns(transcript, session)?;
    // An external runtime's usage is either its last call's or its turn's sum, and only the
    // session's known size can show which.
    if turns.first().map(|last| last.tokens) != session.context.used {
        return Ok(None);
    }
    let mut growth = Growth::default();
    for turn in turns.iter().rev() {
        growth.note_turn();
        growth.note_size(turn.tokens, turn.at);
    }
    Ok(growth.forecast(session.context, now))
}

/// The turns since the context was last cut, newest first, and no more than a forecast uses.
fn last_turns(transcript: &mut Transcript, session: &Session) -> Result<Vec<TurnEnd>> {
    let runtime = Runtime::of(session.runtime.as_deref());
    let mut turns: Vec<TurnEnd> = Vec::new();
    let Some(source) = transcript.last_source()? else {
        return Ok(turns);
    };
    let mut branch = Branch::default();
    let mut has_end_of_turn = false;
    let mut walk = source.walk_back();
    for _ in 0..MOST_ENTRIES {
        let Some(line) = walk.next_line()? else {
            break;
        };
        let text = line.text();
        let Ok(entry) = Entry::parse(&text) else {
            continue;
        };
        if !branch.follow(&entry) {
            continue;
        }
        if is_prompt(&entry) {
            has_end_of_turn = false;
        }
        let Some(size) = ContextSize::after(&entry) else {
            continue;
        };
        if size.basis == Basis::Cut {
            break;
        }
        let context = Context {
            used: size.tokens,
            ..session.context
        };
        if let Some(tokens) = size.tokens
            && runtime.can_hold(context)
            && !has_end_of_turn
        {
            has_end_of_turn = true;
            let at = size.at;
            turns.push(TurnEnd { tokens, at });
        }
        if turns.len() > TURNS_KEPT {
            break;
        }
    }
    Ok(turns)
}

fn is_prompt(entry: &Entry) -> bool {
    let message = entry.message.as_ref();
    message.is_some_and(|message| message.role == "user")
}
