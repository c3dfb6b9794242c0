//! A secret that follows its name: in settings, code, markup, headers, flags and sentences.

use super::name::{Form, Name};
use super::verdict::{QUOTES, Tie, judge, second_argument, wrapped};
use super::{is_among, leading, range_of, sample, strip_any};

/// Words that lead from a name to its value in a sentence.
#[rustfmt::skip]
const LINKING_WORDS: &[&str] = &[
    "is", "are", "was", "to", "as", "be", "by", "now", "ist", "lautet", "est", "es", "é", "это",
    "-", "–", "—", "→", "|",
];
/// Linking words that need no space around them.
#[rustfmt::skip]
const UNSPACED_LINKING_WORDS: &[&str] = &[
    "'s ", "是", "为", "為", "改为", "改成", "设置为", "は", "는", "은", "를",
];
/// Far from the name, as in "the token was revoked by user42", only these still lead to its value.
const DISTANT_LINKING_WORDS: &[&str] = &["is", "ist", "est", "to"];
/// What introduces the value where the name is itself a value.
#[rustfmt::skip]
const VALUE_FIELDS: &[&str] = &[
    "value", "Value", "--value", "--body", "--secret-string", "{ default", "{\n  default",
];

/// How many words after a name may be its value.
const MOST_WORDS: usize = 8;

/// A place where a name's value may start.
struct Candidate<'a> {
    tie: Tie,
    text: &'a str,
}

impl Candidate<'_> {
    fn new(tie: Tie, text: &str) -> Candidate<'_> {
        Candidate { tie, text }
    }
}

/// The secret that `name` introduces, if it does.
pub fn secret_after<'a>(text: &'a str, name: &Name) -> Option<&'a str> {
    let after = sample(&text[name.place.end..]);
    // A candidate is cut from the sample, and its value may run on past that.
    let resume = |candidate: &str| &text[range_of(candidate, text).start..];
    if after.starts_with('(')
        && let Some(argument) = wrapped(resume(after))
    {
        return Some(argument);
    }
    let rest = skip_to_value_field(after).unwrap_or(after);
    let secret_in = |candidate: Candidate| judge(text, name, candidate.tie, resume(candidate.text));
    match after_operator(rest, name) {
        Some(candidate) => secret_in(candidate),
        None => in_sentence(rest, name).into_iter().find_map(secret_in),
    }
}

/// Skips to after `value` where the name is itself a value, as in `name: TOKEN` and then `value: …`.
fn skip_to_value_field(after: &str) -> Option<&str> {
    if let Some(rest) = after.strip_prefix("</key>") {
        return rest.trim_start().strip_prefix("<string");
    }
    let rest =
        after.trim_start_matches(|c: char| c.is_whitespace() || c == ',' || QUOTES.contains(&c));
    strip_any(rest, VALUE_FIELDS)
}

/// The text after the `=`, `:` or other sign that follows a name.
fn after_operator<'a>(after: &'a str, name: &Name) -> Option<Candidate<'a>> {
    let closed = after.trim_start_matches(|c| QUOTES.contains(&c) || matches!(c, '[' | ']' | '*'));
    let rest = closed.trim_start_matches([' ', '\t']);
    if let Some(operand) = strip_any(rest, &["===", "!==", "==", "!=", "||", "??"]) {
        return literal(operand);
    }
    let was_quoted = closed.len() < after.len();
    if let Some(argument) = closed.strip_prefix(if was_quoted { ',' } else { '(' }) {
        return literal(second_argument(argument).unwrap_or(argument));
    }
    if let Some(content) = closed.strip_prefix('>') {
        let is_element = content.contains("</");
        let value = content.strip_prefix("<![CDATA[").unwrap_or(content);
        return is_element.then_some(Candidate::new(Tie::Tight, value));
    }
    if let Some(value) = after_type(rest) {
        return Some(Candidate::new(Tie::Spaced, value));
    }
    if rest.starts_with("::") {
        return None;
    }
    let value = strip_any(
        rest,
        &["=>", ":=", ":-", "?=", "<-", "=", ":", "：", "＝", "%3D"],
    )?;
    let spaced = value
        .strip_prefix("** ")
        .unwrap_or(value)
        .trim_start_matches([' ', '\t']);
    if let Some(below) = spaced
        .trim_start_matches(['|', '>', '-'])
        .strip_prefix('\n')
    {
        // In a settings file, `NAME=` alone is an empty value.
        if closed.starts_with('=') {
            return None;
        }
        let value = below.trim_start().trim_start_matches("```").trim_start();
        return Some(Candidate::new(Tie::Adjacent, value));
    }
    if closed.starts_with('=') && !closed.starts_with("=>") {
        let is_empty = spaced.len() < value.len() && name.form == Form::Capitals;
        let tie = if is_empty { Tie::Adjacent } else { Tie::Tight };
        return Some(Candidate::new(tie, spaced));
    }
    Some(Candidate::new(Tie::Spaced, spaced))
}

/// In a call or a comparison, only a quoted value can be a secret.
fn literal(text: &str) -> Option<Candidate<'_>> {
    let text = text.trim_start();
    text.starts_with(QUOTES)
        .then_some(Candidate::new(Tie::Stated, text))
}

/// The quoted value of `: str = "…"` or ` string = "…"`.
fn after_type(rest: &str) -> Option<&str> {
    let annotation = rest.strip_prefix(':').unwrap_or(rest).trim_start();
    let kind = leading(annotation, |c| {
        c.is_ascii_alphabetic() || "&'<>[]|?. ".contains(c)
    });
    let is_type = kind.to_ascii_lowercase().contains("str") && kind.len() < 32;
    let value = annotation[kind.len()..].strip_prefix('=')?.trim_start();
    is_type.then_some(value)
}

/// Where the value may be in "password hunter2" and "the password for the admin account is hunter2".
fn in_sentence<'a>(after: &'a str, name: &Name) -> Vec<Candidate<'a>> {
    let after = after.trim_start_matches(['`', '*']);
    if let Some(rest) = strip_any(after.trim_start_matches(' '), UNSPACED_LINKING_WORDS) {
        return vec![Candidate::new(
            Tie::Stated,
            rest.trim_start_matches([' ', ':', '：']),
        )];
    }
    let mut candidates = Vec::new();
    if !after.starts_with([' ', '\t', '(']) {
        return candidates;
    }
    let line = leading(after, |c| c != '\n');
    let line = line.split_once("\\n").map_or(line, |(first, _)| first);
    let mut tie = match name.form {
        _ if after.starts_with('(') => Tie::Nearby,
        Form::Flag => Tie::Tight,
        _ => Tie::Adjacent,
    };
    for word in line
        .split([' ', '\t'])
        .filter(|word| !word.is_empty())
        .take(MOST_WORDS)
    {
        candidates.push(Candidate::new(tie, word));
        let ends_clause = word.ends_with(['.', ',', ';']) && !after.starts_with('(');
        if name.form == Form::Flag || ends_clause {
            break;
        }
        let linking_words = if tie == Tie::Adjacent {
            LINKING_WORDS
        } else {
            DISTANT_LINKING_WORDS
        };
        let leads_to_value = is_among(word, linking_words) || word.ends_with([':', '：']);
        tie = if leads_to_value {
            Tie::Stated
        } else {
            Tie::Nearby
        };
    }
    candidates
}
