//! `--text`: lines for a terminal.

use std::io::{self, IsTerminal};

use oc::markup::rich::{Rich, Style};
use oc::markup::telegram::html;
use oc::sys::time::Time;
use oc::wire::Output;

pub struct Terminal {
    colour: bool,
    /// The thread and the day of the last heading.
    heading: Option<(String, String)>,
}

impl Terminal {
    pub fn new() -> Terminal {
        let colour = io::stdout().is_terminal()
            && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        Terminal {
            colour,
            heading: None,
        }
    }

    fn paint(&self, code: &str, text: &str) -> String {
        if self.colour && !code.is_empty() {
            format!("\x1b[{code}m{text}\x1b[0m")
        } else {
            text.to_owned()
        }
    }

    pub fn print(
        &mut self,
        thread: &str,
        title: &str,
        time: Option<Time>,
        rich: &Rich,
        out: &mut Output,
    ) -> io::Result<()> {
        let stamp = time.map(|time| time.local("%F %T")).unwrap_or_default();
        let (day, clock) = stamp.split_once(' ').unwrap_or_default();
        let heading = (
            format!("{thread}{}", title.split(" · ").next().unwrap_or_default()),
            day.to_owned(),
        );
        if self.heading.as_ref() != Some(&heading) {
            if self.heading.replace(heading).is_some() {
                out.line("")?;
            }
            if !title.is_empty() {
                out.line(
                    format!("{}  {}", self.paint("1", title), self.paint("2", day)).trim_end(),
                )?;
            }
        }
        let mut text = String::new();
        let mut from = 0;
        for (style, run) in rich.runs(0..rich.text.len()) {
            let code = match style {
                Style::Plain => "",
                Style::Bold => "1",
                Style::Italic => "2;3",
                Style::Struck => "9",
                Style::Code | Style::Pre => "36",
                Style::Link(_) => "4",
            };
            text += &self.paint(code, &html::bare(rich, from..from + run.len()));
            from += run.len();
        }
        let margin = if clock.is_empty() {
            String::new()
        } else {
            self.paint("2", clock) + " "
        };
        let indent = if clock.is_empty() { "" } else { "         " };
        text.lines().enumerate().try_for_each(|(number, line)| {
            out.line(format!("{}{line}", if number == 0 { &margin } else { indent }).trim_end())
        })
    }
}
