//! Keys that their own form gives away, mostly by the prefix that their provider puts on them.

use std::ops::Range;

use super::{leading, range_of, sample, value};

/// No key is shorter, with its prefix.
const SHORTEST: usize = 19;

/// What follows a prefix.
#[derive(Clone, Copy, PartialEq)]
enum Body {
    /// Letters, digits, `_` and `-`.
    Plain,
    /// Those, and the dots and signs of Base64 too.
    Dotted,
    /// Twenty or more random letters and digits. The prefix also starts ordinary names.
    Random,
}

#[rustfmt::skip]
const PREFIXES: [(Body, &[&str]); 3] = [
    (Body::Plain, &[
        "sk-", "sk_live_", "sk_test_", "rk_live_", "rk_test_", "whsec_", "github_pat_", "ghp_", "gho_", "ghu_", "ghs_",
        "ghr_", "gldt-", "glrt-", "glptt-", "glcbt-", "gloas-", "glsa_", "xapp-", "AIza", "GOCSPX-", "gsk_", "pplx-",
        "xai-", "r8_", "nvapi-", "tvly-", "csk-", "pcsk_", "lsv2_", "jina_", "pypi-Ag", "rubygems_", "dckr_pat_",
        "dop_v1_", "doo_v1_", "dor_v1_", "shpat_", "shpss_", "shpca_", "shppa_", "sq0atp-", "sq0csp-", "tskey-",
        "lin_api_", "ntn_", "sbp_", "sb_secret_", "nfp_", "figd_", "PMAK-", "NRAK-", "xkeysib-", "sntryu_", "pul-",
        "pscale_pw_", "pscale_tkn_", "AGE-SECRET-KEY-1", "AKCp", "hch-", "fo1_", "CLOJARS_", "sgp_", "p8e-",
    ]),
    (Body::Dotted, &[
        "xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-", "xoxc-", "xoxd-", "xoxe-", "xoxe.", "xoxo-", "glpat-", "ya29.",
        "SG.", "hvs.", "hvb.", "dp.pt.", "dp.st.", "ATATT3", "glc_", "sntrys_", "ops_eyJ", "sk.eyJ", "fm2_", "ABSK",
        "dt0c01.", "atlasv1.",
    ]),
    (Body::Random, &["npm_", "hf_", "sk_", "re_", "fc-", "fw_", "key-", "secret_", "dapi", "rnd_", "LTAI", "AKID", "EAA"]),
];

fn is_plain(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-')
}

fn is_dotted(c: char) -> bool {
    is_plain(c) || matches!(c, '.' | '+' | '/' | '=' | '%')
}

fn is_in_word(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.' | b'~')
}

/// Where the keys are.
pub fn find(text: &str) -> Vec<Range<usize>> {
    let bytes = text.as_bytes();
    let mut keys = Vec::new();
    let mut start = 0;
    // Most words are short, so looking back from where a key would end skips most bytes.
    while let Some(window) = bytes.get(start..start + SHORTEST) {
        if let Some(gap) = window.iter().rposition(|byte| !is_in_word(byte)) {
            start += gap + 1;
            continue;
        }
        let end = start
            + bytes[start..]
                .iter()
                .take_while(|byte| is_in_word(byte))
                .count();
        start = find_in_word(text, start..end, &mut keys);
    }
    keys
}

/// Adds the keys that start in `word`, and returns where to go on from.
fn find_in_word(text: &str, word: Range<usize>, keys: &mut Vec<Range<usize>>) -> usize {
    let bytes = text.as_bytes();
    let mut at = word.start;
    if let Some(token) = bot_token(text, word.clone()) {
        at = token.end;
        keys.push(token);
    }
    while at + SHORTEST <= word.end {
        let follows_escape = matches!(bytes[..at], [.., b'\\', _] | [.., b'%', _, _]);
        let starts_part =
            at == word.start || follows_escape || !bytes[at - 1].is_ascii_alphanumeric();
        let key = if starts_part {
            key_at(&text[at..])
        } else {
            None
        };
        match key {
            Some(key) => {
                keys.push(at..at + key.len());
                at += key.len();
            }
            None => at += 1,
        }
    }
    at.max(word.end)
}

fn key_at(rest: &str) -> Option<&str> {
    prefixed(rest)
        .or_else(|| json_web_token(rest))
        .or_else(|| aws_key(rest))
        .or_else(|| unprefixed(rest))
}

fn prefixed(rest: &str) -> Option<&str> {
    let first = rest.bytes().next()?;
    let (body, prefix) = PREFIXES.iter().find_map(|(body, prefixes)| {
        let prefix = prefixes
            .iter()
            .find(|prefix| prefix.as_bytes()[0] == first && rest.starts_with(**prefix))?;
        Some((*body, *prefix))
    })?;
    let belongs = if body == Body::Dotted {
        is_dotted
    } else {
        is_plain
    };
    let start = leading(sample(&rest[prefix.len()..]), belongs);
    let is_key = match body {
        Body::Plain | Body::Dotted => value::is_encoded(start),
        Body::Random => {
            let stretch = leading(start, |c| c.is_ascii_alphanumeric());
            stretch.len() >= 20 && value::is_random(stretch)
        }
    };
    is_key.then(|| leading(rest, belongs).trim_end_matches('.'))
}

/// `eyJ` is `{"` in Base64.
fn json_web_token(rest: &str) -> Option<&str> {
    let is_in_token = |c| is_plain(c) || c == '.';
    let start = leading(sample(rest.strip_prefix("eyJ")?), is_in_token);
    let has_parts = start
        .split_once('.')
        .is_some_and(|(header, payload)| header.len() >= 8 && payload.len() >= 8);
    (has_parts || start.len() >= 100).then(|| leading(rest, is_in_token).trim_end_matches('.'))
}

/// An access key's id, and its secret if that comes next, as in the file that AWS hands out.
fn aws_key(rest: &str) -> Option<&str> {
    const ID_LENGTH: usize = 20;
    const SECRET_LENGTH: usize = 40;
    super::strip_any(rest, &["AKIA", "ASIA", "ABIA", "ACCA"])?;
    let id = leading(sample(rest), |c| c.is_ascii_alphanumeric());
    if id.len() != ID_LENGTH || id.contains(char::is_lowercase) {
        return None;
    }
    let next = sample(&rest[id.len()..]).trim_start_matches([',', ':', ' ', '\t', '\n']);
    let secret = leading(next, |c| {
        c.is_ascii_alphanumeric() || matches!(c, '+' | '/')
    });
    if secret.len() == SECRET_LENGTH {
        Some(&rest[..range_of(secret, rest).end])
    } else {
        Some(id)
    }
}

/// The keys of Discord, Microsoft Entra, Airtable and Mailchimp.
fn unprefixed(rest: &str) -> Option<&str> {
    let is_in_key = |c| is_plain(c) || matches!(c, '.' | '~');
    let word = || leading(sample(rest), is_in_key).trim_end_matches('.');
    let sizes = || word().split('.').map(str::len).collect::<Vec<_>>();
    let is_discord =
        rest.starts_with(['M', 'N', 'O']) && matches!(sizes()[..], [23..=28, 6..=7, 27..=40]);
    let is_entra = rest.get(4..6) == Some("Q~") && word().len() >= 37;
    let is_airtable = rest.starts_with("pat") && sizes() == [17, 64];
    let is_mailchimp = rest.get(32..35) == Some("-us")
        && rest.bytes().take(32).all(|byte| byte.is_ascii_hexdigit());
    let has_known_form = is_discord || is_entra || is_airtable || is_mailchimp;
    (has_known_form && value::is_encoded(word())).then(word)
}

/// A Telegram bot token, if `word` is the part after its colon.
fn bot_token(text: &str, word: Range<usize>) -> Option<Range<usize>> {
    let before = text[..word.start].strip_suffix(':')?;
    let start = before.trim_end_matches(|c: char| c.is_ascii_digit()).len();
    let secret = leading(&text[word.clone()], is_plain);
    let is_id = secret
        .bytes()
        .all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f' | b'-'));
    let is_token = before.len() - start >= 6
        && secret.len() >= 30
        && !is_id
        && value::is_encoded(sample(secret));
    is_token.then_some(start..word.start + secret.len())
}
