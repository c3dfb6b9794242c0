//! Whether what follows a name is a secret, given the name, the value and what ties the two.

use super::name::{self, Form, Kind, Name};
use super::value::{self, Look, Value};
use super::{is_among, leading, line_before, sample};

/// How a value is tied to its name, from the surest way to the least sure.
#[derive(Clone, Copy, PartialEq)]
pub enum Tie {
    /// `name=value`, `--name value`, `<name>value`
    Tight,
    /// `name: value`, `name = value`
    Spaced,
    /// `name is value`, `name("value")`, `name == "value"`
    Stated,
    /// `name value`
    Adjacent,
    /// A few words after the name, on its line.
    Nearby,
}

pub const QUOTES: [char; 4] = ['\\', '"', '\'', '`'];
/// What comes before the credentials in an `Authorization` header.
#[rustfmt::skip]
const SCHEMES: &[&str] = &[
    "bearer", "basic", "token", "bot", "apikey", "api-key", "key", "oauth", "digest", "negotiate",
    "ntlm", "ssws", "splunk", "dpop", "jwt",
];
/// In a `Set-Cookie` header these come after the cookie itself.
const COOKIE_ATTRIBUTES: &[&str] = &["path", "domain", "expires"];

/// The secret at the start of `source`, which is a part of `text`.
pub fn judge<'a>(text: &'a str, name: &Name, tie: Tie, source: &'a str) -> Option<&'a str> {
    if tie == Tie::Nearby {
        let value = Value::read(source);
        return stands_out(name, &value).then(|| value.whole());
    }
    if name.kind == Kind::Phrase {
        return recovery_phrase(source);
    }
    if name.kind == Kind::Cookie {
        return cookies(source);
    }
    if let Some(credentials) = after_scheme(source) {
        let value = Value::read(credentials);
        let is_secret = matches!(value.look(), Look::Random | Look::Mixed) && value.text.len() >= 6;
        let is_encoded_in_letters = value.look() == Look::Words && value::is_encoded(value.text);
        return (is_secret || is_encoded_in_letters).then(|| value.whole());
    }
    if let Some(argument) = wrapped(source) {
        return Some(argument);
    }
    let value = Value::read(source);
    let is_next_flag = !value.is_quoted
        && name.form == Form::Flag
        && value.text.starts_with('-')
        && !value::is_random(value.text);
    (!is_next_flag && is_secret(text, name, tie, &value)).then(|| value.whole())
}

/// Whether a word can hardly be anything but a secret, given that one is being talked about.
fn stands_out(name: &Name, value: &Value) -> bool {
    let word = value.text;
    let has = |belongs: fn(char) -> bool| word.contains(belongs);
    let has_all_kinds =
        has(char::is_uppercase) && has(char::is_lowercase) && has(|c| c.is_ascii_digit());
    if !has_all_kinds || word.len() < 8 || word.contains(['_', '/', ':', '.', '=', ' ', '(']) {
        return false;
    }
    match value.look() {
        Look::Random => matches!(name.kind, Kind::Password | Kind::Token),
        Look::Mixed => word.contains(['!', '@', '#', '$', '%']),
        _ => false,
    }
}

/// What follows `Bearer` or another scheme of HTTP.
fn after_scheme(source: &str) -> Option<&str> {
    let source = source.trim_start_matches(QUOTES);
    let scheme = leading(sample(source), |c| c.is_ascii_alphabetic() || c == '-');
    let credentials = source[scheme.len()..].strip_prefix(' ')?;
    (is_among(scheme, SCHEMES) && !credentials.starts_with('(')).then_some(credentials)
}

/// The secret in `SecretStr("…")`, `["…"]` or `("user", "…")`.
pub fn wrapped(source: &str) -> Option<&str> {
    let callee = leading(sample(source), |c| {
        c.is_ascii_alphabetic() || "_.:[] ".contains(c)
    });
    let rest = &source[callee.len()..];
    let arguments = if callee == "[" {
        rest
    } else {
        rest.strip_prefix('(')?
    };
    let second = second_argument(arguments);
    let value = Value::read(second.unwrap_or(arguments));
    let is_variable_name = value.text.contains('_') && !value.text.contains(char::is_lowercase);
    let is_secret = value.look() == Look::Random || second.is_some() && value.look() == Look::Mixed;
    (value.is_quoted && is_secret && !is_variable_name).then(|| value.whole())
}

/// The `"password"` of `"user", "password")`.
pub fn second_argument(arguments: &str) -> Option<&str> {
    let first = Value::read(arguments);
    let second = first
        .rest()
        .trim_start_matches(QUOTES)
        .strip_prefix(',')?
        .trim_start();
    (first.is_quoted && second.starts_with(QUOTES)).then_some(second)
}

/// All of a `Cookie` header's value, if one of its cookies is more than a word.
fn cookies(source: &str) -> Option<&str> {
    let source = source.trim_start_matches(QUOTES);
    let is_in_header = |c: char| c != '\n' && !QUOTES.contains(&c);
    let pairs = leading(sample(source), is_in_header)
        .split("; ")
        .map_while(|pair| pair.split_once('='));
    let mut values =
        pairs.take_while(|(name, _)| !name.contains(' ') && !is_among(name, COOKIE_ATTRIBUTES));
    let has_secret = values.any(|(_, value)| {
        value.len() >= 6 && matches!(value::look(value), Look::Random | Look::Mixed)
    });
    has_secret.then(|| leading(source, is_in_header))
}

/// A wallet's recovery phrase has twelve or more words, each of three to eight letters.
fn recovery_phrase(source: &str) -> Option<&str> {
    let words = leading(sample(source.trim_start_matches(QUOTES)), |c| {
        c.is_ascii_lowercase() || c == ' '
    })
    .trim_end();
    let count = words
        .split(' ')
        .take_while(|word| (3..=8).contains(&word.len()))
        .count();
    (count >= 12).then_some(words)
}

/// The less a name promises, and the looser its tie, the more the value must look like a secret.
fn is_secret(text: &str, name: &Name, tie: Tie, value: &Value) -> bool {
    let word = &text[name.place.clone()];
    let is_test_result = word == "PASS" && tie != Tie::Tight;
    // Only SQL's `IDENTIFIED BY '…'` is about a password.
    let is_plain_verb = word.eq_ignore_ascii_case("identified") && !value.is_quoted;
    if is_test_result || is_plain_verb {
        return false;
    }
    let size = value.text.len();
    let is_assigned = matches!(tie, Tie::Tight | Tie::Spaced);
    let has_digit = value.text.contains(|c: char| c.is_ascii_digit());
    let is_one_word = !value.text.contains(' ');
    match (name.kind, value.look()) {
        (_, Look::Harmless) => false,
        (Kind::Doubtful, Look::Random) => !is_identifier(name, value.text),
        (Kind::Doubtful, Look::Mixed) if word.starts_with("cred") => {
            has_digit && value.text.contains(':')
        }
        (Kind::Doubtful | Kind::Cookie | Kind::Phrase, _) => stands_out(name, value),
        // `NAME=value` on the line below is another setting.
        (_, Look::Mixed) if !is_assigned && !value.is_quoted && value.text.contains(['=', '/']) => {
            false
        }
        (_, Look::Mixed | Look::Random) if !is_assigned && value::is_mail_address(value.text) => {
            false
        }
        (_, Look::Random) => true,
        (_, Look::Words) => is_assigned_word(text, name, tie, value),
        (Kind::Password, Look::Digits) if is_assigned => size >= 4,
        (Kind::Password, Look::Digits) => size >= 6,
        (Kind::Password, Look::Mixed) if is_assigned => {
            is_one_word || !name::mentions_a_secret(value.text)
        }
        (Kind::Password, Look::Mixed) => {
            size >= 6 && (has_digit || value.text.contains(['@', '#', '$']))
        }
        (_, Look::Digits) => is_assigned && size >= 10,
        (_, Look::Mixed) if is_assigned => {
            let is_setting = tie == Tie::Tight && name.form != Form::Word;
            is_one_word && (has_digit && size >= 7 || is_setting && size >= 4)
        }
        (_, Look::Mixed) => is_one_word && has_digit && size >= 12 && !value.text.contains('-'),
    }
}

/// Whether a random value under a name such as `key` is more likely a hash, an id or a path.
fn is_identifier(name: &Name, value: &str) -> bool {
    let has_both_cases = value.contains(char::is_uppercase) && value.contains(char::is_lowercase);
    let is_hex = |text: &str| text.bytes().all(|byte| byte.is_ascii_hexdigit());
    let ends_in_hash = value
        .rsplit_once('-')
        .is_some_and(|(_, end)| end.len() >= 32 && is_hex(end));
    match name.form {
        Form::Word => !has_both_cases || value.contains(':') || ends_in_hash,
        _ => value.contains([':', '/']) && !has_both_cases,
    }
}

/// Whether plain words are the secret itself, and not a variable, a label or the rest of a sentence.
fn is_assigned_word(text: &str, name: &Name, tie: Tie, value: &Value) -> bool {
    let before = line_before(text, name.place.start);
    let is_password = name.kind == Kind::Password;
    let is_shell = tie == Tie::Tight && matches!(name.form, Form::Capitals | Form::Parameter);
    let is_argument = !value.is_quoted && value.rest().starts_with([',', ')']);
    let is_variable_name = value.text.contains('_') && !value.text.contains(char::is_lowercase);
    if is_argument || is_variable_name {
        return false;
    }
    if name::mentions_a_secret(value.text) {
        // `mysecretpassword` is a password, and `db_password` or "Wrong password" is not.
        let is_run_together = value.text.len() > 10 && value.text.chars().all(char::is_lowercase);
        return is_shell && value.text.len() > 8 || is_password && is_run_together;
    }
    let fills_line = || {
        let is_first = before.chars().all(|c| c.is_whitespace() || c == '-');
        is_first
            && leading(sample(value.rest()), |c| c != '\n')
                .trim()
                .is_empty()
    };
    match tie {
        Tie::Tight | Tie::Spaced if value.is_quoted => {
            let is_translation =
                value.text.starts_with(char::is_uppercase) && value.text.contains(' ');
            !is_translation && (is_password || name.form != Form::Word && value.text.len() >= 8)
        }
        Tie::Tight if name.form == Form::Flag => is_password && value.text.len() >= 7,
        Tie::Tight => is_password || is_shell && value.text.len() >= 6,
        Tie::Spaced => {
            is_password
                && !value.text.contains(char::is_uppercase)
                && value.text.is_ascii()
                && fills_line()
        }
        Tie::Stated | Tie::Adjacent | Tie::Nearby => {
            let is_netrc = before.starts_with("machine ") && before.contains(" login ");
            let is_said_in_quotes = value.is_quoted
                && (name.form == Form::Capitals || name.form == Form::Word && tie == Tie::Stated);
            is_password && (is_netrc || is_said_in_quotes && !value.text.contains(' '))
        }
    }
}
