//! Secrets in addresses: the password before the host, and the path of a webhook.

use super::{leading, line_before, sample, value};

/// What comes before the secret part of a webhook's address.
const WEBHOOKS: [&str; 11] = [
    "hooks.slack.com/",
    "/api/webhooks/",
    ".office.com/webhook",
    "hooks.zapier.com/hooks/",
    "/bot/v2/hook/",
    "/with/key/",
    "hc-ping.com/",
    "/api/push/",
    "/api/webhook/",
    "/webhook/",
    "/hooks/",
];
/// Hosts that take the key as the last part of the path.
const KEYED_PATHS: [&str; 2] = [".infura.io/v3/", ".alchemy.com/v2/"];
/// What documentation writes in the place of a password.
const EXAMPLE_PASSWORDS: &[&str] = &["password", "pass", "passwd", "pwd", "token"];

fn is_in_url(c: char) -> bool {
    c.is_ascii_graphic() && !matches!(c, '"' | '\'' | '`' | '<' | '>' | '\\')
}

/// The password of a whole URL, such as a proxy's.
pub fn password_in_url(url: &str) -> Option<&str> {
    user_secret(url.split_once("://").map_or(url, |(_, rest)| rest))
}

/// The secret of the URL whose `://` comes just before `rest`.
pub fn secret_after_scheme(rest: &str) -> Option<&str> {
    user_secret(rest).or_else(|| webhook_path(rest))
}

/// The password of `user:password@host`, or the token of `token@host`.
fn user_secret(rest: &str) -> Option<&str> {
    let url = leading(sample(rest), |c| !c.is_whitespace() && c != '"');
    let authority = leading(url, |c| c != '/');
    let (user, after_colon) = authority.split_once(':').unwrap_or((authority, ""));
    if let Some((token, _)) = authority.rsplit_once('@')
        && value::is_random(leading(token, |c| c != ':'))
        && (!token.contains(':') || token.ends_with(':') || token.ends_with(":x-oauth-basic"))
    {
        return Some(token);
    }
    let is_port = !after_colon.is_empty() && after_colon.chars().all(|c| c.is_ascii_digit());
    let is_ipv6_host = user.starts_with('[');
    if is_port || is_ipv6_host || !authority.contains(':') {
        return None;
    }
    let from = user.len() + 1;
    // People leave a `/` in a password unescaped, and a long token's `@` lies beyond the sample.
    let password = match authority.rfind('@').or_else(|| url.find('@')) {
        Some(end) => url.get(from..end)?,
        None if url.len() == sample(rest).len()
            && url.len() < rest.len()
            && value::is_encoded(after_colon) =>
        {
            leading(&rest[from..], |c| is_in_url(c) && c != '@')
        }
        None => return None,
    };
    let is_stand_in =
        value::is_placeholder(password) || super::is_among(password, EXAMPLE_PASSWORDS);
    (!is_stand_in).then_some(password)
}

fn webhook_path(rest: &str) -> Option<&str> {
    let url = leading(sample(rest), is_in_url);
    let start = WEBHOOKS
        .iter()
        .chain(&KEYED_PATHS)
        .find_map(|sign| Some(url.find(sign)? + sign.len()))?;
    let is_in_path = |c: char| c.is_ascii_alphanumeric() || "/_-@".contains(c);
    let is_secret =
        |part: &str| value::is_encoded(part) && !part.bytes().all(|byte| byte.is_ascii_digit());
    let has_secret = leading(&url[start..], is_in_path).split('/').any(is_secret);
    has_secret.then(|| leading(&rest[start..], is_in_path))
}

/// The password of Go's `user:password@tcp(host)`, whose `@` is at byte `at`.
pub fn password_before(text: &str, at: usize) -> Option<&str> {
    let credentials = line_before(text, at).rsplit([' ', '"', '\'', '`']).next()?;
    let (_, password) = credentials.split_once(':')?;
    (!value::is_placeholder(password) && password != "password").then_some(password)
}
