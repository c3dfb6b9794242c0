//! OpenClaw at random: appends, and every way in which it rewrites what it has stored.

use std::path::Path;

use crate::support::*;

struct Transcript {
    id: String,
    entries: Vec<Value>,
}

pub struct Writer {
    store: Store,
    random: fastrand::Rng,
    /// The current transcript of each key.
    current: Vec<Transcript>,
    opened: usize,
    /// Every text, by its key.
    pub said: Vec<Vec<String>>,
}

impl Writer {
    pub fn new(dir: &Path, mut random: fastrand::Rng) -> Writer {
        let store = Store::at(dir.join("openclaw/agents/main"), ERAS[random.usize(..2)]);
        let mut writer = Writer { store, random, current: Vec::new(), opened: 0, said: vec![Vec::new(); 2] };
        for key in 0..2 {
            let opened = writer.open(key);
            writer.current.push(opened);
        }
        writer
    }

    fn open(&mut self, key: usize) -> Transcript {
        let id = format!("s{}", self.opened);
        self.opened += 1;
        self.store.open(&format!("agent:main:k{key}"), &id, &[]);
        Transcript { id, entries: Vec::new() }
    }

    pub fn key_of(&self, text: &str) -> usize {
        text[1..].split('.').next().unwrap().parse().unwrap()
    }

    pub fn act(&mut self) {
        let (key, choice) = (self.random.usize(..2), self.random.u8(..16));
        let Transcript { id, entries } = &mut self.current[key];
        let mut say = || {
            let text = format!("#{key}.{} {}", self.said[key].len(), "x".repeat([1, 1, 1500][self.random.usize(..3)]));
            self.said[key].push(text.clone());
            text
        };
        let new = match choice {
            0..6 => vec![user(&say())],
            6..9 => vec![
                message(
                    json!({ "role": "assistant", "content": [{ "type": "thinking", "thinking": say() }, { "type": "text", "text": say() }] }),
                ),
                user(&say()),
            ],
            9 | 10 => entries[self.random.usize(..=entries.len())..]
                .iter()
                .filter(|entry| entry["message"].is_object())
                .map(copy)
                .collect(),
            // What a rewrite removes before anybody has read it is gone, so these remove only bookkeeping.
            11 => vec![entry("custom", json!({})); 1],
            12 | 13 => {
                entries.retain(|entry| entry["type"] != "custom");
                return self.store.replace(id, entries);
            }
            14 => {
                self.store.archive(id, ["deleted", "reset"][self.random.usize(..2)]);
                self.current[key] = self.open(key);
                return;
            }
            _ if self.store.db.is_none() => return self.store.upgrade(),
            _ => return,
        };
        self.store.append(id, &new);
        entries.extend(new);
    }
}
