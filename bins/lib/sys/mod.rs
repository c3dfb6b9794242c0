//! What any program needs from its system: starting and exiting, child processes, lines, JSON,
//! time and private files.

pub mod cli;
pub mod files;
pub mod json;
pub mod lines;
pub mod process;
pub mod time;
