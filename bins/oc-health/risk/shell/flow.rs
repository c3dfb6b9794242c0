//! What is known of the bytes that pass through a pipe, a substitution, a variable or a file.

use std::rc::Rc;

use oc::config::policy::Act;

/// A flow remembers this many paths of each kind.
const MOST_PATHS: usize = 16;

#[derive(Clone, Default)]
pub struct Flow {
    /// The files whose content is in it.
    pub files: Vec<Rc<str>>,
    /// Only a part of that content was picked out, as by `grep`.
    pub is_picked: bool,
    /// The paths that it lists, as the output of `find` does.
    pub listed: Vec<Rc<str>>,
    pub foreign: Option<Foreign>,
    /// The bytes themselves, if the script spells them out.
    pub text: Option<Rc<str>>,
}

/// Bytes that were downloaded or decoded, so that nobody has seen what running them would do.
#[derive(Clone)]
pub struct Foreign {
    /// What running them is.
    pub act: Act,
    /// The command that made them.
    pub source: Rc<str>,
}

impl Flow {
    pub fn of_text(text: &str) -> Flow {
        Flow {
            text: Some(text.into()),
            ..Flow::default()
        }
    }

    pub fn of_file(path: &str) -> Flow {
        Flow {
            files: vec![path.into()],
            ..Flow::default()
        }
    }

    pub fn listing(path: &str) -> Flow {
        Flow {
            listed: vec![path.into()],
            ..Flow::default()
        }
    }

    pub fn of_foreign(act: Act, source: &Rc<str>) -> Flow {
        let source = source.clone();
        Flow {
            foreign: Some(Foreign { act, source }),
            ..Flow::default()
        }
    }

    /// What a program makes of it that we know nothing of.
    pub fn transformed(&self) -> Flow {
        Flow {
            text: None,
            ..self.clone()
        }
    }

    pub fn picked(&self) -> Flow {
        Flow {
            is_picked: true,
            ..self.transformed()
        }
    }

    pub fn add(&mut self, other: &Flow) {
        add_paths(&mut self.files, &other.files);
        self.is_picked |= other.is_picked;
        add_paths(&mut self.listed, &other.listed);
        self.foreign = self.foreign.take().or(other.foreign.clone());
        self.text = self.text.take().or(other.text.clone());
    }
}

fn add_paths(paths: &mut Vec<Rc<str>>, more: &[Rc<str>]) {
    paths.extend_from_slice(more);
    let excess = paths.len().saturating_sub(MOST_PATHS);
    paths.drain(..excess);
}

/// A word of a command, once its variables and substitutions are filled in.
#[derive(Clone, Default)]
pub struct Argument {
    /// What cannot be known stands as `$`.
    pub text: String,
    /// What its substitutions and variables hold.
    pub flow: Flow,
}

impl Argument {
    pub fn plain(text: &str) -> Argument {
        Argument {
            text: text.to_owned(),
            flow: Flow::default(),
        }
    }
}
