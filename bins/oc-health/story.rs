//! For the unit tests: a watcher that is told what happens, at times of the test's choosing.

use std::time::Duration;

use oc::config::policy::Policy;
use oc::sys::time::Time;
use oc::text::mask::Masker;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::remedy::Remedies;
use crate::rules::Outlook;
use crate::watcher::Watcher;

pub const NOON: Time = Time(1_782_907_200_000);
pub const SECOND: Duration = Duration::from_secs(1);
pub const MAIN: &str = "agent:main:main";

pub struct Story {
    pub watcher: Watcher,
    pub outlook: Outlook,
    /// The session that the next records are about.
    pub session: Value,
}

impl Story {
    pub fn new() -> Story {
        Story::with_policy("")
    }

    /// `settings` are the lines of one `[[health]]` table.
    pub fn with_policy(settings: &str) -> Story {
        let policy = Policy::parse(&format!("[[health]]\n{settings}")).unwrap();
        let masker = Masker::new(&[], &[]).unwrap();
        Story {
            watcher: Watcher::new(policy, masker, Remedies::ShellCommands, NOON),
            outlook: Outlook::MoreMayCome,
            session: json!({ "id": "s", "key": MAIN }),
        }
    }

    fn record<T: DeserializeOwned>(&self, kind: &str, mut fields: Value) -> T {
        fields["type"] = json!(kind);
        if fields.get("session").is_none() {
            fields["session"] = self.session.clone();
        }
        serde_json::from_str(&fields.to_string()).unwrap()
    }

    pub fn event(&mut self, at: Time, kind: &str, text: &str) {
        self.event_with(at, json!({ "kind": kind, "text": text }));
    }

    pub fn event_with(&mut self, at: Time, mut fields: Value) {
        fields["ts"] = json!(at);
        let event = self.record("event", fields);
        self.watcher.note_event(&event, at);
    }

    pub fn session_record(&mut self, at: Time, mut fields: Value) {
        if fields["updated"].is_null() {
            fields["updated"] = json!(at);
        }
        let session = self.record("session", fields);
        self.watcher.note_session(&session, at);
    }

    pub fn approval(&mut self, at: Time, mut fields: Value) {
        fields["id"] = json!("a1");
        let approval = self.record("approval", fields);
        self.watcher.note_approval(&approval, at);
    }

    /// What `oc-pulse` says of the job with the id 1.
    pub fn job_alert(&mut self, at: Time, level: &str) {
        let session = json!({ "key": "agent:main:cron:1" });
        let alert = json!({ "type": "alert", "rule": "cron", "level": level, "text": "", "session": session });
        self.watcher
            .note_alert(&serde_json::from_value(alert).unwrap(), at);
    }

    pub fn run_ends(&mut self, at: Time, status: &str) {
        self.session_record(at, json!({ "status": status, "ended": at }));
    }

    /// Asserts the alerts of a tick at `now`, such as `stall warning`, and returns their texts.
    #[track_caller]
    pub fn raises(&mut self, now: Time, expected: &[&str]) -> String {
        self.watcher.tick(now, self.outlook);
        let changes = self.watcher.take_changes();
        let mut names = Vec::new();
        let mut texts = Vec::new();
        for alert in changes.into_iter().filter_map(|change| change.alert) {
            names.push(format!("{} {}", alert.rule, alert.level.name()));
            texts.push(alert.text);
        }
        assert_eq!(names, expected);
        texts.join("\n")
    }
}
