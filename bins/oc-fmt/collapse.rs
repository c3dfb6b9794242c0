//! Keeping a long text from filling the screen. All of it is there, a tap away.

use oc::markup::rich::Rich;
use unicode_width::UnicodeWidthStr;

/// About how many narrow characters a phone shows on a line.
const PHONE_COLUMNS: usize = 40;
/// A text that takes more of the phone's lines than this is collapsed.
const MOST_LINES: usize = 12;
/// How many lines stay above the quote. A collapsed quote shows three more.
const LEAD_LINES: usize = 5;

/// Makes a quote of all but the first whole lines of a long text.
pub fn if_long(words: &mut Rich) {
    // No text is wider than its bytes are many, and most texts are short.
    let lines = words.text.split_inclusive('\n');
    let most_phone_lines: usize = lines.map(|line| line.len().div_ceil(PHONE_COLUMNS)).sum();
    if most_phone_lines <= MOST_LINES {
        return;
    }
    let mut phone_lines = 0;
    let mut lead_end = 0;
    let mut end = 0;
    for line in words.text.split_inclusive('\n') {
        phone_lines += line.width().div_ceil(PHONE_COLUMNS).max(1);
        end += line.len();
        if phone_lines <= LEAD_LINES {
            lead_end = end;
        }
        if phone_lines > MOST_LINES {
            let rest = words.text[lead_end..].trim_start_matches('\n');
            return words.collapse_from(words.text.len() - rest.len());
        }
    }
}
