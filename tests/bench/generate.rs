//! Seeded stores in the shapes that real ones have: most of the bytes are tools' output.

use oc::sys::time::{DAY, HOUR};

use crate::support::*;

const WORDS: [&str; 32] = [
    "the",
    "build",
    "is",
    "a",
    "of",
    "to",
    "and",
    "release",
    "test",
    "failed",
    "in",
    "parser",
    "with",
    "we",
    "should",
    "check",
    "config",
    "before",
    "deploy",
    "it",
    "returns",
    "error",
    "value",
    "for",
    "src/main.rs",
    "request",
    "—",
    "version",
    "42",
    "\"status\":",
    "部署",
    "ready",
];

struct Generator {
    random: fastrand::Rng,
}

impl Generator {
    /// Text of about so many bytes, with so many words a line on average.
    fn words(&mut self, bytes: std::ops::Range<usize>, per_line: usize) -> String {
        let size = self.random.usize(bytes);
        let mut text = String::new();
        while text.len() < size {
            text.push_str(WORDS[self.random.usize(..WORDS.len())]);
            let ends_line = self.random.usize(..per_line) == 0;
            text.push(if ends_line { '\n' } else { ' ' });
        }
        text
    }

    fn assistant(&mut self, content: Value, stop: &str) -> Value {
        let input = self.random.u64(500..4000);
        let cached = self.random.u64(9000..90_000);
        let cost = json!({ "input": input as f64 * 3e-6, "output": 0.003, "cacheRead": cached as f64 * 3e-7, "cacheWrite": 0, "total": 0.0312 });
        let usage = json!({ "input": input, "output": 200, "cacheRead": cached, "cacheWrite": 0, "totalTokens": input + cached + 200, "cost": cost });
        let about = json!({ "api": "anthropic-messages", "provider": "anthropic", "model": "claude-sonnet-4-6", "usage": usage, "stopReason": stop });
        message(with(
            json!({ "role": "assistant", "content": content, "responseId": format!("msg_{:x}", self.random.u128(..)) }),
            about,
        ))
    }

    /// A prompt, up to four tool calls, and a reply in Markdown: about 13 KB.
    fn turn(&mut self) -> Vec<Value> {
        let mut entries = vec![user(&self.words(20..300, 99))];
        for _ in 0..self.random.u8(..5) {
            let id = format!("toolu_{:x}", self.random.u64(..));
            let exec = self.random.bool();
            let (tool, arguments) = if exec {
                ("exec", json!({ "command": self.words(20..120, 99) }))
            } else {
                ("read", json!({ "path": "src/main.rs" }))
            };
            let call =
                json!({ "type": "toolCall", "id": id, "name": tool, "arguments": arguments });
            let thinking = json!({ "type": "thinking", "thinking": self.words(50..500, 40) });
            entries.push(self.assistant(json!([thinking, call]), "toolUse"));
            let most = [300, 1000, 4000, 16_000][self.random.usize(..4)];
            let text = self.words(50..most, 9);
            let details = if exec {
                json!({ "status": "completed", "exitCode": 0, "aggregated": text })
            } else {
                json!({})
            };
            let content = json!([{ "type": "text", "text": text }]);
            entries.push(message(json!({ "role": "toolResult", "toolCallId": id, "toolName": tool, "content": content, "details": details, "isError": false })));
        }
        let text = format!(
            "{}\n\n- **Done**: {}\n- `cargo test` {}",
            self.words(30..600, 99),
            self.words(20..200, 99),
            self.words(20..200, 99)
        );
        entries.push(self.assistant(json!([{ "type": "text", "text": text }]), "stop"));
        entries
    }
}

pub fn key(session: usize) -> String {
    format!("agent:main:telegram:direct:{session}")
}

/// So many sessions, with so many bytes of entries among them and 10 KB of index each.
pub fn store(world: &World, era: Era, sessions: usize, bytes: usize) -> Store {
    in_the_past(HOUR, || write_store(world, era, sessions, bytes))
}

fn write_store(world: &World, era: Era, sessions: usize, bytes: usize) -> Store {
    let mut store = Store::new(world, era);
    let mut generator = Generator {
        random: fastrand::Rng::with_seed(1),
    };
    let mut written = 0;
    for session in 0..sessions {
        let tools: Vec<_> = (0..40)
            .map(|tool| json!({ "name": format!("tool_{tool}"), "summaryChars": 120, "schemaChars": 900 }))
            .collect();
        let bulk = json!({ "skillsSnapshot": { "prompt": generator.words(4500..4501, 12) }, "systemPromptReport": { "tools": tools } });
        let id = format!("s{session}");
        store.index_quietly(
            &key(session),
            with(json!({ "sessionId": id, "contextTokens": 200_000, "totalTokens": 9000, "status": "done" }), bulk),
        );
        let mut entries = vec![header(&id)];
        while written < bytes / sessions * (session + 1) || entries.len() == 1 {
            let turn = generator.turn();
            written += lines(&turn).len();
            entries.extend(turn);
            if entries.len() > 2000 {
                store.append(&id, &entries.drain(..entries.len() - 2).collect::<Vec<_>>());
            }
        }
        store.append(&id, &entries);
    }
    store.write_index();
    store
}

/// Ten sessions that are each reset daily, and write a gigabyte a year among them.
pub fn days(world: &World, era: Era, days: u32) {
    let mut store = Store::new(world, era);
    for days_ago in (0..days).rev() {
        in_the_past(DAY * days_ago + HOUR, || write_day(&mut store, days_ago));
    }
    store.write_index();
}

fn write_day(store: &mut Store, days_ago: u32) {
    const SESSIONS: usize = 10;
    const BYTES_A_TRANSCRIPT: usize = 1_000_000_000 / 365 / SESSIONS;
    // A day has the same entries in a store of any length.
    let random = fastrand::Rng::with_seed(days_ago.into());
    let mut generator = Generator { random };
    for session in 0..SESSIONS {
        let id = format!("s{session}-{days_ago}");
        let mut entries = vec![header(&id)];
        let mut written = 0;
        while written < BYTES_A_TRANSCRIPT {
            let turn = generator.turn();
            written += lines(&turn).len();
            entries.extend(turn);
        }
        let fields = json!({ "sessionId": id, "contextTokens": 200_000, "status": "done" });
        store.index_quietly(&key(session), fields);
        store.append(&id, &entries);
        // A reset leaves the rows of a database as they are.
        if days_ago > 0 && store.db.is_none() {
            store.archive(&id, "reset");
        }
    }
}
