//! The stand-in gateway's sessions, runs and approvals, which behave as each real release's do.

use oc::sys::time::Time;
use serde_json::{Value, json};

use super::gateway::Answer;
use super::transcript::{self, Transcript};
use super::with;

/// What started a run, which decides how it can be stopped.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    Web,
    Telegram,
    Job,
    Subagent,
}

struct Session {
    row: Value,
    run: Option<Origin>,
    transcript: Transcript,
}

#[derive(Default)]
pub struct Agents {
    /// It behaves as 2026.7 does.
    is_old: bool,
    sessions: Vec<Session>,
    open_approvals: Vec<Value>,
    /// The id and the status of each approval that has ended.
    ended_approvals: Vec<Value>,
    /// The names and payloads of the events that are yet to be sent.
    pub(super) events: Vec<(String, Value)>,
    /// The most messages in an answer. It stands for the real limit of 8 MiB.
    pub most_messages: Option<usize>,
    /// Methods that it refuses, as a release without them would.
    pub unknown_methods: Vec<&'static str>,
}

fn refusal(message: &str) -> Answer {
    Err(json!({ "code": "INVALID_REQUEST", "message": message }))
}

fn family(approval: &Value) -> &'static str {
    if approval["id"].as_str().unwrap().starts_with("plugin:") {
        "plugin"
    } else {
        "exec"
    }
}

impl Agents {
    pub(super) fn new(release: &str) -> Agents {
        Agents {
            is_old: release.starts_with("2026.7"),
            ..Agents::default()
        }
    }

    /// Adds an idle session, in place of any with its key.
    pub fn add(&mut self, key: &str, id: &str) {
        self.sessions.retain(|session| session.row["key"] != key);
        self.sessions.push(Session {
            row: json!({ "key": key, "sessionId": id }),
            run: None,
            transcript: Transcript::default(),
        });
    }

    fn session(&mut self, key: &Value) -> Option<&mut Session> {
        self.sessions
            .iter_mut()
            .find(|session| session.row["key"] == *key)
    }

    /// Adds entries to a session, with the events that a real gateway sends of them.
    pub fn append(&mut self, key: &str, entries: &[Value]) {
        let session = self.session(&key.into()).unwrap();
        session.transcript.entries.extend_from_slice(entries);
        let id = session.row["sessionId"].clone();
        let named_key = match session.run {
            Some(Origin::Job) => format!("{key}:run:{}", id.as_str().unwrap()),
            _ => key.to_owned(),
        };
        // A row does not change during a run.
        let is_idle = session.run.is_none();
        if is_idle && let Some(last) = entries.last() {
            let time: Time = serde_json::from_value(last["timestamp"].clone()).unwrap();
            session.row["updatedAt"] = time.0.into();
        }
        for message in entries.iter().filter_map(transcript::as_announced) {
            let payload = json!({ "sessionKey": named_key, "sessionId": id, "message": message });
            self.events.push(("session.message".to_owned(), payload));
        }
        if is_idle {
            self.announce_change(key);
        }
    }

    /// Replaces a session's entries, as a trim or a branch rewrite does.
    pub fn rewrite(&mut self, key: &str, entries: &[Value]) {
        self.session(&key.into()).unwrap().transcript = Transcript::default();
        self.append(key, entries);
    }

    pub fn delete(&mut self, key: &str) {
        self.sessions.retain(|session| session.row["key"] != key);
        self.announce_change(key);
    }

    /// Sets fields of a session's row.
    pub fn describe(&mut self, key: &str, fields: Value) {
        let row = &mut self.session(&key.into()).unwrap().row;
        *row = with(row.take(), fields);
    }

    pub fn finish_run(&mut self, key: &str) {
        self.end_run(&key.into());
        self.describe(key, json!({ "updatedAt": Time::now().0 }));
        self.announce_change(key);
    }

    fn announce_change(&mut self, key: &str) {
        let payload = json!({ "sessionKey": key });
        self.events.push(("sessions.changed".to_owned(), payload));
    }

    /// Starts a run in a session that has been added.
    pub fn start_run(&mut self, key: &str, origin: Origin) {
        let session = self.session(&key.into()).unwrap();
        session.run = Some(origin);
        session.row["startedAt"] = Time::now().0.into();
    }

    pub fn start_subagent(&mut self, parent: &str, key: &str) {
        self.add(key, key);
        self.start_run(key, Origin::Subagent);
        self.session(&key.into()).unwrap().row["spawnedBy"] = parent.into();
        self.session(&parent.into()).unwrap().row["childSessions"] = json!([key]);
    }

    /// The keys of the sessions that are at work.
    pub fn running(&self) -> Vec<&str> {
        let running = self.sessions.iter().filter(|session| session.run.is_some());
        running
            .map(|session| session.row["key"].as_str().unwrap())
            .collect()
    }

    /// Opens a request for approval, of a plugin if its id says so. `fields` go over the usual ones.
    pub fn request_approval(&mut self, id: &str, fields: Value) {
        let now = Time::now().0;
        let usual =
            json!({ "id": id, "request": {}, "createdAtMs": now, "expiresAtMs": now + 1_800_000 });
        let approval = with(usual, fields);
        let topic = format!("{}.approval.requested", family(&approval));
        self.events.push((topic, approval.clone()));
        self.open_approvals.push(approval);
    }

    /// Answers a request. With nobody's name, it expires.
    pub fn end_approval(&mut self, id: &str, decision: &str, by: Option<&str>) {
        let index = self.open_approvals.iter().position(|open| open["id"] == id);
        let approval = self.open_approvals.remove(index.unwrap());
        let (status, ts) = match (by, decision) {
            (None, _) => ("expired", approval["expiresAtMs"].clone()),
            (_, "deny") => ("denied", Time::now().0.into()),
            _ => ("allowed", Time::now().0.into()),
        };
        self.ended_approvals
            .push(json!({ "id": id, "status": status }));
        if by.is_some() || !self.is_old {
            let topic = format!("{}.approval.resolved", family(&approval));
            let payload = json!({ "id": id, "decision": decision, "resolvedBy": by, "ts": ts });
            self.events.push((topic, payload));
        }
    }

    /// `None` for a method that is not one of these.
    pub(super) fn answer(&mut self, method: &str, params: &Value) -> Option<Answer> {
        let newer_params = ["activeOnly", "clearQueued", "expectedSessionId"];
        if self.is_old
            && let Some(name) = newer_params.iter().find(|name| !params[name].is_null())
        {
            return Some(refusal(&format!("at root: unexpected property '{name}'")));
        }
        if self.unknown_methods.contains(&method) {
            return None;
        }
        Some(match method {
            "agents.list" => Ok(json!({ "defaultId": "main", "agents": [{ "id": "main" }] })),
            "sessions.subscribe" => Ok(json!({ "subscribed": true })),
            "sessions.list" => Ok(self.list(params)),
            "sessions.abort" => Ok(self.abort(&params["key"])),
            "sessions.steer" => Ok(self.end_run(&params["key"])),
            "sessions.send" => self.send(params),
            "sessions.get" => Ok(self.messages(&params["key"], params)),
            "chat.history" => Ok(self.messages(&params["sessionKey"], params)),
            "sessions.create" => self.create(params),
            "tasks.list" => Ok(self.tasks()),
            "tasks.cancel" => Ok(self.cancel(&params["taskId"])),
            "exec.approval.list" => Ok(self.approvals_of("exec")),
            "plugin.approval.list" => Ok(self.approvals_of("plugin")),
            "exec.approval.resolve" | "plugin.approval.resolve" => {
                let text = |name: &str| params[name].as_str().unwrap();
                self.end_approval(text("id"), text("decision"), Some("cli"));
                Ok(json!({ "ok": true }))
            }
            "approval.get" if !self.is_old => {
                let mut ended = self.ended_approvals.iter();
                Ok(json!({ "approval": ended.find(|ended| ended["id"] == params["id"])? }))
            }
            _ => return None,
        })
    }

    fn list(&self, params: &Value) -> Value {
        let mut rows = Vec::new();
        for session in &self.sessions {
            let mut row = session.row.clone();
            row["hasActiveRun"] = session.run.is_some().into();
            if self.is_old && session.run == Some(Origin::Job) {
                row = json!({ "key": row["key"], "hasActiveRun": false });
            }
            let search = params["search"].as_str().unwrap_or_default().to_lowercase();
            let names = format!("{} {}", row["key"], row["sessionId"]);
            let agrees = |field: &str| params[field].is_null() || params[field] == row[field];
            let is_on_shelf = row["archivedAt"].is_null() != (params["archived"] == true);
            if names.contains(&search) && agrees("spawnedBy") && agrees("label") && is_on_shelf {
                rows.push(row);
            }
        }
        rows.sort_by_key(|row| std::cmp::Reverse(row["updatedAt"].as_i64()));
        let number = |name: &str, usual| params[name].as_u64().map_or(usual, |n| n as usize);
        let (offset, limit) = (number("offset", 0), number("limit", 100));
        let page: Vec<_> = rows.iter().skip(offset).take(limit).collect();
        json!({ "sessions": page, "hasMore": offset + limit < rows.len(), "ts": Time::now().0 + 1 })
    }

    /// An unknown key has no messages. Nor has a job in 2026.7, while it runs.
    fn messages(&mut self, key: &Value, params: &Value) -> Value {
        let is_old = self.is_old;
        let asked = params["limit"].as_u64().unwrap_or(200) as usize;
        let limit = asked.min(self.most_messages.unwrap_or(usize::MAX));
        let job_key = key.as_str().unwrap().split(":run:").next();
        let mut messages = match self.session(&job_key.into()) {
            Some(session) if is_old && session.run == Some(Origin::Job) => Vec::new(),
            Some(session) if params["messageId"].is_null() => session.transcript.last(limit),
            Some(session) => session.transcript.around(&params["messageId"]),
            None => Vec::new(),
        };
        if is_old {
            messages = messages.into_iter().map(transcript::cut_if_long).collect();
        }
        json!({ "messages": messages })
    }

    /// A task's id is its session's key.
    fn tasks(&self) -> Value {
        let task = |session: &Session| {
            let runtime = match session.run? {
                Origin::Job => "cron",
                Origin::Subagent => "subagent",
                Origin::Web | Origin::Telegram => return None,
            };
            let row = &session.row;
            Some(json!({
                "id": row["key"],
                "runtime": runtime,
                "sourceId": row["key"].as_str()?.rsplit(':').next(),
                "sessionKey": row["spawnedBy"],
                "childSessionKey": if runtime == "cron" { &Value::Null } else { &row["key"] },
                "startedAt": row["startedAt"],
            }))
        };
        json!({ "tasks": Vec::from_iter(self.sessions.iter().filter_map(task)) })
    }

    fn abort(&mut self, key: &Value) -> Value {
        let is_old = self.is_old;
        if !is_old {
            let children = self
                .session(key)
                .map(|session| session.row["childSessions"].clone());
            for child in children.iter().filter_map(Value::as_array).flatten() {
                self.abort(child);
            }
        }
        match self.session(key).and_then(|session| session.run) {
            None => json!({ "ok": true, "status": "no-active-run" }),
            Some(Origin::Telegram | Origin::Job) if is_old => {
                json!({ "ok": true, "status": "no-active-run" })
            }
            Some(_) => with(self.end_run(key), json!({ "status": "aborted" })),
        }
    }

    /// The parent of a subagent is woken to be told.
    fn cancel(&mut self, key: &Value) -> Value {
        let parent = self.session(key).unwrap().row["spawnedBy"].clone();
        if let Some(parent) = self.session(&parent) {
            parent.run.get_or_insert(Origin::Telegram);
        }
        self.end_run(key)
    }

    fn end_run(&mut self, key: &Value) -> Value {
        let run = self.session(key).and_then(|session| session.run.take());
        json!({ "ok": true, "cancelled": run.is_some() })
    }

    fn send(&mut self, params: &Value) -> Answer {
        let Some(session) = self.session(&params["key"]) else {
            return refusal("session not found");
        };
        let key = params["idempotencyKey"].as_str().unwrap();
        let message =
            json!({ "content": params["message"], "idempotencyKey": format!("{key}:user") });
        session.transcript.entries.push(super::message(message));
        Ok(json!({ "runId": key, "status": "started" }))
    }

    fn create(&mut self, params: &Value) -> Answer {
        if !params["idempotencyKey"].is_null() {
            return refusal("unexpected property 'idempotencyKey'");
        }
        let agent = params["agentId"].as_str().unwrap();
        let key = format!("agent:{agent}:dashboard:{}", self.sessions.len());
        self.add(&key, &key);
        self.sessions.last_mut().unwrap().row["label"] = params["label"].clone();
        Ok(json!({ "ok": true, "key": key, "runStarted": true }))
    }

    fn approvals_of(&self, wanted: &str) -> Value {
        let open = self.open_approvals.iter();
        open.filter(|approval| family(approval) == wanted)
            .cloned()
            .collect()
    }
}
