//! OpenClaw at random: appends, and every way in which it rewrites what it has stored.

use std::fs;
use std::path::{Path, PathBuf};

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
    /// OpenClaw's state directory.
    pub root: PathBuf,
    /// Every text, by its key.
    pub said: Vec<Vec<String>>,
}

impl Writer {
    pub fn new(dir: &Path, mut random: fastrand::Rng) -> Writer {
        let root = dir.join("openclaw0");
        let store = Store::at(root.join("agents/main"), ERAS[random.usize(..2)]);
        let mut writer = Writer {
            store,
            random,
            current: Vec::new(),
            opened: 0,
            root,
            said: vec![Vec::new(); 2],
        };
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

    pub fn key_of(&self, text: &str) -> usize {
        text[1..].split('.').next().unwrap().parse().unwrap()
    }

    pub fn act(&mut self) {
        let (key, choice) = (self.random.usize(..2), self.random.u8(..16));
        let Transcript { id, entries } = &mut self.current[key];
        let mut say = || {
            let text = format!(
                "#{key}.{} {}",
                self.said[key].len(),
                "x".repeat([1, 1, 1500][self.random.usize(..3)])
            );
            self.said[key].push(text.clone());
            text
        };
        let new = match choice {
            // OpenClaw's clock is a day ahead for a moment.
            0 => vec![aged(-24 * 60, user(&say()))],
            1..6 => vec![user(&say())],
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
                self.store
                    .archive(id, ["deleted", "reset"][self.random.usize(..2)]);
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
