//! Telling whether a value that OpenClaw stored can be used.

use std::time::Duration;

use crate::sys::time::Time;

/// How far the writer's clock may be ahead of ours and still count as right.
const CLOCK_TOLERANCE: Duration = Duration::from_secs(1);

/// Whether a stored time is wrong for being later than `now`.
pub fn is_future(time: Time, now: Time) -> bool {
    time - now > CLOCK_TOLERANCE
}

/// The text, unless it is empty, which is how a missing string is decoded.
pub fn some(text: &str) -> Option<String> {
    if text.is_empty() {
        None
    } else {
        Some(text.to_owned())
    }
}
