//! Whether a name such as `DB_PASSWORD`, `apiKey` or `--token` says that its value is a secret.

use std::ops::Range;

use super::{is_among, leading};

/// How much a name promises, and so how much its value must look like a secret.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// A person chose the value, so it may be a plain word.
    Password,
    /// A machine usually made the value.
    Token,
    /// The name has innocent uses too, such as `key`, so only a random value counts.
    Doubtful,
    /// The value is a list of cookies.
    Cookie,
    /// The value is a wallet's list of words.
    Phrase,
}

/// How a name is written.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// `--password`
    Flag,
    /// `DB_PASSWORD`
    Capitals,
    /// `?token` or `&token`
    Parameter,
    /// `apiKey`, `db.password`
    Compound,
    /// A single word, which may be part of a sentence.
    Word,
}

/// A name that promises a secret.
pub struct Name {
    pub kind: Kind,
    pub form: Form,
    pub place: Range<usize>,
}

/// The names that other languages have for one kind of secret.
pub struct Translations {
    pub kind: Kind,
    /// Some lack their first letter, to match in either case.
    pub words: &'static [&'static str],
}

#[rustfmt::skip]
pub const TRANSLATIONS: [Translations; 2] = [
    Translations { kind: Kind::Password, words: &[
        "密码", "密碼", "口令", "パスワード", "비밀번호", "ароль",
        "ontraseña", "asło", "şifre", "Şifre", "كلمة المرور", "ật khẩu",
    ] },
    Translations { kind: Kind::Token, words: &[
        "密钥", "密鑰", "秘钥", "金鑰", "令牌", "トークン",
        "キー", "토큰", "API 키", "окен", "люч",
    ] },
];

const LONGEST_NAME: usize = 80;

/// A word that ends in one of these names a password, as `dbpassword` does.
const PASSWORD_ENDINGS: &[&str] = &["password", "passwd", "passphrase", "passcode", "passwort"];
/// Words that name a password only as they stand.
#[rustfmt::skip]
const PASSWORDS: &[&str] = &[
    "pwd", "pw", "psk", "bindpw", "rootpw", "requirepass", "masterauth", "storepass", "keypass",
    "sshpass", "dbpass", "identified", "senha", "kennwort", "passe",
];
/// A word that ends in one of these names a secret that a machine made.
#[rustfmt::skip]
const TOKEN_ENDINGS: &[&str] = &[
    "token", "secret", "apikey", "accesskey", "secretkey", "privatekey",
];
/// Words that name such a secret only as they stand.
const TOKENS: &[&str] = &["authorization", "bearer", "authkey", "appkey", "privkey"];
/// Words that name a secret only sometimes.
#[rustfmt::skip]
const DOUBTFUL: &[&str] = &[
    "auth", "credential", "credentials", "creds", "salt", "sessionid", "phpsessid", "jsessionid",
    "pat", "login",
];

/// Words before `key` that make it a secret.
#[rustfmt::skip]
const SECRET_KEYS: &[&str] = &[
    "api", "access", "secret", "private", "priv", "auth", "encryption", "signing", "master",
    "account", "app", "client", "service", "license", "subscription", "shared", "preshared",
    "admin", "deploy", "hmac", "jwt", "webhook", "write", "recovery",
];
/// Words before `key` or `token` that make it no secret.
#[rustfmt::skip]
const OPEN_QUALIFIERS: &[&str] = &[
    "public", "pub", "publishable", "site", "session", "cache", "idempotency", "primary", "foreign",
    "partition", "sort", "storage", "query", "meta", "state", "object", "row", "routing", "dedupe",
    "lock", "host", "ssh", "gpg", "page", "next", "continuation", "pagination", "cursor", "sync",
    "per", "max", "min", "eos", "bos",
];
/// Words after a secret's name that make it the name of something about the secret.
#[rustfmt::skip]
const PROPERTIES: &[&str] = &[
    "file", "path", "dir", "url", "uri", "endpoint", "id", "ids", "name", "names", "type", "kind",
    "mode", "length", "len", "size", "count", "limit", "usage", "ttl", "expiry", "expires",
    "expiration", "at", "timeout", "policy", "field", "header", "prefix", "env", "var", "ref",
    "stdin", "format", "algorithm", "method", "provider", "source", "label", "hint", "prompt",
    "error", "required", "enabled", "arn", "version", "fingerprint", "address", "regex", "pattern",
    "authentication", "command", "cmd", "helper", "store", "budget", "cost", "sha", "sha256",
    "digest", "time", "user", "username", "host", "server", "domain",
];

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | '.')
}

/// The whole name around byte `at`, without the `n` of a `\n` before it.
pub fn word_at(text: &str, at: usize) -> Range<usize> {
    let mut start = text[..at].trim_end_matches(is_in_name).len();
    if start < at && text[..start].ends_with('\\') {
        start += 1;
    }
    start..at + leading(&text[at..], is_in_name).len()
}

impl Name {
    pub fn translated(kind: Kind, place: Range<usize>) -> Name {
        Name {
            kind,
            form: Form::Word,
            place,
        }
    }

    /// What the word at `place` promises, if it names a secret.
    pub fn judge(text: &str, place: Range<usize>) -> Option<Name> {
        let word = &text[place.clone()];
        if word.len() > LONGEST_NAME || word.ends_with('.') {
            return None;
        }
        let before = &text[..place.start];
        let mut parts = parts(word);
        let form = match word {
            _ if word.starts_with('-') && !word.starts_with("-D") => Form::Flag,
            _ if before.ends_with(['?', '&']) || before.ends_with("&amp;") => Form::Parameter,
            _ if !word.contains(|c: char| c.is_ascii_lowercase()) => Form::Capitals,
            _ if parts.len() > 1 => Form::Compound,
            _ => Form::Word,
        };
        if parts.len() == 1 {
            // In "API key" and "public key", the word before is part of the name.
            let earlier = before
                .strip_suffix(' ')
                .and_then(|before| before.rsplit(|c| !is_in_name(c)).next());
            if let Some(earlier) = earlier
                && (is_among(earlier, SECRET_KEYS) || is_among(earlier, OPEN_QUALIFIERS))
            {
                parts.insert(0, earlier);
            }
        }
        Some(Name {
            kind: kind_of(&parts, form)?,
            form,
            place,
        })
    }
}

/// Whether a setting of this name holds a password, a token or a key.
pub fn is_secret_name(name: &str) -> bool {
    Name::judge(name, 0..name.len())
        .is_some_and(|name| matches!(name.kind, Kind::Password | Kind::Token))
}

/// Whether any word of `text` is one that names secrets, as in `db_password` or "Wrong token".
pub fn mentions_a_secret(text: &str) -> bool {
    parts(text)
        .iter()
        .any(|part| kind_of_part("", part, Form::Word).is_some_and(|kind| kind != Kind::Phrase))
}

/// `api`, `Key` and `2` of `apiKey_2`.
fn parts(name: &str) -> Vec<&str> {
    let capital_follows =
        |pair: &[u8]| !pair[0].is_ascii_uppercase() && pair[1].is_ascii_uppercase();
    let mut parts = Vec::new();
    for mut rest in name.split(|c: char| !c.is_ascii_alphanumeric()) {
        while !rest.is_empty() {
            let size = rest
                .as_bytes()
                .windows(2)
                .position(capital_follows)
                .map_or(rest.len(), |at| at + 1);
            parts.push(&rest[..size]);
            rest = &rest[size..];
        }
    }
    parts
}

/// The last part that names a secret decides, with the parts on either side of it.
fn kind_of(parts: &[&str], form: Form) -> Option<Kind> {
    for (at, part) in parts.iter().enumerate().rev() {
        let qualifier = parts[..at].last().copied().unwrap_or_default();
        let Some(kind) = kind_of_part(qualifier, part, form) else {
            continue;
        };
        return match &parts[at + 1..] {
            [] => Some(kind),
            later if later.iter().any(|part| is_among(part, PROPERTIES)) => None,
            _ if kind == Kind::Cookie => Some(Kind::Doubtful),
            _ if form == Form::Capitals => Some(kind),
            _ if kind == Kind::Password => Some(Kind::Token),
            _ => Some(Kind::Doubtful),
        };
    }
    None
}

fn kind_of_part(qualifier: &str, part: &str, form: Form) -> Option<Kind> {
    let part = part
        .trim_end_matches(|c: char| c.is_ascii_digit())
        .to_ascii_lowercase();
    let is_qualified = !qualifier.is_empty();
    let ends_in = |endings: &[&str]| endings.iter().any(|ending| part.ends_with(ending));
    match &*part {
        "token" if qualifier.eq_ignore_ascii_case("session") => Some(Kind::Token),
        "key" | "token" if is_among(qualifier, OPEN_QUALIFIERS) => None,
        "key" | "keys" if is_among(qualifier, SECRET_KEYS) => Some(Kind::Token),
        "key" if is_qualified && form == Form::Capitals => Some(Kind::Token),
        "key" => Some(Kind::Doubtful),
        // Alone it is usually about a test.
        "pass" if is_qualified || form == Form::Flag => Some(Kind::Password),
        "pass" => Some(Kind::Token),
        "sig" | "signature" | "session" | "appid" if form == Form::Parameter => {
            Some(Kind::Doubtful)
        }
        "session" if form == Form::Word => Some(Kind::Doubtful),
        "sign" if qualifier == "jwt" => Some(Kind::Token),
        "mnemonic" | "phrase" => Some(Kind::Phrase),
        "secret" if qualifier == "existing" => None,
        "cookie" => Some(Kind::Cookie),
        "sessionid" if form == Form::Compound => None,
        _ if ends_in(PASSWORD_ENDINGS) || is_among(&part, PASSWORDS) => Some(Kind::Password),
        _ if ends_in(TOKEN_ENDINGS) || is_among(&part, TOKENS) => Some(Kind::Token),
        _ if is_among(&part, DOUBTFUL) => Some(Kind::Doubtful),
        _ => None,
    }
}
