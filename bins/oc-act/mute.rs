//! `mute` and `unmute`. The mutes are in the ledger, so they hold for every feed and across restarts.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use oc::ledger::{Ledger, StateOwner, slots};
use oc::sys::time::{self, DAY, HOUR, Time};
use oc::wire::{Alert, Command, Notice, key};
use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::order;
use crate::rules::refuse;

/// A mute that is forgotten would make silence mean nothing.
const LONGEST_MUTE: Duration = DAY.saturating_mul(7);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mute {
    /// `None` for every rule.
    pub rule: Option<String>,
    /// The session's key, or `None` for every alert.
    pub session: Option<String>,
    /// `None` for every host.
    pub host: Option<Arc<str>>,
    pub until: Time,
}

impl Mute {
    /// An alert that names no host is of `this_host`.
    pub fn covers(&self, alert: &Alert, this_host: &str) -> bool {
        let session = alert
            .session
            .as_ref()
            .map(|session| key::job_key(session.handle()));
        let covers_rule = self.rule.as_ref().is_none_or(|rule| *rule == alert.rule);
        let covers_session = self.session.is_none() || self.session.as_deref() == session;
        let host = alert.host.as_deref().unwrap_or(this_host);
        let is_its_host = |muted: &Arc<str>| muted.eq_ignore_ascii_case(host);
        covers_rule && covers_session && self.host.as_ref().is_none_or(is_its_host)
    }

    fn has_scope_of(&self, other: &Mute) -> bool {
        self.rule == other.rule && self.session == other.session && self.host == other.host
    }

    /// One that ends too far ahead was made while the clock was wrong.
    fn is_in_force(&self, now: Time) -> bool {
        now < self.until && self.until - now <= LONGEST_MUTE
    }
}

pub fn in_force(ledger: &Ledger, now: Time) -> Result<Vec<Mute>> {
    let stored = ledger.recall(&StateOwner::Commands, &slots::commands::MUTES)?;
    let mut mutes: Vec<Mute> = stored.unwrap_or_default();
    mutes.retain(|mute| mute.is_in_force(now));
    Ok(mutes)
}

/// Changes the mutes that are in force.
fn amend<R>(context: &Context, now: Time, change: impl FnOnce(&mut Vec<Mute>) -> R) -> Result<R> {
    let ledger = Ledger::open(&context.settings.state_dir())?;
    let change_current = |mutes: &mut Vec<Mute>| {
        mutes.retain(|mute| mute.is_in_force(now));
        change(mutes)
    };
    ledger.amend(
        &StateOwner::Commands,
        &slots::commands::MUTES,
        change_current,
    )
}

pub fn mute(context: &Context, command: &Command) -> Result<Notice> {
    let now = Time::now();
    let session = match &command.session {
        Some(session) if !command.is_for_all() => Some(session),
        _ => None,
    };
    let mut host = command.host_meant().cloned();
    if session.is_some() {
        // Another host may have a session with the same key.
        host.get_or_insert_with(|| context.host.as_str().into());
    }
    let mute = Mute {
        host,
        rule: command.rule.clone(),
        session: session.map(|session| key::job_key(session.handle()).to_owned()),
        until: now + length(command)?,
    };
    amend(context, now, |mutes| {
        mutes.retain(|other| !other.has_scope_of(&mute));
        mutes.push(mute.clone());
    })?;

    let mut alerts = match (&mute.rule, session) {
        (Some(rule), Some(_)) => format!("this session's {rule} alerts"),
        (Some(rule), None) => format!("{rule} alerts"),
        (None, Some(_)) => "this session's alerts".to_owned(),
        (None, None) => "alerts".to_owned(),
    };
    if session.is_none() && mute.host.is_some() {
        alerts.insert_str(0, "this host's ");
    }
    let text = format!(
        "🔕 Muted{}: {alerts} make no sound until {}.",
        order::by_whom(command),
        mute.until.clock_from(now)
    );
    Ok(match session {
        Some(session) => context.notice_about(session, text),
        None => Notice::new("Mute", text),
    })
}

fn length(command: &Command) -> Result<Duration> {
    let words = command
        .text
        .as_deref()
        .unwrap_or_default()
        .split_whitespace();
    let time: String = words
        .filter(|word| !word.eq_ignore_ascii_case(Command::ALL))
        .collect();
    if time.is_empty() {
        return Ok(HOUR);
    }
    match time::duration(&time) {
        Ok(length) if !length.is_zero() && length <= LONGEST_MUTE => Ok(length),
        _ => refuse("give a time such as 30m or 8h, of 7d at most"),
    }
}

pub fn unmute(context: &Context, command: &Command) -> Result<Notice> {
    let ended = amend(context, Time::now(), std::mem::take)?;
    let text = if ended.is_empty() {
        "Nothing was muted.".to_owned()
    } else {
        format!(
            "🔔 Unmuted{}: all alerts ring again.",
            order::by_whom(command)
        )
    };
    Ok(Notice::new("Unmute", text))
}
