//! Styled text, and how each chat service wants it written.

pub mod markdown;
pub mod rich;
pub mod telegram;
