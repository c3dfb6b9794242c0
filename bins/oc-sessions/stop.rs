//! `stop`: ending a session's run, or every run.

use anyhow::Result;
use oc::config::settings::Settings;
use oc::openclaw::gateway::control::{Listed, OpenClaw, StopOrder, Stopped};
use oc::sys::cli::Format;
use oc::text;
use oc::wire::{Command, Notice, Output, SessionKind, SessionRef, key};

use crate::catalog::{Catalog, Scope};

#[derive(clap::Args)]
pub struct Stop {
    /// A key, a label or the start of an id; or `all`
    session: String,
}

impl Stop {
    pub fn is_of_all(&self) -> bool {
        self.session.trim().eq_ignore_ascii_case(Command::ALL)
    }

    pub fn run(&self, catalog: &mut Catalog, format: Format) -> Result<()> {
        let name = self.session.trim();
        let Listed { openclaw, live } = locate(catalog, key::job_key(name))?;
        let order = StopOrder {
            key: Some(name),
            as_of: None,
        };
        let text = sentence(live.key(), &openclaw.stop(&live, order)?);
        let notice = Notice {
            session: Some(live.session.session.clone()),
            ..Notice::new(catalog.title(&live.session), text)
        };
        print(&notice, format)
    }
}

/// This needs no store, so it works when none can be read.
pub fn stop_all(settings: &Settings, format: Format) -> Result<()> {
    let stopped = OpenClaw::stop_everything(settings, None)?;
    print(&Notice::new("Stop", sentence("all", &stopped)), format)
}

fn print(notice: &Notice, format: Format) -> Result<()> {
    let mut out = Output::stdout()?;
    match format {
        Format::Json => out.put(notice)?,
        Format::Table => out.line(&text::clean(&notice.text))?,
    }
    Ok(out.flush()?)
}

fn locate(catalog: &mut Catalog, name: &str) -> Result<Listed> {
    let found = match catalog.find(name, Scope::Listed) {
        Ok(found) => found,
        // While a job runs, 2026.7 keeps no transcript under its key.
        Err(error) if catalog.actor.is_none() && key::parse(name).kind == SessionKind::Cron => {
            let job = SessionRef {
                key: Some(name.to_owned()),
                ..SessionRef::default()
            };
            return OpenClaw::listing_unstored(&catalog.settings, job.into())?.ok_or(error);
        }
        Err(error) => return Err(error),
    };
    if let Some(actor) = &catalog.actor {
        actor.check_may_send(found.session.session.kind())?;
    }
    let store = &mut catalog.stores[found.store_index];
    OpenClaw::listing(&catalog.settings, store, &found.session)
}

fn sentence(name: &str, stopped: &Stopped) -> String {
    let verb = match stopped {
        Stopped::Nothing => "Checked",
        _ => "Stopped",
    };
    format!("{verb} {name}: {}.", stopped.describe())
}
