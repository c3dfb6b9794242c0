//! Who is working on what, how full each context is, and what today has cost.
//!
//! The stores and the feed tell of the same things, in any order. So news of a session counts only if
//! it is newer than what is known, and each of the two adds the spend on its own side of the start.

use std::collections::HashMap;
use std::time::Duration;

use oc::openclaw::decode::status::RunStatus;
use oc::sys::time::{DAY, HOUR, Time};
use oc::text;
use oc::wire::{Approval, ApprovalState, Event, Kind, Money, Owner, Record, Session, SessionKind};

/// Past twice this many sessions, only this many of the latest are kept.
const SESSIONS_KEPT: usize = 128;
/// A gateway that is killed leaves its runs unfinished. One that has been this quiet is taken for such.
const LONGEST_QUIET_RUN: Duration = HOUR.saturating_mul(6);
/// The context of a session that has rested this long is of no concern.
const LONGEST_REST: Duration = DAY.saturating_mul(7);
/// This is far more than is shown, so that the masker sees a secret whole.
const ACTIVITY_UNITS_KEPT: usize = 1000;

#[derive(Clone, Default)]
pub struct Known {
    pub owner: Owner,
    pub percent: Option<f64>,
    /// The time of its newest event.
    pub updated: Time,
    /// When its last turn began, and when the last one ended.
    pub began: Time,
    ended: Time,
    /// The last prompt or tool call. It is not masked.
    pub activity: String,
    activity_at: Time,
    /// The approval that it waits for.
    pub approval: Option<String>,
}

/// What one day's calls of a model have used.
#[derive(Clone, Copy, Default)]
pub struct Spend {
    day: Time,
    pub tokens: u64,
    pub money: Money,
}

#[derive(Clone)]
pub struct Picture {
    start: Time,
    /// By thread.
    sessions: HashMap<String, Known>,
    spend: Spend,
}

#[derive(Clone, Copy, PartialEq)]
enum Origin {
    Stores,
    Feed,
}

impl Picture {
    pub fn new(start: Time) -> Picture {
        Picture {
            start,
            sessions: HashMap::new(),
            spend: Spend::default(),
        }
    }

    pub fn see_stored(&mut self, record: &Record) {
        self.see(record, Origin::Stores);
    }

    pub fn see_live(&mut self, record: &Record) {
        self.see(record, Origin::Feed);
    }

    /// oc-fmt warns of a malformed record.
    fn see(&mut self, record: &Record, origin: Origin) {
        let line = &record.line;
        match &*record.kind() {
            "event" => {
                if let Ok(event) = serde_json::from_str(line) {
                    self.see_event(&event, origin);
                }
            }
            "session" => {
                if let Ok(session) = serde_json::from_str(line) {
                    self.see_session(&session, origin);
                }
            }
            "approval" => {
                if let Ok(approval) = serde_json::from_str(line) {
                    self.see_approval(approval);
                }
            }
            _ => {}
        }
        if self.sessions.len() > 2 * SESSIONS_KEPT {
            self.forget_the_oldest();
        }
    }

    fn see_event(&mut self, event: &Event, origin: Origin) {
        let Some(at) = event.ts else {
            return;
        };
        let is_before_start = at < self.start;
        if is_before_start == (origin == Origin::Stores) {
            self.add_spend(event, at);
        }
        if event.session.is_none() {
            return;
        }
        let known = self.known(Owner::of_event(event));
        let ends_turn = event.ends_turn || matches!(event.kind, Kind::Error | Kind::Reset);
        // OpenClaw's own notes need not start a turn. The index tells of those that do.
        let begins_turn = match event.kind {
            Kind::User => true,
            Kind::ToolCall => known.began <= known.ended,
            _ => false,
        };
        if ends_turn {
            known.ended = known.ended.max(at);
        } else if begins_turn {
            known.began = known.began.max(at);
        }
        let is_activity = matches!(event.kind, Kind::User | Kind::System | Kind::ToolCall);
        if is_activity && at >= known.activity_at {
            let tool = event.tool.as_ref().map_or("", |tool| &tool.name);
            let words = text::prefix(event.text(), ACTIVITY_UNITS_KEPT);
            known.activity = format!("{tool} {words}");
            known.activity_at = at;
        }
        known.updated = known.updated.max(at);
    }

    fn add_spend(&mut self, event: &Event, at: Time) {
        let Some(usage) = event.usage else {
            return;
        };
        let day = at.start_of_day();
        // An entry from a wrong clock must not end today.
        if day < self.spend.day || at.is_ahead_of(Time::now()) {
            return;
        }
        if day > self.spend.day {
            self.spend = Spend {
                day,
                ..Spend::default()
            };
        }
        self.spend.tokens = self.spend.tokens.saturating_add(usage.total());
        self.spend.money += usage.money();
    }

    fn see_session(&mut self, session: &Session, origin: Origin) {
        let owner = Owner::of_session(session);
        let updated = session.updated.unwrap_or_default();
        if session.archived {
            let is_current = |known: &Known| {
                let current = known.owner.session.as_ref();
                current.is_some_and(|current| current.id == session.session.id)
            };
            if self.sessions.get(&owner.thread()).is_some_and(is_current) {
                self.sessions.remove(&owner.thread());
            }
            return;
        }
        let known = self.known(owner);
        if origin == Origin::Feed || updated >= known.updated {
            known.percent = session.context.percent();
        }
        known.updated = known.updated.max(updated);
        known.ended = known.ended.max(session.ended.unwrap_or_default());
        let is_running = RunStatus::of(session.status.as_deref()) == Some(RunStatus::Running);
        if is_running && let Some(started) = session.started {
            known.began = known.began.max(started);
            known.updated = known.updated.max(started);
        }
    }

    fn see_approval(&mut self, approval: Approval) {
        if approval.state != ApprovalState::Open {
            for known in self.sessions.values_mut() {
                if approval.host.is_none() || approval.host == known.owner.host {
                    known.approval.take_if(|id| *id == approval.id);
                }
            }
            return;
        }
        let owner = Owner {
            host: approval.host,
            agent: approval.agent,
            agent_name: None,
            session: approval.session,
        };
        if let Some(known) = self.sessions.get_mut(&owner.thread()) {
            known.approval = Some(approval.id);
        }
    }

    fn known(&mut self, owner: Owner) -> &mut Known {
        let known = self.sessions.entry(owner.thread()).or_default();
        known.owner = owner;
        known
    }

    fn forget_the_oldest(&mut self) {
        let mut sessions: Vec<(String, Known)> = self.sessions.drain().collect();
        sessions.sort_by_key(|(_, known)| std::cmp::Reverse(known.updated));
        self.sessions
            .extend(sessions.into_iter().take(SESSIONS_KEPT));
    }

    /// The sessions that are in a turn, the longest first.
    pub fn working(&self, now: Time) -> Vec<&Known> {
        let works = |known: &&Known| known.is_working(now);
        let mut working: Vec<&Known> = self.sessions.values().filter(works).collect();
        working.sort_by_key(|known| (known.began, known.owner.thread()));
        working
    }

    /// The sessions whose contexts will be used again, the fullest first.
    pub fn fullest(&self, now: Time) -> Vec<&Known> {
        let matters = |known: &&Known| {
            let is_in_use = known.is_working(now) || known.lasts();
            known.percent.is_some() && is_in_use && now - known.updated <= LONGEST_REST
        };
        let mut fullest: Vec<&Known> = self.sessions.values().filter(matters).collect();
        fullest.sort_by_key(|known| known.owner.thread());
        fullest.sort_by(|a, b| {
            b.percent
                .unwrap_or(0.0)
                .total_cmp(&a.percent.unwrap_or(0.0))
        });
        fullest
    }

    /// The session that an alert's subject names: by its thread, or by its job's id.
    pub fn find(&self, subject: &str, is_on_its_host: impl Fn(&Owner) -> bool) -> Option<&Known> {
        let job = format!(":cron:{subject}");
        let is_named = |thread: &str| thread == subject || thread.ends_with(&job);
        let mut sessions = self.sessions.iter();
        let (_, known) =
            sessions.find(|(thread, known)| is_named(thread) && is_on_its_host(&known.owner))?;
        Some(known)
    }

    pub fn spend_today(&self, now: Time) -> Spend {
        if self.spend.day == now.start_of_day() {
            self.spend
        } else {
            Spend::default()
        }
    }
}

impl Known {
    fn is_working(&self, now: Time) -> bool {
        self.began > self.ended && now - self.updated <= LONGEST_QUIET_RUN
    }

    /// Whether it has further turns, unlike a job's run or a subagent.
    fn lasts(&self) -> bool {
        let kind = self.owner.session.as_ref().map(|session| session.kind());
        !matches!(
            kind,
            Some(SessionKind::Cron | SessionKind::Hook | SessionKind::Subagent)
        )
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn record(kind: &str, at: Time, fields: Value) -> String {
        let mut record = json!({"type": "event", "kind": kind, "ts": at, "session": {"id": "s", "key": "agent:a:main"}});
        record
            .as_object_mut()
            .unwrap()
            .extend(fields.as_object().unwrap().clone());
        record.to_string()
    }

    fn second(number: u64) -> Time {
        Time::now().start_of_day() - DAY + Duration::from_secs(number)
    }

    #[test]
    fn a_call_that_both_the_stores_and_the_feed_tell_of_counts_once() {
        let mut picture = Picture::new(second(10));
        for at in [second(9), second(10)] {
            let call = record("usage", at, json!({"usage": {"input": 5, "cost": 1.0}}));
            picture.see_live(&Record::new(&call, 1));
            picture.see_stored(&Record::new(&call, 1));
        }
        assert_eq!(picture.spend_today(second(11)).money.cost, Some(2.0));
        assert_eq!(picture.spend_today(second(11) + DAY).tokens, 0);
    }

    #[test]
    fn a_turn_lasts_from_its_prompt_to_its_last_reply_in_whatever_order_they_come() {
        let prompt = record("user", second(1), json!({"text": "build it"}));
        let call = record(
            "tool_call",
            second(2),
            json!({"text": "make", "tool": {"name": "exec"}}),
        );
        let end = record("assistant", second(3), json!({"ends_turn": true}));
        let working_after = |lines: &[&String]| {
            let mut picture = Picture::new(second(0));
            for line in lines {
                picture.see_live(&Record::new(line, 1));
            }
            let working = picture.working(second(4));
            working
                .first()
                .map(|known| (known.began, known.activity.clone()))
        };
        assert_eq!(
            working_after(&[&prompt, &call]),
            Some((second(1), "exec make".into()))
        );
        assert_eq!(working_after(&[&prompt, &call, &end]), None);
        assert_eq!(working_after(&[&end, &prompt, &call]), None);
    }
}
