//! A store's transcripts, and reading each thing in them once.
//!
//! A [`store::Store`] knows which transcripts one agent has, and which have changed. It hands out each
//! as a [`segments::Transcript`]: the files and rows that hold its lines. A [`reader::Reader`] finds
//! where a [`position::Position`] left off in them, and passes the entries after it to a
//! [`deduplicator::Deduplicator`], which drops those that OpenClaw has stored before and turns the
//! rest into events. [`history`] and [`backup`] read a transcript without a position. A store
//! that is read through its gateway has a [`listing`] in place of files and rows.

pub mod backup;
pub mod deduplicator;
pub mod events;
mod gauge;
pub mod history;
mod identity;
pub mod keywords;
pub mod listing;
pub mod naming;
mod pace;
pub mod position;
pub mod reader;
mod recognise;
mod seek;
pub mod segments;
mod spending;
pub mod store;
pub mod stores;
pub mod summary;
#[cfg(test)]
mod testing;
