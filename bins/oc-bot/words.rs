//! What an owner's typed words ask for.

use std::sync::Arc;

use oc::telegram::updates::{MenuItem, Typed};
use oc::wire::{Action, Command, SessionRef, key};

/// The commands, in the order of Telegram's menu and of `/help`.
pub const MENU: &[MenuItem] = &[
    item("status", "the gateway, the work, contexts and alerts"),
    item("stop", "end a run; with \"all\", every run"),
    item("sessions", "the latest sessions"),
    item("history", "a session's last lines, or as many as you say"),
    item("send", "send the text that follows to a session"),
    item("spawn", "start a subagent with the task that follows"),
    item("compact", "back up a session, and shorten its context"),
    item("reset", "back up a session, and empty its context"),
    item("cost", "what was spent today, or in a time such as 7d"),
    item("report", "the last 24h, or a time such as 7d, as a page"),
    item("mute", "no sound for 1h, or for a time such as 8h"),
    item("unmute", "let all alerts ring again"),
    item("lift", "let runs go on although a budget is exceeded"),
    item("help", "these commands"),
];

const fn item(command: &'static str, description: &'static str) -> MenuItem {
    MenuItem {
        command,
        description,
    }
}

const HOW_TO_CHOOSE: &str = "A command is for the session whose message you reply to, or whose \
    topic you write in. Otherwise you get a choice. Any other reply is sent into that session.";
const HOW_TO_NAME_A_HOST: &str = "To ask one host, put its name first: /status @alpha.";

#[derive(Debug, PartialEq)]
pub enum Intent {
    /// Its session is set only if the words name one.
    Command(Box<Command>),
    /// Nothing is to be done but to say this.
    Advice(String),
    /// The words are not meant for us.
    Nothing,
}

/// What is known beside the words.
pub struct Setting<'a> {
    pub bot_username: &'a str,
    pub bot_id: i64,
    /// Nobody but the owner and the bot is in the chat.
    pub is_private: bool,
    /// There are other hosts, which a command may name.
    pub is_in_fleet: bool,
}

pub fn interpret(typed: &Typed, setting: &Setting) -> Intent {
    let replied_to = typed.replies_to.map(|message| message.author);
    let replies_to_us = replied_to == Some(setting.bot_id);
    let Some(slash) = Slash::find(typed) else {
        return if replies_to_us {
            send(&typed.text)
        } else if setting.is_private {
            Intent::Advice(help(setting))
        } else {
            Intent::Nothing
        };
    };
    let is_for_us = match slash.addressee {
        Some(name) => name.eq_ignore_ascii_case(setting.bot_username),
        // OpenClaw's bot may be in the same group, and it has a /stop and a /reset too.
        None => setting.is_private || replies_to_us || replied_to.is_none(),
    };
    if !is_for_us {
        return Intent::Nothing;
    }
    let name = slash.name.to_lowercase();
    if name == "help" || name == "start" {
        return Intent::Advice(help(setting));
    }
    let (host, argument) = split_host(&name, slash.argument, setting);
    match intent_of(&name, argument) {
        Some(Intent::Command(mut command)) => {
            command.host = host.map(Arc::from);
            Intent::Command(command)
        }
        Some(intent) => intent,
        None if setting.is_private || replies_to_us || slash.addressee.is_some() => {
            Intent::Advice(format!("There is no such command.\n\n{}", help(setting)))
        }
        None => Intent::Nothing,
    }
}

/// `/name@addressee argument`.
struct Slash<'a> {
    name: &'a str,
    addressee: Option<&'a str>,
    argument: &'a str,
}

impl Slash<'_> {
    fn find(typed: &Typed) -> Option<Slash<'_>> {
        if !typed.starts_with_command {
            return None;
        }
        let (word, argument) = first_word(typed.text.strip_prefix('/')?);
        let (name, addressee) = match word.split_once('@') {
            Some((name, addressee)) => (name, Some(addressee)),
            None => (word, None),
        };
        Some(Slash {
            name,
            addressee,
            argument,
        })
    }
}

/// The first word and the rest.
fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim();
    match text.split_once(char::is_whitespace) {
        Some((word, rest)) => (word, rest.trim_start()),
        None => (text, ""),
    }
}

/// The host that an argument such as `@alpha all` starts with, and the rest.
///
/// Outside a fleet too, since such a command must be refused and not carried out here. But there a
/// message or a task may start with somebody's `@name`.
fn split_host<'a>(name: &str, argument: &'a str, setting: &Setting) -> (Option<&'a str>, &'a str) {
    let may_name_host = setting.is_in_fleet || !matches!(name, "send" | "spawn");
    let (word, rest) = first_word(argument);
    match word.strip_prefix('@') {
        Some(host) if may_name_host && !host.is_empty() => (Some(host), rest),
        _ => (None, argument),
    }
}

/// Returns `None` for a name that is not ours.
fn intent_of(name: &str, argument: &str) -> Option<Intent> {
    let action = match name {
        "sessions" => return Some(sessions(argument)),
        "status" => Action::Status,
        "stop" => Action::Stop,
        "history" => Action::History,
        "send" => Action::Send,
        "spawn" => Action::Spawn,
        "compact" => Action::Compact,
        "reset" => Action::Reset,
        "cost" => Action::Cost,
        "report" => Action::Report,
        "mute" => Action::Mute,
        "lift" => Action::Lift,
        "unmute" => Action::Unmute,
        _ => return None,
    };
    Some(order(action, argument))
}

fn sessions(argument: &str) -> Intent {
    let (word, rest) = first_word(argument);
    match word.to_lowercase().as_str() {
        "list" => order(Action::Sessions, rest),
        "history" => order(Action::History, rest),
        "send" => order(Action::Send, rest),
        "spawn" => order(Action::Spawn, rest),
        "stop" => order(Action::Stop, rest),
        _ => order(Action::Sessions, argument),
    }
}

/// The argument may start with a session's key, pasted from elsewhere.
fn order(action: Action, argument: &str) -> Intent {
    let mut command = Command::new(action);
    let (word, rest) = first_word(argument);
    let mut text = argument;
    if key::parse(word).agent.is_some() {
        command.session = Some(SessionRef::with_key(word).into());
        text = rest;
    }
    match action {
        Action::Send if text.is_empty() => {
            return advise("Write the message after /send, or reply to a message of the session.");
        }
        Action::Spawn if text.is_empty() => return advise("Write the task after /spawn."),
        Action::Reset => command.ask = true,
        _ => {}
    }
    if !text.is_empty() {
        command.text = Some(text.to_owned());
    }
    Intent::Command(Box::new(command))
}

fn send(text: &str) -> Intent {
    Intent::Command(Box::new(Command {
        text: Some(text.to_owned()),
        ..Command::new(Action::Send)
    }))
}

fn advise(advice: &str) -> Intent {
    Intent::Advice(advice.to_owned())
}

fn help(setting: &Setting) -> String {
    let mut help = String::new();
    for item in MENU {
        help.push_str(&format!("/{}: {}\n", item.command, item.description));
    }
    help.extend(["\n", HOW_TO_CHOOSE]);
    if setting.is_in_fleet {
        help.extend([" ", HOW_TO_NAME_A_HOST]);
    }
    help
}

#[cfg(test)]
mod tests {
    use oc::telegram::updates::RepliedTo;

    use super::*;

    const US: i64 = 7;
    const OTHER_BOT: i64 = 8;

    fn intent(text: &str, replies_to: Option<i64>, is_private: bool) -> Intent {
        let typed = Typed {
            text: text.to_owned(),
            starts_with_command: text.starts_with('/'),
            replies_to: replies_to.map(|author| RepliedTo {
                message_id: 1,
                author,
            }),
            ..Typed::default()
        };
        let setting = Setting {
            bot_username: "Oc_Bot",
            bot_id: US,
            is_private,
            is_in_fleet: true,
        };
        interpret(&typed, &setting)
    }

    fn command(text: &str) -> Command {
        match intent(text, None, false) {
            Intent::Command(command) => *command,
            other => panic!("{text}: {other:?}"),
        }
    }

    #[test]
    fn every_line_of_the_menu_is_understood() {
        for item in MENU {
            let typed = format!("/{} x", item.command);
            assert_ne!(intent(&typed, None, false), Intent::Nothing, "{typed}");
        }
    }

    #[test]
    fn a_command_may_name_a_host_first() {
        let stop = command("/stop @alpha all");
        assert_eq!(stop.host.as_deref(), Some("alpha"));
        assert!(stop.is_for_all());
        assert_eq!(command("/spawn ask @alpha").host, None);
    }

    #[test]
    fn a_command_may_be_typed_in_any_case_and_name_the_bot() {
        for text in ["/stop all", "/Stop@oc_bot  all ", "/sessions STOP\nall"] {
            assert_eq!(command(text).action, Action::Stop);
            assert_eq!(command(text).text.as_deref(), Some("all"));
        }
    }

    #[test]
    fn a_key_names_the_session_and_the_rest_is_the_text() {
        let send = command("/sessions send agent:ops:main two\n  lines");
        assert_eq!(send.session.unwrap().handle(), "agent:ops:main");
        assert_eq!(send.text.as_deref(), Some("two\n  lines"));
        assert_eq!(command("/send agent: hello").session, None);
    }

    #[test]
    fn a_reset_asks_first() {
        assert!(command("/reset").ask);
    }

    #[test]
    fn talk_in_a_group_is_not_for_us() {
        assert_eq!(intent("stop all", None, false), Intent::Nothing);
        assert_eq!(intent("yes", Some(OTHER_BOT), false), Intent::Nothing);
        assert_eq!(intent("/stop", Some(OTHER_BOT), false), Intent::Nothing);
        assert_eq!(
            intent("/stop@claw_bot all", Some(US), true),
            Intent::Nothing
        );
        assert_eq!(intent("/model", None, false), Intent::Nothing);
    }

    #[test]
    fn a_reply_is_sent_unless_it_is_a_mistyped_command() {
        assert_eq!(intent("go on", Some(US), false), send("go on"));
        assert!(matches!(
            intent("/stpo", Some(US), false),
            Intent::Advice(_)
        ));
    }
}
