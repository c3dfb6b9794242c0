//! The step that asks how much of the feed to show.

use anyhow::Result;
use oc::config::view::View;

use super::{ask, is_interactive};
use crate::console::say_on_stderr;

const QUESTION: &str = "What should the chat show?
  turns   each request and its reply, with the steps a tap away
  all     every line, as it happens
  alerts  only what needs you
[turns]";

/// Returns `None` if there is nobody to ask.
pub fn choose() -> Result<Option<View>> {
    if !is_interactive() {
        return Ok(None);
    }
    loop {
        match ask(QUESTION)?.as_str() {
            "" => return Ok(Some(View::Turns)),
            answer => match answer.parse() {
                Ok(view) => return Ok(Some(view)),
                Err(error) => say_on_stderr(&error),
            },
        }
    }
}
