//! Styled text, apart from any markup. It can be cut anywhere, and written out whole afterwards.

use std::ops::Range;

use crate::text;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Style {
    #[default]
    Plain,
    Bold,
    Italic,
    Struck,
    Code,
    /// A block of code.
    Pre,
    /// The link at this index of [`Rich::links`].
    Link(usize),
}

/// Styles do not nest: Telegram would split each outer one into several entities, of which a
/// message may have 100.
#[derive(Debug, Default)]
pub struct Rich {
    pub text: String,
    /// Each run's end and style.
    runs: Vec<(usize, Style)>,
    pub links: Vec<String>,
}

impl Rich {
    pub fn push(&mut self, style: Style, text: &str) -> &mut Rich {
        if !text.is_empty() {
            self.text.push_str(text);
            self.runs.pop_if(|(_, last)| *last == style);
            self.runs.push((self.text.len(), style));
        }
        self
    }

    pub fn plain(&mut self, text: &str) -> &mut Rich {
        self.push(Style::Plain, text)
    }

    /// The runs inside `range`.
    pub fn runs(&self, range: Range<usize>) -> impl Iterator<Item = (Style, &str)> {
        let (first, mut from) = (
            self.runs.partition_point(|(end, _)| *end <= range.start),
            range.start,
        );
        self.runs[first..].iter().map_while(move |&(end, style)| {
            let run = from..end.min(range.end);
            from = run.end;
            (!run.is_empty()).then(|| (style, &self.text[run]))
        })
    }

    pub fn truncate(&mut self, len: usize) {
        let last = self.runs.partition_point(|(end, _)| *end < len);
        self.runs.truncate(if len == 0 { 0 } else { last + 1 });
        self.text.truncate(len);
        if let Some((end, _)) = self.runs.last_mut() {
            *end = self.text.len();
        }
    }

    pub fn trim_end(&mut self) {
        self.truncate(self.text.trim_end().len());
    }

    /// Keeps `most` units, and adds an ellipsis if there were more.
    pub fn cut(&mut self, most: usize) {
        let len = text::prefix(&self.text, most).len();
        if len < self.text.len() {
            self.truncate(len);
            self.trim_end();
            self.plain("…");
        }
    }
}
