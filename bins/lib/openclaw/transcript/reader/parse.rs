//! Parsing a page's lines, with the help of a second thread if that is allowed and worth its start.

use std::borrow::Cow;
use std::{iter, thread};

use anyhow::Result;

use crate::openclaw::decode::entry::Entry;

/// Fewer lines take less time than starting a thread does.
const FEWEST_SHARED_LINES: usize = 24;
/// How many of five lines the calling thread parses. It also has all of them to decode.
const OWN_FIFTHS: usize = 2;

#[derive(Clone, Copy, PartialEq)]
pub enum Threads {
    /// For a stage of a pipeline, whose other stages need the other cores.
    One,
    Two,
}

/// Gives `take` the index of each line, and its entry or why it is none, in order.
pub(super) fn each_entry<'a>(
    lines: &'a [Cow<str>],
    threads: Threads,
    mut take: impl FnMut(usize, Result<Entry<'a>, String>) -> Result<()>,
) -> Result<()> {
    let parse = |lines: &'a [Cow<str>]| lines.iter().map(|line| Entry::parse(line));
    let mut take_next = |(index, parsed)| take(index, parsed);
    if threads == Threads::One || lines.len() < FEWEST_SHARED_LINES {
        return parse(lines).enumerate().try_for_each(take_next);
    }
    let (earlier, later) = lines.split_at(lines.len() * OWN_FIFTHS / 5);
    let parse_later = || Vec::from_iter(parse(later));
    thread::scope(|scope| {
        let helper = thread::Builder::new().spawn_scoped(scope, parse_later);
        let later = iter::once_with(|| {
            let parsed = helper.ok().and_then(|helper| helper.join().ok());
            parsed.unwrap_or_else(parse_later)
        });
        let all = parse(earlier).chain(later.flatten());
        all.enumerate().try_for_each(&mut take_next)
    })
}
