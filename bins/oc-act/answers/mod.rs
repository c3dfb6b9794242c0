//! The commands that only answer. They need neither a model nor the gateway.

mod sessions;
mod spend;

pub use sessions::{history, list};
pub use spend::{cost, report};
