//! What the subcommands print for the user.

use std::fmt::Display;
use std::io::{self, Write};

use anyhow::Result;

/// Prints one line, without the control characters that a terminal would obey.
pub fn say(line: impl Display) -> Result<()> {
    writeln!(io::stdout(), "{}", oc::text::clean(&line.to_string()))?;
    Ok(())
}

/// Prints one line on standard error, in one write, so that threads do not interleave their lines.
pub fn say_on_stderr(line: &str) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}
