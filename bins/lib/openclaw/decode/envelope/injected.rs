//! The prompts that OpenClaw writes itself: for heartbeats, jobs, webhooks and other sessions.
//!
//! An entry does not always record where its prompt came from, so each kind is known by its words.

use super::{Markers, WEBHOOK_SOURCE};

pub(super) struct Injected<'a> {
    /// The `source` of its event.
    pub source: &'static str,
    /// The prompt without OpenClaw's standing instructions to the model.
    pub body: &'a str,
}

/// One kind of injected prompt.
struct Opening {
    /// The words that it starts with.
    words: &'static str,
    source: &'static str,
    /// Finds the body in the whole prompt.
    body: fn(&str) -> &str,
}

impl Opening {
    const fn new(words: &'static str, source: &'static str, body: fn(&str) -> &str) -> Opening {
        Opening {
            words,
            source,
            body,
        }
    }
}

const OPENINGS: &[Opening] = &[
    Opening::new("[OpenClaw heartbeat poll]", "heartbeat", whole),
    Opening::new("Read HEARTBEAT.md", "heartbeat", whole),
    Opening::new("Follow the heartbeat monitor scratch", "heartbeat", whole),
    Opening::new("[OpenClaw exec completion]", "exec", whole),
    Opening::new("[OpenClaw cron wake]", "cron", whole),
    Opening::new("[OpenClaw session event]", "event", whole),
    Opening::new("[System Message]", "event", whole),
    Opening::new("[cron:", "cron", job_prompt),
    Opening::new("[Subagent Context]", "subagent_task", subagent_task),
    Opening::new("[Inter-session message]", "sessions_send", routed_message),
    Opening::new("Agent-to-agent announce step", "sessions_send", whole),
    Opening::new("Pre-compaction memory flush", "memory_flush", whole),
    Opening::new(
        "A new session was started via /new or /reset",
        "startup",
        whole,
    ),
];

/// `None` if the prompt has none of OpenClaw's wordings.
pub(super) fn recognise(prompt: &str) -> Option<Injected<'_>> {
    // A webhook's prompt opens like a scheduled job's, so it is looked for first.
    if let Some(body) = webhook_body(prompt) {
        let source = WEBHOOK_SOURCE;
        return Some(Injected { source, body });
    }
    let opening = OPENINGS
        .iter()
        .find(|opening| prompt.starts_with(opening.words))?;
    Some(Injected {
        source: opening.source,
        body: (opening.body)(prompt),
    })
}

fn whole(prompt: &str) -> &str {
    prompt
}

/// What stands between `[cron:<id> <name>]` and the line with the current time.
fn job_prompt(prompt: &str) -> &str {
    match prompt.split_once("] ") {
        Some((_job, rest)) => before_last(rest, "\nCurrent time: "),
        None => prompt,
    }
}

fn subagent_task(prompt: &str) -> &str {
    let from_task = match prompt.split_once("\n[Subagent Task]") {
        Some((_context, task)) => task.trim_start_matches(':'),
        None => prompt,
    };
    before_last(from_task, "\n\nBegin. Execute the assigned task")
}

/// Another session's message follows a line about its route and a line of explanation.
fn routed_message(prompt: &str) -> &str {
    prompt.splitn(3, '\n').nth(2).unwrap_or(prompt)
}

fn before_last<'a>(text: &'a str, ending: &str) -> &'a str {
    text.rsplit_once(ending).map_or(text, |(start, _)| start)
}

/// What a webhook sent. OpenClaw fences it off, and may put headers and a `---` line before it.
fn webhook_body(prompt: &str) -> Option<&str> {
    let (_, from_fence) = prompt.split_once("<<<EXTERNAL_UNTRUSTED_CONTENT")?;
    let (fenced, _) = from_fence.rsplit_once("<<<END_EXTERNAL_UNTRUSTED_CONTENT")?;
    let (_headers, body) = fenced
        .split_once("\n---\n")
        .or_else(|| fenced.split_once('\n'))?;
    Some(body)
}

/// The reports of finished subagents in the runtime's context. The rest of it is not for people.
pub(super) fn subagent_reports(context: &str) -> String {
    let completions = context.split("[Internal task completion event]").skip(1);
    let reports: Vec<String> = completions.map(subagent_report).collect();
    reports.join("\n")
}

fn subagent_report(completion: &str) -> String {
    const RESULT: Markers = Markers {
        begin: "<prompt-data>",
        end: "</prompt-data>",
    };
    let field = |name: &str| {
        let value = completion.lines().find_map(|line| line.strip_prefix(name));
        value.unwrap_or_default().trim()
    };
    let task = field("task:");
    let status = field("status:");
    let result = RESULT.separate(completion).inside;
    let report = format!("{task}: {status}\n{}", result.trim());
    report.trim().to_owned()
}
