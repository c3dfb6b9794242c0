//! Which addresses a link in a message may hide behind its label.

/// A longer address would use up a message's room for entities. In bytes.
const ADDRESS_LIMIT: usize = 1000;

const TELEGRAMS_DOMAINS: [&str; 3] = ["t.me", "telegram.me", "telegram.dog"];

/// Whether a tap on the address does no more than open a web page.
///
/// A `tg:` link can mention a user, and a link to one of Telegram's domains can send a bot `/start`.
pub(super) fn is_ordinary_web_address(address: &str) -> bool {
    let after_scheme = address
        .strip_prefix("https://")
        .or_else(|| address.strip_prefix("http://"));
    let Some(after_scheme) = after_scheme else {
        return false;
    };
    let after_scheme = after_scheme.to_lowercase();
    let domain = after_scheme
        .split(['/', '?', '#', ':'])
        .next()
        .unwrap_or_default();
    let is_plain_domain = domain.contains('.') && !domain.contains('@');
    is_plain_domain
        && !belongs_to_telegram(domain)
        && address.len() < ADDRESS_LIMIT
        && !address.contains(char::is_whitespace)
}

fn belongs_to_telegram(domain: &str) -> bool {
    TELEGRAMS_DOMAINS
        .iter()
        .filter_map(|own| domain.strip_suffix(own))
        .any(|subdomain| subdomain.is_empty() || subdomain.ends_with('.'))
}
