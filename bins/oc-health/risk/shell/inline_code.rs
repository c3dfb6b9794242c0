//! A few lines of Python, JavaScript or the like, given on a command line or in a here-document.
//!
//! These are not parsed. A statement counts if it calls a well-known function and has a path in it,
//! either in quotes or in a variable that was set to one.

use std::collections::HashMap;

use oc::config::policy::Act;

use super::Shell;
use super::flow::Flow;
use crate::risk::places::UNKNOWN;

/// The first of these that a statement has says what it does.
const FUNCTIONS: &[(&str, Act)] = &[
    ("rmtree(", Act::DeleteTree),
    ("rmSync(", Act::DeleteTree),
    ("rm_rf(", Act::DeleteTree),
    ("unlink(", Act::Delete),
    ("unlinkSync(", Act::Delete),
    ("os.remove(", Act::Delete),
    ("writeFile", Act::Write),
    ("appendFile", Act::Write),
    (".write_text(", Act::Write),
    (".write_bytes(", Act::Write),
    ("open(", Act::Read),
    ("readFile", Act::Read),
    (".read_text(", Act::Read),
    (".read_bytes(", Act::Read),
    ("File.read(", Act::Read),
];
/// Each runs its first argument as a command.
const SHELL_FUNCTIONS: &[&str] = &["system(", "popen(", "execSync(", "subprocess."];
/// The modes in which `open` writes.
const WRITING_MODES: &[&str] = &["w", "wb", "w+", "a", "ab", "a+", "r+"];
const QUOTES: [&str; 4] = ["\"\"\"", "'''", "\"", "'"];

/// A string in a statement.
struct Literal<'a> {
    /// The code between the string before and this one.
    before: &'a str,
    text: &'a str,
}

#[derive(Default)]
struct Statement<'a> {
    /// The statement without its strings.
    code: String,
    literals: Vec<Literal<'a>>,
}

impl<'a> Statement<'a> {
    /// Takes all up to the first newline, `;` or comment that is not in a string.
    fn take(rest: &mut &'a str) -> Statement<'a> {
        let mut statement = Statement::default();
        loop {
            let end = rest.find(['\'', '"', '\n', ';', '#']).unwrap_or(rest.len());
            let (before, from_sign) = rest.split_at(end);
            statement.code.push_str(before);
            let Some(quote) = QUOTES
                .into_iter()
                .find(|quote| from_sign.starts_with(quote))
            else {
                let separator = if from_sign.starts_with(';') {
                    ';'
                } else {
                    '\n'
                };
                *rest = from_sign
                    .split_once(separator)
                    .map_or("", |(_, after)| after);
                return statement;
            };
            let inside = &from_sign[quote.len()..];
            let (text, after) = inside.split_once(quote).unwrap_or((inside, ""));
            statement.literals.push(Literal { before, text });
            *rest = after;
        }
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.code
            .split(|sign: char| !sign.is_alphanumeric() && sign != '_')
    }

    /// The first string that may be a path. One that is added to something else has no known start.
    fn path(&self) -> Option<String> {
        let is_path = |literal: &&Literal| {
            literal.text.contains('/') && !literal.text.contains(char::is_whitespace)
        };
        let literal = self.literals.iter().find(is_path)?;
        if literal.before.trim_end().ends_with(['+', ',', '/']) {
            return Some(format!("{UNKNOWN}/{}", literal.text));
        }
        Some(literal.text.to_owned())
    }

    /// `name` of `name = …` or `const name = …`.
    fn assigned_name(&self) -> Option<&str> {
        let (left, _) = self.code.split_once('=')?;
        left.split_whitespace().last()
    }

    fn act(&self) -> Option<Act> {
        let (_, act) = FUNCTIONS
            .iter()
            .find(|(name, _)| self.code.contains(name))?;
        let is_mode = |literal: &Literal| {
            let before = literal.before.trim_end();
            let is_argument = before.ends_with([',', '=']) || before.ends_with("open(");
            is_argument && WRITING_MODES.contains(&literal.text)
        };
        if *act == Act::Read && self.literals.iter().any(is_mode) {
            return Some(Act::Write);
        }
        Some(*act)
    }

    /// The command line, whether it is one string or a list of words.
    fn shell_command(&self) -> Option<String> {
        let runs_one = |code: &str| SHELL_FUNCTIONS.iter().any(|name| code.contains(name));
        let start = self
            .literals
            .iter()
            .position(|literal| runs_one(literal.before))?;
        let words = &self.literals[start..];
        if !words[0].before.trim_end().ends_with('[') {
            return Some(words[0].text.to_owned());
        }
        shlex::try_join(words.iter().map(|word| word.text)).ok()
    }
}

impl Shell<'_> {
    pub(super) fn follow_inline_code(&mut self, mut code: &str) {
        if !self.afford(code.len()) {
            return;
        }
        let mut paths: HashMap<String, String> = HashMap::new();
        while !code.is_empty() {
            let statement = Statement::take(&mut code);
            if let Some(command) = statement.shell_command() {
                self.in_subshell(|shell| shell.run_text(&command, &Flow::default()));
                continue;
            }
            let own_path = statement.path();
            let Some(act) = statement.act() else {
                if let (Some(name), Some(path)) = (statement.assigned_name(), own_path) {
                    paths.insert(name.to_owned(), path);
                }
                continue;
            };
            let in_variable = statement.names().find_map(|name| paths.get(name));
            if let Some(path) = own_path.as_ref().or(in_variable) {
                self.report_path(act, path);
            }
        }
    }
}
