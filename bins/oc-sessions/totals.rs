//! What a whole transcript adds up to, for `info` and `tree`.

use std::time::Duration;

use anyhow::Result;
use oc::openclaw::Selection;
use oc::sys::time;
use oc::wire::{Event, Money, Session, Usage};
use serde::Serialize;

use crate::catalog::{Catalog, Found};

/// A `session` record, with the sums of its transcript added.
#[derive(Serialize)]
pub struct SessionTotals {
    #[serde(flatten)]
    pub session: Session,
    pub spend: Spend,
    /// From its first event to its last.
    seconds: u64,
    /// How far below its root `tree` shows it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub depth: Option<usize>,
}

#[derive(Default, Serialize)]
pub struct Spend {
    pub calls: u64,
    pub tokens: u64,
    #[serde(flatten)]
    money: Money,
}

impl SessionTotals {
    pub fn read(catalog: &Catalog, found: &Found) -> Result<SessionTotals> {
        SessionTotals::read_and_visit(catalog, found, |_| {})
    }

    /// As [`read`](Self::read), for a caller that needs the events too.
    pub fn read_and_visit(
        catalog: &Catalog,
        found: &Found,
        mut visit: impl FnMut(&Event),
    ) -> Result<SessionTotals> {
        let mut spend = Spend::default();
        let mut first = None;
        let mut last = None;
        catalog.each_event(found, Selection::default(), |event| {
            visit(&event);
            first = first.or(event.ts);
            last = last.max(event.ts);
            if let Some(usage) = &event.usage {
                spend.add(usage);
            }
            Ok(())
        })?;
        let seconds = match (first, last) {
            (Some(first), Some(last)) => (last - first).as_secs(),
            _ => 0,
        };
        Ok(SessionTotals {
            session: found.session.clone(),
            spend,
            seconds,
            depth: None,
        })
    }

    pub fn duration_text(&self) -> String {
        time::brief(Duration::from_secs(self.seconds))
    }
}

impl Spend {
    fn add(&mut self, usage: &Usage) {
        self.calls += 1;
        self.tokens = self.tokens.saturating_add(usage.total());
        self.money += usage.money();
    }

    pub fn cost_text(&self) -> String {
        self.money.text().unwrap_or("unknown".into())
    }
}
