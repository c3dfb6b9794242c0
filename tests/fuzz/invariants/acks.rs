//! An ack comes back from its text unchanged, and of acks that wait together the newest of each slot stays.

use std::collections::HashMap;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use serde_json::json;

use super::{PendingAcks, StateWrite};

pub fn check(input: &[u8]) {
    check_round_trip(input, |text| Some(StateWrite::decode(text)?.encode()));
    check_coalescing(input, |acks| {
        let mut pending = PendingAcks::default();
        for batch in acks.chunks(7) {
            pending.add(batch.to_vec());
        }
        pending.take()
    });
}

fn text_of(json: impl AsRef<[u8]>) -> String {
    format!("oc1.{}", BASE64.encode(json))
}

fn check_round_trip(input: &[u8], recode: fn(&str) -> Option<String>) {
    let words = String::from_utf8_lossy(input);
    let ours =
        text_of(json!(["0a1b", words, 1, input.len(), words, { "text": words }]).to_string());
    assert_eq!(recode(&ours), Some(ours), "an ack changed");

    for foreign in [text_of(input), format!("oc1.{words}")] {
        if let Some(accepted) = recode(&foreign) {
            assert_eq!(recode(&accepted), Some(accepted), "an accepted ack changed");
        }
    }
}

/// Each byte of the input stands for one ack: its bits choose the ledger, owner, run and slot.
fn check_coalescing(input: &[u8], coalesce: fn(&[String]) -> Vec<String>) {
    const NOT_OURS: u8 = 0x80;
    let ack = |(serial, &byte): (usize, &u8)| {
        if byte >= NOT_OURS {
            return format!("another program's {serial}");
        }
        let ledger = format!("ledger{}", byte & 1);
        let owner = format!("tail/{}", (byte >> 1) & 1);
        let run = (byte >> 2) & 1;
        let slot = format!("at/{}", byte >> 3);
        text_of(json!([ledger, owner, run, serial, slot, serial]).to_string())
    };
    let acks: Vec<String> = input.iter().enumerate().map(ack).collect();
    let newest: HashMap<u8, usize> = input
        .iter()
        .enumerate()
        .map(|(serial, &byte)| (byte, serial))
        .collect();
    let is_needed =
        |serial: &usize| input[*serial] >= NOT_OURS || newest[&input[*serial]] == *serial;
    let needed: Vec<&str> = (0..acks.len())
        .filter(is_needed)
        .map(|serial| acks[serial].as_str())
        .collect();
    assert_eq!(coalesce(&acks), needed, "the wrong acks were kept");
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[should_panic(expected = "an ack changed")]
    fn a_lossy_encoding_is_caught() {
        check_round_trip(b"a", |text| Some(text.to_lowercase()));
    }

    #[test]
    #[should_panic(expected = "the wrong acks")]
    fn keeping_the_oldest_is_caught() {
        check_coalescing(b"aa", |acks| acks[..1].to_vec());
    }
}
