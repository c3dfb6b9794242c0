//! How text is written for Telegram.
//!
//! There are two formats, [`Html`] and [`Plain`]. Both have the same `limits`, and both keep
//! Telegram from making `commands` out of a transcript's text. [`plain_text`] reads the HTML back,
//! for wherever markup cannot go.

mod commands;
mod escape;
mod file_names;
pub mod html;
mod limits;
mod links;
mod plain;
mod strip;

pub use super::size::Size;
pub use commands::defuse;
pub use escape::escape_into;
pub use html::Html;
pub(super) use html::write_element;
pub use plain::Plain;
pub use strip::{plain_text, read_html, strip_html};
