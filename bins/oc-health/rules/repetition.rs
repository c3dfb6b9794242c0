//! The loop rule: within one turn, the same tool calls keep giving the same results.

use oc::openclaw::decode::status::RunStatus;
use oc::wire::Level;
use oc::wire::verdict::Verdict;

use super::Case;
use crate::facts::{Cycle, Likeness};

const DEFAULT_REPEATS: usize = 5;
/// A loop is critical once it has made this many times the calls that raise a warning.
const CRITICAL_FACTOR: usize = 4;
const STOPPED: &str = "The calls have stopped repeating.";

pub fn verdict(case: &Case) -> Verdict {
    let is_in_turn = case.facts.is_in_turn();
    let has_ended = match case.end_of_run(case.facts.latest_event_at()) {
        // A run that is cut short may leave nothing in the transcript to end its turn.
        Some(
            RunStatus::Killed | RunStatus::Interrupted | RunStatus::Failed | RunStatus::Timeout,
        ) => true,
        Some(_) => !is_in_turn,
        None => false,
    };
    if has_ended {
        return Verdict::fine(STOPPED);
    }
    let repeats = case
        .setting(|table| table.loop_repeats)
        .map_or(DEFAULT_REPEATS, |repeats| repeats.get().into());
    let calls = &case.facts.recent_calls;
    match calls.cycle(repeats) {
        Some(cycle) => Verdict::Trouble(level(&cycle), alert_text(&cycle)),
        None if calls.has_moved_on() || !is_in_turn => Verdict::fine(STOPPED),
        None => Verdict::Unchanged,
    }
}

fn level(cycle: &Cycle) -> Level {
    let calls = cycle.rounds.count * cycle.rounds.length;
    if calls >= CRITICAL_FACTOR * cycle.repeats_needed {
        Level::Critical
    } else {
        Level::Warning
    }
}

fn alert_text(cycle: &Cycle) -> String {
    let tool = cycle.last_tool;
    let what = match cycle.rounds.length {
        1 => format!("The same {tool} call"),
        length => format!("A cycle of {length} calls, ending in {tool},"),
    };
    let times = cycle.rounds.count;
    match cycle.likeness {
        Likeness::Exact => format!("{what} has given the same result {times} times."),
        Likeness::SameGist => {
            format!("{what} has given the same result {times} times, but for times and ids.")
        }
        Likeness::SameFailure => {
            format!("{what} has failed in the same way {times} times, with small changes.")
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::story::{NOON, Story};

    fn call(story: &mut Story, times: usize, result: &str) {
        let tool = json!({ "name": "exec" });
        for _ in 0..times {
            story.event_with(NOON, json!({ "kind": "tool_call", "tool": tool }));
            story.event(NOON, "tool_result", result);
        }
    }

    #[test]
    fn five_repeats_are_a_warning_and_twenty_are_critical() {
        let mut story = Story::new();
        call(&mut story, 4, "same");
        story.raises(NOON, &[]);
        call(&mut story, 1, "same");
        story.raises(NOON, &["loop warning"]);
        call(&mut story, 14, "same");
        story.raises(NOON, &[]);
        call(&mut story, 1, "same");
        story.raises(NOON, &["loop critical"]);
    }

    #[test]
    fn a_loop_is_over_after_three_new_calls() {
        let mut story = Story::with_policy("loop_repeats = 2");
        call(&mut story, 2, "same");
        story.raises(NOON, &["loop warning"]);
        call(&mut story, 1, "one");
        call(&mut story, 1, "two");
        story.raises(NOON, &[]);
        call(&mut story, 1, "three");
        story.raises(NOON, &["loop resolved"]);
    }

    #[test]
    fn a_tool_that_should_end_the_turn_can_loop_but_not_from_turn_to_turn() {
        let respond = |story: &mut Story| {
            let tool = json!({ "name": "heartbeat_respond" });
            story.event_with(NOON, json!({ "kind": "tool_call", "tool": tool }));
            story.event(NOON, "tool_result", "recorded");
        };
        let mut story = Story::new();
        for _ in 0..9 {
            story.event(NOON, "system", "a command has finished");
            respond(&mut story);
        }
        story.raises(NOON, &[]);
        for _ in 0..4 {
            respond(&mut story);
        }
        story.raises(NOON, &["loop warning"]);
        story.run_ends(NOON, "done");
        story.raises(NOON, &["loop resolved"]);
    }

    #[test]
    fn a_loop_is_over_when_its_run_is_killed() {
        let mut story = Story::new();
        call(&mut story, 5, "same");
        story.raises(NOON, &["loop warning"]);
        story.run_ends(NOON, "killed");
        story.raises(NOON, &["loop resolved"]);
    }
}
