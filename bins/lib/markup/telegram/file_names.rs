//! Keeping a file's name from being taken for a web address.
//!
//! Telegram makes a link of any word that ends in a top-level domain, and a tap on `notes.md` opens
//! a stranger's site. It leaves code alone.

use std::ops::Range;

/// The top-level domains that, in an agent's words, are far more often a file's extension.
const EXTENSIONS: [&str; 14] = [
    "md", "py", "sh", "rs", "pl", "pm", "so", "tf", "cc", "mk", "ml", "ps", "zip", "mov",
];
/// A longer word is not looked at, which keeps the search linear.
const LONGEST_NAME_BYTES: usize = 256;

/// Where a name with such an extension stands, with its directories.
pub(super) fn file_names(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut last_end = 0;
    memchr::memchr_iter(b'.', text.as_bytes()).filter_map(move |dot| {
        let name = name_around(text, dot).filter(|name| name.start >= last_end)?;
        last_end = name.end;
        Some(name)
    })
}

fn name_around(text: &str, dot: usize) -> Option<Range<usize>> {
    let after_dot = &text[dot + 1..];
    let extension = EXTENSIONS.iter().find(|extension| {
        let start = after_dot.get(..extension.len());
        start.is_some_and(|start| start.eq_ignore_ascii_case(extension))
    })?;
    let rest = &after_dot[extension.len()..];
    let goes_on =
        |rest: &str| rest.starts_with(|c: char| c.is_ascii_alphanumeric() || "_-/".contains(c));
    if goes_on(rest) || rest.strip_prefix('.').is_some_and(goes_on) {
        return None;
    }

    let window = &text[text.ceil_char_boundary(dot.saturating_sub(LONGEST_NAME_BYTES))..dot];
    let is_in_name =
        |c: char| c.is_ascii_alphanumeric() || "_-./~".contains(c) || is_spaced_letter(c);
    let stem = &window[window.trim_end_matches(is_in_name).len()..];
    let word = window
        .rsplit(char::is_whitespace)
        .next()
        .unwrap_or_default();
    let is_address = word.contains("://") || word.contains('@') || stem.starts_with("www.");
    if stem.is_empty() || is_address {
        return None;
    }
    Some(dot - stem.len()..dot + 1 + extension.len())
}

/// A letter of a script that has spaces between its words. In the others a name would take the
/// whole sentence with it.
fn is_spaced_letter(c: char) -> bool {
    c.is_lowercase() || c.is_uppercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(text: &str) -> Vec<&str> {
        file_names(text).map(|name| &text[name]).collect()
    }

    #[test]
    fn a_files_name_is_found_and_an_address_is_not() {
        assert_eq!(
            found("See notes.md, (src/main.rs) and README.MD. 请看plan.py吧 заметки.md"),
            [
                "notes.md",
                "src/main.rs",
                "README.MD",
                "plan.py",
                "заметки.md"
            ]
        );
        let others =
            "https://a.example/x.md docs.rs/serde www.x.pl me@x.sh a.md.bak a.mdx .md a.com";
        assert_eq!(found(others), [""; 0]);
    }
}
