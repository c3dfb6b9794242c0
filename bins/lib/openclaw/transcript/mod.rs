//! A store's transcripts, and reading each thing in them once.

pub mod backup;
pub mod deduplicator;
pub mod gauge;
pub mod history;
pub mod naming;
pub mod originals;
pub mod position;
pub mod reader;
pub mod recognise;
pub mod segments;
pub mod store;
pub mod stores;
pub mod summary;
