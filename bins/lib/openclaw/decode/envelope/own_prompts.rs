//! The prompts that OpenClaw writes itself: for heartbeats, jobs, webhooks and its own chores.
//!
//! An entry does not always record where its prompt came from, so each kind is known by its words.
//! An opening that a person might use as well counts only with some of the words that follow it.

use super::{WEBHOOK_SOURCE, before_last, opens_with, split_line};

/// How the line opens that tells the model the time, after a prompt that no person sent.
pub(super) const TIME_LINE: &str = "\nCurrent time: ";

const GREETING: &str = "A new session was started via /new or /reset";
const GREETING_SOURCE: &str = "startup";

const WEBHOOK_FENCE: &str = "<<<EXTERNAL_UNTRUSTED_CONTENT";
/// How a webhook's prompt can open, in every release.
const WEBHOOK_OPENINGS: [&str; 5] = [
    "[cron:",
    "Task: ",
    "Job ID: ",
    "SECURITY NOTICE",
    WEBHOOK_FENCE,
];

pub(super) struct OwnPrompt<'a> {
    /// The `source` of its event.
    pub source: &'static str,
    /// The prompt without OpenClaw's standing instructions to the model.
    pub body: &'a str,
}

/// One kind of prompt.
struct Wording {
    source: &'static str,
    opening: &'static str,
    /// If there are any, the prompt has one of them.
    proofs: &'static [&'static str],
    /// Finds the body in the whole prompt.
    body: fn(&str) -> &str,
}

impl Wording {
    const fn new(source: &'static str, opening: &'static str) -> Wording {
        Wording {
            source,
            opening,
            proofs: &[],
            body: |prompt| prompt,
        }
    }

    const fn with(mut self, proofs: &'static [&'static str]) -> Wording {
        self.proofs = proofs;
        self
    }

    const fn body(mut self, body: fn(&str) -> &str) -> Wording {
        self.body = body;
        self
    }

    fn fits(&self, prompt: &str) -> bool {
        if !opens_with(prompt, self.opening) {
            return false;
        }
        let rest = &prompt[self.opening.len()..];
        self.proofs.is_empty() || self.proofs.iter().any(|proof| rest.contains(proof))
    }
}

#[rustfmt::skip]
const WORDINGS: &[Wording] = &[
    // Every release.
    Wording::new("cron", "[cron:").with(&["] "]).body(job_prompt),
    Wording::new("cron", "A scheduled reminder has been triggered.").with(&["The reminder ", TIME_LINE]).body(details),
    Wording::new("cron", "A scheduled cron event was triggered, but").body(first_sentence),
    Wording::new("exec", "An async command you ran earlier has completed.").body(details),
    Wording::new("subagent_task", "[Subagent Context] ").body(subagent_task),
    Wording::new("sessions_send", "Agent-to-agent announce step."),
    Wording::new("memory_flush", "Pre-compaction memory flush."),
    Wording::new(GREETING_SOURCE, "A new session was started via /new or /reset."),
    Wording::new("boot", "You are running a boot check.").with(&["BOOT.md"]),
    Wording::new("chore", "Based on this conversation, generate a short 1-2 word filename slug"),
    Wording::new("chore", "You are a JSON-only function.").with(&["TASK:"]),
    Wording::new("probe", "Reply with OK. Do not use tools."),
    // 2026.2.
    Wording::new("event", "[System Message]"),
    // 2026.2 to 2026.7.
    Wording::new("heartbeat", "Read HEARTBEAT.md if it exists"),
    // Every release, when a queue is full.
    Wording::new("queue", "[Queue overflow] Dropped "),
    // Since 2026.3.
    Wording::new("exec", "An async command the user already approved has completed.").body(details),
    Wording::new("exec", "An async command did not run.").with(&["Do not run", "completion details"]).body(details),
    Wording::new("restart", "[System] Your previous turn was interrupted by a gateway"),
    // 2026.4 and 2026.5.
    Wording::new("restart", "The gateway restart completed successfully. Tell the user"),
    Wording::new("retry", "The previous assistant turn only described the plan."),
    // 2026.4 to 2026.7.
    Wording::new("heartbeat", "Due inferred follow-up commitments are available"),
    Wording::new("chore", "You are OpenClaw's internal commitment extractor."),
    // Since 2026.4.
    Wording::new("heartbeat", "[OpenClaw heartbeat poll]"),
    Wording::new("heartbeat", "Run the following periodic tasks (only those due"),
    Wording::new("exec", "An async command you ran earlier completed without captured").body(details),
    Wording::new("exec", "An async command completion event was triggered, but").body(first_sentence),
    Wording::new(GREETING_SOURCE, "A new session was started via /new or /reset while bootstrap"),
    Wording::new(GREETING_SOURCE, "[OpenClaw session new]"),
    Wording::new(GREETING_SOURCE, "[OpenClaw session reset]"),
    Wording::new("retry", "The previous assistant turn recorded reasoning but"),
    Wording::new("retry", "The previous attempt did not produce a user-visible answer."),
    Wording::new("dreaming", "Write a dream diary entry from these memory fragments"),
    Wording::new("active_memory", "You are a memory search agent.\n"),
    // 2026.5 to 2026.8.
    Wording::new("retry", "Continue from the current transcript after the latest tool result."),
    // Since 2026.5.
    Wording::new("event", "Continue the OpenClaw runtime event."),
    Wording::new("event", "[OpenClaw room event]"),
    Wording::new("retry", "The previous attempt compacted the conversation context before"),
    Wording::new("retry", "[SYSTEM HANDOFF] The previous model is no longer active"),
    // Since 2026.6.
    Wording::new("event", "[OpenClaw runtime event] "),
    Wording::new("retry", "The previous assistant turn completed its tool calls but"),
    Wording::new("retry", "Before accepting the previous final answer, apply this revision"),
    // Since 2026.7.
    Wording::new("sessions_send", "A previous sessions_send delivery failed after"),
    // Since 2026.8.
    Wording::new("heartbeat", "Follow the heartbeat monitor scratch"),
    Wording::new("restart", "[System] Continue from the recovered transcript"),
    Wording::new("retry", "[System] Your previous reply was not delivered"),
    Wording::new("subagent_announce", "A completed subagent task is ready for parent review."),
    Wording::new("probe", "Reply with the single word OK. Do not use tools."),
    // 2026.9.
    Wording::new("exec", "[OpenClaw exec completion]").body(|prompt| split_line(prompt).0),
    Wording::new("cron", "[OpenClaw cron wake]"),
    Wording::new("event", "[OpenClaw session event]"),
    Wording::new("retry", "Continue the current task from the existing transcript, preserving"),
    Wording::new("chore", "Refresh this session’s progress card now using progress_card."),
];

/// `None` if the prompt has none of OpenClaw's wordings.
pub(super) fn recognise(prompt: &str) -> Option<OwnPrompt<'_>> {
    // A webhook's prompt can open like a scheduled job's, so it is looked for first.
    if let Some(body) = webhook_body(prompt) {
        let source = WEBHOOK_SOURCE;
        return Some(OwnPrompt { source, body });
    }
    if let Some(wording) = WORDINGS.iter().find(|wording| wording.fits(prompt)) {
        return Some(OwnPrompt {
            source: wording.source,
            body: (wording.body)(prompt),
        });
    }
    // Until 2026.4 a heartbeat is stored with its prompt, which the configuration may replace.
    if ends_with_time_line(prompt) {
        return Some(OwnPrompt {
            source: "heartbeat",
            body: prompt,
        });
    }
    None
}

/// The one prompt of OpenClaw's that can have a person's headers: 2026.4 gives it those of `/new`.
pub(super) fn recognise_greeting(prompt: &str) -> Option<OwnPrompt<'_>> {
    if !prompt.starts_with(GREETING) || !prompt.contains(TIME_LINE) {
        return None;
    }
    Some(OwnPrompt {
        source: GREETING_SOURCE,
        body: prompt,
    })
}

/// Looks only at the first words, so that it can be asked of every paragraph.
pub(super) fn opens_like_one(text: &str) -> bool {
    WORDINGS.iter().any(|row| opens_with(text, row.opening))
}

pub(super) fn has_webhook_fence(text: &str) -> bool {
    text.contains(WEBHOOK_FENCE)
}

/// Whether the last line is like `Current time: Sunday, July 5th, 2026 — 9:00 AM (UTC)`.
fn ends_with_time_line(prompt: &str) -> bool {
    if !prompt.ends_with(')') && !prompt.ends_with(" UTC") {
        return false;
    }
    let Some((_, from_time)) = prompt.rsplit_once(TIME_LINE) else {
        return false;
    };
    let (time, after) = split_line(from_time);
    let is_last = after.is_empty() || after.starts_with("Reference UTC: ");
    is_last && time.contains("day, ") && time.contains(" (")
}

/// What stands between `[cron:<id> <name>]` and the line with the current time.
fn job_prompt(prompt: &str) -> &str {
    match prompt.split_once("] ") {
        Some((_job, rest)) => before_last(rest, TIME_LINE),
        None => prompt,
    }
}

fn first_sentence(prompt: &str) -> &str {
    prompt.split_inclusive('.').next().unwrap_or(prompt)
}

/// The reminder or the command's outcome, which stands between two paragraphs of instructions.
fn details(prompt: &str) -> &str {
    const LABELS: [&str; 3] = ["content is:\n", "details are:\n", "completion details:\n"];
    const INSTRUCTIONS: [&str; 6] = [
        "\n\nPlease relay ",
        "\n\nHandle this reminder ",
        "\n\nTell the user the command ",
        "\n\nReply to the user in a helpful way.",
        "\n\nContinue the task if ",
        TIME_LINE,
    ];
    let ends_of_labels = LABELS
        .iter()
        .filter_map(|label| Some(prompt.find(label)? + label.len()));
    let Some(start) = ends_of_labels.min() else {
        return first_sentence(prompt);
    };
    let details = &prompt[start..];
    let end = INSTRUCTIONS.iter().find_map(|words| details.rfind(words));
    &details[..end.unwrap_or(details.len())]
}

fn subagent_task(prompt: &str) -> &str {
    let from_task = match prompt.split_once("\n[Subagent Task]") {
        Some((_context, task)) => task.trim_start_matches(':'),
        None => prompt,
    };
    before_last(from_task, "\n\nBegin. Execute the assigned task")
}

/// What a webhook sent. OpenClaw fences it off, and may put headers and a `---` line before it.
fn webhook_body(prompt: &str) -> Option<&str> {
    if !WEBHOOK_OPENINGS
        .iter()
        .any(|words| prompt.starts_with(words))
    {
        return None;
    }
    let (_, from_fence) = prompt.split_once(WEBHOOK_FENCE)?;
    let (fenced, _) = from_fence.rsplit_once("<<<END_EXTERNAL_UNTRUSTED_CONTENT")?;
    let (_headers, body) = fenced
        .split_once("\n---\n")
        .or_else(|| fenced.split_once('\n'))?;
    Some(body)
}
