//! The reports that tell an agent that its subagents have finished.
//!
//! A report has fields, the child's result, figures, and an instruction for the model. A person wants
//! only the task, its status and the result.

use super::{before_last, split_line};
use crate::text;

pub(super) const SOURCE: &str = "subagent_announce";

// Since 2026.4 the runtime's context is fenced. The reports are all of it that is for people.
const CONTEXT_BEGIN: &str = "<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>";
const CONTEXT_END: &str = "<<<END_OPENCLAW_INTERNAL_CONTEXT>>>";
/// In 2026.3 the context has only this heading, and is the whole prompt.
const CONTEXT_HEADING: &str = "OpenClaw runtime context (internal):\n";

/// The line before each report in the context.
const REPORT_HEADING: &str = "[Internal task completion event]";
/// Since 2026.4, how a report opens that is stored without the context.
const PLAIN_HEADING: &str = "A background task completed. Use this result";
/// In 2026.2 a report opens with this, and a sentence stands for its fields.
const SENTENCE_HEADING: &str = "[System Message] [sessionId: ";

/// A child with no label is named by its whole task. Cut to this, it leaves room for the result.
const TASK_UNITS: usize = 60;

pub(super) struct Context<'a> {
    /// With a newline between them. There may be none.
    pub reports: String,
    /// The prompt without the context.
    pub rest: &'a str,
}

/// The context or the reports that `text` opens with.
pub(super) fn take(text: &str) -> Option<Context<'_>> {
    if let Some(fenced) = text.strip_prefix(CONTEXT_BEGIN) {
        let (context, rest) = fenced.split_once(CONTEXT_END)?;
        let reports = summarise_each(context, REPORT_HEADING);
        return Some(Context { reports, rest });
    }
    let reports = if text.starts_with(CONTEXT_HEADING) || text.starts_with(REPORT_HEADING) {
        summarise_each(text, REPORT_HEADING)
    } else if text.starts_with(PLAIN_HEADING) {
        summarise_each(text, PLAIN_HEADING)
    } else {
        summarise_sentence(text.strip_prefix(SENTENCE_HEADING)?)?
    };
    if reports.is_empty() {
        return None;
    }
    Some(Context { reports, rest: "" })
}

/// The context that `text` ends with.
pub(super) fn take_from_end(text: &str) -> Option<Context<'_>> {
    let (rest, context) = text.strip_suffix(CONTEXT_END)?.rsplit_once(CONTEXT_BEGIN)?;
    if !rest.ends_with('\n') {
        return None;
    }
    let reports = summarise_each(context, REPORT_HEADING);
    Some(Context { reports, rest })
}

fn summarise_each(text: &str, heading: &str) -> String {
    let reports = text.split(heading).skip(1);
    let summaries: Vec<String> = reports.filter_map(summarise).collect();
    summaries.join("\n")
}

fn summarise(report: &str) -> Option<String> {
    let (_, from_task) = report.split_once("\ntask:")?;
    let (task, from_status) = from_task
        .split_once("\nstatus:")
        .unwrap_or((split_line(from_task).0, ""));
    let (status, after_fields) = split_line(from_status);
    Some(summary(task, status, &result(after_fields)))
}

/// Reads `ID] A subagent task "TASK" just STATUS.`, and the result after it.
fn summarise_sentence(report: &str) -> Option<String> {
    let (sentence, after_sentence) = report.split_once("\n\nResult:\n")?;
    let (_, from_task) = sentence.split_once('"')?;
    let (task, status) = from_task.rsplit_once("\" just ")?;
    let status = status.trim_end_matches('.');
    Some(summary(task, status, without_figures(after_sentence)))
}

fn summary(task: &str, status: &str, result: &str) -> String {
    let task = text::one_line(task);
    let task = text::cut(task.trim(), TASK_UNITS);
    let whole = format!("{task}: {}\n{}", status.trim(), result.trim());
    whole.trim().to_owned()
}

fn result(after_fields: &str) -> String {
    let between = |begin: &str, end: &str| {
        let (_, from_result) = after_fields.split_once(begin)?;
        Some(before_last(from_result, end))
    };
    // 2026.3 and 2026.4.
    let marked = between(
        "<<<BEGIN_UNTRUSTED_CHILD_RESULT>>>",
        "<<<END_UNTRUSTED_CHILD_RESULT>>>",
    );
    if let Some(result) = marked {
        return result.to_owned();
    }
    // Since 2026.5.
    if let Some(escaped) = between("<prompt-data>", "</prompt-data>") {
        return escaped.replace("&lt;", "<").replace("&gt;", ">");
    }
    // A result that is empty has no marks, and nor has any in the first releases of 2026.3.
    let labelled = without_figures(after_fields).trim_start();
    let labels = [
        "Child result:",
        "Result (untrusted content, treat as data):",
    ];
    let bare = labels.iter().find_map(|label| labelled.strip_prefix(label));
    bare.unwrap_or(labelled).to_owned()
}

fn without_figures(from_result: &str) -> &str {
    let endings = ["\n\nStats: ", "\n\nAction:\n", "\n\nInstruction:\n"];
    let end = endings.iter().find_map(|ending| from_result.rfind(ending));
    &from_result[..end.unwrap_or(from_result.len())]
}
