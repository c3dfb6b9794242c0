//! OpenClaw at random: appends, and every way in which it rewrites what it has stored.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::*;

/// How many session keys are written to.
pub const KEYS: usize = 2;

/// The key under which a text was said. A text is `#KEY.NUMBER` and some padding.
pub fn key_of(text: &str) -> usize {
    text[1..].split('.').next().unwrap().parse().unwrap()
}

struct Transcript {
    id: String,
    entries: Vec<Value>,
}

pub struct Writer {
    store: Store,
    random: fastrand::Rng,
    /// The current transcript of each key.
    current: Vec<Transcript>,
    /// How many transcripts there have been.
    opened: usize,
    /// OpenClaw's state directory.
    pub root: PathBuf,
    /// Every text, by its key.
    pub said: Vec<Vec<String>>,
}

impl Writer {
    pub fn new(dir: &Path, mut random: fastrand::Rng) -> Writer {
        let root = dir.join("openclaw0");
        let store = Store::at(root.join("agents/main"), random.choice(ERAS).unwrap());
        let mut writer = Writer {
            store,
            random,
            current: Vec::new(),
            opened: 0,
            root,
            said: vec![Vec::new(); KEYS],
        };
        for key in 0..KEYS {
            let opened = writer.open(key);
            writer.current.push(opened);
        }
        writer
    }

    fn open(&mut self, key: usize) -> Transcript {
        let id = format!("00000000-0000-4000-8000-{:012}", self.opened);
        self.opened += 1;
        self.store.open(&format!("agent:main:k{key}"), &id, &[]);
        Transcript {
            id,
            entries: Vec::new(),
        }
    }

    /// Moves the state directory, perhaps to where it has been before, and perhaps leaves a link behind.
    pub fn move_store(&mut self) {
        let target = self
            .root
            .with_file_name(format!("openclaw{}", self.random.u8(..3)));
        if target == self.root {
            return;
        }
        let had_database = self.store.db.take().is_some();
        if target.is_symlink() {
            fs::remove_file(&target).unwrap();
        }
        fs::rename(&self.root, &target).unwrap();
        if self.random.bool() {
            std::os::unix::fs::symlink(&target, &self.root).unwrap();
        }
        self.store.dir = target.join("agents/main");
        self.root = target;
        if had_database {
            let db = rusqlite::Connection::open(self.store.dir.join("agent/openclaw-agent.sqlite"))
                .unwrap();
            db.execute_batch("PRAGMA synchronous = OFF").unwrap();
            self.store.db = Some(db);
        }
    }

    /// Does one thing that OpenClaw does, to one of the keys.
    pub fn act(&mut self) {
        let key = self.random.usize(..KEYS);
        match self.random.u8(..16) {
            0 => self.say_with_clock_a_day_ahead(key),
            1..6 => {
                let entry = user(&self.new_text(key));
                self.append(key, vec![entry]);
            }
            6..9 => self.reply_in_two_parts(key),
            9 | 10 => self.copy_last_messages(key),
            11 => self.append(key, vec![entry("custom", json!({}))]),
            12 | 13 => self.rewrite(key),
            14 => self.reset(key),
            _ if self.store.db.is_none() => self.store.upgrade(),
            _ => {}
        }
    }

    /// One text in three is long, so that messages fill up.
    fn new_text(&mut self, key: usize) -> String {
        let padding = "x".repeat(self.random.choice([1, 1, 1500]).unwrap());
        let text = format!("#{key}.{} {padding}", self.said[key].len());
        self.said[key].push(text.clone());
        text
    }

    fn append(&mut self, key: usize, entries: Vec<Value>) {
        let transcript = &mut self.current[key];
        self.store.append(&transcript.id, &entries);
        transcript.entries.extend(entries);
    }

    fn say_with_clock_a_day_ahead(&mut self, key: usize) {
        let entry = aged(-24 * 60, user(&self.new_text(key)));
        self.append(key, vec![entry]);
    }

    fn reply_in_two_parts(&mut self, key: usize) {
        let thinking = json!({ "type": "thinking", "thinking": self.new_text(key) });
        let text = json!({ "type": "text", "text": self.new_text(key) });
        let reply = message(json!({ "role": "assistant", "content": [thinking, text] }));
        let answer = user(&self.new_text(key));
        self.append(key, vec![reply, answer]);
    }

    /// OpenClaw appends copies of messages that it has stored already. They are not news.
    fn copy_last_messages(&mut self, key: usize) {
        let entries = &self.current[key].entries;
        let first = self.random.usize(..=entries.len());
        let copies = entries[first..]
            .iter()
            .filter(|entry| entry["message"].is_object())
            .map(copy)
            .collect();
        self.append(key, copies);
    }

    /// What a rewrite removes before anybody has read it is gone, so this removes only bookkeeping.
    fn rewrite(&mut self, key: usize) {
        let transcript = &mut self.current[key];
        transcript.entries.retain(|entry| entry["type"] != "custom");
        self.store.replace(&transcript.id, &transcript.entries);
    }

    fn reset(&mut self, key: usize) {
        let reason = self.random.choice(["deleted", "reset"]).unwrap();
        self.store.archive(&self.current[key].id, reason);
        self.current[key] = self.open(key);
    }
}
