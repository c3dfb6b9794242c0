//! `--check`: judging every session's context once, straight from the stores.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Result, bail};
use oc::config::policy::{Policy, Rule};
use oc::config::settings::Settings;
use oc::openclaw::{self, Coverage, Store, open_stores};
use oc::sys::cli::{self, CheckStatus, Format};
use oc::sys::time::Time;
use oc::text::{self, table};
use oc::warn;
use oc::wire::{Alert, Forecast, Level, Output, Owner, Session};

use crate::rules;

const GAUGE_CELLS: usize = 10;

struct Checked {
    session: Session,
    level: Level,
    forecast: Option<Forecast>,
}

pub fn run(paths: &[PathBuf], format: Format) -> Result<CheckStatus> {
    let settings = Settings::load()?;
    let policy = crate::load_policy(&settings)?;
    let opened = open_stores(paths, &settings)?;
    if opened.stores.is_empty() {
        bail!("no store to check: give a path, or set OPENCLAW_STATE_DIR");
    }
    let mut coverage = opened.coverage;
    let mut checked = Vec::new();
    let now = Time::now();
    for mut store in opened.stores {
        match check_store(&mut store, &policy, format, now) {
            Ok(of_store) => checked.extend(of_store),
            Err(error) => {
                warn!("{error:#}");
                coverage = Coverage::Partial;
            }
        }
    }
    checked.sort_by(|a, b| b.fullness().total_cmp(&a.fullness()));

    let printed = match format {
        Format::Table => print_table(&checked, &settings, now),
        Format::Json => print_alerts(&checked, now),
    };
    match printed {
        Err(error) if !cli::is_closed_pipe(&error) => Err(error),
        // A reader that stops early, such as `head`, must not change the status.
        _ => Ok(status(&checked, coverage)),
    }
}

fn check_store(
    store: &mut Store,
    policy: &Policy,
    format: Format,
    now: Time,
) -> Result<Vec<Checked>> {
    let mut checked = Vec::new();
    for session in store.sessions()? {
        let mut one = Checked::new(session, policy);
        // A forecast reads the session's last turns, so it is made only where it is shown.
        if format == Format::Table || one.is_over_a_threshold() {
            one.forecast = store.forecast(&one.session, now)?;
        }
        checked.push(one);
    }
    // The index still has the size of a session whose archive cannot be read.
    for problem in store.problems.drain(..) {
        warn!("{}", openclaw::explain(&problem));
    }
    Ok(checked)
}

fn status(checked: &[Checked], coverage: Coverage) -> CheckStatus {
    let worst = checked.iter().map(|one| one.level).max();
    match worst.unwrap_or_default() {
        Level::Critical | Level::Emergency => CheckStatus::Critical,
        // What could not be read may be worse than what was.
        _ if coverage != Coverage::Whole => CheckStatus::Unknown,
        Level::Warning => CheckStatus::Warning,
        Level::Resolved => CheckStatus::Fine,
    }
}

impl Checked {
    fn new(session: Session, policy: &Policy) -> Checked {
        let is_watched = !session.archived && policy.is_on(Rule::Context, &*session.session);
        let level = match session.context.percent() {
            Some(percent) if is_watched => {
                Level::of_context(percent, policy.thresholds(&*session.session))
            }
            _ => Level::Resolved,
        };
        Checked {
            session,
            level,
            forecast: None,
        }
    }

    /// For sorting. A context of unknown size ranks below an empty one.
    fn fullness(&self) -> f64 {
        self.session.context.percent().unwrap_or(f64::NEG_INFINITY)
    }

    fn is_over_a_threshold(&self) -> bool {
        self.level > Level::Resolved
    }

    fn is_of_unknown_size(&self) -> bool {
        self.session.context.percent().is_none()
    }

    fn state(&self) -> &'static str {
        if self.session.archived {
            "archived"
        } else if self.is_over_a_threshold() {
            self.level.name()
        } else if self.is_of_unknown_size() {
            ""
        } else {
            "ok"
        }
    }

    /// `3 turns, 2h`.
    fn full_in(&self, now: Time) -> String {
        let Some(forecast) = self.forecast else {
            return String::new();
        };
        match forecast.wait(now) {
            Some(wait) => format!("{}, {wait}", forecast.turns()),
            None => forecast.turns(),
        }
    }

    fn row(&self, now: Time) -> [String; 7] {
        let context = self.session.context;
        let number = |tokens: Option<u64>| tokens.map_or("?".into(), |tokens| tokens.to_string());
        [
            context.percent().map(gauge).unwrap_or_default(),
            context.share(),
            number(context.used),
            number(context.limit),
            self.state().into(),
            self.full_in(now),
            self.session.session.handle().into(),
        ]
    }
}

fn gauge(percent: f64) -> String {
    let percent_per_cell = 100.0 / GAUGE_CELLS as f64;
    let filled = ((percent / percent_per_cell).round() as usize).min(GAUGE_CELLS);
    "█".repeat(filled) + &"░".repeat(GAUGE_CELLS - filled)
}

fn print_alerts(checked: &[Checked], now: Time) -> Result<()> {
    let mut out = Output::stdout()?;
    for one in checked.iter().filter(|one| one.is_over_a_threshold()) {
        let session = &one.session;
        out.put(&Alert {
            level: one.level,
            text: rules::context::alert_text(&session.session, session.context, one.forecast, now),
            forecast: one.forecast,
            ..Owner::of_session(session).alert(Rule::Context, now)
        })?;
    }
    Ok(out.flush()?)
}

fn print_table(checked: &[Checked], settings: &Settings, now: Time) -> Result<()> {
    table::print(
        &openclaw::masker(settings, &[])?,
        [
            "CONTEXT", ">", ">TOKENS", ">LIMIT", "LEVEL", "FULL IN", "SESSION",
        ],
        checked.iter().map(|one| one.row(now)),
    )?;
    let sessions = text::plural(checked.len(), "session");
    let tokens = checked
        .iter()
        .filter_map(|one| one.session.context.used)
        .fold(0, u64::saturating_add);
    let over = checked
        .iter()
        .filter(|one| one.is_over_a_threshold())
        .count();
    let unknown = checked
        .iter()
        .filter(|one| one.is_of_unknown_size())
        .count();
    writeln!(
        io::stdout(),
        "total: {sessions}, {tokens} tokens; {over} over a threshold, {unknown} unknown"
    )?;
    Ok(())
}
