//! Hiding secrets before text leaves the machine.
//!
//! OpenClaw masks what it stores, but only as a best effort, and its user can turn that off.

use std::borrow::Cow;
use std::sync::OnceLock;

use anyhow::{Context, Result};
use regex::bytes::{Regex, RegexBuilder};

use crate::settings::Settings;
use crate::text;

/// Each shape: words of which one must occur, in lower case, and the pattern. If the pattern has
/// groups, they are the secret. A pattern is compiled when its word first occurs, since compiled
/// patterns would be most of an idle filter's memory.
const SHAPES: [(&[&str], &str); 8] = [
    (&["private key"], r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?s:.*?)(?:-----END [A-Z ]*-----|\z)"),
    (
        &[
            "sk-",
            "sk_",
            "rk_",
            "ghp_",
            "gho_",
            "ghu_",
            "ghs_",
            "ghr_",
            "github_pat_",
            "glpat-",
            "xox",
            "xapp-",
            "gsk_",
            "aiza",
            "ya29.",
            "pplx-",
            "npm_",
            "pypi-",
            "hf_",
            "r8_",
            "xai-",
            "akia",
            "asia",
            "sg.",
        ],
        r"(?:\b|\\n)((?:sk-|[sr]k_(?:live|test)_|github_pat_|glpat-|xox[a-z]-|xapp-|AIza|ya29\.|pplx-|xai-)[\w-]{16,}|pypi-Ag[\w-]{16,}|(?:gh[pousr]|gsk|npm|hf|r8)_[A-Za-z0-9]{16,}|A[KS]IA[A-Z0-9]{16}\b|SG\.[\w-]{16,}\.[\w-]{16,})",
    ),
    (&["eyj"], r"\beyJ[\w-]{8,}\.[\w.-]{8,}|\beyJ[\w-]{100,}[\w.-]*"),
    (&[":"], r"\d{6,}:[\w-]{30,}"),
    (&["://"], r"://[^\s/:@]*:([^\s/]+)@"),
    (
        &["authorization", "bearer", "cookie"],
        r#"(?i)authorization\\?["']?\s*[:=]\s*\\?["']?(?:(?:basic|bearer|token|bot) +)?([^\s"'\\]{6,})|\bbearer +([\w.~+/=-]{16,})|\bcookie: *([^\s="']+=[^\n"']+)"#,
    ),
    (
        &["pass", "pwd", "secret", "token", "key", "credential"],
        r#"(?i)(?:passw(?:or)?d|passphrase|[_-]pass|[_-]pwd|secret|token|(?:api|access|private|secret|auth|encryption|signing|master)[_-]?key|(?-i:_KEY)|[?&]key|credentials?)(?:\\?["'])?[ \t]*[=:][ \t]*(?:\\?"([^"\n]+?)\\?(?:"|\z)|'([^'\n]+)|([^\s"'=:{\[\\&][^\s"'&]{2,}))"#,
    ),
    (
        &["--", " -u "],
        r#"(?i)--[\w-]*(?:password|secret|token|api-?key) +(?:"([^"\n]+)|'([^'\n]+)|([^\s-]\S*))|\bcurl\b.* (?:-u|--user) +["']?[^\s:]+:([^\s"']+)"#,
    ),
];

/// How far past a cut a secret may have to be read to be recognised.
const LOOKAHEAD: usize = 256;

pub struct Masker {
    words: aho_corasick::AhoCorasick,
    shape_of_word: Vec<usize>,
    shapes: [OnceLock<Option<Regex>>; SHAPES.len()],
    own: Vec<Regex>,
}

impl Masker {
    /// Masks the known shapes, our own tokens, `OC_MASK` and `patterns`.
    pub fn new(settings: &Settings, patterns: &[String]) -> Result<Masker> {
        let tokens = ["BOT_TOKEN", "HOOK_TOKEN"].iter().filter_map(|name| settings.get(name));
        let own = (tokens.filter(|token| token.len() >= 8).map(|token| regex::escape(&token)))
            .chain(settings.get("OC_MASK"))
            .chain(patterns.iter().cloned())
            .map(|pattern| Regex::new(&pattern).context("a pattern in OC_MASK or --mask is not a regular expression"))
            .collect::<Result<_>>()?;
        let words = SHAPES.iter().enumerate().flat_map(|(shape, (words, _))| words.iter().map(move |w| (shape, *w)));
        let (shape_of_word, words): (Vec<_>, Vec<_>) = words.unzip();
        let words = aho_corasick::AhoCorasick::builder()
            .ascii_case_insensitive(true)
            .kind(Some(aho_corasick::AhoCorasickKind::DFA))
            .prefilter(false)
            .build(words)?;
        Ok(Masker { words, shape_of_word, shapes: Default::default(), own })
    }

    /// The whole text, without control characters or secrets.
    pub fn all(&self, text: &str) -> String {
        // Cleaned first, because a colour code can stand inside a key.
        let text = text::clean(text);
        self.hide(&text, text.len()).into_owned()
    }

    /// Like [`all`](Self::all), then cut to `most` units. Of a long text only the start is read.
    pub fn start(&self, text: &str, most: usize) -> String {
        let text = text.trim();
        let mut shown = most.saturating_add(most / 8).saturating_add(8);
        loop {
            // The user's patterns may be of any length.
            let reach = if self.own.is_empty() { shown.saturating_add(LOOKAHEAD) } else { usize::MAX };
            let whole = reach >= text.len();
            let read = text::clean(&text[..text.floor_char_boundary(reach)]);
            let trusted =
                if whole { read.len() } else { read.floor_char_boundary(read.len().saturating_sub(LOOKAHEAD)) };
            let safe = self.hide(&read, trusted);
            if whole || text::prefix(&safe, most).len() < safe.len() {
                return text::cut(&safe, most).into_owned();
            }
            shown = shown.saturating_mul(3);
        }
    }

    /// `text[..end]`, with each secret that starts in it replaced.
    fn hide<'a>(&self, text: &'a str, end: usize) -> Cow<'a, str> {
        let mut possible = [false; SHAPES.len()];
        for word in self.words.find_overlapping_iter(text) {
            possible[self.shape_of_word[word.pattern()]] = true;
        }
        let compile = |shape: usize| RegexBuilder::new(SHAPES[shape].1).unicode(false).build().ok();
        let shapes = (0..SHAPES.len()).filter(|&shape| possible[shape]);
        let known = shapes.filter_map(|shape| self.shapes[shape].get_or_init(|| compile(shape)).as_ref());
        let mut secrets = Vec::new();
        for found in
            known.filter(|regex| regex.is_match(text.as_bytes())).flat_map(|regex| regex.captures_iter(text.as_bytes()))
        {
            secrets.extend(found.iter().flatten().last().map(|secret| secret.range()));
        }
        secrets.extend(self.own.iter().flat_map(|regex| regex.find_iter(text.as_bytes())).map(|found| found.range()));
        secrets.retain(|secret| !secret.is_empty() && secret.start < end);
        if secrets.is_empty() {
            return text[..end].into();
        }
        secrets.sort_by_key(|secret| secret.start);
        let (mut out, mut from) = (String::new(), 0);
        for secret in secrets {
            if secret.start >= from {
                out.push_str(&text[from..text.floor_char_boundary(secret.start)]);
                out.push_str("***");
            }
            from = from.max(text.ceil_char_boundary(secret.end));
        }
        out.push_str(&text[from.min(end)..end]);
        out.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masker() -> Masker {
        Masker::new(&Settings::default(), &[]).unwrap()
    }

    #[test]
    fn each_shape_is_masked() {
        let key = "a1B2".repeat(9);
        for (text, masked) in [
            (format!("use sk-proj-{key} now"), "use *** now"),
            (format!("密钥ghp_{key}。"), "密钥***。"),
            (format!("sk-\x1b[1m{key}"), "***"),
            (format!("/bot7000000001:{key}/getMe"), "/bot***/getMe"),
            (format!("eyJ{key}.{key}.{key}"), "***"),
            (format!("a\n-----BEGIN RSA PRIVATE KEY-----\n{key}\n-----END RSA PRIVATE KEY-----\nb"), "a\n***\nb"),
            ("postgres://app:p@ss@db/app".into(), "postgres://app:***@db/app"),
            ("-H 'Authorization: Bearer abc123def'".into(), "-H 'Authorization: Bearer ***'"),
            ("DB_PASSWORD=hunter2 ok".into(), "DB_PASSWORD=*** ok"),
            (r#"{"apiKey": "two words", "n": 1}"#.into(), r#"{"apiKey": "***", "n": 1}"#),
            ("login --password hunter2 -v".into(), "login --password *** -v"),
            ("curl -u me:hunter2 host".into(), "curl -u me:*** host"),
        ] {
            assert_eq!(masker().all(&text), masked);
        }
    }

    #[test]
    fn ordinary_text_is_left_alone() {
        for text in [
            "skills/task-delegator-for-long-running-jobs",
            "max_tokens: 4096, tokens=12, npm_config_registry_url",
            "the token expired; Token::new(); if token == other",
            "sessionKey: agent:main:main at http://host:8080/a@b",
        ] {
            assert_eq!(masker().all(text), text);
        }
    }

    #[test]
    fn a_cut_never_shows_the_start_of_a_secret() {
        let text = format!("{} sk-{} {}", "é".repeat(40), "Z".repeat(3000), "tail ".repeat(900));
        for most in 30..70 {
            let shown = masker().start(&text, most);
            assert_eq!(shown, text::cut(masker().all(&text).trim(), most));
            assert!(!shown.contains("sk-"));
        }
    }
}
