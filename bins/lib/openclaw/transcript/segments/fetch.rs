//! A segment whose lines are fetched from a gateway.

use std::io::{BufWriter, Write};
use std::rc::Rc;

use anyhow::{Context, Result};

use crate::openclaw::remote::{self, Depth, Message, RemoteAgent, Row};
use crate::openclaw::storage::source::{Source, UnendedLine};
use crate::sys::time::Time;
use crate::{text, warn};

/// Which messages to ask a gateway for.
pub struct Fetch {
    pub agent: RemoteAgent,
    pub id: String,
    /// The key to ask for. That of a job's run is not the row's.
    pub key: String,
    pub row: Rc<Row>,
    pub forked_at: Option<Time>,
    pub depth: Depth,
}

impl Fetch {
    pub(super) fn open(&self) -> Result<Source> {
        let depth = match self.depth {
            Depth::Since(since) if self.row.is_idle_since(since) => Depth::Nothing,
            depth => depth,
        };
        let page = self.agent.page(&self.key, depth)?;
        if !page.reaches(depth) {
            let messages = text::plural(page.messages.len(), "message");
            warn!(
                "{}: the gateway gives only its last {messages}",
                self.name()
            );
        }
        self.source_of(&page.messages)
    }

    fn name(&self) -> String {
        let key = text::one_line(&self.key);
        format!("{}: {key}", self.agent.gateway.address)
    }

    /// A header and the messages, as the lines of a file that has no name.
    pub fn source_of(&self, messages: &[Message]) -> Result<Source> {
        let began = match messages.first() {
            Some(first) => first.time,
            None => self.row.entry.updated_at,
        };
        let header =
            remote::header_line(&self.id, self.forked_at.or(began), self.forked_at.is_some());
        let write = || {
            let mut file = BufWriter::new(tempfile::tempfile()?);
            writeln!(file, "{header}")?;
            for message in messages {
                writeln!(file, "{}", message.line)?;
            }
            file.into_inner().map_err(|error| error.into_error())
        };
        let file = write().with_context(|| {
            let dir = std::env::temp_dir();
            format!("cannot keep a gateway's messages in {}", dir.display())
        })?;
        Ok(Source::from_file(
            file,
            self.name(),
            UnendedLine::TakeIfWhole,
        ))
    }
}
