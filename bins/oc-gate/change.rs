//! Saying briefly how one output differs from the one before.

use imara_diff::{Algorithm, Diff, InternedInput};
use oc::text;

/// The most changed lines that are shown.
const MAX_LINES: usize = 20;
/// The most characters that are shown of one line.
const MAX_WIDTH: usize = 160;
/// How many bytes are shown before a difference that is far along a line.
const LEAD_IN: usize = 30;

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
    let mut input = InternedInput::default();
    input.update_before(old.iter().copied());
    input.update_after(new.iter().copied());
    let mut shown = Vec::new();
    let mut left_out = 0;
    for hunk in Diff::compute(Algorithm::Myers, &input).hunks() {
        let removed = &old[hunk.before.start as usize..hunk.before.end as usize];
        let added = &new[hunk.after.start as usize..hunk.after.end as usize];
        let offset = offset_to_show(removed, added);
        let removals = removed.iter().map(|line| ('-', line));
        let additions = added.iter().map(|line| ('+', line));
        for (sign, line) in removals.chain(additions) {
            if shown.len() < MAX_LINES {
                shown.push(format!("{sign} {}", excerpt(line, offset)));
            } else {
                left_out += 1;
            }
        }
    }
    if left_out > 0 {
        shown.push(format!(
            "… and {}",
            text::plural(left_out, "more changed line")
        ));
    }
    shown.join("\n")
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
}
