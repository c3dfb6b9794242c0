//! Session keys, such as `agent:main:telegram:group:-1002000000001:topic:42`.

use super::SessionKind;

/// A channel and an account may come before the word for a chat's kind: `telegram:work:direct:1001`.
const WORDS_UP_TO_CHAT_KIND: usize = 3;

/// The parts of a key.
#[derive(Debug, Default, PartialEq)]
pub struct Key<'a> {
    pub agent: Option<&'a str>,
    /// What follows the agent.
    pub rest: &'a str,
    pub kind: SessionKind,
    /// The chat service, such as `telegram`.
    pub channel: Option<&'a str>,
    /// The id of the person or the group.
    pub peer: Option<&'a str>,
    /// The id of the forum topic or the thread.
    pub topic: Option<&'a str>,
}

/// Any text is a key: one of an unknown form has the kind `Other`.
pub fn parse(text: &str) -> Key<'_> {
    let mut key = Key {
        rest: text,
        ..Key::default()
    };
    if let Some(named) = text.strip_prefix("agent:")
        && let Some((agent, rest)) = named.split_once(':')
    {
        key.agent = Some(agent);
        key.rest = rest;
    }
    let mut base = key.rest;
    if let Some((chat, topic)) = base
        .split_once(":topic:")
        .or_else(|| base.split_once(":thread:"))
    {
        base = chat;
        key.topic = topic.rsplit(':').next();
    }
    let first = base.split(':').next().unwrap_or_default();
    if key.rest == "heartbeat" || key.rest.ends_with(":heartbeat") {
        key.kind = SessionKind::Heartbeat;
        return key;
    }
    let kind = match first {
        "main" | "global" if base == first => SessionKind::Main,
        "cron" => SessionKind::Cron,
        "hook" => SessionKind::Hook,
        "subagent" | "acp" => SessionKind::Subagent,
        _ if first == "node" || first.starts_with("node-") => SessionKind::Node,
        _ => return with_chat(key, base),
    };
    Key { kind, ..key }
}

/// Adds the kind, channel and peer, if `base` is like `telegram:group:-100` or `direct:1001`.
fn with_chat<'a>(key: Key<'a>, base: &'a str) -> Key<'a> {
    let mut channel = None;
    let mut rest = base;
    for _ in 0..WORDS_UP_TO_CHAT_KIND {
        let Some((word, after)) = rest.split_once(':') else {
            break;
        };
        let kind = match word {
            "direct" | "dm" => SessionKind::Direct,
            "group" | "channel" | "room" => SessionKind::Group,
            _ => {
                channel = channel.or(Some(word));
                rest = after;
                continue;
            }
        };
        // A peer may hold colons, so it is all that follows the word for its kind.
        return Key {
            kind,
            channel,
            peer: Some(after),
            ..key
        };
    }
    key
}

/// The key of the job, when this is the key of one of its runs. Any other key stays as it is.
pub fn job_key(key: &str) -> &str {
    // Every event's key comes here, and this test is much quicker than the split.
    if !key.contains("cron:") {
        return key;
    }
    match key.split_once(":run:") {
        Some((job, _)) if job.contains("cron:") => job,
        _ => key,
    }
}

/// The key of the job's run that has this transcript.
pub fn run_key(job: &str, transcript: &str) -> String {
    format!("{job}:run:{transcript}")
}

/// Whether this is the key of a job's run, and not of the one that has this transcript.
pub fn is_other_run(key: &str, transcript: &str) -> bool {
    let job = job_key(key);
    job != key && key != run_key(job, transcript)
}

/// OpenClaw's own bookkeeping sessions, which it shows to nobody.
pub fn is_internal(key: &str) -> bool {
    parse(key).rest.starts_with("internal-session-effects:")
}

#[cfg(test)]
mod tests {
    use super::*;
    use SessionKind::*;

    #[test]
    fn keys_give_kind_channel_and_peer() {
        for (key, kind, channel, peer) in [
            ("agent:main:main", Main, None, None),
            ("agent:a:direct:1001", Direct, None, Some("1001")),
            (
                "agent:a:telegram:work:direct:1001:thread:1001:7",
                Direct,
                Some("telegram"),
                Some("1001"),
            ),
            (
                "agent:a:matrix:room:!x:example.org",
                Group,
                Some("matrix"),
                Some("!x:example.org"),
            ),
            (
                "agent:a:telegram:group:-100:topic:42",
                Group,
                Some("telegram"),
                Some("-100"),
            ),
            ("agent:a:cron:job:run:1", Cron, None, None),
            ("agent:a:main:heartbeat", Heartbeat, None, None),
            ("agent:a:node-pi", Node, None, None),
            ("agent:a:group", Other, None, None),
        ] {
            let parsed = parse(key);
            assert_eq!(
                (parsed.kind, parsed.channel, parsed.peer),
                (kind, channel, peer),
                "{key}"
            );
        }
    }
}
