//! Slack's Web API, with one channel. A message's text here is what its block shows.

use serde_json::{Value, json};

use super::{Channel, SECRET, answer, json_body};
use crate::support::http::{Reply, Request};

pub const CHANNEL_NAME: &str = "#feed";
const CHANNEL_ID: &str = "C0FEED";
const MOST_BYTES: usize = 4000;
const MOST_IN_BLOCKS: usize = 13_000;

fn error(word: &str) -> Reply {
    answer(200, json!({"ok": false, "error": word}))
}

pub fn serve(channel: &mut Channel, request: &Request) -> Reply {
    let authorization = request.headers.get("authorization");
    if request.path == "/upload" {
        channel.expect(
            authorization.is_none(),
            "the bot token goes only to the API",
        );
        channel.upload = Some(request.body.clone());
        return Reply::Status(200, "OK".to_owned());
    }
    if authorization != Some(&format!("Bearer xoxb-{SECRET}")) {
        return error("invalid_auth");
    }
    let body = json_body(request);
    let done = match request.path.as_str() {
        "/api/auth.test" => Ok(json!({"user": "oc", "team": "Example"})),
        "/api/chat.postMessage" => send(channel, &body),
        "/api/chat.update" => edit(channel, &body),
        "/api/files.getUploadURLExternal" if request.body.contains("&length=") => {
            let url = format!("http://{}/upload", request.headers["host"]);
            Ok(json!({"upload_url": url, "file_id": "F1"}))
        }
        "/api/files.completeUploadExternal" => share(channel, &body),
        _ => Err("unknown_method"),
    };
    match done {
        Ok(mut result) => {
            result["ok"] = json!(true);
            answer(200, result)
        }
        Err(word) => error(word),
    }
}

fn send(channel: &mut Channel, body: &Value) -> Result<Value, &'static str> {
    if body["channel"] != CHANNEL_NAME && body["channel"] != CHANNEL_ID {
        return Err("channel_not_found");
    }
    let unfurls = body["unfurl_links"] != false || body["unfurl_media"] != false;
    channel.expect(!unfurls, "no previews");
    channel.expect(body["mrkdwn"] == false, "no markup in the notification");
    let text = shown_text(channel, body)?;
    let number = channel.add(&text, body);
    // As a number, this would lose its last zeros.
    Ok(json!({"channel": CHANNEL_ID, "ts": format!("{number}.000100")}))
}

fn edit(channel: &mut Channel, body: &Value) -> Result<Value, &'static str> {
    if body["channel"] != CHANNEL_ID {
        return Err("channel_not_found");
    }
    let text = shown_text(channel, body)?;
    let has_address = body["text"].as_str().unwrap().contains("://");
    channel.expect(!has_address, "an edit has nothing to unfurl");
    let number = body["ts"]
        .as_str()
        .and_then(|ts| ts.strip_suffix(".000100"));
    match number {
        Some(number) if channel.edit(number.parse().unwrap(), &text) => Ok(json!({})),
        _ => Err("message_not_found"),
    }
}

fn share(channel: &mut Channel, body: &Value) -> Result<Value, &'static str> {
    if body["channel_id"] != CHANNEL_ID {
        return Err("invalid_arguments");
    }
    channel.expect(body["initial_comment"].is_null(), "no markup with a file");
    let text = channel.upload.take().ok_or("file_not_found")?;
    channel.add(&text, body);
    Ok(json!({}))
}

fn shown_text(channel: &mut Channel, body: &Value) -> Result<String, &'static str> {
    let text = body["text"].as_str().filter(|text| !text.is_empty());
    let text = text.ok_or("no_text")?;
    channel.expect(text.len() <= MOST_BYTES, "at most 4000 bytes");
    channel.expect(!text.contains(['<', '>']), "angle brackets are escaped");
    let finds_names = body["parse"] != "none" || !body["link_names"].is_null();
    channel.expect(!finds_names, "no pings");
    if body["blocks"].to_string().chars().count() > MOST_IN_BLOCKS {
        return Err("msg_blocks_too_long");
    }

    let mut parts = Vec::new();
    for block in list(&body["blocks"])? {
        channel.expect(block["type"] == "rich_text", "only rich text");
        for part in list(&block["elements"])? {
            let mut shown = String::new();
            for element in list(&part["elements"])? {
                channel.expect(element["type"] == "text", "only literal elements");
                let words = element["text"].as_str().filter(|words| !words.is_empty());
                shown.push_str(words.ok_or("invalid_blocks")?);
            }
            parts.push(shown);
        }
    }
    Ok(parts.join("\n"))
}

fn list(value: &Value) -> Result<&Vec<Value>, &'static str> {
    let items = value.as_array().filter(|items| !items.is_empty());
    items.ok_or("invalid_blocks")
}
