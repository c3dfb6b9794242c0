//! When to look: at once on a file notification, and every `POLL` in case one was lost.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, SyncSender};
use std::sync::{Arc, atomic::AtomicBool};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use notify::event::{EventKind, ModifyKind};
use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use oc::openclaw::follow::Follower;
use oc::warn;
use signal_hook::consts::{SIGINT, SIGTERM};

/// A commit is visible only when its writer has synced the log, some time after the write that we
/// are told of. These are the milliseconds between looks.
const RECHECKS: [u64; 8] = [2, 6, 16, 32, 64, 130, 750, 3000];
/// How long a database stays open after a write to it. An open one cannot be locked, as OpenClaw
/// must do to roll back an update.
const KEEP_OPEN: Duration = Duration::from_secs(3);
/// How often to scan with no notifications.
const BLIND_POLL: Duration = Duration::from_secs(2);
/// FSEvents says nothing of writes to a file that stays open, as a database does.
const DATABASE_POLL: Option<Duration> = if cfg!(target_os = "macos") {
    Some(Duration::from_millis(500))
} else {
    None
};

struct Watch {
    watcher: Option<RecommendedWatcher>,
    /// With their inodes, since a directory can be made anew.
    watched: HashSet<(PathBuf, u64)>,
}

impl Watch {
    fn new(tell: SyncSender<notify::Event>, overflow: Arc<AtomicBool>) -> Watch {
        let handle = move |event: notify::Result<notify::Event>| {
            if event
                .ok()
                .filter(|event| !event.need_rescan())
                .is_none_or(|event| tell.try_send(event).is_err())
            {
                overflow.store(true, Ordering::Relaxed);
                let _ = tell.try_send(notify::Event::default());
            }
        };
        let watcher = RecommendedWatcher::new(
            handle,
            Config::default().with_event_kinds(EventKindMask::CORE),
        );
        Watch {
            watcher: watcher.inspect_err(give_up).ok(),
            watched: HashSet::new(),
        }
    }

    /// Watches each directory, or the nearest one above it that exists. Returns whether any is new.
    fn cover(&mut self, directories: Vec<PathBuf>) -> bool {
        let nearest = |wanted: PathBuf| {
            wanted.ancestors().find_map(|dir| {
                Some((
                    dir.to_owned(),
                    dir.metadata().ok().filter(|dir| dir.is_dir())?.ino(),
                ))
            })
        };
        let wanted: HashSet<_> = directories.into_iter().filter_map(nearest).collect();
        let Some(watcher) = &mut self.watcher else {
            return false;
        };
        self.watched
            .extract_if(|dir| !wanted.contains(dir))
            .for_each(|(dir, _)| drop(watcher.unwatch(&dir)));
        let mut new = false;
        for dir in wanted
            .into_iter()
            .filter(|dir| !self.watched.contains(dir))
            .collect::<Vec<_>>()
        {
            match watcher.watch(&dir.0, RecursiveMode::NonRecursive) {
                Ok(()) => new |= self.watched.insert(dir),
                Err(error) if matches!(error.kind, notify::ErrorKind::MaxFilesWatch) => {
                    give_up(&error);
                    self.watcher = None;
                    return false;
                }
                // It is gone again, or cannot be read, which the scan reports.
                Err(_) => {}
            }
        }
        new
    }
}

fn give_up(error: &notify::Error) {
    warn!(
        "no file notifications ({error}): polling instead; raise fs.inotify.max_user_instances and max_user_watches"
    );
}

/// Stops at the end of a page, so that the position is saved. A blocked pipe gets two seconds.
fn stop_on_signal(stop: Arc<AtomicBool>, tell: SyncSender<notify::Event>) -> Result<()> {
    let mut signals = signal_hook::iterator::Signals::new([SIGTERM, SIGINT])?;
    thread::spawn(move || {
        signals.forever().next();
        stop.store(true, Ordering::Relaxed);
        let _ = tell.try_send(notify::Event::default());
        thread::sleep(Duration::from_secs(2));
        std::process::exit(0);
    });
    Ok(())
}

pub fn follow(follower: &mut Follower, poll: Duration) -> Result<()> {
    let ((tell, news), rescan) = (mpsc::sync_channel(512), Arc::new(AtomicBool::new(true)));
    stop_on_signal(follower.stop.clone(), tell.clone())?;
    let mut watch = Watch::new(tell, rescan.clone());
    let (mut next_scan, mut rechecks, mut next_check) =
        (Instant::now(), RECHECKS[..0].iter(), None::<Instant>);
    let mut close_at = Instant::now();
    while !follower.stop.load(Ordering::Relaxed) {
        if rescan.swap(false, Ordering::Relaxed) || Instant::now() >= next_scan {
            follower.scan()?;
            // What happened before a directory was watched needs one more look.
            while watch.cover(follower.directories()) {
                follower.scan()?;
                (rechecks, next_check) = (RECHECKS.iter(), Some(Instant::now()));
            }
            follower.drain()?;
            follower.tidy()?;
            next_scan = Instant::now()
                + if watch.watcher.is_some() {
                    poll
                } else {
                    poll.min(BLIND_POLL)
                };
        }
        if next_check.is_some_and(|due| Instant::now() >= due) {
            rescan.fetch_or(!follower.look_at_databases(), Ordering::Relaxed);
            next_check = rechecks
                .next()
                .map(|&millis| Duration::from_millis(millis))
                .or(DATABASE_POLL)
                .map(|wait| Instant::now() + wait);
        }
        follower.drain()?;
        if Instant::now() >= close_at {
            follower.close_databases();
        }
        let due = if rescan.load(Ordering::Relaxed) {
            Instant::now()
        } else {
            next_check.map_or(next_scan, |check| check.min(next_scan))
        };
        let first = news
            .recv_timeout(due.saturating_duration_since(Instant::now()))
            .ok();
        let mut changed = HashSet::new();
        for event in first.into_iter().chain(news.try_iter().take(512)) {
            let appeared = matches!(
                event.kind,
                EventKind::Create(_) | EventKind::Modify(ModifyKind::Name(_))
            );
            if appeared
                && event.paths.iter().any(|path| {
                    path.is_dir() && path.extension().is_none_or(|extension| extension != "lock")
                })
            {
                rescan.store(true, Ordering::Relaxed);
            }
            changed.extend(event.paths);
        }
        for path in changed {
            if follower.look_at(&path) {
                close_at = Instant::now() + KEEP_OPEN;
                (rechecks, next_check) = (RECHECKS.iter(), Some(Instant::now()));
            }
        }
    }
    Ok(())
}
