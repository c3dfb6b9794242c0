//! Columns for a terminal.

use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

use crate::text;

/// Prints rows under a header. A heading that starts with `>` aligns its column to the right.
pub fn print<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> io::Result<()> {
    let rows: Vec<[String; N]> = std::iter::once(header.map(|name| name.trim_start_matches('>').to_owned()))
        .chain(rows.into_iter().map(|row| row.map(|cell| text::clean(&cell).replace(['\n', '\t'], " "))))
        .collect();
    let widths: [usize; N] = std::array::from_fn(|at| rows.iter().map(|row| row[at].width()).max().unwrap_or(0));
    let mut out = io::BufWriter::new(io::stdout().lock());
    for row in &rows {
        let mut line = String::new();
        for ((cell, width), name) in row.iter().zip(widths).zip(header) {
            let gap = " ".repeat(width - cell.width());
            line.extend(if name.starts_with('>') { [&gap, cell, "  "] } else { [cell, &*gap, "  "] });
        }
        writeln!(out, "{}", line.trim_end())?;
    }
    out.flush()
}
