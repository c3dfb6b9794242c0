//! Saying briefly how one output differs from the one before.

use std::collections::HashMap;

use imara_diff::{Algorithm, Diff, InternedInput};
use oc::text;

/// The most changed lines that are shown.
const MAX_LINES: usize = 20;
/// The most characters that are shown of one line.
const MAX_WIDTH: usize = 160;
/// How many bytes are shown before a difference that is far along a line.
const LEAD_IN: usize = 30;
/// The most lines, old and new together, that are aligned. A million short ones would take seconds.
const MAX_ALIGNED_LINES: usize = 20_000;

struct ChangedLine<'a> {
    sign: char,
    line: &'a str,
    /// The byte that must be shown.
    offset: usize,
}

/// Describes the change from `old` to `new`. `old` is what [`kept_part`] left of the old output
/// with the same `kept_bytes`, or `None` if that has been lost.
pub fn describe(old: Option<&str>, new: &str, kept_bytes: usize) -> String {
    let Some(old) = old else {
        return format!("changed to: {}", text::cut(new, 4 * MAX_WIDTH));
    };
    let was_cut = new.len() > kept_bytes;
    let new = kept_part(new, kept_bytes);
    if old == new && was_cut {
        format!("changed, after its first {kept_bytes} bytes")
    } else if old == new {
        "a masked secret changed".into()
    } else if old.contains('\n') || new.contains('\n') {
        describe_lines(old, new)
    } else {
        describe_one_line(old, new)
    }
}

/// The part of an output that is stored: whole lines, if it has more than one.
pub fn kept_part(text: &str, kept_bytes: usize) -> &str {
    if text.len() <= kept_bytes {
        return text;
    }
    let start = &text[..text.floor_char_boundary(kept_bytes)];
    match start.rsplit_once('\n') {
        Some((whole_lines, _)) => whole_lines,
        None => start,
    }
}

fn describe_one_line(old: &str, new: &str) -> String {
    let difference = first_difference(old, new);
    let show = |line: &str| match line {
        "" => "(nothing)".to_owned(),
        line => excerpt(line, difference),
    };
    format!("{} -> {}", show(old), show(new))
}

fn describe_lines(old: &str, new: &str) -> String {
    let old: Vec<&str> = old.lines().collect();
    let new: Vec<&str> = new.lines().collect();
    let changed = if old.len() + new.len() <= MAX_ALIGNED_LINES {
        align(&old, &new)
    } else {
        count_off(&old, &new)
    };
    if changed.is_empty() {
        return "the same lines, in another order".into();
    }
    let mut shown = Vec::new();
    for ChangedLine { sign, line, offset } in changed.iter().take(MAX_LINES) {
        shown.push(format!("{sign} {}", excerpt(line, *offset)));
    }
    if changed.len() > MAX_LINES {
        let left_out = text::plural(changed.len() - MAX_LINES, "more changed line");
        shown.push(format!("… and {left_out}"));
    }
    shown.join("\n")
}

fn align<'a>(old: &[&'a str], new: &[&'a str]) -> Vec<ChangedLine<'a>> {
    let mut input = InternedInput::default();
    input.update_before(old.iter().copied());
    input.update_after(new.iter().copied());
    let mut changed = Vec::new();
    for hunk in Diff::compute(Algorithm::Myers, &input).hunks() {
        let removed = &old[hunk.before.start as usize..hunk.before.end as usize];
        let added = &new[hunk.after.start as usize..hunk.after.end as usize];
        let offset = offset_to_show(removed, added);
        for (sign, lines) in [('-', removed), ('+', added)] {
            changed.extend(lines.iter().map(|line| ChangedLine { sign, line, offset }));
        }
    }
    changed
}

/// The lines that one side has more often than the other, wherever they stand.
fn count_off<'a>(old: &[&'a str], new: &[&'a str]) -> Vec<ChangedLine<'a>> {
    let mut changed = Vec::new();
    for (sign, lines, others) in [('-', old, new), ('+', new, old)] {
        let mut unmatched = HashMap::<&str, usize>::new();
        for &line in others {
            *unmatched.entry(line).or_default() += 1;
        }
        for &line in lines {
            match unmatched.get_mut(line) {
                Some(count) if *count > 0 => *count -= 1,
                _ => changed.push(ChangedLine {
                    sign,
                    line,
                    offset: 0,
                }),
            }
        }
    }
    changed
}

/// Where one line replaces one other, the byte at which they differ. Otherwise the start.
fn offset_to_show(removed: &[&str], added: &[&str]) -> usize {
    match (removed, added) {
        ([old_line], [new_line]) => first_difference(old_line, new_line),
        _ => 0,
    }
}

/// The byte at which two texts first differ.
fn first_difference(a: &str, b: &str) -> usize {
    for ((offset, from_a), from_b) in a.char_indices().zip(b.chars()) {
        if from_a != from_b {
            return offset;
        }
    }
    a.len().min(b.len())
}

/// The part of a line that shows the byte at `offset`.
fn excerpt(line: &str, offset: usize) -> String {
    if offset < MAX_WIDTH / 2 {
        return text::cut(line, MAX_WIDTH).into_owned();
    }
    let start = line.floor_char_boundary(offset - LEAD_IN);
    format!("…{}", text::cut(&line[start..], MAX_WIDTH))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_change_itself_is_shown() {
        assert_eq!(describe(Some("200"), "503", 99), "200 -> 503");
        assert_eq!(describe(Some("a\nb\nc"), "a\nc\nd", 99), "- b\n+ d");
        let long = |end: &str| "é".repeat(500) + end;
        assert!(describe(Some(&long("up")), &long("down"), 9999).ends_with("édown"));
    }

    #[test]
    fn very_many_lines_are_compared_without_their_order() {
        let old = "a\nb\n".repeat(MAX_ALIGNED_LINES / 2);
        let swapped = "b\na\n".repeat(MAX_ALIGNED_LINES / 2);
        let change_to = |new: &str| describe(Some(&old), new, usize::MAX);
        assert_eq!(change_to(&swapped), "the same lines, in another order");
        assert_eq!(change_to(&swapped.replacen('a', "c", 1)), "- a\n+ c");
    }
}
