//! Stores as OpenClaw writes them, in either era, and the entries to put in them.

use std::cell::Cell;
use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use oc::sys::time::Time;
use rusqlite::{Connection, named_params};
use serde_json::{Value, json};

use super::{PROJECT, World, lines};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Era {
    Jsonl,
    Sqlite,
}

pub const ERAS: [Era; 2] = [Era::Jsonl, Era::Sqlite];
pub const MAIN: &str = "agent:main:main";

/// OpenClaw packs a row that is this long.
const PACKED_FROM: usize = 1024;

thread_local! {
    static LAST_TICK: Cell<i64> = const { Cell::new(0) };
    /// It takes the place of the present during [`in_the_past`].
    static PAST: Cell<Option<Time>> = const { Cell::new(None) };
}

/// The present, but at least 1 ms later at each call. So a thousand quick calls end in the future.
pub fn tick() -> i64 {
    let present = PAST.get().unwrap_or_else(Time::now);
    LAST_TICK.set(present.0.max(LAST_TICK.get() + 1));
    LAST_TICK.get()
}

/// Has the ticks start this long ago while `write` runs, so that a long history ends before now.
pub fn in_the_past<T>(ago: Duration, write: impl FnOnce() -> T) -> T {
    let last_present_tick = LAST_TICK.replace(0);
    PAST.set(Some(Time::now() - ago));
    let written = write();
    PAST.set(None);
    LAST_TICK.set(last_present_tick);
    written
}

pub fn entry(kind: &str, fields: Value) -> Value {
    let at = tick();
    let bare = json!({ "type": kind, "id": format!("e{at:x}"), "timestamp": Time(at) });
    with(bare, fields)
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
    let message = with(fields, json!({ "timestamp": tick() }));
    entry("message", json!({ "message": message }))
}

pub fn user(text: &str) -> Value {
    message(json!({ "role": "user", "content": text }))
}

pub fn reply(text: &str) -> Value {
    sized(text, 1000)
}

/// A reply to a prompt of so many tokens.
pub fn sized(text: &str, tokens: u64) -> Value {
    message(json!({
        "role": "assistant",
        "content": [{ "type": "text", "text": text }],
        "model": "sonnet",
        "usage": { "input": tokens, "output": 10, "cost": { "total": 0.01 } },
        "stopReason": "stop",
    }))
}

/// A call of a tool, and its result. `result` has more fields for the result's message.
pub fn tool_use(name: &str, arguments: Value, result: Value) -> Vec<Value> {
    let id = format!("call{:x}", tick());
    let call = json!({ "type": "toolCall", "id": id, "name": name, "arguments": arguments });
    let answer =
        json!({ "role": "toolResult", "toolCallId": id, "toolName": name, "content": "ok" });
    vec![
        message(json!({ "role": "assistant", "content": [call], "stopReason": "toolUse" })),
        message(with(answer, result)),
    ]
}

/// A call of the model that ends in this error.
pub fn model_error(text: &str) -> Value {
    message(json!({ "role": "assistant", "stopReason": "error", "errorMessage": text }))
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
    entry("session", json!({ "id": id, "version": 3 }))
}

/// One run of the job `name`, which becomes the job's last. `ending` follows its prompt.
pub fn run_job(store: &mut Store, name: &str, id: &str, ending: &[Value]) {
    let job = format!("agent:main:cron:{name}");
    let fields = json!({ "sessionId": id, "label": format!("Cron: {name}") });
    let prompt = aged(1, user(&format!("[cron:{name} {name}] Do it.")));
    let run = format!("{job}:run:{id}");
    store.open(&run, id, &[&[prompt], ending].concat());
    store.index(&run, fields.clone());
    store.index(&job, fields);
}

/// One agent's store, which a test writes to as the gateway would.
pub struct Store {
    pub dir: PathBuf,
    /// `None` in the JSONL era.
    pub db: Option<Connection>,
    /// The entry of each key.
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

    pub fn database(&self) -> &Connection {
        self.db.as_ref().expect("the store has a database")
    }

    pub fn sql(&self, statements: &str) {
        self.database().execute_batch(statements).unwrap();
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
        self.index[key]["updatedAt"] = now.into();
        self.index[key] = with(self.index[key].take(), fields);
        let Some(db) = &self.db else {
            return;
        };
        let entry = &self.index[key];
        let id = entry["sessionId"].as_str();
        db.execute(
            "REPLACE INTO session_nodes VALUES (:key, :id, :entry, :now)",
            named_params! { ":key": key, ":id": id, ":entry": entry.to_string(), ":now": now },
        )
        .unwrap();
        db.execute(
            "INSERT OR IGNORE INTO session_windows VALUES (:id, :key, :now, NULL)",
            named_params! { ":id": id, ":key": key, ":now": now },
        )
        .unwrap();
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
        self.sql("SAVEPOINT append");
        let next_seq =
            "SELECT coalesce(max(seq) + 1, 0) FROM transcript_events WHERE session_id = ?";
        let first_seq: i64 = db.query_row(next_seq, [id], |row| row.get(0)).unwrap();
        for (entry, seq) in entries.iter().zip(first_seq..) {
            insert_row(db, id, seq, entry);
        }
        db.execute(
            "UPDATE session_windows SET transcript_updated_at = :now WHERE session_id = :id",
            named_params! { ":now": tick(), ":id": id },
        )
        .unwrap();
        self.sql("RELEASE append");
    }

    fn delete_where(&self, table: &str, column: &str, id: &str) {
        let delete = format!("DELETE FROM {table} WHERE {column} = ?");
        self.database().execute(&delete, [id]).unwrap();
    }

    /// Replaces a transcript: by rename, or by rows numbered from 0.
    pub fn replace(&self, id: &str, entries: &[Value]) {
        let entries = [&[header(id)], entries].concat();
        if self.db.is_none() {
            let draft = self.dir.join("draft");
            fs::write(&draft, lines(&entries)).unwrap();
            fs::rename(draft, self.file(id)).unwrap();
            return;
        }
        self.sql("BEGIN");
        self.delete_where("transcript_events", "session_id", id);
        self.delete_where("transcript_event_identities", "session_id", id);
        self.append(id, &entries);
        self.sql("COMMIT");
    }

    /// Puts a transcript away, as `reset`, `deleted` or `bak`.
    pub fn archive(&self, id: &str, reason: &str) {
        let time = Time(tick()).to_string().replace(':', "-");
        let name = format!("{id}.jsonl.{reason}.{time}");
        let Some(db) = &self.db else {
            return fs::rename(self.file(id), self.dir.join("sessions").join(name)).unwrap();
        };
        let blob = zstd::bulk::compress(lines(&rows(db, id)).as_bytes(), 1).unwrap();
        self.sql("BEGIN");
        db.execute(
            "INSERT INTO session_transcript_archives
             SELECT session_id, session_key, :blob, :name FROM session_windows WHERE session_id = :id",
            named_params! { ":blob": blob, ":name": name + ".zst", ":id": id },
        )
        .unwrap();
        self.delete_where("transcript_events", "session_id", id);
        self.delete_where("session_windows", "session_id", id);
        self.delete_where("session_nodes", "current_session_id", id);
        self.sql("COMMIT");
    }

    /// Moves to SQLite as `openclaw doctor` does: the same entries, and the files gone.
    pub fn upgrade(&mut self) {
        self.create_database();
        for (key, entry) in self.index.as_object().unwrap().clone() {
            let id = entry["sessionId"].as_str().unwrap();
            let Ok(text) = fs::read_to_string(self.file(id)) else {
                continue;
            };
            self.sql("BEGIN");
            self.index(&key, json!({}));
            self.append(id, &super::parse(&text));
            self.sql("COMMIT");
            fs::remove_file(self.file(id)).unwrap();
        }
        fs::remove_file(self.dir.join("sessions/sessions.json")).ok();
    }
}

fn insert_row(db: &Connection, session: &str, seq: i64, entry: &Value) {
    let json = entry.to_string();
    let mut text = None;
    let mut frame = None;
    if json.len() >= PACKED_FROM {
        frame = Some(zstd::bulk::compress(json.as_bytes(), 1).unwrap());
    } else {
        text = Some(json);
    }
    db.prepare_cached("INSERT INTO transcript_events (session_id, seq, event_json, event_zstd) VALUES (:session, :seq, :text, :frame)")
        .unwrap()
        .execute(named_params! { ":session": session, ":seq": seq, ":text": text, ":frame": frame })
        .unwrap();
    db.prepare_cached("REPLACE INTO transcript_event_identities VALUES (:session, :id, :seq)")
        .unwrap()
        .execute(named_params! { ":session": session, ":id": entry["id"].as_str(), ":seq": seq })
        .unwrap();
}

/// The entries of the transcripts whose id matches a glob.
pub fn rows(db: &Connection, ids: &str) -> Vec<Value> {
    let sql = "SELECT event_json, event_zstd FROM transcript_events
               WHERE session_id GLOB ? ORDER BY seq";
    let mut query = db.prepare(sql).unwrap();
    let mut rows = query.query([ids]).unwrap();
    let mut entries = Vec::new();
    while let Some(row) = rows.next().unwrap() {
        let text: Option<String> = row.get("event_json").unwrap();
        let json = match text {
            Some(text) => text.into_bytes(),
            None => {
                let frame: Vec<u8> = row.get("event_zstd").unwrap();
                zstd::decode_all(&frame[..]).unwrap()
            }
        };
        entries.push(serde_json::from_slice(&json).unwrap());
    }
    entries
}

pub const FIXTURES: [&str; 3] = ["2026.7.35", "2026.9.6", "migrated"];

/// Makes a store that real OpenClaw wrote the world's own. Returns OpenClaw's view of each session.
pub fn fixture(world: &World, name: &str) -> Vec<Value> {
    let from = Path::new(PROJECT).join("tests/fixtures").join(name);
    let to = world.path(".openclaw");
    fs::remove_dir_all(&to).ok();
    copy_fixture(&from, &to);
    super::parse(&world.read(".openclaw/oracle.ndjson"))
}

/// Copies a directory, and makes a database of each `.sql` file in it.
fn copy_fixture(from_dir: &Path, to_dir: &Path) {
    fs::create_dir_all(to_dir).unwrap();
    for file in from_dir.read_dir().unwrap().map(Result::unwrap) {
        let from = file.path();
        let to = to_dir.join(file.file_name());
        if from.is_dir() {
            copy_fixture(&from, &to);
        } else if from.extension().is_some_and(|extension| extension == "sql") {
            let dump = fs::read_to_string(from).unwrap();
            let script = format!(
                "PRAGMA foreign_keys = OFF; PRAGMA synchronous = OFF; BEGIN; {dump} COMMIT"
            );
            let db = Connection::open(to.with_extension("sqlite")).unwrap();
            db.execute_batch(&script).unwrap();
        } else {
            fs::copy(from, to).unwrap();
        }
    }
}
