//! Reading JSON values from a large file with the speed of a slice, without holding the file.

use std::fs::File;

use anyhow::{Result, anyhow};
use serde::de::DeserializeOwned;

use super::source;
use crate::openclaw::decode::entry::LINE_LIMIT;
use crate::sys::json;

pub struct Cursor<'a> {
    file: &'a File,
    start: u64,
    size: usize,
    bytes: Vec<u8>,
    at: usize,
}

impl Cursor<'_> {
    pub fn new(file: &File, start: u64, size: usize) -> Cursor<'_> {
        Cursor {
            file,
            start,
            size,
            bytes: Vec::new(),
            at: 0,
        }
    }

    pub fn offset(&self) -> u64 {
        self.start + self.at as u64
    }

    fn more(&mut self) -> Result<()> {
        let left = self.bytes.len() - self.at;
        self.start = self.offset();
        (self.bytes, self.at) = (
            source::read(
                self.file,
                self.start,
                self.size.max(2 * left).min(LINE_LIMIT),
            )?,
            0,
        );
        if self.bytes.len() > left {
            Ok(())
        } else {
            Err(anyhow!("it ends too soon"))
        }
    }

    /// The next byte that is not white space or part of a BOM.
    pub fn peek(&mut self) -> Result<u8> {
        loop {
            match self.bytes.get(self.at) {
                Some(b' ' | b'\t' | b'\r' | b'\n' | 0xef | 0xbb | 0xbf) => self.at += 1,
                Some(&byte) => return Ok(byte),
                None => self.more()?,
            }
        }
    }

    pub fn punctuation(&mut self) -> Result<u8> {
        self.peek().inspect(|_| self.at += 1)
    }

    /// The next value, or `None` if it is over [`LINE_LIMIT`] and has been passed over.
    pub fn value<T: DeserializeOwned>(&mut self) -> Result<Option<T>> {
        loop {
            let mut values =
                serde_json::Deserializer::from_slice(&self.bytes[self.at..]).into_iter();
            match values.next() {
                Some(Ok(value)) => {
                    self.at += values.byte_offset();
                    return Ok(Some(value));
                }
                Some(Err(error)) if !error.is_eof() => return Err(anyhow!(json::reason(&error))),
                _ if self.bytes.len() - self.at >= LINE_LIMIT => return self.skip().map(|()| None),
                _ => self.more()?,
            }
        }
    }

    /// Passes over a string, a list or an object without holding it.
    fn skip(&mut self) -> Result<()> {
        let mut depth = 0_i64;
        loop {
            match self.punctuation()? {
                b'{' | b'[' => depth += 1,
                b'}' | b']' => depth -= 1,
                b'"' => self.skip_string()?,
                _ => {}
            }
            if depth <= 0 {
                return Ok(());
            }
        }
    }

    fn skip_string(&mut self) -> Result<()> {
        loop {
            let Some(found) = memchr::memchr2(b'"', b'\\', &self.bytes[self.at..]) else {
                self.at = self.bytes.len();
                self.more()?;
                continue;
            };
            self.at += found;
            if self.punctuation()? == b'"' {
                return Ok(());
            }
            // The character that the backslash escapes.
            self.punctuation()?;
        }
    }
}
