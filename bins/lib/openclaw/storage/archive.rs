//! Unpacking an archive into an unnamed file, within a limit.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Error, Result};
use serde::Deserialize;

use super::footprint;
use crate::openclaw::decode::entry::LINE_LIMIT;
use crate::sys::json;
use crate::sys::lines::Lines;

/// An archive may unpack to this size, or to [`RATIO_LIMIT`] times its own if that is more.
pub const SIZE_LIMIT: u64 = 512 << 20;
const RATIO_LIMIT: u64 = 100;
/// An archive that unpacks to more than this is measured before the rest of it is written.
const UNMEASURED: u64 = 32 << 20;

/// An archive that cannot be read for as long as it stays as it is.
#[derive(Clone, Debug)]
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

impl fmt::Display for Refused {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "cannot read the archive {}: {}",
            self.path.display(),
            self.reason
        )
    }
}

impl std::error::Error for Refused {}

/// A store's refused archives, each with its stamp at the time.
#[derive(Default)]
pub struct Refusals(RefCell<HashMap<PathBuf, (Option<u64>, Refused)>>);

impl Refusals {
    /// Whether some version of the archive has been refused.
    pub fn has(&self, path: &Path) -> bool {
        self.0.borrow().contains_key(path)
    }

    /// Calls `open`, unless the archive was refused before and has not changed.
    pub fn unless_refused(&self, path: &Path, open: impl FnOnce() -> Result<File>) -> Result<File> {
        let stamp = path.metadata().ok().map(|file| footprint::stamp(&file));
        if let Some((_, refused)) = self.0.borrow().get(path).filter(|(then, _)| *then == stamp) {
            return Err(refused.clone().into());
        }
        open().inspect_err(|error| {
            if let Some(refused) = error.downcast_ref::<Refused>() {
                self.0
                    .borrow_mut()
                    .insert(path.to_owned(), (stamp, refused.clone()));
            }
        })
    }
}

/// How an archive holds its entries.
#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    Lines,
    /// Cold storage has each entry inside a row.
    Rows,
}

pub fn is_packed(start: &[u8]) -> bool {
    start.starts_with(&[0x28, 0xb5, 0x2f, 0xfd])
}

/// The bytes of a stream, which may be packed with zstd.
pub fn contents<'a>(mut stream: impl BufRead + 'a) -> io::Result<Box<dyn Read + 'a>> {
    Ok(match is_packed(stream.fill_buf()?) {
        true => Box::new(zstd::Decoder::with_buffer(stream)?),
        false => Box::new(stream),
    })
}

pub fn unpack_file(path: &Path, layout: Layout) -> Result<File> {
    let size = path.metadata().map_err(|error| failure(path, error))?.len();
    unpack(path, size, layout, &|| {
        contents(BufReader::new(File::open(path)?))
    })
}

/// `path` only names the archive.
pub fn unpack_blob(path: &Path, blob: &[u8], layout: Layout) -> Result<File> {
    unpack(path, blob.len() as u64, layout, &|| contents(blob))
}

type Open<'a> = dyn Fn() -> io::Result<Box<dyn Read + 'a>> + 'a;

fn unpack<'a>(path: &Path, size: u64, layout: Layout, open: &Open<'a>) -> Result<File> {
    let limit = SIZE_LIMIT.max(size.saturating_mul(RATIO_LIMIT));
    let file = tempfile::tempfile()
        .map_err(|error| anyhow::anyhow!("cannot unpack {}: {error}", path.display()))?;
    let copy = || {
        let mut archive = Measured {
            contents: open()?.take(limit),
            open,
            limit,
            measured: false,
        };
        let mut copy = io::BufWriter::with_capacity(64 << 10, file);
        match layout {
            Layout::Lines => drop(io::copy(&mut archive, &mut copy)?),
            Layout::Rows => copy_rows(archive, &mut copy)?,
        }
        copy.into_inner().map_err(io::IntoInnerError::into_error)
    };
    copy().map_err(|error| failure(path, error))
}

/// An error from the system, such as a full disk, may pass. Any other is the archive's own.
fn failure(path: &Path, error: io::Error) -> Error {
    match error.raw_os_error() {
        Some(_) => {
            Error::from(error).context(format!("cannot read the archive {}", path.display()))
        }
        None => Refused::new(path, error).into(),
    }
}

/// An archive's contents, which fail early if there will be more of them than `limit`.
struct Measured<'a, 'b> {
    contents: io::Take<Box<dyn Read + 'a>>,
    open: &'b Open<'a>,
    limit: u64,
    measured: bool,
}

impl Read for Measured<'_, '_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if !self.measured && self.limit - self.contents.limit() > UNMEASURED {
            self.measured = true;
            let mut again = (self.open)()?.take(self.limit.saturating_add(1));
            if io::copy(&mut again, &mut io::sink())? > self.limit {
                let reason = format!(
                    "it unpacks to over {} MiB; `zstd -d` makes it readable",
                    self.limit >> 20
                );
                return Err(io::Error::other(reason));
            }
        }
        self.contents.read(buffer)
    }
}

fn copy_rows(archive: impl Read, copy: &mut impl Write) -> io::Result<()> {
    #[derive(Deserialize)]
    struct Cold {
        row: Row,
    }
    #[derive(Deserialize)]
    struct Row {
        event_json: String,
    }
    let mut lines = Lines::new(archive, 2 * LINE_LIMIT);
    while lines.fill()? {
        while let Some(line) = lines.take() {
            if let Ok(Cold { row }) =
                serde_json::from_str(&json::mend(line.bytes.unwrap_or_default()))
            {
                writeln!(copy, "{}", row.event_json.replace('\n', " "))?;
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
        let packed = zstd::bulk::compress(b"{}\n", 1).unwrap();
        let refusals = Refusals::default();
        std::fs::write(path, &packed[..6]).unwrap();
        assert!(
            refusals
                .unless_refused(path, || unpack_file(path, Layout::Lines))
                .unwrap_err()
                .is::<Refused>()
        );
        assert!(
            refusals
                .unless_refused(path, || panic!("unpacked again"))
                .unwrap_err()
                .is::<Refused>()
        );
        std::fs::write(path, &packed).unwrap();
        refusals
            .unless_refused(path, || unpack_file(path, Layout::Lines))
            .unwrap();
    }
}
