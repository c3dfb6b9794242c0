//! Columns for a terminal.

use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

use super::mask::Masker;

/// The most characters in a cell. The key of a cron job's run fits.
const WIDEST: usize = 100;
/// The last column pushes no other aside, and holds paths and errors.
const WIDEST_LAST: usize = 240;

/// Untrusted text as it may stand in a listing: on one line, masked, and cut to `most` units.
pub fn cell(masker: &Masker, text: &str, most: usize) -> String {
    let indent = text.len() - text.trim_start_matches(' ').len();
    " ".repeat(indent.min(most))
        + &masker
            .start(text, most.saturating_sub(indent))
            .replace(['\n', '\t'], " ")
}

/// Prints rows under a header, with each cell masked and cut. A heading that starts with `>` aligns
/// its column to the right.
pub fn print<const N: usize>(
    masker: &Masker,
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> io::Result<()> {
    let most = |column: usize| if column + 1 == N { WIDEST_LAST } else { WIDEST };
    let rows: Vec<[String; N]> =
        std::iter::once(header.map(|name| name.trim_start_matches('>').to_owned()))
            .chain(
                rows.into_iter()
                    .map(|row| std::array::from_fn(|at| cell(masker, &row[at], most(at)))),
            )
            .collect();
    let widths: [usize; N] =
        std::array::from_fn(|at| rows.iter().map(|row| row[at].width()).max().unwrap_or(0));
    let mut out = io::BufWriter::new(io::stdout().lock());
    for row in &rows {
        let mut line = String::new();
        for ((cell, width), name) in row.iter().zip(widths).zip(header) {
            let gap = " ".repeat(width - cell.width());
            line.extend(if name.starts_with('>') {
                [&gap, cell, "  "]
            } else {
                [cell, &*gap, "  "]
            });
        }
        writeln!(out, "{}", line.trim_end())?;
    }
    out.flush()
}
