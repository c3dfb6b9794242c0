//! The commands that a person types in a chat, such as `/stop`.
//!
//! The gateway carries out a command itself and often writes no reply to the transcript, so a
//! command must not be taken for a message that waits for the model.

/// It is displayed as a person types it.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case", prefix = "/")]
pub enum ChatCommand {
    /// Ends the run.
    Stop,
    /// Begins a new session.
    New,
    /// Begins a new session.
    Reset,
    /// Chooses the session's model.
    Model,
    /// A command whose effect does not matter to us.
    Other,
}

impl ChatCommand {
    /// The command that a person's message gives, if it gives one.
    pub fn of(message: &str) -> Option<ChatCommand> {
        let word = message.strip_prefix('/')?.split_whitespace().next()?;
        let is_path = word.contains('/');
        if is_path {
            return None;
        }
        Some(word.parse().unwrap_or(ChatCommand::Other))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_a_slash_and_a_word_and_a_path_is_none() {
        assert_eq!(ChatCommand::of("/stop"), Some(ChatCommand::Stop));
        assert_eq!(ChatCommand::of("/model opus"), Some(ChatCommand::Model));
        assert_eq!(ChatCommand::of("/compact"), Some(ChatCommand::Other));
        assert_eq!(ChatCommand::of("/etc/hosts is wrong"), None);
        assert_eq!(ChatCommand::of("stop"), None);
        assert_eq!(ChatCommand::Stop.to_string(), "/stop");
    }
}
