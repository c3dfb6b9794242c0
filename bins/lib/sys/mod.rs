//! What any program needs from its system: starting and exiting, child processes, lines, JSON,
//! time, private files, TLS and the terminal.

pub mod cli;
pub mod files;
pub mod json;
pub mod json_text;
pub mod lines;
pub mod process;
pub mod terminal;
pub mod time;
pub mod tls;
