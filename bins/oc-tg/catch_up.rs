//! When the chat has fallen behind, what waits goes out as one text file.

use std::time::Duration;

use oc::text;

use super::outbox::Row;

/// About as much as a slow link can upload before the next turn is long overdue.
pub const FILE_BYTES: usize = 4 << 20;

/// Whether rows with this many lines, which would take this long, should go in a file.
pub fn is_due(wait: Duration, lines: u32, since_last_file: Duration) -> bool {
    // Nobody reads a thousand lines on a phone, and the tail of a burst should follow its head.
    let flood = lines > 1000 || since_last_file < Duration::from_secs(30);
    wait > Duration::from_secs(if flood { 15 } else { 120 })
}

/// The file's text, and its caption.
pub fn compose(rows: &[Row]) -> (String, String) {
    let mut file = String::new();
    for row in rows {
        if let Some(rest) = row.shown.rest(&row.text) {
            file += &if row.html { text::strip_html(&rest) } else { rest };
            file += "\n\n";
        }
    }
    (file, format!("⏩ The feed fell behind. This file holds {}.", text::plural(rows.len(), "message")))
}
