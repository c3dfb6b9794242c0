//! Telegram's HTML and its limits.

mod escape;
pub mod html;
mod limits;
mod plain;

pub use escape::{defuse, escape_into, strip_html, tappable};
pub use limits::Size;
pub use plain::plain_text;
