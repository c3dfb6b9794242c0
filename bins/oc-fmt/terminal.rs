//! `--text`: lines for a terminal, each after its time, under a heading for its thread and day.

use std::io::{self, IsTerminal};

use oc::markup::rich::{Rich, Style};
use oc::sys::time::Time;
use oc::wire::Output;

use crate::heading::SEPARATOR;

// The parameters of ANSI's "select graphic rendition".
const BOLD: &str = "1";
const DIM: &str = "2";
const DIM_ITALIC: &str = "2;3";
const UNDERLINED: &str = "4";
const STRUCK: &str = "9";
const CYAN: &str = "36";

/// As wide as `12:30:00` and a space.
const CLOCK_INDENT: &str = "         ";

#[derive(PartialEq)]
enum Colours {
    On,
    Off,
}

/// What the lines under one heading have in common.
#[derive(PartialEq)]
struct Section {
    thread: String,
    /// The title without the model and the percentage, which change too often to start a section.
    name: String,
    day: String,
}

pub struct Terminal {
    colours: Colours,
    section: Option<Section>,
}

impl Terminal {
    pub fn new() -> Terminal {
        let declines_colour = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        let colours = if io::stdout().is_terminal() && !declines_colour {
            Colours::On
        } else {
            Colours::Off
        };
        Terminal {
            colours,
            section: None,
        }
    }

    pub fn print(
        &mut self,
        thread: &str,
        title: &str,
        time: Option<Time>,
        words: &Rich,
        out: &mut Output,
    ) -> io::Result<()> {
        let day_and_clock = time.map(|time| time.local("%F %T")).unwrap_or_default();
        let (day, clock) = day_and_clock.split_once(' ').unwrap_or_default();
        let section = Section {
            thread: thread.to_owned(),
            name: title.split(SEPARATOR).next().unwrap_or_default().to_owned(),
            day: day.to_owned(),
        };
        if self.section.as_ref() != Some(&section) {
            self.print_heading(title, day, out)?;
            self.section = Some(section);
        }
        self.print_lines(clock, &self.paint_runs(words), out)
    }

    fn print_heading(&self, title: &str, day: &str, out: &mut Output) -> io::Result<()> {
        if self.section.is_some() {
            out.line("")?;
        }
        if !title.is_empty() {
            let heading = format!("{}  {}", self.paint(BOLD, title), self.paint(DIM, day));
            out.line(heading.trim_end())?;
        }
        Ok(())
    }

    /// Prints the clock before the first line, and indents the others to match.
    fn print_lines(&self, clock: &str, text: &str, out: &mut Output) -> io::Result<()> {
        let mut first_margin = String::new();
        let mut indent = "";
        if !clock.is_empty() {
            first_margin = self.paint(DIM, clock) + " ";
            indent = CLOCK_INDENT;
        }
        let mut margin = first_margin.as_str();
        for line in text.lines() {
            out.line(format!("{margin}{line}").trim_end())?;
            margin = indent;
        }
        Ok(())
    }

    fn paint_runs(&self, words: &Rich) -> String {
        let mut text = String::new();
        for run in words.runs(words.whole()) {
            let mut bare = String::new();
            words.write_bare(run, &mut bare);
            match rendition(run.style) {
                Some(rendition) => text.push_str(&self.paint(rendition, &bare)),
                None => text.push_str(&bare),
            }
        }
        text
    }

    fn paint(&self, rendition: &str, text: &str) -> String {
        match self.colours {
            Colours::On => format!("\x1b[{rendition}m{text}\x1b[0m"),
            Colours::Off => text.to_owned(),
        }
    }
}

fn rendition(style: Style) -> Option<&'static str> {
    match style {
        Style::Plain => None,
        Style::Bold => Some(BOLD),
        Style::Italic => Some(DIM_ITALIC),
        Style::Struck => Some(STRUCK),
        Style::Code | Style::Pre => Some(CYAN),
        Style::Link(_) => Some(UNDERLINED),
    }
}
