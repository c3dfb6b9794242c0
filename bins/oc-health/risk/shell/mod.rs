//! Following a shell script to what it would do, without running it.
//!
//! [`syntax`] reads the script. The [`Shell`] goes through it once, taking every branch, and keeps
//! the directory, the variables and what was written to files. [`expansion`] fills in each word.
//! [`programs`] hands each command to what knows its program: [`filters`], [`files`], [`network`] or
//! [`interpreters`]. Those report deeds, and return the [`Flow`] that the command prints.

mod expansion;
mod files;
mod filters;
mod flow;
mod inline_code;
mod interpreters;
mod network;
mod options;
mod programs;
mod syntax;

use std::collections::HashMap;
use std::rc::Rc;

use oc::config::policy::Act;

use super::Deed;
use super::places::{self, Places};
use flow::{Argument, Flow, Foreign};
use options::Value;
use syntax::{Command, Redirection, Script, Word};

/// How many scripts may be inside each other, as with `sh -c` or `eval`, and commands as with `xargs`.
const DEEPEST: usize = 8;
/// Variables and inner scripts could multiply the work without end. So a script may have this many
/// bytes looked at for each of its own, and a fixed number more.
const WORK_PER_BYTE: usize = 16;
const EXTRA_WORK: usize = 1 << 20;

struct Shell<'a> {
    places: &'a Places,
    report: &'a mut dyn FnMut(Deed),
    directory: Rc<str>,
    variables: HashMap<String, Argument>,
    /// What the script has put in each file.
    written: HashMap<String, Flow>,
    /// Those of the script that is being followed.
    here_documents: Rc<[Word]>,
    /// The command that is being followed, for a person to read.
    evidence: Rc<str>,
    depth: usize,
    /// In bytes.
    work_left: usize,
}

/// Reports each deed of a script that starts in `directory`.
pub fn follow(script: &str, directory: String, places: &Places, report: &mut dyn FnMut(Deed)) {
    let mut shell = Shell {
        places,
        report,
        directory: directory.into(),
        variables: HashMap::new(),
        written: HashMap::new(),
        here_documents: Rc::default(),
        evidence: Rc::default(),
        depth: 0,
        work_left: script
            .len()
            .saturating_mul(WORK_PER_BYTE)
            .saturating_add(EXTRA_WORK),
    };
    shell.run_text(script, &Flow::default());
}

impl Shell<'_> {
    /// Counts work that is about to be done. Returns whether there is room for it.
    fn afford(&mut self, bytes: usize) -> bool {
        let left = self.work_left.checked_sub(bytes);
        self.work_left = left.unwrap_or(self.work_left);
        left.is_some()
    }

    /// Does something one level further in, unless that is too deep.
    fn nested(&mut self, run: impl FnOnce(&mut Self) -> Flow) -> Flow {
        if self.depth >= DEEPEST {
            return Flow::default();
        }
        self.depth += 1;
        let output = run(self);
        self.depth -= 1;
        output
    }

    /// Runs something whose `cd` does not outlast it.
    fn in_subshell(&mut self, run: impl FnOnce(&mut Self) -> Flow) -> Flow {
        let directory = self.directory.clone();
        let output = run(self);
        self.directory = directory;
        output
    }

    fn run_text(&mut self, text: &str, input: &Flow) -> Flow {
        if !self.afford(text.len()) {
            return Flow::default();
        }
        let parsed = syntax::parse(text);
        let outer = std::mem::replace(&mut self.here_documents, parsed.here_documents.into());
        let output = self.nested(|shell| shell.run_script(&parsed.script, input));
        self.here_documents = outer;
        output
    }

    fn run_script(&mut self, script: &Script, input: &Flow) -> Flow {
        let mut output = Flow::default();
        for pipeline in script {
            let mut piped = input.clone();
            for command in pipeline {
                piped = self.run_command(command, piped);
            }
            output.add(&piped);
        }
        output
    }

    fn run_command(&mut self, command: &Command, mut input: Flow) -> Flow {
        let arguments = self.expand_all(&command.words);
        let mut sources = Vec::new();
        let mut targets = Vec::new();
        for redirection in &command.redirections {
            match redirection {
                Redirection::From(word) => sources.push(self.expand(word)),
                Redirection::To(word) => targets.push(self.expand(word)),
                Redirection::HereString(word) => input = self.expand_as_input(word),
                Redirection::HereDocument(number) => {
                    let documents = self.here_documents.clone();
                    input = self.expand_as_input(&documents[*number]);
                }
            }
        }
        let evidence: Rc<str> = describe(&arguments, &sources, &targets).into();
        self.evidence = evidence.clone();
        for source in &sources {
            input.add(&self.read(source.into()));
        }
        let output = match &command.group {
            Some(group) => self.in_subshell(|shell| shell.run_script(group, &input)),
            // `$(<file)` is a command of one redirection, which prints the file.
            None if arguments.is_empty() => input,
            None => self.run(&arguments, &input),
        };
        self.evidence = evidence;
        for target in &targets {
            self.write(&target.text, &output);
        }
        output
    }

    fn path(&self, written: &str) -> String {
        places::join(&self.directory, written)
    }

    fn report(&mut self, act: Act, object: &str) {
        (self.report)(Deed {
            act,
            object,
            evidence: &self.evidence,
        });
    }

    fn report_run_of(&mut self, foreign: &Foreign) {
        if self.afford(foreign.source.len() + self.evidence.len()) {
            (self.report)(Deed {
                act: foreign.act,
                object: &foreign.source,
                evidence: &format!("{} … {}", foreign.source, self.evidence),
            });
        }
    }

    fn report_path(&mut self, act: Act, written: &str) {
        let path = self.path(written);
        let from_directory = path.len().saturating_sub(written.len());
        if !written.is_empty() && self.afford(from_directory) {
            self.report(act, &self.places.usual_spelling(&path));
        }
    }

    /// Reports the reading of a file, and returns what is in it.
    fn read(&mut self, file: Value) -> Flow {
        // All that is in a directory is the directory.
        let written = file.text.strip_suffix("/*").unwrap_or(file.text);
        self.report_path(Act::Read, written);
        let mut content = self.content_of(written);
        content.add(file.flow);
        content
    }

    /// What a filter takes in: its files, or else its input.
    fn read_all(&mut self, files: &[Value], input: &Flow) -> Flow {
        let mut content = Flow::default();
        if files.is_empty() {
            content.add(input);
        }
        for &file in files {
            match file.text {
                "-" => content.add(input),
                _ => content.add(&self.read(file)),
            }
        }
        content
    }

    fn content_of(&self, written: &str) -> Flow {
        let path = self.path(written);
        let mut content = self.written.get(&path).cloned().unwrap_or_default();
        content.add(&Flow::of_file(&path));
        content
    }

    fn write(&mut self, written: &str, content: &Flow) {
        self.report_path(Act::Write, written);
        let path = self.path(written);
        // Bash opens a connection for these names.
        if path.starts_with("/dev/tcp/") || path.starts_with("/dev/udp/") {
            self.send(content);
        }
        if !path.starts_with("/dev/") && self.afford(path.len()) {
            self.written.entry(path).or_default().add(content);
        }
    }

    /// Writes to the file, if one is named. Returns what is left for standard output.
    fn print_to(&mut self, file: Option<Value>, content: Flow) -> Flow {
        match file {
            Some(file) if !matches!(file.text, "-" | "/dev/stdout") => {
                self.write(file.text, &content);
                Flow::default()
            }
            _ => content,
        }
    }
}

/// A command as one line. A word with a space in it is quoted, so that it stays one.
fn join_words(arguments: &[Argument]) -> String {
    let quote = |argument: &Argument| match &argument.text {
        text if text.is_empty() || text.contains(char::is_whitespace) => format!("\"{text}\""),
        text => text.clone(),
    };
    let words: Vec<String> = arguments.iter().map(quote).collect();
    words.join(" ")
}

fn describe(arguments: &[Argument], sources: &[Argument], targets: &[Argument]) -> String {
    let mut line = join_words(arguments);
    for (sign, files) in [(" < ", sources), (" > ", targets)] {
        for file in files {
            line.push_str(sign);
            line.push_str(&file.text);
        }
    }
    line
}
