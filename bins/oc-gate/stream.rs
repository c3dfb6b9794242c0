//! With no command: picking lines or records from standard input.

use anyhow::Result;
use oc::ledger::{PendingAcks, StateStore, slots};
use oc::sys::time::{HOUR, Time};
use oc::text;
use oc::text::mask::Masker;
use oc::wire::self_wake::{self, SelfWakeGuard};
use oc::wire::{Alert, Event, Input, Notice, Record, Session, SessionRef};
use regex::Regex;

use crate::batch::Batcher;
use crate::say::Speaker;
use crate::stats::Stats;

/// The text that a line offers, after the name of its session. A watcher's own turn offers none.
fn offer(
    record: &Record,
    feedback: &mut SelfWakeGuard,
    ack: &mut PendingAcks,
) -> Option<(String, String)> {
    let whose = |session: Option<&SessionRef>| {
        session
            .map(|session| format!("{}: ", session.handle()))
            .unwrap_or_default()
    };
    let line = || {
        Some((String::new(), record.line.to_string()))
            .filter(|(_, line)| !self_wake::is_marked(line))
    };
    if !record.is_known() {
        return line();
    }
    ack.add(record.acks()?);
    match &*record.kind() {
        "event" => match serde_json::from_str::<Event>(&record.line) {
            Ok(event) if feedback.is_echo(&event) => None,
            Ok(event) => Some((whose(event.session.as_deref()), event.text?)),
            Err(_) => line(),
        },
        "alert" => match serde_json::from_str::<Alert>(&record.line) {
            Ok(alert)
                if alert
                    .session
                    .as_ref()
                    .is_some_and(|session| feedback.is_ours(session)) =>
            {
                None
            }
            Ok(alert) => Some((
                whose(alert.session.as_deref()),
                format!("{} {}: {}", alert.rule, alert.level.name(), alert.text),
            )),
            Err(_) => line(),
        },
        "session" => {
            feedback.is_ours(&serde_json::from_str::<Session>(&record.line).ok()?.session);
            None
        }
        "mark" | "receipt" => None,
        _ => match serde_json::from_str::<Notice>(&record.line) {
            Ok(notice) => Some((String::new(), notice.text)),
            Err(_) => line(),
        },
    }
}

pub fn run(
    patterns: &[Regex],
    hooks: bool,
    masker: &Masker,
    mut batcher: Batcher,
    mut speaker: Speaker,
    mut memory: Option<StateStore>,
) -> Result<()> {
    let (mut input, mut feedback, mut ack) = (
        Input::stdin(),
        SelfWakeGuard::default(),
        PendingAcks::default(),
    );
    let mut stats: Stats = memory
        .as_ref()
        .map(|memory| memory.get(&slots::gate::STATS))
        .transpose()?
        .flatten()
        .unwrap_or_default();
    feedback.trust_hooks = hooks;
    let (mut open, mut saved) = (true, Time(0));
    while open {
        if input.ready(batcher.due().map_or(HOUR, |due| due - Time::now())) {
            open = input.fill()?;
        }
        let now = Time::now();
        while let Some(record) = input.take() {
            let Some((whose, text)) =
                offer(&record, &mut feedback, &mut ack).filter(|(_, text)| !text.trim().is_empty())
            else {
                continue;
            };
            let text = text::clean(&text);
            stats.count(1, 0, 0);
            if let Some(at) = if patterns.is_empty() {
                Some(0)
            } else {
                patterns
                    .iter()
                    .find_map(|pattern| Some(pattern.find(&text)?.start()))
            } {
                let most = batcher.room.min(1000);
                batcher.add(now, || {
                    text::one_line(&masker.start(&whose, 200))
                        + if whose.is_empty() { "" } else { " " }
                        + &excerpt(&text, at, most, masker)
                });
            }
        }
        let said = (!open || batcher.due().is_some_and(|due| due <= now))
            .then(|| batcher.take(now))
            .flatten();
        let spoke = said.is_some();
        match said {
            Some(text) => speaker.notice(text, ack.take())?,
            None if batcher.due().is_none() => speaker.mark(ack.take())?,
            None => {}
        }
        speaker.flush()?;
        stats.count(0, u64::from(spoke), 0);
        if let Some(memory) = memory
            .as_mut()
            .filter(|_| spoke || !open || now - saved > oc::sys::time::MINUTE)
        {
            saved = now;
            memory.save(&slots::gate::STATS, &stats)?;
        }
    }
    Ok(())
}

/// The start of a clean text, or of a long one the part that matched at byte `at`, masked.
fn excerpt(text: &str, at: usize, most: usize, masker: &Masker) -> String {
    if at < most / 2 {
        return masker.start(text, most);
    }
    let earliest = text.floor_char_boundary(at - most / 4);
    let from = text[earliest..at]
        .rfind('\n')
        .map_or(earliest, |line_end| earliest + line_end + 1);
    format!("…{}", masker.excerpt(text, from, most))
}
