//! Seeing to it that a host answers only the commands that it was sent.
//!
//! An answer goes to where its order was given, and is added to the message whose button was pressed.
//! So a command's id is signed for its host on the way out, and only that signature brings it back.

use anyhow::{Result, anyhow};
use aws_lc_rs::{hmac, rand};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use oc::ledger::{StateStore, slots};

const SEPARATOR: &str = "#via-";
const SIGNATURE_BYTES: usize = 12;

/// Whose command a notice answers.
#[derive(Debug, PartialEq)]
pub enum Asker<'a> {
    /// We sent it, and it had this id.
    Us(&'a str),
    /// It was given on the host, as by its policy.
    TheHost,
    /// Another reader sent it, and the answer may be meant for a private chat.
    Another,
}

pub struct Signer(hmac::Key);

impl Signer {
    /// The key is kept, so that a command which is repeated after a crash is known for the same.
    pub fn recall(state: &mut StateStore) -> Result<Signer> {
        let mut secret = [0; 32];
        if let Some(kept) = state.get(&slots::nats::SIGNING_KEY)? {
            secret = kept;
        } else {
            rand::fill(&mut secret).map_err(|_| anyhow!("the system gives no random numbers"))?;
            state.save(&slots::nats::SIGNING_KEY, &secret)?;
        }
        Ok(Signer(hmac::Key::new(hmac::HMAC_SHA256, &secret)))
    }

    pub fn sign(&self, host: &str, id: &str) -> String {
        let tag = hmac::sign(&self.0, format!("{host}\n{id}").as_bytes());
        let signature = BASE64.encode(&tag.as_ref()[..SIGNATURE_BYTES]);
        format!("{id}{SEPARATOR}{signature}")
    }

    pub fn asker_of<'a>(&self, host: &str, answers: &'a str) -> Asker<'a> {
        match answers.rsplit_once(SEPARATOR) {
            Some((id, _)) if self.sign(host, id) == answers => Asker::Us(id),
            Some(_) => Asker::Another,
            None => Asker::TheHost,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signature_holds_only_for_its_host_its_id_and_its_key() {
        let signer = |secret: &[u8]| Signer(hmac::Key::new(hmac::HMAC_SHA256, secret));
        let ours = signer(b"ours");
        let signed = ours.sign("alpha", "order-1");
        assert_eq!(ours.asker_of("alpha", &signed), Asker::Us("order-1"));
        assert_eq!(ours.asker_of("beta", &signed), Asker::Another);
        let for_next_order = signed.replace("order-1", "order-2");
        assert_eq!(ours.asker_of("alpha", &for_next_order), Asker::Another);
        assert_eq!(signer(b"theirs").asker_of("alpha", &signed), Asker::Another);
        assert_eq!(ours.asker_of("alpha", "order-1"), Asker::TheHost);
    }
}
