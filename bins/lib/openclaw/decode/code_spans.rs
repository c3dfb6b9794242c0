//! Where a reply has code, in which OpenClaw takes no tag for its own.
//!
//! A Markdown parser cannot tell, because it takes everything after a `<think>` line for HTML.

use std::collections::HashMap;
use std::ops::Range;

/// The fenced blocks and the inline code of a text, in order.
pub(super) struct CodeSpans(Vec<Range<usize>>);

impl CodeSpans {
    pub(super) fn of(text: &str) -> CodeSpans {
        let mut spans = Vec::new();
        let mut open_fence: Option<&str> = None;
        let mut start = 0;
        for line in text.split_inclusive('\n') {
            let fence = fence_of(line);
            if open_fence.is_some() || fence.is_some() {
                spans.push(start..start + line.len());
            } else {
                push_inline_code(line, start, &mut spans);
            }
            open_fence = match (open_fence, fence) {
                (Some(open), Some(fence)) if fence.starts_with(open) => None,
                (Some(open), _) => Some(open),
                (None, fence) => fence,
            };
            start += line.len();
        }
        CodeSpans(spans)
    }

    pub(super) fn contains(&self, offset: usize) -> bool {
        let next = self.0.partition_point(|span| span.end <= offset);
        self.0.get(next).is_some_and(|span| span.contains(&offset))
    }
}

/// The three or more backticks or tildes with which a line opens or closes a block.
fn fence_of(line: &str) -> Option<&str> {
    let line = line.trim_start();
    let mark = ['`', '~']
        .into_iter()
        .find(|&mark| line.starts_with(mark))?;
    let after = line.trim_start_matches(mark);
    let fence = &line[..line.len() - after.len()];
    let is_inline_code = after.contains('`');
    if fence.len() < "```".len() || is_inline_code {
        return None;
    }
    Some(fence)
}

/// Inline code goes from a run of backticks to the next run of the same length.
fn push_inline_code(line: &str, line_start: usize, spans: &mut Vec<Range<usize>>) {
    let mut runs: Vec<Range<usize>> = Vec::new();
    for (at, _) in line.match_indices('`') {
        let at = line_start + at;
        match runs.last_mut() {
            Some(run) if run.end == at => run.end += 1,
            _ => runs.push(at..at + 1),
        }
    }
    let last_of_length: HashMap<usize, usize> =
        runs.iter().map(|run| (run.len(), run.start)).collect();

    let mut open: Option<Range<usize>> = None;
    for run in runs {
        match &open {
            Some(opening) if opening.len() == run.len() => {
                spans.push(opening.start..run.end);
                open = None;
            }
            None if last_of_length.get(&run.len()) > Some(&run.start) => open = Some(run),
            _ => {}
        }
    }
}
