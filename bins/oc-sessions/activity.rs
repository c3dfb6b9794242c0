//! The commands that a session has run and the files that it has used, for `info`.
//!
//! The [`Recorder`] takes the events, and masks and cuts each command and path as it comes. Its result
//! is an [`Activity`].

use std::cmp::Reverse;
use std::collections::{HashMap, VecDeque};
use std::io::{self, Write};

use oc::openclaw::decode::tools::{self, Effect};
use oc::sys::time::Time;
use oc::text::mask::Masker;
use oc::text::{self, table};
use oc::wire::calls::OpenCalls;
use oc::wire::{Event, Kind, Tool};
use serde::Serialize;
use serde_with::skip_serializing_none;

/// The most commands, and the most files, in a record and in a table.
const MOST_IN_RECORD: usize = 200;
const MOST_IN_TABLE: usize = 20;
/// The most characters that are kept of a command or a path.
const LONGEST_TEXT: usize = 240;

#[derive(Serialize)]
pub struct Activity {
    /// The last ones, oldest first.
    commands: VecDeque<Command>,
    command_count: usize,
    /// Those that were written come first, and then the most recent.
    files: Vec<FileUse>,
    file_count: usize,
}

#[skip_serializing_none]
#[derive(Serialize)]
struct Command {
    ts: Option<Time>,
    command: String,
    result: CommandResult,
    exit: Option<i64>,
}

#[derive(Clone, Copy, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
enum CommandResult {
    /// The transcript has no result for it.
    Unknown,
    Ok,
    Failed,
    /// It went on in the background.
    Background,
}

#[skip_serializing_none]
#[derive(Default, Serialize)]
struct FileUse {
    path: String,
    writes: u64,
    reads: u64,
    /// When it was last used.
    ts: Option<Time>,
}

/// What to note once a call has its result.
enum Awaited {
    /// How many commands came before this one.
    Command(usize),
    Read(String),
    Write(Vec<String>),
}

pub struct Recorder<'a> {
    masker: &'a Masker,
    open_calls: OpenCalls<Awaited>,
    commands: VecDeque<Command>,
    command_count: usize,
    /// By the path as the call gave it.
    files: HashMap<String, FileUse>,
}

impl<'a> Recorder<'a> {
    pub fn new(masker: &'a Masker) -> Recorder<'a> {
        Recorder {
            masker,
            open_calls: OpenCalls::default(),
            commands: VecDeque::new(),
            command_count: 0,
            files: HashMap::new(),
        }
    }

    pub fn add(&mut self, event: &Event) {
        match (event.kind, &event.tool) {
            (Kind::ToolCall, Some(tool)) => self.add_call(event, tool),
            (Kind::ToolResult, Some(tool)) => self.add_result(event, tool),
            _ => {}
        }
    }

    fn add_call(&mut self, event: &Event, tool: &Tool) {
        let awaited = match tools::effect(tool) {
            Some(Effect::Runs(command)) => self.add_command(&command, event.ts),
            Some(Effect::Reads(path)) => Awaited::Read(path),
            Some(Effect::Writes(paths)) => Awaited::Write(paths),
            None => return,
        };
        self.open_calls.open(tool, awaited);
    }

    fn add_command(&mut self, command: &str, ts: Option<Time>) -> Awaited {
        if self.commands.len() == MOST_IN_RECORD {
            self.commands.pop_front();
        }
        self.commands.push_back(Command {
            ts,
            command: self.masker.start(command, LONGEST_TEXT),
            result: CommandResult::Unknown,
            exit: None,
        });
        self.command_count += 1;
        Awaited::Command(self.command_count - 1)
    }

    fn add_result(&mut self, event: &Event, tool: &Tool) {
        match self.open_calls.close(tool) {
            Some(Awaited::Command(number)) => self.end_command(number, event, tool),
            // A call that failed has used no file.
            _ if event.failed() => {}
            Some(Awaited::Read(path)) => self.use_file(path, event.ts).reads += 1,
            Some(Awaited::Write(paths)) => {
                for path in paths {
                    self.use_file(path, event.ts).writes += 1;
                }
            }
            None => {}
        }
    }

    fn end_command(&mut self, number: usize, event: &Event, tool: &Tool) {
        let dropped = self.command_count - self.commands.len();
        let Some(index) = number.checked_sub(dropped) else {
            return;
        };
        let command = &mut self.commands[index];
        command.exit = tool.exit;
        command.result = if event.failed() {
            CommandResult::Failed
        } else if tool.running {
            CommandResult::Background
        } else {
            CommandResult::Ok
        };
    }

    fn use_file(&mut self, path: String, ts: Option<Time>) -> &mut FileUse {
        let file = self.files.entry(path).or_insert_with_key(|path| FileUse {
            path: self.masker.start(path, LONGEST_TEXT),
            ..FileUse::default()
        });
        file.ts = file.ts.max(ts);
        file
    }

    pub fn finish(self) -> Activity {
        let file_count = self.files.len();
        let mut files: Vec<_> = self.files.into_values().collect();
        files.sort_by(|a, b| a.path.cmp(&b.path));
        files.sort_by_key(|file| Reverse((file.writes > 0, file.ts)));
        files.truncate(MOST_IN_RECORD);
        Activity {
            commands: self.commands,
            command_count: self.command_count,
            files,
            file_count,
        }
    }
}

impl Activity {
    /// Prints a table of the commands and one of the files, if there are any.
    pub fn print(&self, masker: &Masker, now: Time) -> io::Result<()> {
        let clock = |ts: Option<Time>| ts.map_or("-".to_owned(), |ts| ts.clock_from(now));
        if self.command_count > 0 {
            print_heading(self.command_count, "command")?;
            let earlier = self.commands.len().saturating_sub(MOST_IN_TABLE);
            let rows = self.commands.iter().skip(earlier).map(|command| {
                let line = text::one_line(&command.command);
                [clock(command.ts), command.result_text(), line]
            });
            table::print(masker, ["TIME", "RESULT", "COMMAND"], rows)?;
        }
        if self.file_count > 0 {
            print_heading(self.file_count, "file")?;
            let rows = self.files.iter().take(MOST_IN_TABLE).map(|file| {
                let writes = file.writes.to_string();
                let reads = file.reads.to_string();
                [clock(file.ts), writes, reads, file.path.clone()]
            });
            table::print(masker, ["TIME", ">WRITES", ">READS", "FILE"], rows)?;
        }
        Ok(())
    }
}

impl Command {
    fn result_text(&self) -> String {
        match (self.result, self.exit) {
            (CommandResult::Failed, Some(status)) => format!("exit {status}"),
            (result, _) => <&str>::from(result).to_owned(),
        }
    }
}

fn print_heading(count: usize, noun: &str) -> io::Result<()> {
    let mut heading = text::plural(count, noun);
    if count > MOST_IN_TABLE {
        heading += &format!(", of which {MOST_IN_TABLE} recent ones are shown");
    }
    writeln!(io::stdout(), "\n{heading}")
}
