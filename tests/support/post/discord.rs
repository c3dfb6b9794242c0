//! A Discord webhook.

use std::time::Duration;

use serde_json::{Value, json};

use super::{Channel, SECRET, answer, json_body};
use crate::support::http::{Reply, Request};

/// Ids are too large for a JSON number to hold exactly.
const FIRST_ID: usize = 1_300_000_000_000_000_001;
const MOST_CODE_POINTS: usize = 2000;
const BUCKET_CALLS: usize = 5;
const BUCKET_SPAN: Duration = Duration::from_secs(2);
const NO_PREVIEWS: u64 = 4;

pub fn path() -> String {
    format!("/api/webhooks/4242/{SECRET}")
}

fn error(status: u16, code: u32, message: &str) -> Reply {
    answer(status, json!({"code": code, "message": message}))
}

pub fn serve(channel: &mut Channel, request: &Request) -> Reply {
    if !request.headers["user-agent"].starts_with("DiscordBot (") {
        return error(403, 40333, "internal network error");
    }
    let (address, query) = request.path.split_once('?').unwrap_or((&request.path, ""));
    let Some(rest) = address.strip_prefix(&path()) else {
        return error(404, 10015, "Unknown Webhook");
    };
    let calls_in_bucket = channel.calls_within(BUCKET_SPAN);
    if channel.limits_rate && calls_in_bucket > BUCKET_CALLS {
        channel.calls_too_fast += 1;
        return answer(429, json!({"message": "Slow down", "retry_after": 2.0}));
    }
    let reply = match (request.method.as_str(), rest.strip_prefix("/messages/")) {
        ("GET", None) => answer(
            200,
            json!({"id": "4242", "name": "Feed", "channel_id": "77"}),
        ),
        ("POST", None) => send(channel, request, query),
        ("PATCH", Some(id)) => edit(channel, request, query, id),
        _ => error(405, 0, "405: Method Not Allowed"),
    };
    match reply {
        Reply::Status(status, body) if channel.limits_rate => {
            let remaining = BUCKET_CALLS - calls_in_bucket;
            let headers =
                format!("X-RateLimit-Remaining: {remaining}\r\nX-RateLimit-Reset-After: 2.0\r\n");
            Reply::WithHeaders(status, headers, body)
        }
        reply => reply,
    }
}

fn send(channel: &mut Channel, request: &Request, query: &str) -> Reply {
    channel.expect(query.contains("wait=true"), "a send waits for its message");
    let file = form_field(request, "files[0]");
    let mut body = match form_field(request, "payload_json") {
        Some(payload) => serde_json::from_str(payload).unwrap(),
        None => json_body(request),
    };
    if let Some(refusal) = check(channel, &body, file.is_some()) {
        return refusal;
    }
    body["is_in_thread"] = json!(query.contains("thread_id="));
    let number = channel.add(file.or(body["content"].as_str()).unwrap(), &body);
    answer(200, json!({"id": (FIRST_ID + number).to_string()}))
}

fn edit(channel: &mut Channel, request: &Request, query: &str, id: &str) -> Reply {
    let body = json_body(request);
    if let Some(refusal) = check(channel, &body, false) {
        return refusal;
    }
    if body["flags"] != NO_PREVIEWS {
        return error(400, 50035, "Invalid Form Body");
    }
    let number = id.parse::<usize>().unwrap() - FIRST_ID;
    let was_in_thread = &channel.messages[number].request["is_in_thread"];
    let is_found = *was_in_thread == query.contains("thread_id=")
        && channel.edit(number, body["content"].as_str().unwrap());
    if !is_found {
        return error(404, 10008, "Unknown Message");
    }
    answer(200, json!({"id": id}))
}

fn check(channel: &mut Channel, body: &Value, has_file: bool) -> Option<Reply> {
    let Some(content) = body["content"].as_str() else {
        return Some(error(400, 50109, "The request body contains invalid JSON."));
    };
    channel.expect(body["allowed_mentions"] == json!({"parse": []}), "no pings");
    let flags = body["flags"].as_u64().unwrap_or_default();
    channel.expect(flags & NO_PREVIEWS != 0, "no previews");
    if content.trim().is_empty() && !has_file {
        return Some(error(400, 50006, "Cannot send an empty message"));
    }
    let fits = content.chars().count() <= MOST_CODE_POINTS;
    channel.expect(fits, "at most 2000 code points");
    None
}

fn form_field<'a>(request: &'a Request, name: &str) -> Option<&'a str> {
    let (_, boundary) = request
        .headers
        .get("content-type")?
        .split_once("boundary=")?;
    let (_, part) = request.body.split_once(&format!("name=\"{name}\""))?;
    let (_, value) = part.split_once("\r\n\r\n")?;
    Some(value.split_once(&format!("\r\n--{boundary}"))?.0)
}
