//! The questions for a service that oc-post sends to.

use anyhow::{Result, bail};
use oc::config::service::Service;
use oc::config::settings::Settings;

use super::{ask, from_environment, is_interactive, read_answer, without_padding};
use crate::sink::Values;

struct Question {
    setting: &'static str,
    words: &'static str,
}

/// It is the only answer that is no secret.
const SLACK_CHANNEL: &str = "SLACK_CHANNEL";

/// The required settings come first.
fn questions(service: Service) -> &'static [Question] {
    match service {
        Service::Telegram => &[],
        Service::Discord => &[Question {
            setting: "DISCORD_WEBHOOK_URL",
            words: "Make a webhook in the channel's settings, under Integrations, and paste its URL",
        }],
        Service::Slack => &[
            Question {
                setting: "SLACK_BOT_TOKEN",
                words: "Make an app with the scopes chat:write and files:write, and paste its bot token",
            },
            Question {
                setting: SLACK_CHANNEL,
                words: "Invite the app to a channel, and give that channel's id",
            },
        ],
        Service::Feishu => &[
            Question {
                setting: "FEISHU_WEBHOOK_URL",
                words: "Add a custom bot to the group, and paste its webhook",
            },
            Question {
                setting: "FEISHU_SECRET",
                words: "Its signing secret, if it has one",
            },
        ],
        Service::Ntfy => &[
            Question {
                setting: "NTFY_URL",
                words: "The topic's URL, as https://ntfy.sh/TOPIC; whoever guesses the topic can read it",
            },
            Question {
                setting: "NTFY_TOKEN",
                words: "An access token, if the server needs one",
            },
        ],
    }
}

/// Each setting as `--chat` gives it, or is in the environment, or is typed, or else was saved.
pub fn values(service: Service, chat: Option<&str>, settings: &Settings) -> Result<Values> {
    let mut values = Values::new();
    if let Some(chat) = chat {
        values.insert(SLACK_CHANNEL.into(), chat.into());
    }
    let mut has_asked = false;
    for question in questions(service) {
        let name = question.setting;
        if values.contains_key(name) {
            continue;
        }
        let is_required = service.required_settings().contains(&name);
        let mut value = from_environment(name);
        // A script that has given all in the environment may never close our input.
        if value.is_none() && (is_required || has_asked) {
            has_asked = true;
            value = answer(question, settings)?;
        }
        match value {
            Some(value) => values.insert(name.into(), value),
            None if is_required => bail!("no {name}: give it on standard input, or set it"),
            None => continue,
        };
    }
    Ok(values)
}

fn answer(question: &Question, settings: &Settings) -> Result<Option<String>> {
    let saved = settings.get(question.setting);
    let prompt = match saved {
        Some(_) => format!("{} (Enter keeps the saved one):", question.words),
        None => format!("{}:", question.words),
    };
    let typed = if question.setting == SLACK_CHANNEL {
        ask(&prompt)?
    } else if is_interactive() {
        without_padding(&rpassword::prompt_password(format!("{prompt} "))?)
    } else {
        read_answer()?
    };
    Ok(if typed.is_empty() { saved } else { Some(typed) })
}
