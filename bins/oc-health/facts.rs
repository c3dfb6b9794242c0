//! What is known of one session. It is stored in the ledger, so fields are only ever added.
//!
//! No time here is later than the clock. One that was would hide all that happens until then.

use std::sync::Arc;

use oc::openclaw::decode::tools;
use oc::sys::time::Time;
use oc::text;
use oc::text::mask::Masker;
use oc::wire::{Context, Event, Kind, Origin, Owner, Session, SessionKind, SessionRef};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::loops::Calls;

/// How many events that are dated in the future are known again after a restart.
const AHEAD_IDS: usize = 64;

#[derive(Clone, Serialize, Deserialize)]
pub struct Failure {
    pub at: Time,
    pub text: String,
    /// No retry will follow.
    pub last: bool,
}

/// A tool call that has had no result.
#[derive(Serialize, Deserialize)]
pub struct Open {
    pub at: Time,
    pub tool: String,
    id: u64,
    call: u64,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Facts {
    pub owner: Owner,
    pub context: Context,
    pub status: Option<String>,
    pub ended: Option<Time>,
    /// The end as the index has it, which may be in the future.
    stated_end: Option<Time>,
    pub archived: bool,
    /// The time up to which the last `session` record speaks.
    updated: Option<Time>,
    /// When a record last came.
    pub touched: Time,
    /// The time of the latest event, and the ids of the events at that time.
    pub latest: Time,
    latest_ids: Vec<u64>,
    /// The ids of the last events that were dated in the future, and so are not covered by `latest`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    ahead_ids: Vec<u64>,
    /// `latest` when this run began. An event before it is being read again.
    #[serde(skip)]
    pub restored: Option<Time>,
    /// The context's size before each of the last turns, and at the last call.
    sizes: Vec<u64>,
    size: Option<u64>,
    prompt: u64,
    in_job: bool,
    in_heartbeat: bool,
    pub failure: Option<Failure>,
    /// When a person wrote, if nothing has answered.
    pub unanswered: Option<Time>,
    pub open: Vec<Open>,
    pub calls: Calls,
    /// When the model last did anything, and when it ended its turn.
    pub acted: Option<Time>,
    pub finished: Option<Time>,
    chosen_model: Option<String>,
    pub usual_model: Option<String>,
    /// The other model that answers, and since when.
    pub fallback: Option<(String, Time)>,
}

/// Whether two names are one model: a provider may stand before it, and a date after it.
fn same_model(a: &str, b: &str) -> bool {
    let bare = |name: &str| {
        let name = name.rsplit('/').next().unwrap_or(name).to_lowercase();
        name.rsplit_once("-20")
            .filter(|(_, date)| date.len() >= 6)
            .map_or(name.clone(), |(base, _)| base.to_owned())
    };
    a == b || bare(a) == bare(b)
}

impl Facts {
    pub fn session(&self) -> Arc<SessionRef> {
        self.owner.session.clone().unwrap_or_default()
    }

    /// Whether the record is about a transcript that a newer one has replaced under the same key.
    pub fn is_past(&self, id: &str, time: Option<Time>) -> bool {
        self.owner
            .session
            .as_ref()
            .is_some_and(|known| known.id != id)
            && time.is_some_and(|time| time < self.latest.max(self.updated.unwrap_or_default()))
    }

    fn belong_to(&mut self, owner: Owner) {
        if self
            .owner
            .session
            .as_ref()
            .zip(owner.session.as_ref())
            .is_some_and(|(old, new)| old.id != new.id)
        {
            // A job has failed until a later run of it does not.
            let failure = self
                .failure
                .take()
                .filter(|_| self.session().kind() == SessionKind::Cron);
            *self = Facts {
                failure,
                restored: self.restored,
                latest: self.latest,
                ahead_ids: std::mem::take(&mut self.ahead_ids),
                touched: self.touched,
                ..Facts::default()
            };
        }
        self.owner = owner;
    }

    /// Takes up facts that an earlier run saved.
    pub fn restore(&mut self) {
        // What was in the future when it was saved is wrong, even if the clock has passed it since.
        // Facts saved at the start of a session may have no such time.
        if self.touched > Time::default() {
            self.rewind(self.touched);
        }
        self.restored = Some(self.latest);
    }

    /// Brings every time that is later than `now` back. Returns whether there was one.
    pub fn rewind(&mut self, now: Time) -> bool {
        let mut changed = false;
        if self.latest.is_ahead_of(now) {
            // When the last event really came is not known.
            self.latest = Time::default();
            self.ahead_ids.append(&mut self.latest_ids);
            changed = true;
        }
        if self.updated.is_some_and(|updated| updated.is_ahead_of(now)) {
            self.updated = Some(self.latest);
            changed = true;
        }
        self.restored = self
            .restored
            .map(|restored| restored.min(self.latest).min(now));
        let optional_times = [
            self.ended.as_mut(),
            self.updated.as_mut(),
            self.unanswered.as_mut(),
            self.acted.as_mut(),
            self.finished.as_mut(),
            self.failure.as_mut().map(|failure| &mut failure.at),
            self.fallback.as_mut().map(|(_, since)| since),
        ];
        let times = [&mut self.latest, &mut self.touched]
            .into_iter()
            .chain(optional_times.into_iter().flatten())
            .chain(self.open.iter_mut().map(|open| &mut open.at));
        for time in times.filter(|time| **time > now) {
            *time = now;
            changed = true;
        }
        changed
    }

    pub fn note_session(&mut self, session: &Session, now: Time) {
        self.belong_to(Owner::of_session(session));
        if self.prompt == 0 && session.context.used != self.context.used {
            // There may be no events to count turns by.
            self.note_size(self.context.used);
        }
        self.context = session.context;
        self.status = session.status.clone();
        self.archived = session.archived;
        self.updated = session.updated;
        // An end in the future is taken for the moment at which it was first seen.
        if session.ended.is_none() || session.ended != self.stated_end {
            self.stated_end = session.ended;
            self.ended = session.ended;
        }
        self.rewind(now);
        if std::mem::replace(&mut self.chosen_model, session.chosen_model.clone())
            != session.chosen_model
        {
            (self.usual_model, self.fallback) = (None, None);
        }
    }

    fn note_size(&mut self, size: Option<u64>) {
        if let Some(size) = size.filter(|size| self.sizes.last() != Some(size)) {
            self.sizes.retain(|earlier| *earlier < size);
            self.sizes.drain(..self.sizes.len().saturating_sub(4));
            self.sizes.push(size);
        }
    }

    /// How many more turns fit, if the context goes on growing as it has.
    pub fn turns_left(&self) -> Option<u64> {
        let (used, limit) = (self.context.used?, self.context.limit?);
        let turns = self.sizes.iter().filter(|size| **size < used).count() as u64;
        limit
            .saturating_sub(used)
            .checked_div(used.checked_sub(*self.sizes.first()?)?.checked_div(turns)?)
    }

    /// Whether an earlier run has noted the event with this id and date.
    fn was_noted(&self, id: u64, dated: Time) -> bool {
        let Some(restored) = self.restored else {
            return false;
        };
        dated < restored
            || dated == restored && self.latest_ids.contains(&id)
            || self.ahead_ids.contains(&id)
    }

    /// Returns false for an event that an earlier run has already noted.
    pub fn note_event(&mut self, event: &Event, now: Time, masker: &Masker) -> bool {
        let id = event.id.as_ref().map(|id| xxh3_64(id.as_bytes()));
        let dated = event.ts.unwrap_or(now);
        if id.is_some_and(|id| self.was_noted(id, dated)) {
            return false;
        }
        self.belong_to(Owner::of_event(event));
        let at = dated.min(now);
        // The events after one with a wrong date may be from well before now.
        if at > self.latest && !dated.is_ahead_of(now) {
            self.latest = at;
            self.latest_ids.clear();
        }
        match id {
            Some(id) if dated > now => {
                self.ahead_ids.insert(0, id);
                self.ahead_ids.truncate(AHEAD_IDS);
            }
            Some(id) if self.latest_ids.len() < 32 => self.latest_ids.push(id),
            _ => {}
        }
        match event.kind {
            Kind::User | Kind::System => self.note_prompt(event, at),
            Kind::ToolResult => self.note_result(event),
            Kind::Error => {
                self.end_turn();
                let failure = Failure {
                    at,
                    text: text::one_line(&masker.start(event.text(), 200)),
                    last: false,
                };
                self.failure = if event.is_from(Origin::Aborted) {
                    None
                } else {
                    Some(failure)
                };
            }
            Kind::Reset => {
                self.end_turn();
                (
                    self.failure,
                    self.usual_model,
                    self.fallback,
                    self.size,
                    self.sizes,
                ) = (None, None, None, None, Vec::new());
            }
            // A change in the middle of a failing turn is OpenClaw's own.
            Kind::ModelChange if self.failure.is_none() || self.unanswered.is_some() => {
                (self.usual_model, self.fallback) = (None, None)
            }
            Kind::Assistant if event.is_from(Origin::Gateway) => self.unanswered = None,
            Kind::Assistant | Kind::Thinking | Kind::ToolCall | Kind::Usage => {
                self.note_answer(event, at, masker)
            }
            _ => {}
        }
        true
    }

    fn end_turn(&mut self) {
        (self.unanswered, self.open, self.calls) = (None, Vec::new(), Calls::default());
    }

    fn note_prompt(&mut self, event: &Event, at: Time) {
        let (prompt, typed) = (xxh3_64(event.text().as_bytes()), event.kind == Kind::User);
        let again = std::mem::replace(&mut self.prompt, prompt) == prompt;
        if let Some(failure) = self.failure.as_mut().filter(|_| typed && !again) {
            failure.last = true;
        }
        self.note_size(self.size);
        (self.in_job, self.in_heartbeat, self.finished) = (
            event.is_from(Origin::Cron),
            event.is_from(Origin::Heartbeat),
            None,
        );
        let command = event
            .text()
            .strip_prefix('/')
            .and_then(|rest| rest.split_whitespace().next())
            .filter(|word| !word.contains('/'));
        match command.filter(|_| typed) {
            // The gateway answers a command itself, often without a word in the transcript.
            Some("stop" | "new" | "reset") => self.end_turn(),
            Some("model") => (self.usual_model, self.fallback) = (None, None),
            Some(_) => {}
            None if typed => {
                (self.unanswered, self.calls) = (self.unanswered.or(Some(at)), Calls::default())
            }
            None if self.in_job || self.in_heartbeat => self.calls = Calls::default(),
            None => {}
        }
    }

    fn note_answer(&mut self, event: &Event, at: Time, masker: &Masker) {
        (self.unanswered, self.acted) = (None, Some(at));
        if let Some(usage) = event.usage.filter(|usage| usage.prompt() > 0) {
            self.size = Some(usage.prompt());
            if self.updated.is_some_and(|updated| at > updated) {
                self.context.used = self.size;
            }
        }
        // The usage of a failed call follows its error.
        if event.kind != Kind::Usage {
            let job = self.in_job
                || matches!(self.session().kind(), SessionKind::Cron | SessionKind::Hook);
            let gave_up = job
                && event.kind == Kind::Assistant
                && event
                    .text()
                    .trim_start_matches([' ', '\n', '*', '`'])
                    .starts_with("AUTOMATION_FAILED");
            // A job that failed last time has not recovered until it ends well.
            if gave_up || !job || event.kind == Kind::Assistant {
                self.failure = gave_up.then(|| Failure {
                    at,
                    text: text::one_line(&masker.start(event.text(), 200)),
                    last: true,
                });
            }
            self.finished = (event.kind == Kind::Assistant && !event.silent).then_some(at);
        }
        // A result that has not come by the model's next call never will.
        if event.kind == Kind::Usage {
            self.open
                .retain(|open| at - open.at < std::time::Duration::from_secs(1));
        }
        if event.ends_turn {
            self.end_turn();
        }
        if let Some(tool) = event
            .tool
            .as_ref()
            .filter(|_| event.kind == Kind::ToolCall && self.open.len() < 64)
        {
            let args = tool.args.as_ref().map_or(event.text(), |args| args.0.get());
            let (id, call) = (
                call_id(event),
                xxh3_64_with_seed(args.as_bytes(), xxh3_64(tool.name.as_bytes())),
            );
            self.open.push(Open {
                at,
                tool: text::cut(&tool.name, 40).into_owned(),
                id,
                call,
            });
        }
        if let Some(model) = event.model.as_deref().filter(|_| !self.in_heartbeat) {
            let asked = self
                .chosen_model
                .as_deref()
                .is_some_and(|chosen| same_model(chosen, model));
            let since = self.fallback.take().map_or(at, |(_, since)| since);
            match &self.usual_model {
                // After a day the change is a fact of life, such as a new default.
                Some(usual)
                    if !asked && !same_model(usual, model) && at - since < oc::sys::time::DAY =>
                {
                    self.fallback = Some((model.to_owned(), since))
                }
                _ => self.usual_model = Some(model.to_owned()),
            }
        }
    }

    fn note_result(&mut self, event: &Event) {
        let found = self
            .open
            .iter()
            .position(|open| open.id == call_id(event))
            .or((call_id(event) == 0 && !self.open.is_empty()).then_some(0));
        let Some(open) = found.map(|at| self.open.remove(at)) else {
            return;
        };
        if tools::ends_turn(&open.tool) {
            self.end_turn();
        } else if !tools::waits(&open.tool) && !event.tool.as_ref().is_some_and(|tool| tool.running)
        {
            self.calls.push(
                &open.tool,
                xxh3_64_with_seed(event.text().as_bytes(), open.call),
            );
        }
    }
}

fn call_id(event: &Event) -> u64 {
    event
        .tool
        .as_ref()
        .and_then(|tool| tool.id.as_ref())
        .map_or(0, |id| xxh3_64(id.as_bytes()))
}
