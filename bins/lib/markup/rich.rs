//! Styled text, apart from any markup. It can be cut anywhere, and still be written out well formed.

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

/// A text, divided into runs that each have one style.
///
/// Styles do not nest. A service may allow a message only so many formatted spans, and count an
/// outer style again on each side of an inner one.
#[derive(Debug, Default)]
pub struct Rich {
    pub text: String,
    /// The addresses of its links.
    pub links: Vec<String>,
    /// Each starts where the one before it ends, and none is empty.
    runs: Vec<RunEnd>,
}

#[derive(Debug)]
struct RunEnd {
    /// A byte offset in the text.
    end: usize,
    style: Style,
}

/// A stretch of text in one style.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub style: Style,
    pub text: &'a str,
}

impl Rich {
    pub fn push(&mut self, style: Style, text: &str) -> &mut Rich {
        if text.is_empty() {
            return self;
        }
        self.text.push_str(text);
        let end = self.text.len();
        match self.runs.last_mut() {
            Some(last) if last.style == style => last.end = end,
            _ => self.runs.push(RunEnd { end, style }),
        }
        self
    }

    /// Appends text with no style.
    pub fn plain(&mut self, text: &str) -> &mut Rich {
        self.push(Style::Plain, text)
    }

    /// The range of the whole text.
    pub fn whole(&self) -> Range<usize> {
        0..self.text.len()
    }

    /// The runs inside `range`, cut to it.
    pub fn runs(&self, range: Range<usize>) -> impl Iterator<Item = Run<'_>> {
        let first = self.runs.partition_point(|run| run.end <= range.start);
        let mut start = range.start;
        self.runs[first..].iter().map_while(move |run| {
            let end = run.end.min(range.end);
            if start >= end {
                return None;
            }
            let text = &self.text[start..end];
            start = end;
            Some(Run {
                style: run.style,
                text,
            })
        })
    }

    /// The text in `range` without its styles, with each link's address after its label.
    pub fn bare(&self, range: Range<usize>) -> String {
        let mut out = String::with_capacity(range.len());
        for run in self.runs(range) {
            self.write_bare(run, &mut out);
        }
        out
    }

    /// Appends one run as [`bare`](Self::bare) has it.
    pub fn write_bare(&self, run: Run, out: &mut String) {
        out.push_str(run.text);
        if let Style::Link(link) = run.style
            && self.links[link] != run.text
        {
            out.extend([" (", &self.links[link], ")"]);
        }
    }

    pub fn trim_end(&mut self) {
        self.truncate(self.text.trim_end().len());
    }

    /// Keeps `most` UTF-16 units, and adds an ellipsis if there were more.
    pub fn cut(&mut self, most: usize) {
        let len = text::prefix(&self.text, most).len();
        if len < self.text.len() {
            self.truncate(len);
            self.trim_end();
            self.plain("…");
        }
    }

    fn truncate(&mut self, len: usize) {
        self.text.truncate(len);
        if len == 0 {
            self.runs.clear();
            return;
        }
        let last_kept = self.runs.partition_point(|run| run.end < len);
        self.runs.truncate(last_kept + 1);
        if let Some(run) = self.runs.last_mut() {
            run.end = self.text.len();
        }
    }
}
