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
#[derive(Clone, Debug, Default)]
pub struct Rich {
    pub text: String,
    /// The addresses of its links.
    pub links: Vec<String>,
    /// Each starts where the one before it ends, and none is empty.
    runs: Vec<RunEnd>,
    /// The parts that a service may hide until they are tapped. They are in order, and apart.
    collapsed: Vec<Range<usize>>,
}

#[derive(Clone, Debug)]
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
    pub fn of_plain(text: &str) -> Rich {
        let mut rich = Rich::default();
        rich.plain(text);
        rich
    }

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

    /// Appends another text, with its styles.
    pub fn append(&mut self, other: &Rich) {
        let offset = self.text.len();
        let links_before = self.links.len();
        self.links.extend_from_slice(&other.links);
        for run in other.runs(other.whole()) {
            match run.style {
                Style::Link(link) => self.push(Style::Link(links_before + link), run.text),
                style => self.push(style, run.text),
            };
        }
        for part in &other.collapsed {
            self.collapsed.push(offset + part.start..offset + part.end);
        }
    }

    /// Collapses the text from this byte on. Nothing after that may be collapsed already.
    pub fn collapse_from(&mut self, start: usize) {
        self.collapsed.push(start..self.text.len());
    }

    /// The collapsed parts inside `range`, cut to it.
    pub fn collapsed(&self, range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let cut = move |part: &Range<usize>| part.start.max(range.start)..part.end.min(range.end);
        self.collapsed
            .iter()
            .map(cut)
            .filter(|part| !part.is_empty())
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
