//! Following a store's `sessions` directory: which files there are, and which transcript each is part of.

use std::cmp::Reverse;
use std::fs::File;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Error, Result};

use super::twins::{self, Claim};
use super::{KnownFile, Store};
use crate::openclaw::storage::files::{Header, Role};
use crate::openclaw::storage::footprint::FileState;
use crate::openclaw::storage::index::Effort;

/// A file made within the same tick of the file system's clock does not change the directory's time.
/// So that time is trusted only once it is this old.
const TRUSTED_AGE: Duration = Duration::from_secs(3);

/// A quick scan looks at this many of the latest files, and at this many of the others in turn.
const LATEST_FILES: usize = 64;
const OTHER_FILES: usize = 448;

/// A file that is new, or has been written to.
struct ChangedFile<'a> {
    name: &'a str,
    state: FileState,
    header: Header,
}

impl Store {
    /// Looks at one file of the `sessions` directory.
    pub fn look_at_file(&mut self, name: &str) {
        if self.role_of(name).is_none() {
            return;
        }
        let Ok(dir) = File::open(&self.location.sessions) else {
            return;
        };
        self.look_at_files(&dir, [name]);
        if let Err(error) = self.find_renamed_originals() {
            self.problems.push(error);
        }
    }

    /// Until an original is found under its new name, all of its twin would pass for news.
    pub(super) fn find_renamed_originals(&mut self) -> Result<()> {
        if self.original_has_gone {
            self.original_has_gone = false;
            self.look_at_directory(Effort::Thorough)?;
        }
        Ok(())
    }

    pub(super) fn look_at_directory(&mut self, mut effort: Effort) -> Result<()> {
        let path = self.location.sessions.clone();
        let unreadable = || format!("cannot read {}", path.display());
        // Going through `.` fails if we may list the directory but not reach its files.
        let dir = match File::open(path.join(".")) {
            Ok(dir) => dir,
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                self.forget_all_files();
                return Ok(());
            }
            Err(error) => return Err(error).with_context(unreadable),
        };
        let mut names = std::mem::take(&mut self.unready_files);
        if let Some(only) = &self.location.only {
            names.insert(only.clone());
        } else if let Some(new_names) = self.list_new_names(&dir).with_context(unreadable)? {
            names.extend(new_names);
            // OpenClaw locks and replaces files here at each turn, so any session may have woken.
            effort = Effort::Thorough;
        }
        if effort == Effort::Quick {
            self.quick_scans += 1;
        }
        for (name, known) in self.files_to_look_at(effort) {
            let stamp = FileState::of(&dir, name).map(|state| state.stamp);
            if stamp != Some(known.state.stamp) {
                names.insert(name.to_string());
            }
        }
        self.look_at_files(&dir, names.iter().map(String::as_str));
        Ok(())
    }

    fn files_to_look_at(&self, effort: Effort) -> Vec<(&Rc<str>, &KnownFile)> {
        let mut files = Vec::from_iter(&self.files);
        if effort == Effort::Thorough || files.len() <= LATEST_FILES + OTHER_FILES {
            return files;
        }
        // The map keeps its order for as long as the directory does not change.
        let shares = files.len().div_ceil(OTHER_FILES);
        let share = files.chunks(OTHER_FILES).nth(self.quick_scans % shares);
        let mut chosen = share.unwrap_or_default().to_vec();
        files.select_nth_unstable_by_key(LATEST_FILES, |(_, file)| Reverse(file.state.modified));
        chosen.extend(&files[..LATEST_FILES]);
        chosen
    }

    /// The transcript files that are not known yet. `None` if the directory has not changed.
    fn list_new_names(&mut self, dir: &File) -> io::Result<Option<Vec<String>>> {
        let modified = dir.metadata().and_then(|dir| dir.modified()).ok();
        if modified.is_some() && modified == self.listed_at {
            return Ok(None);
        }
        let mut names = Vec::new();
        for file in self.location.sessions.read_dir()? {
            if let Ok(name) = file?.file_name().into_string()
                && !self.files.contains_key(&*name)
                && Role::of(&name).is_some_and(|role| !self.reach.excludes_role(role))
            {
                names.push(name);
            }
        }
        self.listed_at = modified.filter(|time| time.elapsed().is_ok_and(|age| age >= TRUSTED_AGE));
        Ok(Some(names))
    }

    fn look_at_files<'a>(&mut self, dir: &File, names: impl IntoIterator<Item = &'a str>) {
        let mut changed_files = Vec::new();
        for name in names {
            if let Some(file) = self.read_if_changed(dir, name) {
                changed_files.push(file);
            }
        }
        // Of files with the same session id, the first to be placed becomes the session's own.
        changed_files.sort_by_cached_key(|file| Claim::of(file.name, &file.header.id));
        for file in changed_files {
            self.place_in_transcript(dir, file);
        }
    }

    /// What a file is now, if it has changed and can be read. A file that has gone is forgotten.
    fn read_if_changed<'a>(&mut self, dir: &File, name: &'a str) -> Option<ChangedFile<'a>> {
        let Some(state) = FileState::of(dir, name) else {
            if let Some(gone) = self.forget_file(name)
                && self.twins.contains_key(&*gone.transcript)
            {
                self.original_has_gone = true;
            }
            self.report_if_denied(name);
            return None;
        };
        if self
            .files
            .get(name)
            .is_some_and(|known| known.state.stamp == state.stamp)
        {
            return None;
        }
        if self.reach.excludes_file(state.modified) && !self.is_single_file() {
            return None;
        }
        let path = self.location.sessions.join(name);
        match Header::read(&path, name) {
            Ok(Some(header)) => {
                return Some(ChangedFile {
                    name,
                    state,
                    header,
                });
            }
            // It is being written, or has just been renamed.
            Ok(None) => {}
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => {
                let problem = Error::from(error).context(format!("cannot read {}", path.display()));
                self.problems.push(problem);
            }
        }
        self.unready_files.insert(name.to_owned());
        None
    }

    /// A link to a file that we may not reach has no state, but it has not gone.
    fn report_if_denied(&mut self, name: &str) {
        let path = self.location.sessions.join(name);
        if let Err(error) = path.metadata()
            && error.kind() == io::ErrorKind::PermissionDenied
        {
            let problem = Error::from(error).context(format!("cannot read {}", path.display()));
            self.problems.push(problem);
            self.unready_files.insert(name.to_owned());
        }
    }

    fn place_in_transcript(&mut self, dir: &File, changed: ChangedFile) {
        let ChangedFile {
            name,
            state,
            header,
        } = changed;
        let file = KnownFile {
            transcript: self.choose_transcript(dir, name, &header.id),
            state,
            undated_parent: header.undated_parent,
            twin_content: None,
        };
        match self.files.get_mut(name) {
            Some(known) if known.transcript == file.transcript => {
                self.changed.insert(file.transcript.clone());
                *known = file;
            }
            _ => {
                self.forget_file(name);
                self.remember_file(name.into(), file);
            }
        }
    }

    /// The id of the transcript that a file with `session` in its header belongs to.
    fn choose_transcript(&mut self, dir: &File, name: &str, session: &str) -> Rc<str> {
        let twin_id = twins::twin_id(session, name);
        // A file keeps its transcript, and so its position, for as long as it keeps its header.
        if let Some(known) = self.files.get(name)
            && (*known.transcript == *session || known.transcript == twin_id)
        {
            return known.transcript.clone();
        }
        if Claim::of(name, session) == Claim::Named {
            self.displace_misnamed(session);
        }
        if self.is_live(name) && self.has_rival(dir, name, session) {
            twin_id
        } else {
            session.into()
        }
    }

    /// Makes a twin of a copy that was taken for the transcript while the original was away.
    fn displace_misnamed(&mut self, session: &str) {
        if let Some(name) = self.misnamed_file(session)
            && let Some(mut file) = self.forget_file(&name)
        {
            file.transcript = twins::twin_id(session, &name);
            self.remember_file(name, file);
        }
    }

    fn remember_file(&mut self, name: Rc<str>, file: KnownFile) {
        if let Some(twin) = twins::parse_id(&file.transcript) {
            let names = self.twins.entry(twin.session.to_owned()).or_default();
            names.insert(name.clone());
        }
        let parts = self.transcripts.entry(file.transcript.clone()).or_default();
        parts.files.push(name.clone());
        self.changed.insert(file.transcript.clone());
        self.files.insert(name, file);
    }

    fn forget_file(&mut self, name: &str) -> Option<KnownFile> {
        let file = self.files.remove(name)?;
        if let Some(twin) = twins::parse_id(&file.transcript)
            && let Some(names) = self.twins.get_mut(twin.session)
        {
            names.remove(name);
        }
        self.update(&file.transcript, |parts| {
            parts.files.retain(|other| **other != *name)
        });
        Some(file)
    }

    fn forget_all_files(&mut self) {
        let names: Vec<Rc<str>> = self.files.keys().cloned().collect();
        for name in names {
            self.forget_file(&name);
        }
    }
}
