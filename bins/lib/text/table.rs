//! Columns for a terminal.

use std::array;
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
    let shown = masker.start(text, most.saturating_sub(indent));
    " ".repeat(indent.min(most)) + &shown.replace(['\n', '\t'], " ")
}

/// Prints rows under a header, with each cell masked and cut. A heading that starts with `>` aligns
/// its column to the right.
pub fn print<const N: usize>(
    masker: &Masker,
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> io::Result<()> {
    let mut out = io::BufWriter::new(io::stdout().lock());
    for line in lines(masker, header, rows) {
        writeln!(out, "{line}")?;
    }
    out.flush()
}

/// The lines that [`print`] prints, the header first.
pub fn lines<const N: usize>(
    masker: &Masker,
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> Vec<String> {
    let most = |column: usize| if column + 1 == N { WIDEST_LAST } else { WIDEST };
    let headings = header.map(|heading| heading.trim_start_matches('>').to_owned());
    let mut table = vec![headings];
    for row in rows {
        table.push(array::from_fn(|column| {
            cell(masker, &row[column], most(column))
        }));
    }
    let widest_in = |column: usize| table.iter().map(|row| row[column].width()).max();
    let widths: [usize; N] = array::from_fn(|column| widest_in(column).unwrap_or(0));

    let mut lines = Vec::new();
    for row in &table {
        let mut line = String::new();
        for (column, cell) in row.iter().enumerate() {
            let padding = " ".repeat(widths[column] - cell.width());
            if header[column].starts_with('>') {
                line.push_str(&padding);
                line.push_str(cell);
            } else {
                line.push_str(cell);
                line.push_str(&padding);
            }
            line.push_str("  ");
        }
        lines.push(line.trim_end().to_owned());
    }
    lines
}
