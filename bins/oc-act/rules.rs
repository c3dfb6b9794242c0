//! Which commands are refused before anything is asked of the gateway.

use std::time::Duration;

use oc::openclaw::gateway::control::{check_not_agents_shell, fits_in_message};
use oc::sys::time::{self, MINUTE, Time};
use oc::wire::{Action, Command};

/// An older order may come from history that is read again, or from before an outage.
const OLDEST_ORDER: Duration = MINUTE.saturating_mul(2);

/// A command is not to be carried out, for this reason. Nothing has been changed.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(pub String);

pub fn refuse<T>(reason: impl Into<String>) -> anyhow::Result<T> {
    Err(Refusal(reason.into()).into())
}

/// Applies every rule to a command that arrived at `received`.
pub fn check(command: &Command, received: Time) -> Result<(), Refusal> {
    check_age(command, received)?;
    if matches!(
        command.action,
        Action::Send | Action::Spawn | Action::Approve
    ) {
        check_not_agents_shell().map_err(|refusal| Refusal(refusal.to_string()))?;
    }
    if matches!(command.action, Action::Send | Action::Spawn) {
        check_text(command.text.as_deref().unwrap_or_default())?;
    }
    Ok(())
}

fn check_text(text: &str) -> Result<(), Refusal> {
    if text.trim().is_empty() {
        Err(Refusal("there is no text".to_owned()))
    } else if !fits_in_message(text) {
        Err(Refusal("the text is over 100 kB".to_owned()))
    } else {
        Ok(())
    }
}

/// Refuses a command that would change something, unless it was given just now.
pub fn check_age(command: &Command, now: Time) -> Result<(), Refusal> {
    let Some(given) = command.ts else {
        return Ok(());
    };
    if !command.action.changes_something() {
        return Ok(());
    }
    if now - given > OLDEST_ORDER {
        let age = time::brief(now - given);
        return Err(Refusal(format!(
            "the order is {age} old, and one lapses after 2 minutes. Give it again if it is still meant"
        )));
    }
    if given.is_ahead_of(now) {
        let lead = time::brief(given - now);
        return Err(Refusal(format!(
            "the order is dated {lead} from now. Check this machine's clock"
        )));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use oc::sys::time::DAY;

    use super::*;

    const NOW: Time = Time(1_800_000_000_000);

    fn is_refused(action: Action, ts: Option<Time>) -> bool {
        let command = Command {
            ts,
            ..Command::new(action)
        };
        check_age(&command, NOW).is_err()
    }

    #[test]
    fn a_change_lapses_after_two_minutes_and_a_question_never() {
        let just_too_old = NOW - OLDEST_ORDER - Duration::from_millis(1);
        assert!(!is_refused(Action::Stop, Some(NOW - OLDEST_ORDER)));
        assert!(is_refused(Action::Stop, Some(just_too_old)));
        assert!(!is_refused(Action::Status, Some(NOW - DAY)));
        assert!(!is_refused(Action::Stop, None));
    }

    #[test]
    fn clocks_may_differ_by_a_minute_and_no_more() {
        assert!(!is_refused(Action::Send, Some(NOW + MINUTE)));
        assert!(is_refused(Action::Send, Some(NOW + 2 * MINUTE)));
    }
}
