//! The files and tables in which OpenClaw stores sessions. Nothing here ever writes to them.
//!
//! Until 2026.7 a transcript is a JSONL file ([`files`]), and `sessions.json` is the [`index`] of
//! them all. From 2026.8 both are tables of one SQLite [`database`]. A transcript that is over may
//! be packed into an [`archive`]. A [`source::Source`] hides these differences: it gives the lines
//! of any of them, a [`page`] at a time.

pub mod archive;
pub mod backup_header;
pub mod database;
pub mod errors;
mod file_pages;
pub mod files;
pub mod first_line;
pub mod footprint;
pub mod index;
pub mod job_prompt;
pub mod page;
pub mod source;
mod stored_rows;
