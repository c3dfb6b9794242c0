//! One turn: what it has gathered, whether that is worth showing, and its words.

use std::time::Duration;

use oc::markup::rich::{Rich, Style};
use oc::openclaw::decode::{control_words, tools};
use oc::sys::time::{self, MINUTE, Time};
use oc::text::{self, plural};
use oc::wire::{Event, Kind, Money, Origin, SessionKind};

use super::steps::{Step, StepKind, Steps};
use crate::collapse;
use crate::describe::Describer;

/// Prompts that come this close together, before any work, start one turn. So do this many at most.
const PROMPTS_TOGETHER: Duration = Duration::from_secs(10);
const MOST_PROMPTS: usize = 5;
/// A turn that nobody waits for may end in silence, so it is shown only once it has taken this long.
const LONG_TURN: Duration = MINUTE.saturating_mul(2);
/// Words between two calls count as a step up to this many UTF-16 units, and as a reply beyond.
const LONGEST_REMARK: usize = 160;
/// A turn that has said this much goes on in another message, so that its memory stays small.
const MOST_REPLY_BYTES: usize = 64 << 10;

/// Who is waiting for a turn.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
enum Audience {
    /// It is a heartbeat, a job or the like.
    #[default]
    Nobody,
    /// Somebody spoke in a group, perhaps not to the agent.
    Perhaps,
    Somebody,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Ending {
    #[default]
    NotYet,
    Replied,
    Silent,
    Failed,
}

#[derive(Default)]
pub struct Turn {
    pub began: Option<Time>,
    pub latest: Option<Time>,
    audience: Audience,
    prompts: usize,
    request: Rich,
    replies: Rich,
    /// The agent's last words, until it is known whether a tool call follows them.
    remark: Option<Rich>,
    steps: Steps,
    /// It has written to somebody through a tool.
    has_sent_a_message: bool,
    has_called_the_model: bool,
    tokens: u64,
    money: Money,
    ending: Ending,
}

impl Turn {
    pub fn has_ended(&self) -> bool {
        self.ending != Ending::NotYet
    }

    /// Whether the event is part of this turn, and not the start of another.
    pub fn takes(&self, event: &Event) -> bool {
        if self.has_ended() {
            // The last reply may have several parts, and its usage follows it.
            let is_further_part = event.ends_turn && !event.is_prompt() && event.ts == self.latest;
            return is_further_part || event.kind == Kind::Usage;
        }
        if event.kind == Kind::Reset || self.replies.text.len() > MOST_REPLY_BYTES {
            return false;
        }
        if !event.is_prompt() {
            return true;
        }
        let has_worked =
            self.has_called_the_model || self.remark.is_some() || !self.steps.is_empty();
        let gap = event.ts.unwrap_or_default() - self.latest.unwrap_or_default();
        !has_worked && self.prompts < MOST_PROMPTS && gap <= PROMPTS_TOGETHER
    }

    /// `words` are what the `all` view says of the event, or `None` if that is hidden.
    pub fn add(&mut self, event: &Event, words: Option<Rich>, describer: &Describer) {
        let is_first = self.began.is_none() && self.prompts == 0 && self.steps.is_empty();
        self.began = self.began.or(event.ts);
        self.latest = event.ts.or(self.latest);
        match (event.kind, words) {
            (Kind::User | Kind::System, words) => self.add_prompt(event, words),
            (Kind::Usage, _) => self.add_usage(event),
            (Kind::Assistant, words) => {
                // OpenClaw's own words, and what it has delivered for another session, start no turn.
                let stands_alone =
                    is_first || event.is_from(Origin::Gateway) && self.steps.is_empty();
                self.add_reply(event, words, event.ends_turn || stands_alone);
            }
            (Kind::ToolCall, words) if event.ends_turn => self.add_reply(event, words, true),
            (Kind::ToolCall, Some(_)) => self.add_call(event, describer),
            (Kind::ToolResult, _) if event.failed() => {
                let call = event.tool.as_ref().and_then(|tool| tool.id.as_deref());
                self.steps.fail(call, describer.step_failure(event));
            }
            (Kind::Error, words) => {
                self.keep_remark();
                self.say(words);
                self.ending = Ending::Failed;
            }
            (Kind::Compaction | Kind::ModelChange | Kind::Other, Some(words)) => self.note(&words),
            _ => {}
        }
    }

    fn add_prompt(&mut self, event: &Event, words: Option<Rich>) {
        let kind = event.session.as_ref().map(|session| session.kind());
        let audience = match (event.kind, kind) {
            _ if words.is_none() => Audience::Nobody,
            (Kind::User, Some(SessionKind::Group)) => Audience::Perhaps,
            (Kind::User, _) | (_, Some(SessionKind::Subagent)) => Audience::Somebody,
            _ => Audience::Nobody,
        };
        if audience > self.audience {
            self.audience = audience;
        }
        self.prompts += 1;
        add_paragraph(&mut self.request, words);
    }

    fn add_usage(&mut self, event: &Event) {
        let usage = event.usage.unwrap_or_default();
        self.has_called_the_model = true;
        self.tokens = self.tokens.saturating_add(usage.total());
        self.money += usage.money();
        // The model may stop without a word.
        if event.ends_turn && !self.has_ended() {
            self.ending = Ending::Silent;
        }
    }

    fn add_reply(&mut self, event: &Event, words: Option<Rich>, is_last: bool) {
        self.keep_remark();
        let is_silent = event.silent || control_words::is_silent(event.text());
        if is_silent {
            if is_last && !self.has_ended() {
                self.ending = Ending::Silent;
            }
        } else if is_last {
            self.say(words);
            self.ending = Ending::Replied;
        } else {
            self.remark = words;
        }
    }

    fn add_call(&mut self, event: &Event, describer: &Describer) {
        if let Some(remark) = self
            .remark
            .take_if(|it| text::units(&it.text) <= LONGEST_REMARK)
        {
            self.note(&remark);
        }
        self.keep_remark();
        let tool = event.tool.as_ref();
        self.has_sent_a_message |= tool.is_some_and(|tool| tools::sends_a_message(&tool.name));
        self.steps.add(describer.step(event));
    }

    fn note(&mut self, words: &Rich) {
        self.steps.add(Step {
            label: text::cut(&text::one_line(&words.text), LONGEST_REMARK).into_owned(),
            kind: StepKind::Note,
            ..Step::default()
        });
    }

    /// The last words turn out to be a reply.
    fn keep_remark(&mut self) {
        let remark = self.remark.take();
        self.say(remark);
    }

    fn say(&mut self, words: Option<Rich>) {
        add_paragraph(&mut self.replies, words);
    }

    fn length(&self) -> Duration {
        self.latest.unwrap_or_default() - self.began.unwrap_or_default()
    }

    pub fn has_steps(&self) -> bool {
        !self.steps.is_empty()
    }

    /// Whether it is to be shown while it works.
    pub fn is_worth_watching(&self) -> bool {
        let has_steps = self.has_steps();
        match self.audience {
            Audience::Somebody => true,
            Audience::Perhaps => has_steps,
            Audience::Nobody => has_steps && self.length() >= LONG_TURN,
        }
    }

    /// Whether it is to be shown now that nothing more will come of it.
    pub fn is_worth_keeping(&self) -> bool {
        let has_spoken =
            !self.replies.text.is_empty() || self.remark.is_some() || self.has_sent_a_message;
        // A turn that was cut short has not chosen to be silent.
        let was_cut_short =
            !self.has_ended() && (self.audience > Audience::Nobody || !self.steps.is_empty());
        has_spoken || was_cut_short
    }

    /// The request, and one line for what goes on.
    pub fn live_words(&self) -> Rich {
        let mut words = Rich::default();
        words.append(&self.request);
        new_line(&mut words);
        if self.steps.calls == 0 {
            words.plain("⏳ working");
        } else {
            words.plain(&format!("⏳ {} · ", plural(self.steps.calls, "step")));
            self.steps.write_latest(&mut words);
        }
        words
    }

    /// The request, the reply, what it took, and the steps.
    pub fn last_words(mut self) -> Rich {
        let has_last_words = self.remark.is_some();
        self.keep_remark();
        let mut words = Rich::default();
        words.append(&self.request);
        if !self.replies.text.is_empty() {
            new_line(&mut words);
            words.append(&self.replies);
        }
        let summary = self.summary();
        let lack = match self.ending {
            Ending::NotYet if !has_last_words => "⏸ no reply",
            Ending::Silent if self.replies.text.is_empty() => "💤 no reply",
            _ => "",
        };
        if !lack.is_empty() {
            new_line(&mut words);
            words.plain(lack);
        }
        if !summary.is_empty() {
            new_line(&mut words);
            words.push(Style::Italic, &summary);
        }
        if !self.steps.is_empty() {
            new_line(&mut words);
            let start = words.text.len();
            self.steps.write_all(&mut words);
            words.collapse_from(start);
        }
        words
    }

    /// `2m · 7 steps, 1 failed · $0.12`.
    fn summary(&self) -> String {
        let mut parts = Vec::new();
        if self.prompts > 0 && self.has_called_the_model || !self.steps.is_empty() {
            parts.push(time::brief(self.length().max(Duration::from_secs(1))));
        }
        match (self.steps.calls, self.steps.failures) {
            (0, _) => {}
            (calls, 0) => parts.push(plural(calls, "step")),
            (calls, failed) => parts.push(format!("{}, {failed} failed", plural(calls, "step"))),
        }
        match self.money.text() {
            Some(money) => parts.push(money),
            None if self.tokens > 0 => parts.push(format!("{} tokens", text::count(self.tokens))),
            None => {}
        }
        parts.join(" · ")
    }
}

fn new_line(words: &mut Rich) {
    if !words.text.is_empty() {
        words.plain("\n");
    }
}

fn add_paragraph(words: &mut Rich, paragraph: Option<Rich>) {
    if let Some(mut paragraph) = paragraph {
        collapse::if_long(&mut paragraph);
        new_line(words);
        words.append(&paragraph);
    }
}
