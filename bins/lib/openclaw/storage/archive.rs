//! Unpacking an archive into an unnamed file, within a limit.
//!
//! A zstd stream can be read only from its start, and readers search from the end. So an archive is
//! unpacked to disk first. One that is damaged or too large is [`Refused`], and a store remembers its
//! [`Refusals`] so that it does not repeat the work at every look.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Error, Result, anyhow};
use serde::Deserialize;

use super::footprint;
use crate::openclaw::decode::entry::LINE_LIMIT;
use crate::sys::json;
use crate::sys::lines::Lines;

/// An archive may unpack to this size, or to [`RATIO_LIMIT`] times its own if that is more.
pub const SIZE_LIMIT: u64 = 512 << 20;
const RATIO_LIMIT: u64 = 100;
/// An archive that unpacks to more than this is measured before the rest of it is written.
const MEASURE_AFTER: u64 = 32 << 20;
const WRITE_BUFFER_SIZE: usize = 64 << 10;
/// A row of cold storage quotes its entry as a string, and the escapes can double its length.
const COLD_ROW_LIMIT: usize = 2 * LINE_LIMIT;

/// The first bytes of every zstd frame.
pub const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];

/// An archive that cannot be read for as long as it stays as it is.
#[derive(Clone, Debug, thiserror::Error)]
#[error("cannot read the archive {}: {reason}", path.display())]
pub struct Refused {
    path: PathBuf,
    reason: String,
}

impl Refused {
    pub fn new(path: &Path, reason: impl ToString) -> Refused {
        Refused {
            path: path.to_owned(),
            reason: reason.to_string(),
        }
    }
}

/// A store's refused archives.
#[derive(Default)]
pub struct Refusals(RefCell<HashMap<PathBuf, Refusal>>);

struct Refusal {
    /// The file's stamp when it was refused, if there was a file.
    stamp: Option<u64>,
    error: Refused,
}

impl Refusals {
    /// Whether some version of the archive has been refused.
    pub fn has(&self, path: &Path) -> bool {
        self.0.borrow().contains_key(path)
    }

    /// Calls `open`, unless the archive was refused before and has not changed.
    pub fn unless_refused(&self, path: &Path, open: impl FnOnce() -> Result<File>) -> Result<File> {
        let stamp = path.metadata().ok().map(|file| footprint::stamp(&file));
        if let Some(refusal) = self.0.borrow().get(path)
            && refusal.stamp == stamp
        {
            return Err(refusal.error.clone().into());
        }
        let opened = open();
        if let Err(error) = &opened
            && let Some(refused) = error.downcast_ref::<Refused>()
        {
            let refusal = Refusal {
                stamp,
                error: refused.clone(),
            };
            self.0.borrow_mut().insert(path.to_owned(), refusal);
        }
        opened
    }
}

/// How an archive holds its entries.
#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    /// Each line is an entry, as in a live file.
    Lines,
    /// Each line is a row of the database, with the entry inside it. Cold storage writes this.
    Rows,
}

pub fn is_packed(start: &[u8]) -> bool {
    start.starts_with(&ZSTD_MAGIC)
}

/// The bytes of a stream, which may be packed with zstd.
pub fn contents<'a>(mut stream: impl BufRead + 'a) -> io::Result<Box<dyn Read + 'a>> {
    if is_packed(stream.fill_buf()?) {
        Ok(Box::new(zstd::Decoder::with_buffer(stream)?))
    } else {
        Ok(Box::new(stream))
    }
}

pub fn unpack_file(path: &Path, layout: Layout) -> Result<File> {
    let mut unpacking = Unpacking::new(path, layout)?;
    unpacking.add_file(path)?;
    Ok(unpacking.into_file())
}

/// An archive that is being unpacked, one piece after another. The limit is on all of them together.
pub struct Unpacking {
    file: File,
    layout: Layout,
    packed_size: u64,
    unpacked_size: u64,
}

impl Unpacking {
    /// `path` only names the archive in errors.
    pub fn new(path: &Path, layout: Layout) -> Result<Unpacking> {
        let file = tempfile::tempfile()
            .map_err(|error| anyhow!("cannot unpack {}: {error}", path.display()))?;
        Ok(Unpacking {
            file,
            layout,
            packed_size: 0,
            unpacked_size: 0,
        })
    }

    pub fn add_file(&mut self, path: &Path) -> Result<()> {
        path.metadata()
            .and_then(|file| self.add(Packed::File(path), file.len()))
            .map_err(|error| classify(path, error))
    }

    /// `path` only names the piece in errors.
    pub fn add_blob(&mut self, path: &Path, blob: &[u8]) -> Result<()> {
        self.add(Packed::Blob(blob), blob.len() as u64)
            .map_err(|error| classify(path, error))
    }

    fn add(&mut self, packed: Packed, size: u64) -> io::Result<()> {
        self.packed_size = self.packed_size.saturating_add(size);
        let limit = SIZE_LIMIT.max(self.packed_size.saturating_mul(RATIO_LIMIT));
        let mut contents = LimitedContents::open(packed, self.unpacked_size, limit)?;
        write_entries(&mut contents, self.layout, &self.file)?;
        self.unpacked_size = contents.unpacked();
        Ok(())
    }

    pub fn into_file(self) -> File {
        self.file
    }
}

/// Where an archive's bytes are.
#[derive(Clone, Copy)]
enum Packed<'a> {
    File(&'a Path),
    Blob(&'a [u8]),
}

impl<'a> Packed<'a> {
    fn open(self) -> io::Result<Box<dyn Read + 'a>> {
        match self {
            Packed::File(path) => contents(BufReader::new(File::open(path)?)),
            Packed::Blob(blob) => contents(blob),
        }
    }
}

/// An error from the system, such as a full disk, may pass. Any other is the archive's own.
fn classify(path: &Path, error: io::Error) -> Error {
    if error.raw_os_error().is_some() {
        Error::from(error).context(format!("cannot read the archive {}", path.display()))
    } else {
        Refused::new(path, error).into()
    }
}

/// An archive's contents, which fail early, before they fill the disk, if they are over the limit.
struct LimitedContents<'a> {
    packed: Packed<'a>,
    contents: io::Take<Box<dyn Read + 'a>>,
    /// What the archive's earlier pieces have unpacked to.
    before: u64,
    limit: u64,
    /// The size of all the contents, once it has been measured.
    size: Option<u64>,
}

impl<'a> LimitedContents<'a> {
    fn open(packed: Packed<'a>, before: u64, limit: u64) -> io::Result<LimitedContents<'a>> {
        let contents = packed.open()?.take(limit - before);
        Ok(LimitedContents {
            packed,
            contents,
            before,
            limit,
            size: None,
        })
    }

    /// The bytes so far, with those of the earlier pieces.
    fn unpacked(&self) -> u64 {
        self.limit - self.contents.limit()
    }

    /// Unpacks the archive a second time, only to count its bytes.
    fn measure(&self) -> io::Result<u64> {
        let mut contents = self.packed.open()?.take(self.limit.saturating_add(1));
        let size = self.before + io::copy(&mut contents, &mut io::sink())?;
        if size > self.limit {
            let mebibytes = self.limit >> 20;
            return Err(io::Error::other(format!(
                "it unpacks to over {mebibytes} MiB; `zstd -d` makes it readable"
            )));
        }
        Ok(size)
    }
}

impl Read for LimitedContents<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.size.is_none() && self.unpacked() > MEASURE_AFTER {
            self.size = Some(self.measure()?);
        }
        self.contents.read(buffer)
    }
}

/// Writes an archive's entries to `file`, one on each line.
fn write_entries(mut contents: impl Read, layout: Layout, file: &File) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(WRITE_BUFFER_SIZE, file);
    match layout {
        Layout::Lines => {
            io::copy(&mut contents, &mut out)?;
        }
        Layout::Rows => write_entries_of_rows(contents, &mut out)?,
    }
    out.flush()
}

fn write_entries_of_rows(contents: impl Read, out: &mut impl Write) -> io::Result<()> {
    #[derive(Deserialize)]
    struct ColdLine {
        row: Row,
    }
    #[derive(Deserialize)]
    struct Row {
        event_json: String,
    }
    let mut lines = Lines::new(contents, COLD_ROW_LIMIT);
    while lines.fill()? {
        while let Some(line) = lines.take() {
            let text = json::mend(line.bytes.unwrap_or_default());
            // A line of any other shape holds no entry.
            if let Ok(ColdLine { row }) = serde_json::from_str(&text) {
                writeln!(out, "{}", row.event_json.replace('\n', " "))?;
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refused_archive_is_tried_again_only_when_it_has_changed() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let path = file.path();
        let unpack = || unpack_file(path, Layout::Lines);
        let packed = zstd::bulk::compress(b"{}\n", 1).unwrap();
        let refusals = Refusals::default();

        std::fs::write(path, &packed[..6]).unwrap();
        let first = refusals.unless_refused(path, unpack);
        assert!(first.unwrap_err().is::<Refused>());
        let second = refusals.unless_refused(path, || panic!("unpacked again"));
        assert!(second.unwrap_err().is::<Refused>());

        std::fs::write(path, &packed).unwrap();
        refusals.unless_refused(path, unpack).unwrap();
    }
}
