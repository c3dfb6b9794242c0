//! What the ledger knows of a chat itself: its name, its topics, its pace and its last error.

use anyhow::Result;
use rusqlite::{Connection, OptionalExtension, named_params};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::ChatStore;
use crate::ledger::{Ledger, Slot, StateOwner, slots};
use crate::sys::time::Time;

/// Version 0.1 stored no [`ErrorCause`]. In its ledgers, an error that starts with these words is
/// the only sign of refused credentials.
const REFUSED_CREDENTIALS_IN_0_1: &str = "Telegram refused the token";

/// Who writes to which chat.
#[derive(Clone)]
pub struct ChatAddress {
    /// The public name of the account that writes. It is stored, so it holds no secret.
    pub bot: String,
    pub chat: String,
    pub topic: Option<i64>,
}

/// The state of a chat's rate limit. It is stored so that a restart does not forget a pause.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pace {
    pub called_at: Time,
    pub held_until: Time,
    /// How many times slower than the setting the calls are made.
    pub slowdown: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorCause {
    /// The service does not know the bot, so the next bot in the same chat takes over its rows.
    Credentials,
    /// Another program, or a webhook, gets what people send to the bot.
    OtherListener,
    #[serde(other)]
    Other,
}

/// A chat that has messages waiting, and has never taken one or refuses the credentials. Its name may
/// be mistyped, or its webhook deleted.
pub struct StrandedChat {
    pub bot: String,
    pub name: String,
    pub waiting: i64,
}

impl ChatStore {
    /// A number that changes when another connection writes to the ledger. It is cheap to ask for.
    pub fn version(&self) -> Result<i64> {
        self.ledger.read(|db| {
            db.prepare_cached("PRAGMA data_version")?
                .query_row([], |row| row.get(0))
        })
    }

    /// Finds or adds the chat, and takes over what waits there for bots that the service refused.
    pub fn open(ledger: Ledger, address: &ChatAddress) -> Result<ChatStore> {
        let chat = ledger.write(|db| find_or_add(db, address))?;
        let store = ChatStore {
            ledger,
            chat,
            default_topic: address.topic,
        };
        store.ledger.write(|db| {
            for other in store.others_named(db, &address.chat)? {
                if were_credentials_refused(db, other)? {
                    store.take_over(db, other)?;
                }
            }
            Ok(())
        })?;
        Ok(store)
    }

    /// Takes over the unsent rows of every other chat with this name. Returns how many there were.
    pub fn adopt(&self, name: &str) -> Result<usize> {
        self.ledger.write(|db| {
            let mut adopted = 0;
            for other in self.others_named(db, name)? {
                adopted += self.take_over(db, other)?;
            }
            Ok(adopted)
        })
    }

    fn others_named(&self, db: &Connection, name: &str) -> rusqlite::Result<Vec<i64>> {
        db.prepare("SELECT id FROM chats WHERE chat = :name AND id != :chat")?
            .query_map(
                named_params! { ":name": name, ":chat": self.chat },
                |other| other.get(0),
            )?
            .collect()
    }

    /// The rows go to the front of the queue. Their messages in the other chat cannot be edited from here.
    fn take_over(&self, db: &Connection, other: i64) -> rusqlite::Result<usize> {
        let sql = "UPDATE outbox
                   SET chat = :chat, topic = :topic, turn = 0,
                       message_id = NULL, reply_to = NULL, filed = shown, filed_hash = shown_hash
                   WHERE chat = :other AND state != 'sent' AND pin IS NULL";
        let values = named_params! {
            ":chat": self.chat,
            ":topic": self.default_topic,
            ":other": other,
        };
        db.execute(sql, values)
    }

    pub fn stranded_chats(&self) -> Result<Vec<StrandedChat>> {
        let sql = "SELECT chats.id, bot, chats.chat AS name, count(*) AS waiting,
                          delivered_at IS NOT NULL AS has_delivered
                   FROM chats JOIN outbox ON outbox.chat = chats.id AND outbox.state = 'waiting'
                   WHERE chats.id != :chat AND chats.error IS NOT NULL
                   GROUP BY chats.id";
        self.ledger.read(|db| {
            let mut statement = db.prepare(sql)?;
            let mut failing = statement.query(named_params! { ":chat": self.chat })?;
            let mut stranded = Vec::new();
            while let Some(chat) = failing.next()? {
                let has_delivered: bool = chat.get("has_delivered")?;
                if !has_delivered || were_credentials_refused(db, chat.get("id")?)? {
                    stranded.push(StrandedChat {
                        bot: chat.get("bot")?,
                        name: chat.get("name")?,
                        waiting: chat.get("waiting")?,
                    });
                }
            }
            Ok(stranded)
        })
    }

    /// The name to write to. It differs from the user's if the chat has moved.
    pub fn current_name(&self) -> Result<String> {
        let sql = "SELECT coalesce(moved_to, chat) FROM chats WHERE id = :chat";
        self.ledger.read(|db| {
            db.query_row(sql, named_params! { ":chat": self.chat }, |chat| {
                chat.get(0)
            })
        })
    }

    /// Follows the chat to its new name. Its messages have other ids there, so none can be edited.
    pub fn move_to(&self, name: &str) -> Result<()> {
        self.ledger.write(|db| {
            db.execute(
                "UPDATE chats SET moved_to = :name WHERE id = :chat",
                named_params! { ":name": name, ":chat": self.chat },
            )?;
            db.execute(
                "UPDATE outbox
                 SET message_id = NULL, reply_to = NULL, filed = shown, filed_hash = shown_hash,
                     pin = iif(pin IS NULL, NULL, 'wanted')
                 WHERE chat = :chat AND recipient IS NULL",
                named_params! { ":chat": self.chat },
            )?;
            db.execute(
                "DELETE FROM subjects WHERE chat = :chat AND recipient = ''",
                named_params! { ":chat": self.chat },
            )?;
            Ok(())
        })
    }

    pub fn topic_id(&self, key: &str) -> Result<Option<i64>> {
        let sql = "SELECT topic FROM topics WHERE chat = :chat AND key = :key";
        let values = named_params! { ":chat": self.chat, ":key": key };
        self.ledger.read(|db| {
            db.prepare_cached(sql)?
                .query_row(values, |topic| topic.get(0))
                .optional()
        })
    }

    pub fn save_topic(&self, key: &str, topic: i64) -> Result<()> {
        self.execute(
            "REPLACE INTO topics (chat, key, topic) VALUES (:chat, :key, :topic)",
            named_params! { ":chat": self.chat, ":key": key, ":topic": topic },
        )?;
        Ok(())
    }

    pub fn forget_topic(&self, key: &str) -> Result<()> {
        self.execute(
            "DELETE FROM topics WHERE chat = :chat AND key = :key",
            named_params! { ":chat": self.chat, ":key": key },
        )?;
        Ok(())
    }

    pub fn pace(&self) -> Result<Pace> {
        let sql = "SELECT called_at, held_until, slowdown FROM chats WHERE id = :chat";
        let read = |chat: &rusqlite::Row| {
            Ok(Pace {
                called_at: Time(chat.get("called_at")?),
                held_until: Time(chat.get("held_until")?),
                slowdown: chat.get("slowdown")?,
            })
        };
        self.ledger
            .read(|db| db.query_row(sql, named_params! { ":chat": self.chat }, read))
    }

    pub fn save_pace(&self, pace: Pace) -> Result<()> {
        self.execute(
            "UPDATE chats SET called_at = :called_at, held_until = :held_until, slowdown = :slowdown
             WHERE id = :chat",
            named_params! {
                ":called_at": pace.called_at.0,
                ":held_until": pace.held_until.0,
                ":slowdown": pace.slowdown,
                ":chat": self.chat,
            },
        )?;
        Ok(())
    }

    /// Records why the last call failed. The next delivery clears the error.
    pub fn save_error(&self, error: &str, cause: ErrorCause) -> Result<()> {
        self.ledger.write(|db| {
            db.execute(
                "UPDATE chats SET error = :error WHERE id = :chat",
                named_params! { ":error": error, ":chat": self.chat },
            )?;
            db.execute(
                "REPLACE INTO memory (owner, slot, value, run, serial)
                 VALUES (:owner, :slot, :value, 0, 0)",
                named_params! {
                    ":owner": self.owner().to_string(),
                    ":slot": slots::chat::ERROR_CAUSE.0,
                    ":value": serde_json::to_string(&cause).unwrap_or_default(),
                },
            )?;
            Ok(())
        })
    }

    /// Reads one of the [`slots::chat`].
    pub fn recall<T: DeserializeOwned>(&self, slot: &Slot) -> Result<Option<T>> {
        self.ledger.recall(&self.owner(), slot)
    }

    /// Writes one of the [`slots::chat`].
    pub fn save<T>(&self, slot: &Slot, value: &T) -> Result<()>
    where
        T: Clone + Default + Serialize + DeserializeOwned,
    {
        self.ledger.amend(&self.owner(), slot, |stored: &mut T| {
            stored.clone_from(value)
        })
    }
}

fn find_or_add(db: &Connection, address: &ChatAddress) -> rusqlite::Result<i64> {
    let values = named_params! { ":bot": address.bot, ":name": address.chat };
    // The user may have put the new name of a chat that moved into the settings.
    let find = "SELECT id FROM chats WHERE bot = :bot AND (chat = :name OR moved_to = :name)
                ORDER BY chat = :name DESC";
    if let Some(id) = db.query_row(find, values, |chat| chat.get(0)).optional()? {
        return Ok(id);
    }
    let add = "INSERT INTO chats (bot, chat) VALUES (:bot, :name) RETURNING id";
    db.query_row(add, values, |chat| chat.get(0))
}

/// Whether the last call to this chat failed because the service does not know the bot.
fn were_credentials_refused(db: &Connection, chat: i64) -> rusqlite::Result<bool> {
    let sql =
        "SELECT error, (SELECT value FROM memory WHERE owner = :owner AND slot = :slot) AS cause
               FROM chats WHERE id = :chat";
    let values = named_params! {
        ":owner": StateOwner::Chat(chat).to_string(),
        ":slot": slots::chat::ERROR_CAUSE.0,
        ":chat": chat,
    };
    db.query_row(sql, values, |stored| {
        let error: Option<String> = stored.get("error")?;
        let cause: Option<String> = stored.get("cause")?;
        Ok(match (error, cause) {
            (None, _) => false,
            (Some(_), Some(cause)) => {
                matches!(serde_json::from_str(&cause), Ok(ErrorCause::Credentials))
            }
            (Some(error), None) => error.starts_with(REFUSED_CREDENTIALS_IN_0_1),
        })
    })
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::ledger::outbox::{Incoming, OwnTopic, Placement, PressedMessage, RowState};
    use crate::wire::Op;

    struct AsTheyAre;

    impl Placement for AsTheyAre {
        fn own_topic(&self, _: &Op) -> Option<OwnTopic> {
            None
        }

        fn outcome(&self, _: &Op, _: &PressedMessage) -> Option<String> {
            None
        }
    }

    fn open(state_dir: &Path, bot: &str) -> ChatStore {
        let address = ChatAddress {
            bot: bot.into(),
            chat: "room".into(),
            topic: None,
        };
        ChatStore::open(Ledger::open(state_dir).unwrap(), &address).unwrap()
    }

    /// Whether a second bot takes over a message of the first, after `story` has happened to the first.
    fn is_taken_over_after(story: impl FnOnce(&ChatStore)) -> bool {
        let dir = tempfile::tempdir().unwrap();
        let first = open(dir.path(), "first");
        let record = Incoming {
            op: Some(Op::default()),
            acks: Vec::new(),
        };
        first.take_in(&[record], &AsTheyAre, Time(0)).unwrap();
        story(&first);
        open(dir.path(), "second").count(RowState::Waiting).unwrap() == 1
    }

    #[test]
    fn the_cause_of_an_error_decides_a_takeover_and_not_its_words() {
        assert!(is_taken_over_after(|first| {
            first
                .save_error("any words", ErrorCause::Credentials)
                .unwrap();
        }));
        assert!(!is_taken_over_after(|first| {
            first
                .save_error("any words", ErrorCause::Credentials)
                .unwrap();
            first
                .save_error(REFUSED_CREDENTIALS_IN_0_1, ErrorCause::Other)
                .unwrap();
        }));
    }

    #[test]
    fn a_bot_that_has_delivered_since_keeps_its_rows() {
        assert!(!is_taken_over_after(|first| {
            first
                .save_error("any words", ErrorCause::Credentials)
                .unwrap();
            let later_text = crate::ledger::outbox::LaterText::Edited;
            first.mark_sent(&[], None, later_text, Time(0)).unwrap();
        }));
    }

    #[test]
    fn rows_that_version_0_1_left_for_a_refused_bot_are_taken_over() {
        let after_old_error = |error: &str| {
            is_taken_over_after(|first| {
                first
                    .execute("UPDATE chats SET error = ?", [error])
                    .unwrap();
            })
        };
        assert!(after_old_error(
            "Telegram refused the token (Unauthorized): correct BOT_TOKEN; @BotFather shows it"
        ));
        assert!(!after_old_error("no answer from Telegram (HTTP 502)"));
    }
}
