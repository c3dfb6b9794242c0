//! Where a value ends, and whether it looks like a secret, like words or like code.

use super::{is_among, leading, sample, strip_any};

/// What a value looks like, whatever its name.
#[derive(Clone, Copy, PartialEq)]
pub enum Look {
    /// A placeholder, a path, an amount, or code that fetches the secret.
    Harmless,
    /// `swordfish`, `not-found`
    Words,
    /// `482913`
    Digits,
    /// `hunter2`, `p@ssword`
    Mixed,
    /// Sixteen or more characters that no person would choose.
    Random,
}

pub struct Value<'a> {
    /// Without its quotes. Of a long value this is only the start.
    pub text: &'a str,
    pub is_quoted: bool,
    /// The text from the value's first character, or its quote, to the very end.
    source: &'a str,
}

/// What stands where a secret could, in code, schemas and messages.
#[rustfmt::skip]
const STAND_INS: &[&str] = &[
    "null", "none", "nil", "undefined", "true", "false", "yes", "no", "on", "off", "ok", "string",
    "str", "text", "bytes", "int", "bool", "boolean", "any", "varchar", "char", "required",
    "optional", "missing", "invalid", "expired", "empty", "unset", "set", "hidden", "masked",
    "unknown", "incorrect", "wrong", "valid", "changed", "unchanged", "updated", "accepted",
    "denied", "failed", "error", "todo", "tbd", "changeme", "change-me", "change_me", "n/a",
    "value", "default", "auto", "disabled", "enabled", "include", "omit", "same-origin", "prompt",
    "await", "new", "not", "the", "and",
];
/// A value with one of these in it is an example, or is masked already.
#[rustfmt::skip]
const PLACEHOLDER_PARTS: &[&str] = &[
    "***", "xxxx", "...", "…", "•••", "your_", "your-", "example", "redacted", "placeholder",
    "replace", "_here",
];
/// How a template, a tag or a structure begins.
#[rustfmt::skip]
const PLACEHOLDER_OPENINGS: &[&str] = &[
    "${", "$(", "{{", "#{", "%(", "<%", "<|", "</", "{\"", "[\"", "{'", "['",
];
/// A value with such an ending names the file that has the secret.
const FILE_ENDINGS: &[&str] = &[
    "pem", "key", "json", "txt", "crt", "env", "yaml", "yml", "md",
];
/// What may follow the number in an amount.
#[rustfmt::skip]
const UNITS: &[&str] = &[
    "k", "m", "s", "ms", "h", "d", "bit", "bits", "byte", "bytes", "chars", "days",
];

impl<'a> Value<'a> {
    /// The value at the start of `source`.
    pub fn read(source: &'a str) -> Value<'a> {
        Value::read_within(source, sample(source))
    }

    fn read_within(source: &'a str, readable: &'a str) -> Value<'a> {
        match quoted(readable) {
            Some(text) => Value {
                text,
                is_quoted: true,
                source,
            },
            None => Value {
                text: bare(readable),
                is_quoted: false,
                source,
            },
        }
    }

    /// All of the value, however long.
    pub fn whole(&self) -> &'a str {
        Value::read_within(self.source, self.source).text
    }

    /// The text after the value.
    pub fn rest(&self) -> &'a str {
        &self.source[super::range_of(self.text, self.source).end..]
    }

    pub fn look(&self) -> Look {
        if !self.is_quoted && is_code(self.text) {
            Look::Harmless
        } else {
            look(self.text)
        }
    }
}

/// What is between the quotes that `text` opens with. They may be escaped, as in JSON inside JSON.
fn quoted(text: &str) -> Option<&str> {
    let text = match strip_any(text, &["b", "r", "f", "u", "N", "@", "$"]) {
        Some(rest) if rest.starts_with(['"', '\'']) => rest,
        _ => text,
    };
    let escapes = leading(text, |c| c == '\\').len();
    let opening = text[escapes..].chars().next()?;
    let closing = match opening {
        '"' | '\'' | '`' => opening,
        '“' => '”',
        '‘' => '’',
        '«' => '»',
        '「' => '」',
        _ => return None,
    };
    let inner = &text[escapes + opening.len_utf8()..];
    let inner = strip_any(inner, &["\"\"", "''"]).unwrap_or(inner);
    let mut backslashes = 0;
    for (at, c) in inner.char_indices() {
        let is_escaped_deeper = backslashes % (2 * escapes + 2) > escapes;
        if c == '\n' || c == closing && !is_escaped_deeper {
            return Some(&inner[..at - backslashes.min(escapes)]);
        }
        backslashes = if c == '\\' { backslashes + 1 } else { 0 };
    }
    Some(inner)
}

/// A value with no quotes. Punctuation ends it only where something else plainly begins.
fn bare(text: &str) -> &str {
    let ends_here = |&(at, c): &(usize, char)| {
        let rest = &text[at + c.len_utf8()..];
        match c {
            '"' | '\'' | '`' => !rest.starts_with(char::is_alphanumeric),
            '\\' => rest.is_empty() || rest.starts_with(['n', 'r', '"', '\\', '\n']),
            '<' => rest.starts_with('/'),
            '&' | ';' | ',' => rest.starts_with(['&', '"', '\'']) || opens_a_pair(rest),
            // From here up are typographic marks, and the scripts that put no space after a word.
            _ => c.is_whitespace() || c >= '\u{2000}' && c != '…' && c != '•',
        }
    };
    let end = text.char_indices().find(ends_here);
    let value = end.map_or(text, |(at, _)| &text[..at]);
    if value.ends_with("...") {
        value
    } else {
        value.trim_end_matches([',', ';', '.', ':', ')', '}', ']'])
    }
}

fn opens_a_pair(text: &str) -> bool {
    let name = leading(text, |c| c.is_ascii_alphabetic() || matches!(c, '_' | '-'));
    let rest = &text[name.len()..];
    !name.is_empty()
        && (rest.starts_with('=') || rest.starts_with(" Id=") || rest.starts_with(" ID="))
}

pub fn look(value: &str) -> Look {
    let is_in_words = |c: char| c.is_alphabetic() || matches!(c, ' ' | '_' | '-' | '\'');
    let is_sentence = value.split(' ').count() > 2 && value.ends_with(['.', '!', '?', ':', ' ']);
    if value.len() < 3
        || value.starts_with(' ')
        || is_placeholder(value)
        || is_location(value)
        || is_sentence
    {
        Look::Harmless
    } else if is_random(value) {
        Look::Random
    } else if value.trim_end_matches(['!', '?']).chars().all(is_in_words) {
        Look::Words
    } else if value.bytes().all(|byte| byte.is_ascii_digit()) {
        Look::Digits
    } else if is_amount(value) {
        Look::Harmless
    } else {
        Look::Mixed
    }
}

/// Whether a value only stands for a secret: `$TOKEN`, `<key>`, `{{ secret }}`, `your-key`, `null`.
pub fn is_placeholder(value: &str) -> bool {
    let lower = value.to_ascii_lowercase();
    let is_variable = |name: &str| {
        let name = leading(name, |c| c.is_ascii_alphanumeric() || c == '_');
        !name.is_empty() && name.bytes().filter(u8::is_ascii_digit).count() <= 1 && !is_random(name)
    };
    let is_bracketed = value
        .strip_prefix(['$', '%', '<', '{', '[', '('])
        .is_some_and(is_variable);
    is_bracketed
        || strip_any(value, PLACEHOLDER_OPENINGS).is_some()
        || PLACEHOLDER_PARTS.iter().any(|part| lower.contains(part))
        || is_among(value, STAND_INS)
}

fn is_location(value: &str) -> bool {
    let is_path = strip_any(value, &["/", "./", "../", "~/", "C:\\"]).is_some();
    let is_file = value
        .rsplit_once('.')
        .is_some_and(|(_, end)| is_among(end, FILE_ENDINGS));
    let is_base64 = is_random(value)
        && value
            .split(['/', '.', '-', '_'])
            .any(|part| part.len() > 12)
        && !is_file;
    let is_local = (is_path || is_file) && !is_base64;
    is_local || value.contains("://") || value.starts_with("arn:")
}

pub fn is_mail_address(value: &str) -> bool {
    let domain = value
        .split_once('@')
        .and_then(|(_, host)| host.rsplit_once('.'));
    domain.is_some_and(|(_, top)| top.bytes().all(|byte| byte.is_ascii_lowercase()))
}

/// `$0.002`, `12.5k`, `2026-07-01T12:30:00Z`, `256-bit`, `30s`.
fn is_amount(value: &str) -> bool {
    let number = leading(value, |c| c.is_ascii_digit() || "$.,:-/+%TZ".contains(c));
    number.contains(|c: char| c.is_ascii_digit())
        && (number == value || is_among(&value[number.len()..], UNITS))
}

/// `getpass()`, `env["KEY"]`, `Option<String>`, `self.token`, `&str`.
fn is_code(value: &str) -> bool {
    if value
        .strip_prefix('!')
        .is_some_and(|name| name.bytes().all(|byte| byte.is_ascii_alphabetic()))
    {
        return true;
    }
    let value = value.trim_start_matches(['&', '*', '@', '!', ':']);
    let path = leading(value, |c| {
        c.is_ascii_alphanumeric() || "_.:?!->".contains(c)
    });
    let digits = path.bytes().filter(u8::is_ascii_digit).count();
    let has_random_part = path.split(['.', '_', ':']).any(is_random);
    if !path.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') || has_random_part {
        return false;
    }
    let rest = &value[path.len()..];
    let is_member = path.contains('.') || path.contains("::") || path.contains("->");
    let is_call = rest.starts_with(['(', '[', '<']);
    // Names in code have few digits.
    let is_plain_call = is_call && digits <= 4;
    let is_plain_member = is_member && rest.is_empty() && digits <= 1;
    is_plain_call || is_plain_member || is_among(value, STAND_INS)
}

/// Whether a text is long, and often changes between digits, small letters and capitals, or has
/// three consonants in a row. Words and `camelCase` names seldom do.
pub fn is_random(text: &str) -> bool {
    const SHORTEST: usize = 16;
    const MOST_READ: usize = 96;
    const LEAST_ODD_PERCENT: usize = 30;
    let bytes = &text.as_bytes()[..text.len().min(MOST_READ)];
    if bytes.len() < SHORTEST || bytes.iter().any(|byte| !byte.is_ascii_graphic()) {
        return false;
    }
    let is_consonant =
        |byte: &u8| byte.is_ascii_alphabetic() && !b"aeiouy".contains(&byte.to_ascii_lowercase());
    let is_odd = |three: &&[u8]| {
        let left = three[1];
        let right = three[2];
        left.is_ascii_digit() && right.is_ascii_alphabetic()
            || left.is_ascii_alphabetic() && right.is_ascii_digit()
            || left.is_ascii_lowercase() && right.is_ascii_uppercase()
            || three.iter().all(is_consonant)
    };
    let alphanumerics = bytes
        .iter()
        .filter(|byte| byte.is_ascii_alphanumeric())
        .count();
    let is_long_hex = alphanumerics >= 32
        && bytes
            .iter()
            .all(|byte| byte.is_ascii_hexdigit() || *byte == b'-');
    if is_long_hex {
        return true;
    }
    let odd_places = bytes.windows(3).filter(is_odd).count();
    alphanumerics >= 12 && odd_places * 100 >= alphanumerics * LEAST_ODD_PERCENT
}

/// Whether a text is random, or has a stretch of letters and digits too long for a word.
pub fn is_encoded(text: &str) -> bool {
    let has_long_stretch = text
        .split(|c: char| !c.is_ascii_alphanumeric())
        .any(|stretch| stretch.len() >= 16);
    (has_long_stretch || is_random(text)) && !text.contains("xxxxxx") && !text.contains("XXXXXX")
}
