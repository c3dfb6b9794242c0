//! Stores as OpenClaw writes them, in either era, and the entries to put in them.

use std::cell::Cell;
use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};

use oc::sys::time::Time;
use rusqlite::{Connection, params};
use serde_json::{Value, json};

use super::{PROJECT, World, lines};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Era {
    Jsonl,
    Sqlite,
}

pub const ERAS: [Era; 2] = [Era::Jsonl, Era::Sqlite];
pub const MAIN: &str = "agent:main:main";

/// The present, but later at each call.
pub fn tick() -> i64 {
    thread_local!(static LAST: Cell<i64> = const { Cell::new(0) });
    LAST.set(Time::now().0.max(LAST.get() + 1));
    LAST.get()
}

pub fn entry(kind: &str, fields: Value) -> Value {
    let at = tick();
    with(
        json!({ "type": kind, "id": format!("e{at:x}"), "timestamp": Time(at) }),
        fields,
    )
}

/// `value` with more fields, merged in depth.
pub fn with(mut value: Value, fields: Value) -> Value {
    for (name, field) in fields.as_object().unwrap().clone() {
        value[&name] = if field.is_object() && value[&name].is_object() {
            with(value[&name].take(), field)
        } else {
            field
        };
    }
    value
}

pub fn message(fields: Value) -> Value {
    entry(
        "message",
        json!({ "message": with(fields, json!({ "timestamp": tick() })) }),
    )
}

pub fn user(text: &str) -> Value {
    message(json!({ "role": "user", "content": text }))
}

pub fn reply(text: &str) -> Value {
    sized(text, 1000)
}

/// A reply to a prompt of so many tokens.
pub fn sized(text: &str, tokens: u64) -> Value {
    let usage = json!({ "input": tokens, "output": 10, "cost": { "total": 0.01 } });
    message(
        json!({ "role": "assistant", "content": [{ "type": "text", "text": text }], "model": "sonnet", "usage": usage, "stopReason": "stop" }),
    )
}

/// The same message under a new id, as a branch rewrite appends it.
pub fn copy(of: &Value) -> Value {
    entry("message", json!({ "message": of["message"] }))
}

/// The entry as if it had been written so many minutes ago.
pub fn aged(minutes: i64, entry: Value) -> Value {
    let at = tick() - minutes * 60_000;
    with(
        entry,
        json!({ "timestamp": Time(at), "message": { "timestamp": at } }),
    )
}

pub fn header(id: &str) -> Value {
    with(
        entry("session", json!({ "version": 3 })),
        json!({ "id": id }),
    )
}

pub struct Store {
    pub dir: PathBuf,
    pub db: Option<Connection>,
    index: Value,
}

impl Store {
    pub fn new(world: &World, era: Era) -> Store {
        Store::at(world.path(".openclaw/agents/main"), era)
    }

    pub fn at(dir: PathBuf, era: Era) -> Store {
        fs::create_dir_all(dir.join("sessions")).unwrap();
        let mut store = Store {
            dir,
            db: None,
            index: json!({}),
        };
        if era == Era::Sqlite {
            store.create_database();
        }
        store
    }

    fn create_database(&mut self) {
        fs::create_dir_all(self.dir.join("agent")).unwrap();
        let db = Connection::open(self.dir.join("agent/openclaw-agent.sqlite")).unwrap();
        db.execute_batch(concat!(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; BEGIN;",
            include_str!("schema.sql"),
            "COMMIT"
        ))
        .unwrap();
        self.db = Some(db);
    }

    pub fn file(&self, id: &str) -> PathBuf {
        self.dir.join(format!("sessions/{id}.jsonl"))
    }

    /// Starts a transcript, and makes it the key's own.
    pub fn open(&mut self, key: &str, id: &str, entries: &[Value]) {
        self.index(key, json!({ "sessionId": id, "contextTokens": 200_000 }));
        self.append(id, &[&[header(id)], entries].concat());
    }

    /// Sets fields of a key's index entry.
    pub fn index(&mut self, key: &str, fields: Value) {
        self.index_quietly(key, fields);
        self.write_index();
    }

    /// The same, but `sessions.json` waits for [`Store::write_index`].
    pub fn index_quietly(&mut self, key: &str, fields: Value) {
        let now = tick();
        self.index[key] = with(
            with(
                self.index[key]
                    .take()
                    .as_object()
                    .cloned()
                    .unwrap_or_default()
                    .into(),
                json!({ "updatedAt": now }),
            ),
            fields,
        );
        if let Some(db) = &self.db {
            let id = self.index[key]["sessionId"].as_str();
            db.execute(
                "REPLACE INTO session_nodes VALUES (?, ?, ?, ?)",
                params![key, id, self.index[key].to_string(), now],
            )
            .unwrap();
            db.execute(
                "INSERT OR IGNORE INTO session_windows VALUES (?, ?, ?, NULL)",
                params![id, key, now],
            )
            .unwrap();
        }
    }

    pub fn write_index(&self) {
        if self.db.is_none() {
            let draft = self.dir.join("sessions/sessions.json.1.tmp");
            fs::write(&draft, serde_json::to_vec_pretty(&self.index).unwrap()).unwrap();
            fs::rename(draft, self.dir.join("sessions/sessions.json")).unwrap();
        }
    }

    pub fn append_bytes(&self, id: &str, bytes: impl AsRef<[u8]>) {
        OpenOptions::new()
            .create(true)
            .append(true)
            .open(self.file(id))
            .unwrap()
            .write_all(bytes.as_ref())
            .unwrap();
    }

    pub fn append(&self, id: &str, entries: &[Value]) {
        let Some(db) = &self.db else {
            return self.append_bytes(id, lines(entries));
        };
        db.execute_batch("SAVEPOINT append").unwrap();
        let first: i64 = db
            .query_row(
                "SELECT coalesce(max(seq) + 1, 0) FROM transcript_events WHERE session_id = ?",
                [id],
                |row| row.get(0),
            )
            .unwrap();
        for (entry, seq) in entries.iter().zip(first..) {
            let text = entry.to_string();
            let packed =
                (text.len() >= 1024).then(|| zstd::bulk::compress(text.as_bytes(), 1).unwrap());
            let mut insert = db
                .prepare_cached("INSERT INTO transcript_events VALUES (?, ?, ?, ?)")
                .unwrap();
            insert
                .execute(params![id, seq, packed.is_none().then_some(text), packed])
                .unwrap();
            let mut identify = db
                .prepare_cached("REPLACE INTO transcript_event_identities VALUES (?, ?, ?)")
                .unwrap();
            identify
                .execute(params![id, entry["id"].as_str(), seq])
                .unwrap();
        }
        db.execute(
            "UPDATE session_windows SET transcript_updated_at = ? WHERE session_id = ?",
            params![tick(), id],
        )
        .unwrap();
        db.execute_batch("RELEASE append").unwrap();
    }

    /// Replaces a transcript: by rename, or by rows numbered from 0.
    pub fn replace(&self, id: &str, entries: &[Value]) {
        let entries = [&[header(id)], entries].concat();
        let Some(db) = &self.db else {
            fs::write(self.dir.join("draft"), lines(&entries)).unwrap();
            return fs::rename(self.dir.join("draft"), self.file(id)).unwrap();
        };
        db.execute_batch(&format!("BEGIN; DELETE FROM transcript_events WHERE session_id = '{id}'; DELETE FROM transcript_event_identities WHERE session_id = '{id}'")).unwrap();
        self.append(id, &entries);
        db.execute_batch("COMMIT").unwrap();
    }

    /// Puts a transcript away, as `reset` or `deleted`.
    pub fn archive(&self, id: &str, reason: &str) {
        let name = format!(
            "{id}.jsonl.{reason}.{}",
            Time(tick()).to_string().replace(':', "-")
        );
        let Some(db) = &self.db else {
            return fs::rename(self.file(id), self.dir.join("sessions").join(name)).unwrap();
        };
        let blob = zstd::bulk::compress(lines(&rows(db, id)).as_bytes(), 1).unwrap();
        db.execute_batch("BEGIN").unwrap();
        let shelve = "INSERT INTO session_transcript_archives SELECT session_id, session_key, ?, ? FROM session_windows WHERE session_id = ?";
        db.execute(shelve, params![blob, name + ".zst", id])
            .unwrap();
        for (table, column) in [
            ("transcript_events", "session_id"),
            ("session_windows", "session_id"),
            ("session_nodes", "current_session_id"),
        ] {
            db.execute(&format!("DELETE FROM {table} WHERE {column} = ?"), [id])
                .unwrap();
        }
        db.execute_batch("COMMIT").unwrap();
    }

    /// Moves to SQLite as `openclaw doctor` does: the same entries, and the files gone.
    pub fn upgrade(&mut self) {
        self.create_database();
        for (key, entry) in self.index.as_object().unwrap().clone() {
            let id = entry["sessionId"].as_str().unwrap();
            let Ok(text) = fs::read_to_string(self.file(id)) else {
                continue;
            };
            self.db.as_ref().unwrap().execute_batch("BEGIN").unwrap();
            self.index(&key, json!({}));
            self.append(id, &super::parse(&text));
            self.db.as_ref().unwrap().execute_batch("COMMIT").unwrap();
            fs::remove_file(self.file(id)).unwrap();
        }
        fs::remove_file(self.dir.join("sessions/sessions.json")).ok();
    }
}

/// The entries of the transcripts whose id matches a glob.
pub fn rows(db: &Connection, ids: &str) -> Vec<Value> {
    let read = |row: &rusqlite::Row| {
        let packed = || zstd::decode_all(&row.get::<_, Vec<u8>>(1).unwrap()[..]).unwrap();
        Ok(serde_json::from_slice(
            &row.get::<_, Option<String>>(0)?
                .map_or_else(packed, String::into_bytes),
        )
        .unwrap())
    };
    let mut query = db
        .prepare("SELECT event_json, event_zstd FROM transcript_events WHERE session_id GLOB ? ORDER BY seq")
        .unwrap();
    query
        .query_map([ids], read)
        .unwrap()
        .map(Result::unwrap)
        .collect()
}

pub const FIXTURES: [&str; 3] = ["2026.7.35", "2026.9.6", "migrated"];

/// Makes a store that real OpenClaw wrote the world's own. Returns OpenClaw's view of each session.
pub fn fixture(world: &World, name: &str) -> Vec<Value> {
    fn unpack(from: &Path, to: &Path) {
        fs::create_dir_all(to).unwrap();
        for file in from.read_dir().unwrap().map(Result::unwrap) {
            let (from, to) = (file.path(), to.join(file.file_name()));
            match from.extension() {
                _ if from.is_dir() => unpack(&from, &to),
                Some(sql) if sql == "sql" => {
                    let script = format!(
                        "PRAGMA foreign_keys = OFF; PRAGMA synchronous = OFF; BEGIN; {} COMMIT",
                        fs::read_to_string(from).unwrap()
                    );
                    Connection::open(to.with_extension("sqlite"))
                        .unwrap()
                        .execute_batch(&script)
                        .unwrap();
                }
                _ => _ = fs::copy(from, to).unwrap(),
            }
        }
    }
    fs::remove_dir_all(world.path(".openclaw")).ok();
    unpack(
        &Path::new(PROJECT).join("tests/fixtures").join(name),
        &world.path(".openclaw"),
    );
    super::parse(&world.read(".openclaw/oracle.ndjson"))
}
