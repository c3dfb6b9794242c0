//! Markdown, in the few styles that a chat has.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::rich::{Rich, Style};

/// A longer address would use up a message's room for entities.
const LINK_LIMIT: usize = 1000;

/// Whether the text would come out as it went in. Most short replies do.
fn is_plain(text: &str) -> bool {
    let marks = text.bytes().fold(false, |found, byte| {
        found
            | matches!(
                byte,
                b'*' | b'_' | b'`' | b'[' | b'~' | b'\\' | b'&' | b'<' | b'|'
            )
    });
    !marks
        && text
            .lines()
            .all(|line| line.is_empty() || line.starts_with(char::is_alphabetic))
}

pub fn render(markdown: &str, out: &mut Rich) {
    if is_plain(markdown) {
        out.plain(markdown);
        return;
    }
    let mut writer = Writer {
        start: out.text.len(),
        out,
        styles: Vec::new(),
        lists: Vec::new(),
        quotes: 0,
        gap: 0,
        cells: 0,
        link_start: 0,
    };
    Parser::new_ext(
        markdown,
        Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TABLES | Options::ENABLE_TASKLISTS,
    )
    .for_each(|event| writer.take(event));
    if writer.out.text.len() == writer.start {
        // All of it was syntax, such as a link definition.
        writer.out.plain(markdown);
    }
    out.trim_end();
}

struct Writer<'a> {
    out: &'a mut Rich,
    start: usize,
    styles: Vec<Style>,
    /// The next number of each open list.
    lists: Vec<Option<u64>>,
    quotes: usize,
    /// The newlines owed before more text.
    gap: usize,
    cells: usize,
    link_start: usize,
}

impl Writer<'_> {
    fn write(&mut self, style: Style, text: &str) {
        let gap = std::mem::take(&mut self.gap);
        if gap > 0 && self.out.text.len() > self.start {
            self.out.trim_end();
            self.out.plain(&"\n".repeat(gap));
        } else if gap > 0 && (style == Style::Pre || !self.lists.is_empty()) && self.start > 0 {
            self.out.trim_end();
            self.out.plain("\n");
        }
        if gap > 0 && self.quotes > 0 {
            self.out.plain("▎");
        }
        // `&#27;` spells an escape.
        self.out.push(style, &crate::text::clean(text));
    }

    fn style(&self) -> Style {
        let link = self
            .styles
            .iter()
            .rev()
            .take(8)
            .find(|style| matches!(style, Style::Link(_)));
        link.or(self.styles.last()).copied().unwrap_or_default()
    }

    fn take(&mut self, event: Event) {
        match event {
            Event::Start(tag) => self.open(tag),
            Event::End(tag) => self.close(tag),
            Event::Code(code) if !matches!(self.style(), Style::Link(_)) => {
                self.write(Style::Code, &code)
            }
            // HTML in a reply is text like any other.
            Event::Text(text) | Event::Code(text) | Event::Html(text) | Event::InlineHtml(text) => {
                self.write(self.style(), &text)
            }
            Event::SoftBreak | Event::HardBreak => self.gap = 1,
            Event::Rule => {
                self.gap = 2;
                self.write(Style::Plain, "⸻");
                self.gap = 2;
            }
            Event::TaskListMarker(done) => self.write(Style::Plain, if done { "☑ " } else { "☐ " }),
            _ => {}
        }
    }

    fn open(&mut self, tag: Tag) {
        match tag {
            Tag::Strong | Tag::TableHead | Tag::Heading { .. } => self.styles.push(Style::Bold),
            Tag::Emphasis => self.styles.push(Style::Italic),
            Tag::Strikethrough => self.styles.push(Style::Struck),
            Tag::CodeBlock(_) => {
                self.gap = 1;
                self.styles.push(Style::Pre);
            }
            Tag::BlockQuote(_) => (self.quotes, self.gap) = (self.quotes + 1, self.gap.max(1)),
            Tag::List(first) => self.lists.push(first),
            Tag::Item => {
                let indent = "  ".repeat(self.lists.len().clamp(1, 6) - 1);
                let marker = match self.lists.last_mut() {
                    Some(Some(number)) => format!(
                        "{indent}{}. ",
                        std::mem::replace(number, number.saturating_add(1))
                    ),
                    _ => format!("{indent}• "),
                };
                self.gap = 1;
                self.write(Style::Plain, &marker);
            }
            Tag::TableCell => {
                if self.cells > 0 {
                    self.write(Style::Plain, " │ ");
                }
                self.cells += 1;
            }
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                let dest_url = crate::text::clean(&dest_url).into_owned();
                // A tg: link can mention a user, and a t.me link can hand a bot its /start.
                let host = dest_url
                    .strip_prefix("https://")
                    .or_else(|| dest_url.strip_prefix("http://"))
                    .unwrap_or_default()
                    .to_lowercase();
                let domain = host.split(['/', '?', '#', ':']).next().unwrap_or_default();
                let telegram = ["t.me", "telegram.me", "telegram.dog"]
                    .iter()
                    .any(|own| domain == *own || domain.ends_with(&format!(".{own}")));
                let web = domain.contains('.')
                    && !domain.contains('@')
                    && !telegram
                    && dest_url.len() < LINK_LIMIT
                    && !dest_url.contains(char::is_whitespace);
                self.styles.push(if web {
                    Style::Link(self.out.links.len())
                } else {
                    self.style()
                });
                self.out.links.push(dest_url);
                self.link_start = self.out.text.len();
            }
            _ => {}
        }
    }

    fn close(&mut self, tag: TagEnd) {
        let paragraph = if self.lists.is_empty() && self.quotes == 0 {
            2
        } else {
            1
        };
        match tag {
            TagEnd::Strong | TagEnd::Emphasis | TagEnd::Strikethrough => drop(self.styles.pop()),
            TagEnd::Link | TagEnd::Image => {
                let (style, address) = (
                    self.styles.pop(),
                    self.out.links.last().cloned().unwrap_or_default(),
                );
                let label = self.out.text.get(self.link_start..).unwrap_or_default();
                if label.is_empty()
                    || !matches!(style, Some(Style::Link(_)))
                        && !address.is_empty()
                        && !address.ends_with(label)
                {
                    self.write(Style::Plain, if label.is_empty() { "" } else { " " });
                    self.write(Style::Code, &address);
                }
            }
            TagEnd::Heading(_) | TagEnd::CodeBlock | TagEnd::TableHead => {
                self.styles.pop();
                (self.gap, self.cells) = (1, 0);
            }
            TagEnd::TableRow | TagEnd::Item => (self.gap, self.cells) = (1, 0),
            TagEnd::List(_) => {
                self.lists.pop();
                self.gap = if self.lists.is_empty() { 2 } else { 1 };
            }
            TagEnd::BlockQuote(_) => (self.quotes, self.gap) = (self.quotes.saturating_sub(1), 2),
            TagEnd::Paragraph | TagEnd::Table | TagEnd::HtmlBlock => self.gap = paragraph,
            _ => {}
        }
    }
}
