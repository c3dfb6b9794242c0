//! The Bot API: its methods and its errors.

pub mod api;
pub mod config;
pub mod errors;
