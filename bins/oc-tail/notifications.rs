//! File notifications: which directories are watched, and what has changed in them.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::Instant;

use notify::event::{EventKind, ModifyKind};
use notify::{Config, Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use oc::warn;

/// With more than this waiting, the rest are dropped and a scan makes up for them.
const QUEUE_LENGTH: usize = 512;

pub struct Notifications {
    /// `None` if the system has no watches to spare.
    watcher: Option<RecommendedWatcher>,
    watched: HashSet<Directory>,
    queue: Receiver<Event>,
    alarm: Alarm,
}

/// Lets another thread ask for a scan, and end a [`Notifications::wait`].
#[derive(Clone)]
pub struct Alarm {
    queue: SyncSender<Event>,
    scan_wanted: Arc<AtomicBool>,
}

impl Alarm {
    pub fn wake(&self) {
        // If the queue is full, the wait ends anyway.
        let _ = self.queue.try_send(Event::default());
    }

    fn ask_for_scan(&self) {
        self.scan_wanted.store(true, Ordering::Relaxed);
    }

    /// Queues a notification. If any was lost, here or in the system, a scan is needed.
    fn forward(&self, event: notify::Result<Event>) {
        let is_queued = match event {
            Ok(event) if !event.need_rescan() => self.queue.try_send(event).is_ok(),
            _ => false,
        };
        if !is_queued {
            self.ask_for_scan();
            self.wake();
        }
    }
}

/// A directory that is deleted and made again needs a new watch, so its inode is part of it.
#[derive(PartialEq, Eq, Hash)]
struct Directory {
    path: PathBuf,
    inode: u64,
}

impl Directory {
    /// The directory at `path`, or else the nearest one above it that exists.
    fn nearest(path: &Path) -> Option<Directory> {
        path.ancestors().find_map(|path| {
            let metadata = path.metadata().ok().filter(|found| found.is_dir())?;
            Some(Directory {
                path: path.to_owned(),
                inode: metadata.ino(),
            })
        })
    }
}

impl Notifications {
    pub fn new() -> Notifications {
        let (sender, queue) = mpsc::sync_channel(QUEUE_LENGTH);
        let alarm = Alarm {
            queue: sender,
            scan_wanted: Arc::default(),
        };
        let handler = alarm.clone();
        let config = Config::default().with_event_kinds(EventKindMask::CORE);
        let watcher = RecommendedWatcher::new(move |event| handler.forward(event), config);
        Notifications {
            watcher: watcher.inspect_err(warn_unavailable).ok(),
            watched: HashSet::new(),
            queue,
            alarm,
        }
    }

    pub fn alarm(&self) -> Alarm {
        self.alarm.clone()
    }

    pub fn are_available(&self) -> bool {
        self.watcher.is_some()
    }

    /// Whether notifications were lost, or a directory has appeared, since the last call.
    pub fn take_scan_request(&self) -> bool {
        self.alarm.scan_wanted.swap(false, Ordering::Relaxed)
    }

    /// Watches these directories and no others. Returns how many were not watched before.
    pub fn watch(&mut self, paths: &[PathBuf]) -> usize {
        let Some(watcher) = &mut self.watcher else {
            return 0;
        };
        let wanted: HashSet<_> = paths
            .iter()
            .filter_map(|path| Directory::nearest(path))
            .collect();
        for dir in self.watched.extract_if(|dir| !wanted.contains(dir)) {
            // The watch on a deleted directory has gone with it.
            let _ = watcher.unwatch(&dir.path);
        }
        let mut added = 0;
        for dir in wanted {
            if self.watched.contains(&dir) {
                continue;
            }
            match watcher.watch(&dir.path, RecursiveMode::NonRecursive) {
                Ok(()) => {
                    self.watched.insert(dir);
                    added += 1;
                }
                Err(error) if matches!(error.kind, notify::ErrorKind::MaxFilesWatch) => {
                    warn_unavailable(&error);
                    self.watcher = None;
                    return 0;
                }
                // It is gone again, or cannot be read, which the scan reports.
                Err(_) => {}
            }
        }
        added
    }

    /// Waits for a notification, until `deadline` at most, and returns the paths that have changed.
    pub fn wait(&self, deadline: Instant) -> HashSet<PathBuf> {
        let limit = deadline.saturating_duration_since(Instant::now());
        let first = self.queue.recv_timeout(limit).ok();
        let others = self.queue.try_iter().take(QUEUE_LENGTH);
        let mut changed = HashSet::new();
        for event in first.into_iter().chain(others) {
            if shows_new_directory(&event) || self.may_cut_off_a_directory(&event) {
                self.alarm.ask_for_scan();
            }
            changed.extend(event.paths);
        }
        changed
    }

    /// Whether a watched directory, or one above it, was removed, renamed or given other permissions.
    fn may_cut_off_a_directory(&self, event: &Event) -> bool {
        let may_cut_off = matches!(
            event.kind,
            EventKind::Remove(_) | EventKind::Modify(ModifyKind::Name(_) | ModifyKind::Metadata(_))
        );
        let leads_to_watched =
            |path: &PathBuf| self.watched.iter().any(|dir| dir.path.starts_with(path));
        may_cut_off && event.paths.iter().any(leads_to_watched)
    }
}

/// A new directory may be a new agent. One named `*.lock` is only a lock that OpenClaw takes.
fn shows_new_directory(event: &Event) -> bool {
    let has_appeared = matches!(
        event.kind,
        EventKind::Create(_) | EventKind::Modify(ModifyKind::Name(_))
    );
    let is_lock = |path: &Path| path.extension().is_some_and(|found| found == "lock");
    has_appeared
        && event
            .paths
            .iter()
            .any(|path| path.is_dir() && !is_lock(path))
}

fn warn_unavailable(error: &notify::Error) {
    warn!(
        "no file notifications ({error}): polling instead; \
         raise fs.inotify.max_user_instances and max_user_watches"
    );
}
