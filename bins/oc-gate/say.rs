//! Printing a notice or an alert in the form that `--output` asks for.

use std::io;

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

pub struct Speaker {
    name: Option<String>,
    pub mode: Mode,
    out: Output,
    spoke: bool,
}

impl Speaker {
    pub fn new(name: Option<String>, mode: Mode) -> io::Result<Speaker> {
        Ok(Speaker {
            name,
            mode,
            out: Output::stdout()?,
            spoke: false,
        })
    }

    pub fn named(&self, text: &str) -> String {
        named(self.name.as_deref(), text)
    }

    fn plain(&mut self, text: &str) -> io::Result<()> {
        self.spoke = true;
        if self.mode == Mode::Payload {
            return self.out.line(&self.named(text));
        }
        // On every line, since a stream schedule may match lines one by one.
        let mark = format!(
            "{GATE_MARK}{}]",
            self.name
                .as_ref()
                .map(|name| format!(" {name}"))
                .unwrap_or_default()
        );
        text.lines()
            .try_for_each(|line| self.out.line(&format!("{mark} {line}")))
    }

    pub fn notice(&mut self, text: String, ack: Acks) -> io::Result<()> {
        match self.mode {
            Mode::Json => self.out.put(&Notice {
                ack,
                ..Notice::new(self.name.as_deref().unwrap_or("oc-gate"), text)
            }),
            _ => self.plain(&text),
        }
    }

    pub fn alert(&mut self, level: Level, text: &str, ack: Acks) -> io::Result<()> {
        match self.mode {
            Mode::Json => self.out.put(&Alert {
                rule: "probe".into(),
                level,
                text: self.named(text),
                ts: Some(Time::now()),
                ack,
                ..Alert::default()
            }),
            _ => self.plain(text),
        }
    }

    pub fn mark(&mut self, ack: Acks) -> io::Result<()> {
        if self.mode == Mode::Json {
            self.out.mark(ack)
        } else {
            Ok(())
        }
    }

    /// Ends what there is to say for now.
    pub fn flush(&mut self) -> io::Result<()> {
        if self.mode == Mode::Payload && !self.spoke {
            self.out.line("NO_REPLY")?;
        }
        self.out.flush()
    }
}

pub fn named(name: Option<&str>, text: &str) -> String {
    name.map_or_else(
        || text.to_owned(),
        |name| {
            format!(
                "{name}:{}{text}",
                if text.contains('\n') { '\n' } else { ' ' }
            )
        },
    )
}
