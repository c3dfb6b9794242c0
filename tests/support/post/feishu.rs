//! A Feishu custom bot that checks signatures. A message's text here is its card's title and body.

use std::time::{Duration, SystemTime};

use aws_lc_rs::hmac;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{Channel, SECRET, answer, json_body};
use crate::support::http::{Reply, Request};

pub const SIGNING_SECRET: &str = "made-up-signing-secret";
const MOST_BYTES: usize = 20_000;
const MOST_IN_A_SECOND: usize = 5;
const SIGNATURE_SECONDS: u64 = 3600;

pub fn path() -> String {
    format!("/open-apis/bot/v2/hook/{SECRET}")
}

fn result(code: u32, words: &str) -> Reply {
    answer(200, json!({"code": code, "msg": words}))
}

pub fn serve(channel: &mut Channel, request: &Request) -> Reply {
    let body = json_body(request);
    if request.path != path() {
        return result(
            19001,
            "param invalid: incoming webhook access token invalid",
        );
    }
    if !is_signed(&body) {
        return result(19021, "sign match fail or timestamp is not within one hour");
    }
    if channel.limits_rate && channel.calls_within(Duration::from_secs(1)) > MOST_IN_A_SECOND {
        channel.calls_too_fast += 1;
        return result(11232, "frequency limited");
    }
    let card = &body["card"];
    let Some(elements) = card["elements"].as_array() else {
        return result(9499, "Bad Request");
    };
    channel.expect(body["msg_type"] == "interactive", "only cards");
    channel.expect(request.body.len() <= MOST_BYTES, "at most 20 KB");
    channel.expect(!request.body.contains("<at"), "no pings");

    let mut texts = Vec::from_iter(card["header"].get("title"));
    texts.extend(elements.iter().map(|element| &element["text"]));
    let mut lines = Vec::new();
    for text in texts {
        channel.expect(text["tag"] == "plain_text", "only plain text");
        lines.push(text["content"].as_str().unwrap());
    }
    channel.add(&lines.join("\n"), &body);
    result(0, "success")
}

fn is_signed(body: &Value) -> bool {
    let (Some(timestamp), Some(sign)) = (body["timestamp"].as_str(), body["sign"].as_str()) else {
        return false;
    };
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let is_fresh = now.abs_diff(timestamp.parse().unwrap()) < SIGNATURE_SECONDS;
    let key = format!("{timestamp}\n{SIGNING_SECRET}");
    let key = hmac::Key::new(hmac::HMAC_SHA256, key.as_bytes());
    is_fresh && hmac::verify(&key, b"", &BASE64_STANDARD.decode(sign).unwrap()).is_ok()
}
