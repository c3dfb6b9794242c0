//! The real Telegram sink, joined to the fake without sockets.

use std::cell::RefCell;
use std::path::Path;

use oc::ledger::outbox::ChatAddress;
use oc::outbox::sink::{Failure, Transient};
use oc::outbox::{Outbox, Sender, Topics};
use oc::telegram::Telegram;
use oc::telegram::api::{Api, Document};
use oc::telegram::errors::{self, ErrorResponse};

use crate::support::http::Reply;
use crate::support::{Chats, Value, json};

const CHAT: &str = "1";

pub type TelegramSender<'a> = Sender<'a, Telegram<Network<'a>>>;

pub fn open_outbox(state_dir: &Path, topics: Topics) -> Outbox {
    let address = ChatAddress {
        bot: "1".into(),
        chat: CHAT.into(),
        topic: None,
    };
    Outbox::open(state_dir, &address, topics).unwrap()
}

pub struct Network<'a>(pub &'a RefCell<Chats>);

impl Api for Network<'_> {
    fn call(
        &self,
        method: &str,
        params: &Value,
        document: Option<Document>,
    ) -> Result<Value, Failure> {
        let mut params = params.clone();
        if let Some(document) = document {
            params["document"] = json!(document.text);
        }
        match self.0.borrow_mut().answer(method, &params) {
            Reply::Status(200, body) => {
                let mut answer: Value = serde_json::from_str(&body).unwrap();
                Ok(answer["result"].take())
            }
            Reply::Status(status, body) | Reply::WithHeaders(status, _, body) => {
                let response = ErrorResponse {
                    status,
                    body: &body,
                    retry_after: None,
                };
                errors::classify(&response, CHAT)?;
                Ok(Value::Null)
            }
            Reply::HangUp | Reply::Silence => Err(Transient::NoAnswer("no answer".into()).into()),
        }
    }

    /// This network needs no bot token.
    fn without_bot_token(&self, text: &str) -> String {
        text.to_owned()
    }
}
