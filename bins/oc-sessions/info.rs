//! `info`: all that is known of one session.

use std::io::{self, Write};

use anyhow::Result;
use oc::sys::cli::Format;
use oc::sys::time::Time;
use oc::text::{self, table};
use oc::wire::{Context, Forecast, print_all};
use serde::Serialize;

use crate::activity::{Activity, Recorder};
use crate::catalog::{Catalog, Scope};
use crate::list;
use crate::totals::{SessionTotals, Spend};

/// The most characters that are shown of a value.
const VALUE_WIDTH: usize = 300;

/// A `session` record, with all that is worked out from its transcript.
#[derive(Serialize)]
struct Info {
    #[serde(flatten)]
    totals: SessionTotals,
    #[serde(skip_serializing_if = "Option::is_none")]
    forecast: Option<Forecast>,
    #[serde(flatten)]
    activity: Activity,
}

pub fn run(catalog: &mut Catalog, name: &str, format: Format) -> Result<()> {
    let mut found = catalog.find(name, Scope::WithArchives)?;
    catalog.fill_in_status(&mut found);
    let masker = catalog.masker()?;
    let mut recorder = Recorder::new(&masker);
    let totals = SessionTotals::read_and_visit(catalog, &found, |event| recorder.add(event))?;
    let activity = recorder.finish();
    let session = &found.session;
    let store = &catalog.stores[found.store_index];
    let now = Time::now();
    let forecast = store.forecast(session, now)?;
    if format == Format::Json {
        return print_all([Info {
            totals,
            forecast,
            activity,
        }]);
    }
    let fields = [
        ("name", Some(catalog.title(session))),
        ("key", session.session.key.clone()),
        ("id", Some(session.session.id.clone())),
        ("kind", Some(session.session.kind().name().into())),
        ("agent", session.agent.as_deref().map(str::to_owned)),
        ("channel", session.session.channel.clone()),
        ("peer", session.session.peer.clone()),
        ("parent", session.session.parent.clone()),
        ("status", Some(list::status(session))),
        ("model", session.model.clone()),
        ("runtime", session.runtime.clone()),
        ("context", Some(describe_context(session.context))),
        ("forecast", forecast.map(|forecast| forecast.describe(now))),
        (
            "active",
            session.updated.map(|updated| updated.local("%F %T")),
        ),
        ("lasted", Some(totals.duration_text())),
        ("spend", Some(describe_spend(&totals.spend))),
        ("store", Some(store.location.path.display().to_string())),
    ];
    for (label, value) in fields {
        if let Some(value) = value {
            let value = table::cell(&masker, &value, VALUE_WIDTH);
            writeln!(io::stdout(), "{label:8} {value}")?;
        }
    }
    Ok(activity.print(&masker, now)?)
}

fn describe_context(context: Context) -> String {
    let share = context.share();
    match (context.used, context.limit) {
        (Some(used), Some(limit)) => format!("{share} ({used} of {limit})"),
        (Some(used), None) => format!("{share} ({used} of ?)"),
        (None, _) => share,
    }
}

fn describe_spend(spend: &Spend) -> String {
    let calls = text::plural(spend.calls, "model call");
    format!(
        "{calls}, {} tokens, cost {}",
        spend.tokens,
        spend.cost_text()
    )
}
