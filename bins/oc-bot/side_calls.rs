//! The calls that only make the chat nicer to use. They have their own thread, so that no order
//! waits for one, and a failure costs nothing but the nicety.

use std::sync::mpsc::{self, SyncSender};
use std::thread;

use oc::telegram::Telegram;
use oc::telegram::owners::Owners;
use oc::telegram::updates::Press;

use crate::words::MENU;

/// Past this many, a press gets no answer, and its spinner stops by itself.
const ANSWERS_WAITING: usize = 64;

struct PressAnswer {
    query_id: String,
    note: &'static str,
}

pub struct SideCalls {
    answers: SyncSender<PressAnswer>,
}

impl SideCalls {
    /// Gives each owner the menu, in `chat` and in private, and then answers presses.
    pub fn start(telegram: Telegram, chat: String, owners: Owners) -> SideCalls {
        let (answers, to_answer) = mpsc::sync_channel::<PressAnswer>(ANSWERS_WAITING);
        thread::spawn(move || {
            set_menus(&telegram, &chat, &owners);
            for answer in to_answer {
                // Telegram takes one answer, and only for some seconds, so none is tried again.
                telegram.answer_press(&answer.query_id, answer.note).ok();
            }
        });
        SideCalls { answers }
    }

    pub fn answer(&self, press: &Press, note: &'static str) {
        let query_id = press.query_id.clone();
        self.answers.try_send(PressAnswer { query_id, note }).ok();
    }
}

/// Telegram refuses a menu for a chat that the person has never opened, or is not in.
fn set_menus(telegram: &Telegram, chat: &str, owners: &Owners) {
    let is_group = !chat.parse::<i64>().is_ok_and(|id| id > 0);
    for &owner in owners.ids() {
        telegram.set_menu(MENU, &owner.to_string(), owner).ok();
        if is_group {
            telegram.set_menu(MENU, chat, owner).ok();
        }
    }
}
