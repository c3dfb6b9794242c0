//! Filling in a word's variables, substitutions and braces, as far as the script itself tells them.

use oc::openclaw::discover::workspaces::{USUAL_CONFIG_FILE, USUAL_STATE_DIR};

use super::Shell;
use super::flow::{Argument, Flow};
use super::syntax::{Part, Script, Word};
use crate::risk::places::UNKNOWN;

/// A longer word is a text, whose braces are its own.
const LONGEST_WITH_BRACES: usize = 256;
const MOST_ALTERNATIVES: usize = 16;

/// What these variables are taken to hold if the script has not set them.
const ENVIRONMENT: [(&str, &str); 6] = [
    ("HOME", "~"),
    ("TMPDIR", "/tmp"),
    ("XDG_CONFIG_HOME", "~/.config"),
    ("XDG_CACHE_HOME", "~/.cache"),
    ("OPENCLAW_STATE_DIR", USUAL_STATE_DIR),
    ("OPENCLAW_CONFIG_PATH", USUAL_CONFIG_FILE),
];

impl Shell<'_> {
    pub(super) fn expand_all(&mut self, words: &[Word]) -> Vec<Argument> {
        let mut arguments = Vec::new();
        for word in words {
            let argument = self.expand(word);
            match alternatives(&argument.text) {
                Some(texts) => arguments.extend(texts.iter().map(|text| Argument::plain(text))),
                None => arguments.push(argument),
            }
        }
        arguments
    }

    pub(super) fn expand(&mut self, word: &Word) -> Argument {
        let mut argument = Argument::default();
        for part in word {
            let value = match part {
                Part::Text(text) => Argument::plain(text),
                Part::Variable(name) => self.variable(name),
                Part::Substitution(script) => self.substitute(script),
            };
            argument.text.push_str(&value.text);
            argument.flow.add(&value.flow);
        }
        argument
    }

    /// A here-document or a here-string, as a command's input.
    pub(super) fn expand_as_input(&mut self, word: &Word) -> Flow {
        let argument = self.expand(word);
        let mut flow = Flow::of_text(&argument.text);
        flow.add(&argument.flow);
        flow
    }

    fn substitute(&mut self, script: &Script) -> Argument {
        let output = self.in_subshell(|shell| shell.run_script(script, &Flow::default()));
        let text = match output.text.as_ref().or(output.listed.first()) {
            Some(text) if self.afford(text.len()) => text.trim_end(),
            _ => UNKNOWN,
        };
        let mut flow = output.transformed();
        // Taking one value from a file of settings is how a key is put to its proper use.
        if flow.is_picked {
            flow.files.clear();
        }
        Argument {
            text: text.to_owned(),
            flow,
        }
    }

    /// `written` is a name, or a name with a default, as in `DIR:-/tmp`.
    fn variable(&mut self, written: &str) -> Argument {
        let name = written.split(':').next().unwrap_or(written);
        let default = written.split_once(":-").map(|(_, default)| default);
        let size = self.variables.get(name).map(|value| value.text.len());
        if size.is_some_and(|size| self.afford(size)) {
            return self.variables[name].clone();
        }
        if name == "PWD" && self.afford(self.directory.len()) {
            return Argument::plain(&self.directory);
        }
        let usual = ENVIRONMENT.iter().find(|(known, _)| *known == name);
        match (usual, default) {
            (Some((_, value)), _) => Argument::plain(value),
            (None, Some(default)) => Argument::plain(&default.replace("$HOME", "~")),
            (None, None) => Argument::plain(&format!("{UNKNOWN}{name}")),
        }
    }

    /// Sets a variable if the word is like `NAME=value`. Returns whether it is.
    pub(super) fn assign(&mut self, word: &Argument) -> bool {
        let is_name = |name: &str| {
            let is_in_name = |sign: char| sign.is_ascii_alphanumeric() || sign == '_';
            !name.is_empty() && name.chars().all(is_in_name)
        };
        let Some((name, text)) = word.text.split_once('=').filter(|(name, _)| is_name(name)) else {
            return false;
        };
        let value = Argument {
            text: text.to_owned(),
            flow: word.flow.clone(),
        };
        self.variables.insert(name.to_owned(), value);
        true
    }
}

/// `a/x` and `a/y` for `a/{x,y}`. Only the first pair of braces counts.
fn alternatives(word: &str) -> Option<Vec<String>> {
    if word.len() > LONGEST_WITH_BRACES || word.contains([' ', '\n', '"', ':']) {
        return None;
    }
    let (before, rest) = word.split_once('{')?;
    let (list, after) = rest
        .split_once('}')
        .filter(|(list, _)| list.contains(','))?;
    let choices = list.split(',').take(MOST_ALTERNATIVES);
    Some(
        choices
            .map(|choice| format!("{before}{choice}{after}"))
            .collect(),
    )
}
