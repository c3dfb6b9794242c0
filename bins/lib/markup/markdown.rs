//! Reading Markdown into the few styles that a chat has.
//!
//! A chat has no headings, lists, quotes or tables, so they are drawn with bold text and characters.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::cjk;
use super::rich::{Rich, Style};
use crate::text;

/// Lists that are nested deeper than this are indented no further.
const DEEPEST_INDENT: usize = 6;

/// How many of the innermost open styles are searched for a link. It keeps deep nesting cheap.
const LINK_SEARCH_DEPTH: usize = 8;

/// Appends `markdown` to `out`.
pub fn render(markdown: &str, out: &mut Rich) {
    if is_plain(markdown) {
        out.plain(markdown);
        return;
    }
    let start = out.text.len();
    let options =
        Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TABLES | Options::ENABLE_TASKLISTS;
    let mut writer = Writer::new(out);
    for event in Parser::new_ext(&cjk::pad_emphasis(markdown), options) {
        writer.take(event);
    }
    if out.text.len() == start {
        // All of it was syntax, such as a link definition.
        out.plain(markdown);
    }
    out.trim_end();
}

/// Whether the text would come out as it went in. Most short replies do, and need no parser.
fn is_plain(text: &str) -> bool {
    let is_inline_syntax = |byte| {
        matches!(
            byte,
            b'*' | b'_' | b'`' | b'[' | b'~' | b'\\' | b'&' | b'<' | b'|'
        )
    };
    // A fold has no early exit, which lets the compiler check many bytes at a time.
    let has_inline_syntax = text
        .bytes()
        .fold(false, |found, byte| found | is_inline_syntax(byte));
    let starts_no_block = |line: &str| line.is_empty() || line.starts_with(char::is_alphabetic);
    !has_inline_syntax && text.lines().all(starts_no_block)
}

/// What must come between the text so far and any more of it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Gap {
    Nothing,
    NewLine,
    BlankLine,
}

impl Gap {
    fn newlines(self) -> &'static str {
        match self {
            Gap::Nothing => "",
            Gap::NewLine => "\n",
            Gap::BlankLine => "\n\n",
        }
    }
}

enum List {
    Bulleted,
    Numbered { next: u64 },
}

/// Turns the parser's events into rich text.
struct Writer<'a> {
    out: &'a mut Rich,
    /// How long `out` was before the Markdown. It may begin with an icon.
    start: usize,
    /// The open styles, outermost first.
    styles: Vec<Style>,
    /// The open lists, outermost first.
    lists: Vec<List>,
    quote_depth: usize,
    gap: Gap,
    cells_in_row: usize,
    /// Where the label of the latest link starts in `out`.
    label_start: usize,
}

impl<'a> Writer<'a> {
    fn new(out: &'a mut Rich) -> Writer<'a> {
        Writer {
            start: out.text.len(),
            out,
            styles: Vec::new(),
            lists: Vec::new(),
            quote_depth: 0,
            gap: Gap::Nothing,
            cells_in_row: 0,
            label_start: 0,
        }
    }

    fn take(&mut self, event: Event) {
        match event {
            Event::Start(tag) => self.open(tag),
            Event::End(tag) => self.close(tag),
            Event::Code(code) if !matches!(self.style(), Style::Link(_)) => {
                self.write(Style::Code, &code);
            }
            // HTML in a reply is text like any other.
            Event::Text(text) | Event::Code(text) | Event::Html(text) | Event::InlineHtml(text) => {
                self.write(self.style(), &text);
            }
            Event::SoftBreak | Event::HardBreak => self.gap = Gap::NewLine,
            Event::Rule => {
                self.gap = Gap::BlankLine;
                self.write(Style::Plain, "⸻");
                self.gap = Gap::BlankLine;
            }
            Event::TaskListMarker(true) => self.write(Style::Plain, "☑ "),
            Event::TaskListMarker(false) => self.write(Style::Plain, "☐ "),
            _ => {}
        }
    }

    /// The one style that text gets here: an open link, or else the innermost.
    fn style(&self) -> Style {
        let mut innermost = self.styles.iter().rev().take(LINK_SEARCH_DEPTH);
        let link = innermost.find(|style| matches!(style, Style::Link(_)));
        link.or(self.styles.last()).copied().unwrap_or_default()
    }

    fn write(&mut self, style: Style, text: &str) {
        if self.gap != Gap::Nothing {
            self.start_line(style);
        }
        // An entity such as `&#27;` can spell a control character that the Markdown did not have.
        self.out.push(style, &text::clean(&cjk::unpad(text)));
    }

    /// Writes the gap that is due before text in `style`, and the bar of a quote.
    fn start_line(&mut self, style: Style) {
        let has_written = self.out.text.len() > self.start;
        let follows_an_icon = self.start > 0;
        let needs_own_line = style == Style::Pre || !self.lists.is_empty();
        if has_written {
            self.out.trim_end();
            self.out.plain(self.gap.newlines());
        } else if follows_an_icon && needs_own_line {
            self.out.trim_end();
            self.out.plain("\n");
        }
        if self.quote_depth > 0 {
            self.out.plain("▎");
        }
        self.gap = Gap::Nothing;
    }

    fn open(&mut self, tag: Tag) {
        match tag {
            Tag::Strong | Tag::TableHead | Tag::Heading { .. } => self.styles.push(Style::Bold),
            Tag::Emphasis => self.styles.push(Style::Italic),
            Tag::Strikethrough => self.styles.push(Style::Struck),
            Tag::CodeBlock(_) => {
                self.gap = Gap::NewLine;
                self.styles.push(Style::Pre);
            }
            Tag::BlockQuote(_) => {
                self.quote_depth += 1;
                self.gap = self.gap.max(Gap::NewLine);
            }
            Tag::List(Some(first)) => self.lists.push(List::Numbered { next: first }),
            Tag::List(None) => self.lists.push(List::Bulleted),
            Tag::Item => self.open_item(),
            Tag::TableCell => {
                if self.cells_in_row > 0 {
                    self.write(Style::Plain, " │ ");
                }
                self.cells_in_row += 1;
            }
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => self.open_link(&dest_url),
            _ => {}
        }
    }

    fn close(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Strong | TagEnd::Emphasis | TagEnd::Strikethrough => {
                self.styles.pop();
            }
            TagEnd::Link | TagEnd::Image => self.close_link(),
            TagEnd::Heading(_) | TagEnd::CodeBlock | TagEnd::TableHead => {
                self.styles.pop();
                self.end_line();
            }
            TagEnd::TableRow | TagEnd::Item => self.end_line(),
            TagEnd::List(_) => {
                self.lists.pop();
                self.gap = if self.lists.is_empty() {
                    Gap::BlankLine
                } else {
                    Gap::NewLine
                };
            }
            TagEnd::BlockQuote(_) => {
                self.quote_depth = self.quote_depth.saturating_sub(1);
                self.gap = Gap::BlankLine;
            }
            TagEnd::Paragraph | TagEnd::Table | TagEnd::HtmlBlock => {
                let is_nested = !self.lists.is_empty() || self.quote_depth > 0;
                self.gap = if is_nested {
                    Gap::NewLine
                } else {
                    Gap::BlankLine
                };
            }
            _ => {}
        }
    }

    fn end_line(&mut self) {
        self.gap = Gap::NewLine;
        self.cells_in_row = 0;
    }

    fn open_item(&mut self) {
        let depth = self.lists.len().clamp(1, DEEPEST_INDENT);
        let indent = "  ".repeat(depth - 1);
        let marker = match self.lists.last_mut() {
            Some(List::Numbered { next }) => {
                let number = *next;
                *next = number.saturating_add(1);
                format!("{indent}{number}. ")
            }
            Some(List::Bulleted) | None => format!("{indent}• "),
        };
        self.gap = Gap::NewLine;
        self.write(Style::Plain, &marker);
    }

    fn open_link(&mut self, address: &str) {
        let address = text::clean(&cjk::unpad(address)).into_owned();
        let style = if super::may_link_to(&address) {
            Style::Link(self.out.links.len())
        } else {
            self.style()
        };
        self.styles.push(style);
        self.out.links.push(address);
        self.label_start = self.out.text.len();
    }

    /// Shows the address as code if the reader could not otherwise find it.
    fn close_link(&mut self) {
        let is_linked = matches!(self.styles.pop(), Some(Style::Link(_)));
        let address = self.out.links.last().cloned().unwrap_or_default();
        let label = self.out.text.get(self.label_start..).unwrap_or_default();
        let label_tells_address = address.is_empty() || address.ends_with(label);
        if label.is_empty() {
            // The line is started as it would be for a label.
            self.write(Style::Plain, "");
            self.write(Style::Code, &address);
        } else if !is_linked && !label_tells_address {
            self.write(Style::Plain, " ");
            self.write(Style::Code, &address);
        }
    }
}
