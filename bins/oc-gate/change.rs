//! Saying what changed, briefly.

use std::time::Duration;

use oc::text;
use similar::{ChangeTag, TextDiff};

const LINES: usize = 20;
const WIDTH: usize = 160;

/// Where two texts first differ.
fn parting(a: &str, b: &str) -> usize {
    a.char_indices()
        .zip(b.chars())
        .find(|((_, a), b)| a != b)
        .map_or(a.len().min(b.len()), |((at, _), _)| at)
}

/// A line from a little before `at`, so that a change far along it shows.
fn from(line: &str, at: usize) -> String {
    let start = if at < WIDTH / 2 {
        0
    } else {
        line.floor_char_boundary(at - 30)
    };
    format!(
        "{}{}",
        if start > 0 { "…" } else { "" },
        text::cut(&line[start..], WIDTH)
    )
}

/// Only the first `kept` bytes of the old output were remembered, if any were.
pub fn describe(old: Option<&str>, new: &str, kept: usize) -> String {
    let Some(old) = old else {
        return format!("changed to: {}", text::cut(new, 4 * WIDTH));
    };
    let (cut, new) = (new.len() > kept, keep(new, kept));
    if old == new {
        return if cut {
            format!("changed, after its first {kept} bytes")
        } else {
            "a masked secret changed".into()
        };
    }
    if !old.contains('\n') && !new.contains('\n') {
        let show = |text: &str| {
            if text.is_empty() {
                "(nothing)".into()
            } else {
                from(text, parting(old, new))
            }
        };
        return format!("{} -> {}", show(old), show(new));
    }
    let (old, new): (Vec<_>, Vec<_>) = (old.lines().collect(), new.lines().collect());
    let diff = TextDiff::configure()
        .timeout(Duration::from_secs(1))
        .diff_slices(&old, &new);
    let (mut lines, mut more) = (Vec::new(), 0);
    for op in diff.ops() {
        let pair = old
            .get(op.old_range().start)
            .zip(new.get(op.new_range().start))
            .filter(|_| op.old_range().len() == 1 && op.new_range().len() == 1);
        for change in diff
            .iter_changes(op)
            .filter(|change| change.tag() != ChangeTag::Equal)
        {
            let sign = if change.tag() == ChangeTag::Delete {
                '-'
            } else {
                '+'
            };
            match lines.len() {
                ..LINES => lines.push(format!(
                    "{sign} {}",
                    from(change.value(), pair.map_or(0, |(a, b)| parting(a, b)))
                )),
                _ => more += 1,
            }
        }
    }
    lines.extend((more > 0).then(|| format!("… and {}", text::plural(more, "more changed line"))));
    lines.join("\n")
}

/// The part of an output that is remembered: whole lines, if it has more than one.
pub fn keep(text: &str, kept: usize) -> &str {
    let start = &text[..text.floor_char_boundary(kept)];
    if start.len() == text.len() {
        text
    } else {
        start.rsplit_once('\n').map_or(start, |(lines, _)| lines)
    }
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
