//! Printing a notice or an alert in the form that `--output` asks for.

use std::io;

use oc::openclaw::gateway::jobs::NOTHING_TO_DELIVER;
use oc::sys::time::Time;
use oc::wire::self_wake::GATE_MARK;
use oc::wire::{Acks, Alert, Level, Notice, Output};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Mode {
    /// Records
    Json,
    /// Plain lines, for a stream schedule
    Text,
    /// The text or NO_REPLY, for a command payload
    Payload,
    /// {fire, message, state}, for a trigger script
    Trigger,
}

pub struct Printer {
    name: Option<String>,
    mode: Mode,
    out: Output,
    has_printed_text: bool,
}

impl Printer {
    pub fn new(name: Option<String>, mode: Mode) -> io::Result<Printer> {
        Ok(Printer {
            name,
            mode,
            out: Output::stdout()?,
            has_printed_text: false,
        })
    }

    pub fn mode(&self) -> Mode {
        self.mode
    }

    pub fn with_name(&self, text: &str) -> String {
        with_name(self.name.as_deref(), text)
    }

    pub fn notice(&mut self, text: String, acks: Acks) -> io::Result<()> {
        if self.mode != Mode::Json {
            return self.plain_text(&text);
        }
        let title = self.name.as_deref().unwrap_or("oc-gate");
        self.out.put(&Notice {
            ack: acks,
            ..Notice::new(title, text)
        })
    }

    pub fn alert(&mut self, level: Level, text: &str, acks: Acks) -> io::Result<()> {
        if self.mode != Mode::Json {
            return self.plain_text(text);
        }
        self.out.put(&Alert {
            rule: "probe".into(),
            level,
            text: self.with_name(text),
            ts: Some(Time::now()),
            ack: acks,
            ..Alert::default()
        })
    }

    /// Passes on acks that have no notice to travel with. Only records can carry them.
    pub fn mark(&mut self, acks: Acks) -> io::Result<()> {
        if self.mode == Mode::Json {
            self.out.mark(acks)?;
        }
        Ok(())
    }

    /// Ends what there is to say for now. A payload that has said nothing must say so.
    pub fn flush(&mut self) -> io::Result<()> {
        if self.mode == Mode::Payload && !self.has_printed_text {
            self.out.line(NOTHING_TO_DELIVER)?;
        }
        self.out.flush()
    }

    fn plain_text(&mut self, text: &str) -> io::Result<()> {
        self.has_printed_text = true;
        if self.mode == Mode::Payload {
            return self.out.line(&self.with_name(text));
        }
        // The mark lets a watcher know its own words in a transcript. It goes on every line,
        // because a stream schedule may match lines one by one.
        let mark = match &self.name {
            Some(name) => format!("{GATE_MARK} {name}]"),
            None => format!("{GATE_MARK}]"),
        };
        for line in text.lines() {
            self.out.line(&format!("{mark} {line}"))?;
        }
        Ok(())
    }
}

/// Puts the probe's name, if it has one, before a text.
pub fn with_name(name: Option<&str>, text: &str) -> String {
    match name {
        None => text.to_owned(),
        Some(name) if text.contains('\n') => format!("{name}:\n{text}"),
        Some(name) => format!("{name}: {text}"),
    }
}
