//! Session keys, such as `agent:main:telegram:group:-1002000000001:topic:42`.

use super::SessionKind;

#[derive(Debug, Default, PartialEq)]
pub struct Key<'a> {
    pub agent: Option<&'a str>,
    /// What follows the agent.
    pub rest: &'a str,
    pub kind: SessionKind,
    pub channel: Option<&'a str>,
    pub peer: Option<&'a str>,
    pub topic: Option<&'a str>,
}

pub fn parse(key: &str) -> Key<'_> {
    let (agent, rest) = match key
        .strip_prefix("agent:")
        .and_then(|rest| rest.split_once(':'))
    {
        Some((agent, rest)) => (Some(agent), rest),
        None => (None, key),
    };
    let (base, topic) = match rest
        .split_once(":topic:")
        .or_else(|| rest.split_once(":thread:"))
    {
        Some((base, topic)) => (base, topic.rsplit(':').next()),
        None => (rest, None),
    };
    let first = base.split(':').next().unwrap_or_default();
    let mut key = Key {
        agent,
        rest,
        topic,
        ..Key::default()
    };
    key.kind = match first {
        _ if rest == "heartbeat" || rest.ends_with(":heartbeat") => SessionKind::Heartbeat,
        "main" | "global" if base == first => SessionKind::Main,
        "cron" => SessionKind::Cron,
        "hook" => SessionKind::Hook,
        "subagent" | "acp" => SessionKind::Subagent,
        _ if first == "node" || first.starts_with("node-") => SessionKind::Node,
        // A peer may hold colons, so it is all that follows the word for its kind.
        _ => {
            let mut at = 0;
            let found = base.split(':').take(3).find_map(|word| {
                at += word.len() + 1;
                match word {
                    "direct" | "dm" => Some((SessionKind::Direct, base.get(at..)?, word)),
                    "group" | "channel" | "room" => {
                        Some((SessionKind::Group, base.get(at..)?, word))
                    }
                    _ => None,
                }
            });
            let Some((kind, peer, word)) = found else {
                return key;
            };
            (key.peer, key.channel) = (Some(peer), (word != first).then_some(first));
            kind
        }
    };
    key
}

/// The key of the job, when this is the key of one of its runs.
pub fn job_key(key: &str) -> &str {
    key.split_once(":run:")
        .filter(|(job, _)| job.contains("cron:"))
        .map_or(key, |(job, _)| job)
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
