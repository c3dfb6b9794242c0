//! Reading JSON values from a large file with the speed of a slice, without holding the whole file.

use std::fs::File;

use anyhow::{Result, bail};
use serde::de::DeserializeOwned;

use crate::openclaw::decode::entry::LINE_LIMIT;
use crate::openclaw::storage::file_pages::read_at;
use crate::sys::json;

const BYTE_ORDER_MARK: [u8; 3] = [0xef, 0xbb, 0xbf];

pub struct Cursor<'a> {
    file: &'a File,
    /// How much is read at once, unless a value is longer.
    chunk_size: usize,
    buffer: Vec<u8>,
    /// Where in the file the buffer starts.
    buffer_offset: u64,
    /// How many of the buffer's bytes have been passed.
    consumed: usize,
}

impl Cursor<'_> {
    pub fn new(file: &File, offset: u64, chunk_size: usize) -> Cursor<'_> {
        Cursor {
            file,
            chunk_size,
            buffer: Vec::new(),
            buffer_offset: offset,
            consumed: 0,
        }
    }

    pub fn offset(&self) -> u64 {
        self.buffer_offset + self.consumed as u64
    }

    fn unread(&self) -> &[u8] {
        &self.buffer[self.consumed..]
    }

    /// Fills the buffer again from the cursor on. It doubles each time that a value does not fit.
    fn read_more(&mut self) -> Result<()> {
        let had = self.unread().len();
        let size = self.chunk_size.max(2 * had).min(LINE_LIMIT);
        self.buffer_offset = self.offset();
        self.buffer = read_at(self.file, self.buffer_offset, size)?;
        self.consumed = 0;
        if self.buffer.len() <= had {
            bail!("it ends too soon");
        }
        Ok(())
    }

    /// The next byte that is not white space or part of a byte order mark. The cursor stays before it.
    pub fn peek(&mut self) -> Result<u8> {
        loop {
            match self.buffer.get(self.consumed) {
                Some(b' ' | b'\t' | b'\r' | b'\n') => self.consumed += 1,
                Some(byte) if BYTE_ORDER_MARK.contains(byte) => self.consumed += 1,
                Some(&byte) => return Ok(byte),
                None => self.read_more()?,
            }
        }
    }

    /// Passes the byte that [`peek`](Self::peek) gives.
    pub fn take_byte(&mut self) -> Result<u8> {
        let byte = self.peek()?;
        self.consumed += 1;
        Ok(byte)
    }

    /// The next value, or `None` if it is over [`LINE_LIMIT`] and has been passed over.
    pub fn take_value<T: DeserializeOwned>(&mut self) -> Result<Option<T>> {
        loop {
            let mut values = serde_json::Deserializer::from_slice(self.unread()).into_iter();
            match values.next() {
                Some(Ok(value)) => {
                    self.consumed += values.byte_offset();
                    return Ok(Some(value));
                }
                Some(Err(error)) if !error.is_eof() => bail!(json::reason(&error)),
                // The value goes on past the end of the buffer.
                Some(Err(_)) | None => {}
            }
            if self.unread().len() >= LINE_LIMIT {
                self.skip_value()?;
                return Ok(None);
            }
            self.read_more()?;
        }
    }

    /// Passes over a string, a list or an object without holding it.
    fn skip_value(&mut self) -> Result<()> {
        let mut depth = 0_i64;
        loop {
            match self.take_byte()? {
                b'{' | b'[' => depth += 1,
                b'}' | b']' => depth -= 1,
                b'"' => self.skip_rest_of_string()?,
                _ => {}
            }
            if depth <= 0 {
                return Ok(());
            }
        }
    }

    fn skip_rest_of_string(&mut self) -> Result<()> {
        loop {
            let Some(distance) = memchr::memchr2(b'"', b'\\', self.unread()) else {
                self.consumed = self.buffer.len();
                self.read_more()?;
                continue;
            };
            self.consumed += distance;
            if self.take_byte()? == b'"' {
                return Ok(());
            }
            // That was a backslash, and this is the character that it escapes.
            self.take_byte()?;
        }
    }
}
