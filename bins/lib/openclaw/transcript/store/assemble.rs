//! Putting a transcript's files, archives and rows in order, as the segments to read.

use std::cell::RefCell;
use std::collections::HashSet;
use std::rc::Rc;

use super::twins::{self, Twin};
use super::{Store, TranscriptParts};
use crate::openclaw::storage::database::{ArchiveKind, Database};
use crate::openclaw::storage::files::Role;
use crate::openclaw::transcript::segments::{Originals, Segment, SegmentStorage, Transcript};
use crate::openclaw::values::is_future;
use crate::sys::time::Time;

#[derive(Default)]
struct Assembly {
    segments: Vec<Segment>,
    /// When the last of them changed.
    modified: Option<Time>,
}

impl Store {
    /// A transcript as it was at the last look. If there is none with this id, it is empty.
    pub fn transcript(&self, id: &str) -> Transcript {
        let twin = twins::parse_id(id);
        let originals = match twin {
            Some(twin) => self.originals_of_twin(twin),
            None => self.originals_of_fork(id),
        };
        let Assembly { segments, modified } = self.assemble(id);
        let mut transcript = Transcript::new(session_of(id), segments, self.refusals.clone());
        transcript.modified = modified;
        transcript.stamp = self.stamp(id);
        transcript.twin_name = twin.map(|twin| twin.name.to_owned());
        transcript.originals = originals.map(|originals| Rc::new(RefCell::new(originals)));
        transcript
    }

    fn assemble(&self, id: &str) -> Assembly {
        let mut assembly = Assembly::default();
        if let Some(listing) = &self.listing {
            assembly.segments.extend(listing.segment(id));
            return assembly;
        }
        let Some(parts) = self.transcripts.get(id) else {
            return assembly;
        };
        self.add_files(parts, &mut assembly);
        if let Some(database) = &self.database {
            self.add_archives(database, parts, &mut assembly);
            add_rows(database, id, parts, &mut assembly);
        }
        let now = Time::now();
        assembly.segments.sort_by_cached_key(|segment| {
            let is_live = segment.role == Role::Live;
            (is_live, self.archived_at(segment, now))
        });
        assembly
    }

    fn add_files(&self, parts: &TranscriptParts, assembly: &mut Assembly) {
        let has_moved_to_database = self.is_sqlite() && parts.is_in_database();
        for name in &parts.files {
            let Some(role) = self.role_of(name) else {
                continue;
            };
            // The move to SQLite can leave a stale file behind.
            if role == Role::Live && has_moved_to_database {
                continue;
            }
            let last_write = self.files.get(name).map(|file| file.state.modified);
            assembly.modified = assembly.modified.max(role.archived_at().or(last_write));
            assembly.segments.push(self.file_segment(name, role));
        }
    }

    fn file_segment(&self, name: &str, role: Role) -> Segment {
        Segment::new(
            SegmentStorage::File(self.location.sessions.join(name)),
            role,
        )
    }

    fn add_archives(
        &self,
        database: &Rc<Database>,
        parts: &TranscriptParts,
        assembly: &mut Assembly,
    ) {
        let file_names: HashSet<&str> = parts.files.iter().map(|name| &**name).collect();
        for archive in &parts.archives {
            // OpenClaw also exports an archive as a file, which is a segment already.
            if file_names.contains(&*archive.name) {
                continue;
            }
            let storage = SegmentStorage::DbArchive {
                database: database.clone(),
                archive: archive.clone(),
                path: archive.path(&self.location.sessions),
            };
            assembly
                .segments
                .push(Segment::new(storage, archive.role()));
        }
    }

    /// The time in an archive's name or, if that is in the future, the time of its last write.
    fn archived_at(&self, segment: &Segment, now: Time) -> Option<Time> {
        let time_in_name = segment.role.archived_at()?;
        match segment.file() {
            Some(path) if is_future(time_in_name, now) => {
                let file = self.files.get(path.file_name()?.to_str()?)?;
                Some(file.state.modified)
            }
            _ => Some(time_in_name),
        }
    }

    /// A twin may have been copied from the session's own transcript, or from another twin.
    fn originals_of_twin(&self, twin: Twin) -> Option<Originals> {
        let mut segments = Vec::new();
        for name in self.earlier_twins(twin)? {
            segments.push(self.file_segment(name, Role::Live));
        }
        segments.extend(self.assemble(twin.session).segments);
        Some(Originals::new(
            twin.session,
            segments,
            self.refusals.clone(),
        ))
    }

    /// The transcript that a fork was made from, if the fork's header is dated in the future.
    fn originals_of_fork(&self, id: &str) -> Option<Originals> {
        let names = &self.transcripts.get(id)?.files;
        let named_parent = names
            .iter()
            .find_map(|name| self.files.get(name)?.undated_parent.as_deref())?;
        // The header names it by path or by id.
        let parent = match self.files.get(named_parent.rsplit('/').next()?) {
            Some(file) => &file.transcript,
            None => named_parent,
        };
        if parent == id {
            return None;
        }
        let segments = self.assemble(parent).segments;
        Some(Originals::new(
            session_of(parent),
            segments,
            self.refusals.clone(),
        ))
    }
}

fn add_rows(database: &Rc<Database>, id: &str, parts: &TranscriptParts, assembly: &mut Assembly) {
    let Some(window) = parts.window else {
        return;
    };
    // Cold storage takes the entries and leaves the window. The archive must then be the last segment.
    let has_cold_archive = parts
        .archives
        .iter()
        .any(|archive| archive.kind == ArchiveKind::Cold);
    if has_cold_archive && !database.may_have_warm_rows(id) {
        return;
    }
    assembly.modified = match window.updated {
        Some(updated) => assembly.modified.max(Some(updated)),
        // The rows may have changed at any time, whatever the files say.
        None => None,
    };
    assembly.segments.push(Segment::new(
        SegmentStorage::Rows(database.clone()),
        Role::Live,
    ));
}

/// The session that a transcript is of, whether or not it is a twin.
fn session_of(id: &str) -> &str {
    twins::parse_id(id).map_or(id, |twin| twin.session)
}
