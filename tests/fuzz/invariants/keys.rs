//! A session key gives back the parts that it was made of, even when the peer's id holds colons.

use super::{Key, SessionKind, parse_key};

pub fn check(input: &[u8]) {
    check_with(&String::from_utf8_lossy(input), parse_key);
}

/// Takes the text as a whole key, and then as the peer in each kind of chat's key.
fn check_with(text: &str, parse: fn(&str) -> Key) {
    let key = parse(text);
    let rejoined = match key.agent {
        Some(agent) => format!("agent:{agent}:{}", key.rest),
        None => key.rest.to_owned(),
    };
    assert_eq!(rejoined, text, "part of the key is lost");

    // These words end the peer, so OpenClaw could not read such a key either.
    let ends_peer = |word| matches!(word, "topic" | "thread" | "heartbeat");
    if text.is_empty() || text.split(':').any(ends_peer) {
        return;
    }
    let has_parts = |rest: &str, kind, channel, topic| {
        let made = format!("agent:ops:{rest}");
        let expected = Key {
            agent: Some("ops"),
            rest,
            kind,
            channel,
            peer: Some(text),
            topic,
        };
        assert_eq!(parse(&made), expected, "{made:?} has the wrong parts");
    };
    let direct = format!("direct:{text}");
    has_parts(&direct, SessionKind::Direct, None, None);
    let thread = format!("telegram:work:direct:{text}:thread:1001:7");
    has_parts(&thread, SessionKind::Direct, Some("telegram"), Some("7"));
    let forum = format!("telegram:group:{text}:topic:42");
    has_parts(&forum, SessionKind::Group, Some("telegram"), Some("42"));
    let room = format!("matrix:channel:{text}");
    has_parts(&room, SessionKind::Group, Some("matrix"), None);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[should_panic(expected = "the wrong parts")]
    fn ending_the_peer_at_a_colon_is_caught() {
        check_with("!x:example.org", |text| {
            let key = parse_key(text);
            Key {
                peer: key.peer.and_then(|peer| peer.split(':').next()),
                ..key
            }
        });
    }

    #[test]
    #[should_panic(expected = "part of the key is lost")]
    fn dropping_the_agent_is_caught() {
        check_with("agent:ops:main", |text| Key {
            agent: None,
            ..parse_key(text)
        });
    }
}
