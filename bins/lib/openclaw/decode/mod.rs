//! What a stored line means.

pub mod entry;
pub mod envelope;
pub mod events;
pub mod status;
pub mod tools;
