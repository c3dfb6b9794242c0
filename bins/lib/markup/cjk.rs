//! Emphasis in Chinese, Japanese and Korean.
//!
//! CommonMark lets `**` stand beside punctuation only if a space or more punctuation is on its other
//! side. These scripts put no space there, so `**结论：**可以` would keep its asterisks. A character that
//! the parser takes for a letter, put between the punctuation and the mark, lets it through.

use std::borrow::Cow;

/// Unicode reserves this character for a program's own use.
const PAD: char = '\u{fdd0}';

/// The text to give the parser. What comes out of it must go through [`unpad`].
pub(super) fn pad_emphasis(markdown: &str) -> Cow<'_, str> {
    let is_mark = |c| c == '*' || c == '~';
    let find_mark = |text: &str| memchr::memchr2(b'*', b'~', text.as_bytes());
    if markdown.is_ascii() || find_mark(markdown).is_none() {
        return markdown.into();
    }
    let mut padded = String::with_capacity(markdown.len());
    let mut rest = markdown;
    while let Some(start) = find_mark(rest) {
        let (before, from_marks) = rest.split_at(start);
        let after = from_marks.trim_start_matches(is_mark);
        let marks = &from_marks[..from_marks.len() - after.len()];
        let previous = before.chars().next_back().unwrap_or(' ');
        let next = after.chars().next().unwrap_or(' ');
        // A lone tilde is a range or a tone of voice.
        let needs_pad = (is_cjk(previous) || is_cjk(next)) && marks != "~";

        padded.push_str(before);
        if needs_pad && is_punctuation(previous) && next.is_alphanumeric() {
            padded.push(PAD);
        }
        padded.push_str(marks);
        if needs_pad && previous.is_alphanumeric() && is_punctuation(next) {
            padded.push(PAD);
        }
        rest = after;
    }
    padded.push_str(rest);
    padded.into()
}

pub(super) fn unpad(text: &str) -> Cow<'_, str> {
    if text.contains(PAD) {
        text.replace(PAD, "").into()
    } else {
        text.into()
    }
}

/// Symbols and emoji count too, as in CommonMark. A backslash does not, since it escapes the mark.
fn is_punctuation(c: char) -> bool {
    !c.is_alphanumeric() && !c.is_whitespace() && c != '\\'
}

fn is_cjk(c: char) -> bool {
    matches!(
        c,
        '\u{1100}'..='\u{11ff}' // Hangul letters
            | '\u{2e80}'..='\u{9fff}' // punctuation, kana and ideographs
            | '\u{ac00}'..='\u{d7af}' // Hangul syllables
            | '\u{f900}'..='\u{faff}' // compatibility ideographs
            | '\u{fe30}'..='\u{fe6f}' // vertical and small forms
            | '\u{ff00}'..='\u{ffef}' // full-width and half-width forms
            | '\u{20000}'..='\u{3ffff}' // rare ideographs
    )
}

#[cfg(test)]
mod tests {
    use crate::markup::rich::Rich;
    use crate::markup::{markdown, pieces};
    use crate::wire::Markup;

    #[test]
    fn emphasis_needs_no_space_beside_it() {
        for (text, html) in [
            ("**注意：**先备份。", "<b>注意：</b>先备份。"),
            ("这是**「重点」**内容", "这是<b>「重点」</b>内容"),
            (
                "好。**甲：**一，**乙：**二",
                "好。<b>甲：</b>一，<b>乙：</b>二",
            ),
            ("**状态：**OK", "<b>状态：</b>OK"),
            ("**50%**입니다", "<b>50%</b>입니다"),
            ("*はい。*次、~~旧。~~新", "<i>はい。</i>次、<s>旧。</s>新"),
            ("`注：**甲`", "<code>注：**甲</code>"),
            ("注：\\*甲，3*（四）", "注：*甲，3*（四）"),
            ("é **a:**b", "é **a:**b"),
        ] {
            let mut rich = Rich::default();
            markdown::render(text, &mut rich);
            assert_eq!(pieces(&rich, Markup::Html), [html]);
        }
    }
}
