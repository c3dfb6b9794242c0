//! `--check`: every session's context, once.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Result, bail};
use oc::config::policy::{Policy, Rule};
use oc::config::settings::Settings;
use oc::openclaw::{self, open_stores};
use oc::sys::cli::{self, Format};
use oc::sys::time::Time;
use oc::text::{self, table};
use oc::warn;
use oc::wire::{Alert, Level, Output, Owner, Session};

use crate::rules;

/// The exit status of a monitoring plugin that could not check.
pub const UNKNOWN: u8 = 3;

pub fn run(paths: &[PathBuf], format: Format) -> Result<u8> {
    let settings = Settings::load()?;
    let policy = Policy::load(&settings)?;
    let openclaw::OpenedStores { stores, coverage } = open_stores(paths, &settings)?;
    let mut whole = coverage == openclaw::Coverage::Whole;
    if stores.is_empty() {
        bail!("no store to check: give a path, or set OPENCLAW_STATE_DIR");
    }
    let mut sessions = Vec::new();
    for mut store in stores {
        let found = store.sessions().inspect_err(|error| warn!("{error:#}"));
        whole &= found.is_ok();
        sessions.extend(
            found
                .into_iter()
                .flatten()
                .map(|session| (level(&policy, &session), session)),
        );
    }
    sessions.sort_by(|(_, a), (_, b)| {
        b.context
            .percent()
            .unwrap_or(-1.0)
            .total_cmp(&a.context.percent().unwrap_or(-1.0))
    });
    let printed = if format == Format::Table {
        print_table(&sessions)
    } else {
        print_alerts(&sessions)
    };
    printed.or_else(|error| {
        if cli::is_closed_pipe(&error) {
            Ok(())
        } else {
            Err(error)
        }
    })?;
    Ok(
        match sessions
            .iter()
            .map(|(level, _)| *level)
            .max()
            .unwrap_or_default()
        {
            Level::Critical | Level::Emergency => 2,
            _ if !whole => UNKNOWN,
            Level::Warning => 1,
            Level::Resolved => 0,
        },
    )
}

fn level(policy: &Policy, session: &Session) -> Level {
    let watched = !session.archived && policy.is_on(Rule::Context, &session.session);
    session
        .context
        .percent()
        .filter(|_| watched)
        .map_or(Level::Resolved, |percent| {
            Level::of_context(percent, policy.thresholds(&session.session))
        })
}

fn print_alerts(sessions: &[(Level, Session)]) -> Result<()> {
    let mut out = Output::stdout()?;
    for (level, session) in sessions
        .iter()
        .filter(|(level, _)| *level > Level::Resolved)
    {
        let text = rules::context_text(&session.session, session.context, None);
        out.put(&Alert {
            level: *level,
            text,
            ..Owner::of_session(session).alert(Rule::Context, Time::now())
        })?;
    }
    Ok(out.flush()?)
}

fn print_table(sessions: &[(Level, Session)]) -> Result<()> {
    let number = |tokens: Option<u64>| tokens.map_or("?".into(), |tokens| tokens.to_string());
    let row = |(level, session): &(Level, Session)| {
        let filled = session
            .context
            .percent()
            .map(|percent| ((percent / 10.0).round() as usize).min(10));
        let state = match filled {
            _ if session.archived => "archived",
            _ if *level > Level::Resolved => level.name(),
            Some(_) => "ok",
            None => "",
        };
        let gauge = filled
            .map(|filled| "█".repeat(filled) + &"░".repeat(10 - filled))
            .unwrap_or_default();
        [
            gauge,
            session.context.share(),
            number(session.context.used),
            number(session.context.limit),
            state.into(),
            session.session.handle().into(),
        ]
    };
    table::print(
        &openclaw::masker(&Settings::load()?, &[])?,
        ["CONTEXT", ">", ">TOKENS", ">LIMIT", "LEVEL", "SESSION"],
        sessions.iter().map(row),
    )?;
    let tokens = sessions
        .iter()
        .filter_map(|(_, session)| session.context.used)
        .fold(0, u64::saturating_add);
    let over = sessions
        .iter()
        .filter(|(level, _)| *level > Level::Resolved)
        .count();
    let unknown = sessions
        .iter()
        .filter(|(_, session)| session.context.percent().is_none())
        .count();
    Ok(writeln!(
        io::stdout(),
        "total: {}, {tokens} tokens; {over} over a threshold, {unknown} unknown",
        text::plural(sessions.len(), "session")
    )?)
}
