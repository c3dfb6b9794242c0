//! `list`: one line for each session.

use std::time::Duration;

use anyhow::Result;
use oc::config::policy::Globs;
use oc::sys::cli::Format;
use oc::sys::time::{self, Time};
use oc::text::mask::Masker;
use oc::text::{self, table};
use oc::wire::{Session, SessionKind, names, print_all};

use crate::catalog::{Catalog, Scope};

const HEADER: [&str; 9] = [
    "ID", "KIND", "NAME", "CHANNEL", "MODEL", ">CONTEXT", "STATUS", ">ACTIVE", "KEY",
];
/// How many characters of an id and of a name the table shows.
const ID_WIDTH: usize = 8;
const NAME_WIDTH: usize = 32;

#[derive(Default, clap::Args)]
pub struct List {
    /// Only these kinds: main, direct, group, cron, hook, node, subagent, heartbeat, other
    #[arg(long, value_delimiter = ',')]
    kind: Vec<SessionKind>,
    /// Only this agent, by id or name
    #[arg(long, value_name = "GLOB")]
    agent: Vec<String>,
    /// Only those active within this time
    #[arg(long, value_name = "DURATION", value_parser = time::duration)]
    active: Option<Duration>,
}

impl List {
    pub fn run(&self, catalog: &mut Catalog, format: Format) -> Result<()> {
        let agents = Globs::new(&self.agent);
        let now = Time::now();
        let mut sessions = catalog.sessions(Scope::Listed);
        sessions.retain(|found| {
            self.kind_fits(&found.session)
                && found.is_of_any(&agents)
                && self.activity_fits(&found.session, now)
        });
        for found in &mut sessions {
            catalog.fill_in_status(found);
        }
        let sessions = sessions.into_iter().map(|found| found.session);
        if format == Format::Json {
            return print_all(sessions);
        }
        let masker = catalog.masker()?;
        let rows = sessions.map(|session| row(&session, &catalog.title(&session), &masker, now));
        table::print(&masker, HEADER, rows)?;
        Ok(())
    }

    fn kind_fits(&self, session: &Session) -> bool {
        self.kind.is_empty() || self.kind.contains(&session.session.kind())
    }

    fn activity_fits(&self, session: &Session, now: Time) -> bool {
        let Some(within) = self.active else {
            return true;
        };
        session
            .updated
            .is_some_and(|updated| now - updated <= within)
    }
}

/// The word in a table's STATUS column.
pub fn status(session: &Session) -> String {
    if session.archived {
        "archived".into()
    } else {
        or_dash(session.status.as_deref())
    }
}

fn or_dash(word: Option<&str>) -> String {
    word.unwrap_or("-").to_owned()
}

fn row(session: &Session, title: &str, masker: &Masker, now: Time) -> [String; 9] {
    let without_icon = title.trim_start_matches(|c: char| !c.is_alphanumeric());
    let age = session
        .updated
        .map(|updated| time::brief(now - updated) + " ago");
    [
        text::prefix(&session.session.id, ID_WIDTH).into(),
        session.session.kind().name().into(),
        masker.start(without_icon, NAME_WIDTH),
        or_dash(session.session.channel.as_deref()),
        or_dash(session.model.as_deref().map(names::model)),
        session.context.share(),
        status(session),
        or_dash(age.as_deref()),
        or_dash(session.session.key.as_deref()),
    ]
}
