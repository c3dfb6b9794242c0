//! One session as a file: zstd around a header line and the transcript's own lines.
//!
//! The database is never copied, since it holds credentials too.

use std::fs::File;
use std::io::{BufReader, Write};
use std::path::Path;

use anyhow::{Context, Result, bail};
use serde_json::value::RawValue;
use xxhash_rust::xxh3::Xxh3;

use crate::openclaw::storage::archive;
use crate::openclaw::storage::source::Source;
use crate::openclaw::{LINE_LIMIT, Store};
use crate::sys::lines::Lines;
use crate::wire::Session;

pub use crate::openclaw::storage::backup_header::Header;

/// How many lines a transcript has, and a hash of them all.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Digest {
    pub lines: u64,
    hash: u128,
}

fn copy(source: &mut Source, out: &mut impl Write) -> Result<Digest> {
    let (mut lines, mut hasher, mut lost) = (0, Xxh3::new(), None);
    source.walk(0, |place, line| {
        match line.map(<[u8]>::trim_ascii_end) {
            Err(why) => lost = Some((place, why)),
            Ok(line) => {
                lines += 1;
                hasher.update(line);
                out.write_all(line)?;
                out.write_all(b"\n")?;
            }
        }
        Ok(lost.is_none())
    })?;
    if let Some((place, why)) = lost {
        bail!("{} cannot be copied: {why}", source.name_of(place));
    }
    Ok(Digest {
        lines,
        hash: hasher.digest128(),
    })
}

/// The digest of what the store holds now.
pub fn digest(store: &Store, id: &str) -> Result<Digest> {
    copy(
        store
            .transcript(id)
            .last()?
            .context("the session has no transcript")?,
        &mut std::io::sink(),
    )
}

/// Writes the backup of a session.
pub fn export(store: &mut Store, session: &Session, out: impl Write) -> Result<Digest> {
    let (id, key) = (
        session.session.id.clone(),
        session.session.handle().to_owned(),
    );
    let entry = store
        .raw_entry(&key)?
        .context("the session has no index entry")?;
    let entry = RawValue::from_string(
        crate::sys::json::mend(entry.get().as_bytes()).replace(['\n', '\r'], ""),
    )?;
    let mut chain = store.transcript(&id);
    let header = Header::new(id, session.agent.as_deref().map(str::to_owned), key, entry);
    let mut packer = zstd::Encoder::new(out, 3)?;
    packer.include_checksum(true)?;
    writeln!(packer, "{}", serde_json::to_string(&header)?)?;
    let digest = copy(
        chain.last()?.context("the session has no transcript")?,
        &mut packer,
    )?;
    packer.finish()?;
    Ok(digest)
}

/// The digest of the transcript in a backup.
pub fn read_back(path: &Path) -> Result<Digest> {
    Header::read(path).context("it has no header")?;
    let mut stream = Lines::new(
        archive::contents(BufReader::new(File::open(path)?))?,
        LINE_LIMIT,
    );
    let mut hasher = Xxh3::new();
    let mut lines = 0;
    while stream.fill()? {
        while let Some(line) = stream.take() {
            let is_header = line.offset == 0;
            if !is_header {
                lines += 1;
                hasher.update(
                    line.bytes
                        .context("it has a line that is too long")?
                        .trim_ascii_end(),
                );
            }
        }
    }
    Ok(Digest {
        lines,
        hash: hasher.digest128(),
    })
}
