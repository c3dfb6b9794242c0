//! One session as a file: zstd around a [`Header`] line and the transcript's own lines.
//!
//! The database is never copied, since it holds credentials too. A [`Digest`] of the lines lets a
//! caller check that the file is whole, and that the session has not changed since.

use std::fs::File;
use std::io::{self, BufReader, Write};
use std::path::Path;

use anyhow::{Context, Result, bail};
use serde_json::value::RawValue;
use xxhash_rust::xxh3::Xxh3;

use super::store::Store;
use crate::openclaw::decode::entry::LINE_LIMIT;
use crate::openclaw::storage::archive;
pub use crate::openclaw::storage::backup_header::Header;
use crate::sys::json;
use crate::sys::lines::Lines;
use crate::wire::Session;

const ZSTD_LEVEL: i32 = 3;

/// A gateway gives the messages of the active branch, back to the last reset, and no other entry.
const LACKING_THROUGH_GATEWAY: &str = "what came before the session's last reset, abandoned branches, \
    the summaries of compactions, and changes of model";

/// What a backup from this store lacks of the transcript, in words.
pub fn lacks(store: &Store) -> Option<&'static str> {
    let is_remote = store.location.is_remote();
    is_remote.then_some(LACKING_THROUGH_GATEWAY)
}

/// How many lines a transcript has, and a hash of them all.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Digest {
    pub lines: u64,
    hash: u128,
}

#[derive(Default)]
struct Digester {
    lines: u64,
    hasher: Xxh3,
}

impl Digester {
    fn add(&mut self, line: &[u8]) {
        self.lines += 1;
        self.hasher.update(line);
    }

    fn finish(self) -> Digest {
        Digest {
            lines: self.lines,
            hash: self.hasher.digest128(),
        }
    }
}

/// The digest of what the store holds now.
pub fn digest(store: &Store, id: &str) -> Result<Digest> {
    copy_lines(store, id, &mut io::sink())
}

/// Writes the backup of a session.
pub fn export(store: &mut Store, session: &Session, out: impl Write) -> Result<Digest> {
    let id = &session.session.id;
    let key = session.session.handle();
    let agent = session.agent.as_deref().map(str::to_owned);
    let entry = store
        .raw_entry(key)?
        .context("the session has no index entry")?;
    // `sessions.json` is indented, and the header has to be one line.
    let entry = json::mend(entry.get().as_bytes()).replace(['\n', '\r'], "");
    let mut header = Header::new(
        id.clone(),
        agent,
        key.to_owned(),
        RawValue::from_string(entry)?,
    );
    header.lacks = lacks(store).map(str::to_owned);

    let mut packer = zstd::Encoder::new(out, ZSTD_LEVEL)?;
    packer.include_checksum(true)?;
    writeln!(packer, "{}", serde_json::to_string(&header)?)?;
    let digest = copy_lines(store, id, &mut packer)?;
    packer.finish()?;
    Ok(digest)
}

/// Copies the newest segment. A line that cannot be read is an error, for a backup has to be whole.
fn copy_lines(store: &Store, id: &str, out: &mut impl Write) -> Result<Digest> {
    let mut transcript = store.transcript(id);
    if let Some(listing) = store.listing() {
        transcript.put_source(listing.whole_source(id)?);
    }
    let source = transcript
        .last_source()?
        .context("the session has no transcript")?;
    let mut digester = Digester::default();
    let mut walk = source.walk_from(0);
    while let Some(line) = walk.next_line()? {
        let place = line.place;
        let bytes = match line.bytes {
            Ok(bytes) => bytes.trim_ascii_end(),
            Err(problem) => bail!("{} cannot be copied: {problem}", source.name_of(place)),
        };
        digester.add(bytes);
        out.write_all(bytes)?;
        out.write_all(b"\n")?;
    }
    Ok(digester.finish())
}

/// The digest of the transcript in a backup.
pub fn read_back(path: &Path) -> Result<Digest> {
    Header::read(path).context("it has no header")?;
    let contents = archive::contents(BufReader::new(File::open(path)?))?;
    let mut lines = Lines::new(contents, LINE_LIMIT);
    let mut digester = Digester::default();
    while lines.fill()? {
        while let Some(line) = lines.take() {
            let is_header = line.offset == 0;
            if !is_header {
                let bytes = line.bytes.context("it has a line that is too long")?;
                digester.add(bytes.trim_ascii_end());
            }
        }
    }
    Ok(digester.finish())
}
