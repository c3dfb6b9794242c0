//! Private keys in PEM's form, whole or cut short, with real or escaped line ends.

use super::{leading, range_of, sample, value};

/// The most bytes between two lines of a key: indentation, line numbers, headers such as `Proc-Type`.
const LONGEST_GAP: usize = 120;

fn is_base64(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '+' | '/' | '=')
}

/// The key whose `---BEGIN` is at byte `at`. A first line with no key after it is only talk about keys.
pub fn private_key(text: &str, at: usize) -> Option<&str> {
    let label = leading(sample(&text[at + "---".len()..]), |c| {
        c.is_ascii_uppercase() || c.is_ascii_digit() || c == ' '
    });
    if !label.contains("PRIVATE KEY") {
        return None;
    }
    let start = text[..at].strip_suffix("--").map_or(at, str::len);
    let body = range_of(label, text).end;
    let mut end = body;
    while let Some(size) = through_next_line(&text[end..]) {
        end += size;
    }
    let rest = sample(&text[end..]);
    if let Some((last_line, footer)) = rest.split_once("-----END ") {
        let last_line = last_line.trim_start_matches('-').replace("\\n", "\n");
        let is_short_key = last_line.trim().chars().all(|c| is_base64(c) || c == '\n')
            && last_line.contains(is_base64);
        if end > body || is_short_key {
            let footer = leading(footer, |c| c.is_ascii_uppercase() || c == ' ');
            let after = &text[range_of(footer, text).end..];
            let after = after.strip_prefix("-----").unwrap_or(after);
            return Some(&text[start..text.len() - after.len()]);
        }
    }
    if end == body {
        return None;
    }
    // A key that was cut short ends in part of a line.
    if let Some(line) = super::strip_any(rest, &["\n", "\\n"]) {
        let part = leading(line, is_base64);
        if !line[part.len()..].starts_with(' ') {
            end = range_of(part, text).end;
        }
    }
    Some(&text[start..end])
}

/// How many bytes there are up to the end of the key's next full line.
fn through_next_line(rest: &str) -> Option<usize> {
    let near = sample(rest);
    let near = near
        .split_once("-----END ")
        .map_or(near, |(before, _)| before);
    let line = near
        .split(|c| !is_base64(c))
        .find(|run| run.len() >= 20 && value::is_encoded(run))?;
    let start = range_of(line, rest).start;
    (start <= LONGEST_GAP).then(|| start + leading(&rest[start..], is_base64).len())
}
