//! What a turn did on the way to its reply, a short line each.

use std::collections::VecDeque;

use oc::markup::rich::{Rich, Style};

/// Of a longer list, this many lines of the start are kept, and this many of the end.
const FIRST_LINES: usize = 10;
const LAST_LINES: usize = 25;

/// Every text in it is masked and cut.
#[derive(Clone, Default)]
pub struct Step {
    /// A tool's name, or an icon.
    pub label: String,
    pub argument: String,
    /// The tool call's id, by which its result finds it.
    pub call: Option<String>,
    pub failure: Option<String>,
    pub kind: StepKind,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum StepKind {
    #[default]
    ToolCall,
    /// The agent's words between two calls, a compaction or the like.
    Note,
}

struct Line {
    step: Step,
    repeats: usize,
}

#[derive(Default)]
pub struct Steps {
    lines: VecDeque<Line>,
    left_out: usize,
    pub calls: usize,
    pub failures: usize,
}

impl Steps {
    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    pub fn add(&mut self, step: Step) {
        if step.kind == StepKind::ToolCall {
            self.calls += 1;
        }
        if let Some(last) = self.lines.back_mut()
            && last.step.label == step.label
            && last.step.argument == step.argument
        {
            last.step = step;
            last.repeats += 1;
            return;
        }
        self.lines.push_back(Line { step, repeats: 1 });
        if self.lines.len() > FIRST_LINES + LAST_LINES
            && let Some(dropped) = self.lines.remove(FIRST_LINES)
        {
            self.left_out += dropped.repeats;
        }
    }

    /// Marks the call that a failed result answers.
    pub fn fail(&mut self, call: Option<&str>, reason: String) {
        self.failures += 1;
        let mut newest_first = self.lines.iter_mut().rev();
        if let Some(line) = newest_first.find(|line| line.step.call.as_deref() == call) {
            line.step.failure = Some(reason);
        }
    }

    /// Writes the last tool call.
    pub fn write_latest(&self, words: &mut Rich) {
        let mut newest_first = self.lines.iter().rev();
        if let Some(line) = newest_first.find(|line| line.step.kind == StepKind::ToolCall) {
            line.write(words);
        }
    }

    pub fn write_all(&self, words: &mut Rich) {
        for (index, line) in self.lines.iter().enumerate() {
            if index > 0 {
                words.plain("\n");
            }
            if index == FIRST_LINES && self.left_out > 0 {
                words.plain(&format!("… {} more\n", self.left_out));
            }
            line.write(words);
            if let Some(reason) = &line.step.failure {
                words.plain(" ✗ ").plain(reason);
            }
        }
    }
}

impl Line {
    fn write(&self, words: &mut Rich) {
        let Step {
            label, argument, ..
        } = &self.step;
        let style = match self.step.kind {
            StepKind::ToolCall => Style::Code,
            StepKind::Note => Style::Plain,
        };
        words.plain(label);
        if !argument.is_empty() {
            words.plain(" ").push(style, argument);
        }
        if self.repeats > 1 {
            words.plain(&format!(" ×{}", self.repeats));
        }
    }
}
