//! Making untrusted text fit to show, and reading back the HTML made from it.

pub mod mask;
pub mod table;

use std::borrow::Cow;

use unicode_segmentation::UnicodeSegmentation;

/// Removes colour codes, control characters and direction overrides. Newlines and tabs stay.
pub fn clean(text: &str) -> Cow<'_, str> {
    let text = without_controls(text);
    // Removing a code can make another. Text that keeps doing so holds no real codes.
    let mut plainer: Option<String> = None;
    for _ in 0..4 {
        match without_bare_colours(plainer.as_deref().unwrap_or(&text)) {
            Some(shorter) => plainer = Some(shorter),
            None => return plainer.map_or(text, Cow::Owned),
        }
    }
    text
}

fn without_controls(text: &str) -> Cow<'_, str> {
    // Every unwanted character starts with one of these bytes.
    let suspect = |b: u8| (b < 0x20 && b != b'\n' && b != b'\t') | matches!(b, 0x7f | 0xc2 | 0xe2);
    let (mut out, mut copied, mut at) = (String::new(), 0, 0);
    loop {
        // A block at a time, which the compiler can do in parallel.
        let blocks = text.as_bytes()[at..].as_chunks::<16>().0.iter();
        at += 16
            * blocks
                .take_while(|block| !block.iter().fold(false, |found, &b| found | suspect(b)))
                .count();
        let Some(skipped) = text.as_bytes()[at..].iter().position(|&b| suspect(b)) else {
            break;
        };
        at += skipped;
        let mut chars = text[at..].chars();
        let (Some(c), rest) = (chars.next(), chars.as_str()) else {
            break;
        };
        let (instead, rest) = match c {
            '\x1b' => ("", after_escape(rest)),
            '\r' if !rest.starts_with(['\n', '\r']) && !rest.is_empty() => ("\n", rest),
            '\u{2028}' | '\u{2029}' => ("\n", rest),
            _ if c.is_control()
                || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}') =>
            {
                ("", rest)
            }
            _ => {
                at += c.len_utf8();
                continue;
            }
        };
        out.extend([&text[copied..at], instead]);
        at = text.len() - rest.len();
        copied = at;
    }
    if copied == 0 {
        text.into()
    } else {
        (out + &text[copied..]).into()
    }
}

fn after_escape(rest: &str) -> &str {
    fn after_final(rest: &str, last_inner: char) -> &str {
        let rest = rest.trim_start_matches(|c| ('!'..=last_inner).contains(&c));
        rest.strip_prefix(|c: char| c.is_ascii_graphic())
            .unwrap_or(rest)
    }
    if let Some(sequence) = rest.strip_prefix('[') {
        return after_final(sequence, '?');
    }
    match rest
        .strip_prefix([']', 'P', '_', '^'])
        .and_then(|s| s.find(['\x07', '\x1b', '\n']).map(|at| &s[at..]))
    {
        Some(terminator) if !terminator.starts_with('\n') => terminator,
        _ => after_final(rest, '/'),
    }
}

/// `None` if there are none.
fn without_bare_colours(text: &str) -> Option<String> {
    let mut out = String::new();
    let mut copied = 0;
    let mut is_coloured = false;
    for at in memchr::memchr_iter(b'[', text.as_bytes()) {
        if let Some(code) =
            BareColour::read(&text[at + 1..]).filter(|code| code.is_meant(is_coloured))
        {
            is_coloured = !code.is_reset();
            out.push_str(&text[copied..at]);
            copied = text.len() - code.after.len();
        }
    }
    (copied > 0).then(|| out + &text[copied..])
}

/// What may be a colour code. OpenClaw drops the ESC of one and stores the `[36m` that is left.
struct BareColour<'a> {
    numbers: &'a str,
    after: &'a str,
}

impl BareColour<'_> {
    /// `rest` is the text after a `[`.
    fn read(rest: &str) -> Option<BareColour<'_>> {
        let size = rest
            .bytes()
            .take(24)
            .take_while(|b| b.is_ascii_digit() || *b == b';')
            .count();
        let numbers = &rest[..size];
        let after = rest[size..].strip_prefix('m')?;
        let is_known = matches!(
            numbers.split(';').next()?.parse(),
            Ok(0..=4u8 | 22..=24 | 30..=49 | 90..=107)
        );
        is_known.then_some(BareColour { numbers, after })
    }

    fn is_reset(&self) -> bool {
        matches!(self.numbers, "0" | "00" | "22" | "39" | "49")
    }

    /// Whether it is a code, and not the start of `[45ms]`, `[30min`, `[1m 20s]` or `[3m, 5m)`.
    fn is_meant(&self, is_coloured: bool) -> bool {
        let line = self.after[..self.after.floor_char_boundary(120)]
            .lines()
            .next()
            .unwrap_or_default();
        let word = line
            .split(|c: char| !c.is_ascii_alphabetic())
            .next()
            .unwrap_or_default();
        let ends_unit = matches!(
            word,
            "s" | "sec" | "in" | "ins" | "inutes" | "b" | "B" | "m"
        );
        if self.numbers.contains(';') || is_coloured && self.is_reset() && !ends_unit {
            return true;
        }
        let mut depth = 0;
        for (at, bracket) in line.match_indices(['[', ']']) {
            match bracket {
                "]" if depth == 0 => return false,
                "]" => depth -= 1,
                _ if !ends_unit && BareColour::read(&line[at + 1..]).is_some() => return true,
                _ => depth += 1,
            }
        }
        !ends_unit && (self.is_reset() || !line.starts_with([' ', ',', ')']))
    }
}

/// The text on one line, with each run of white space made one space.
pub fn one_line(text: &str) -> String {
    let mut out = text.trim().as_bytes().to_vec();
    out.iter_mut().for_each(|byte| {
        *byte = if byte.is_ascii_whitespace() {
            b' '
        } else {
            *byte
        }
    });
    if memchr::memmem::find(&out, b"  ").is_some() {
        out.dedup_by(|a, b| (*a, *b) == (b' ', b' '));
    }
    String::from_utf8(out).unwrap_or_default()
}

/// The longest start of `text` that has at most `most` UTF-16 units and ends between graphemes.
pub fn prefix(text: &str, most: usize) -> &str {
    if text.len() <= most {
        return text;
    }
    // No character has more units than bytes, so the first `most` bytes always fit.
    let sure = text.floor_char_boundary(most);
    let mut size = units(&text[..sure]);
    let over = text[sure..].char_indices().find(|(_, c)| {
        size += c.len_utf16();
        size > most
    });
    let Some((at, c)) = over.map(|(at, c)| (sure + at, c)) else {
        return text;
    };
    match text[..at + c.len_utf8()].grapheme_indices(true).next_back() {
        Some((start, _)) if start > 0 => &text[..start],
        // One grapheme can be longer than a whole message.
        _ => &text[..at],
    }
}

/// `text`, or its start and an ellipsis.
pub fn cut(text: &str, most: usize) -> Cow<'_, str> {
    match prefix(text, most) {
        all if all.len() == text.len() => text.into(),
        start => format!("{}…", start.trim_end()).into(),
    }
}

/// Like [`prefix`], but ends after a line or a word when one ends in the second half.
pub fn fitting(text: &str, most: usize) -> &str {
    let start = prefix(text, most);
    if start.len() == text.len() {
        return text;
    }
    let end = ['\n', ' ']
        .iter()
        .find_map(|&gap| start.rfind(gap).filter(|at| *at >= start.len() / 2));
    end.map_or(start, |at| &start[..=at])
}

/// Length as Telegram may count it.
pub fn units(text: &str) -> usize {
    text.bytes()
        .map(|b| usize::from(b & 0xc0 != 0x80) + usize::from(b >= 0xf0))
        .sum()
}

/// `950`, `9.5k`, `145k`, `1.2M`.
pub fn count(n: u64) -> String {
    let scaled = |by: f64, unit: &str| {
        format!("{:.1}", n as f64 / by)
            .trim_end_matches(".0")
            .to_owned()
            + unit
    };
    match n {
        ..1000 => n.to_string(),
        1000..100_000 => scaled(1e3, "k"),
        100_000..999_500 => format!("{}k", (n + 500) / 1000),
        _ => scaled(1e6, "M"),
    }
}

/// `$12.30`, with more digits for less than ten cents.
pub fn dollars(amount: f64) -> String {
    if amount > 0.0 && amount < 0.0995 {
        format!("${amount:.3}")
    } else {
        format!("${amount:.2}")
    }
}

/// `1 turn`, `2 turns`.
pub fn plural(n: impl TryInto<u64>, noun: &str) -> String {
    let n = n.try_into().unwrap_or(0);
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terminal_codes_go_and_text_stays() {
        assert_eq!(
            clean("\x1b[1;31mred\x1b[0m\r\n\x1b]0;title\x07ok\0\u{202e}\u{9b}"),
            "red\nok"
        );
        assert_eq!(clean("[36m====[0m"), "====");
        assert_eq!(
            clean("[[1m[32mINFO[0m] [32m[Client] sent[39m"),
            "[INFO] [Client] sent"
        );
    }

    #[test]
    fn amounts_in_brackets_are_not_colours() {
        for text in [
            "x[30m] a[1] → é",
            "[45ms] [0ms]",
            "[30min",
            "[1m 20s]",
            "[4mb]",
            "[3m, 45ms)",
            "[1m30s<2m]",
        ] {
            assert_eq!(clean(text), text);
        }
    }

    #[test]
    fn cuts_fall_between_graphemes() {
        assert_eq!(cut("ab👩‍💻cd", 5), "ab…");
        assert_eq!(cut("🇺🇦🇺🇦🇺🇦", 7), "🇺🇦…");
        assert_eq!(cut("长回答", 3), "长回答");
    }
}
