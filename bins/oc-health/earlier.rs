//! Reading the last day's calls from the stores, for a budget that has not been watched before.

use std::path::PathBuf;

use oc::config::settings::Settings;
use oc::openclaw::{self, Coverage, HOST, OpenedStores, Pricer, Store, open_stores};
use oc::sys::time::{DAY, Time};
use oc::warn;
use oc::wire::Event;

use crate::watcher::{EarlierCalls, Watcher};

/// The stores that the input comes from.
pub enum InputStores {
    /// No path means those that `oc-tail` reads by default.
    Given(Vec<PathBuf>),
    /// They are the default ones if the first event of this host is in them.
    Unknown,
}

/// Counts the earlier spend in stores that the user has named.
pub fn count_given(watcher: &mut Watcher, paths: &[PathBuf], settings: &Settings) {
    match open_stores(paths, settings) {
        Ok(opened) => count(watcher, opened),
        Err(error) => warn!(
            "earlier spend is not counted: {}",
            openclaw::explain(&error)
        ),
    }
}

pub fn is_of_this_host(event: &Event) -> bool {
    event.host.as_ref() == Some(&HOST) && event.session.is_some()
}

/// Counts the earlier spend in the default stores, if that is where the event is from.
pub fn count_if_source_of(watcher: &mut Watcher, event: &Event, settings: &Settings) {
    let (Ok(opened), Some(session)) = (open_stores(&[], settings), &event.session) else {
        return;
    };
    let holds_it = |store: &Store| store.stamp(&session.id).is_some();
    if opened.stores.iter().any(holds_it) {
        count(watcher, opened);
    }
}

fn count(watcher: &mut Watcher, opened: OpenedStores) {
    let since = Time::now() - DAY;
    let mut coverage = opened.coverage;
    let mut pricer = Pricer::default();
    let mut earlier = EarlierCalls::default();
    for mut store in opened.stores {
        for id in store.ids() {
            let calls = store
                .calls_since(&id, since, &mut pricer)
                .unwrap_or_else(|error| {
                    warn!(
                        "some earlier spend is not counted: {}",
                        openclaw::explain(&error)
                    );
                    coverage = Coverage::Partial;
                    Vec::new()
                });
            for call in calls {
                watcher.add_earlier_call(&mut earlier, &call, Time::now());
            }
        }
    }
    watcher.count_earlier(earlier, Time::now());
    if coverage == Coverage::Whole {
        watcher.note_earlier_spend_is_whole();
    }
}
