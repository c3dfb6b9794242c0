//! Mutation fuzzing of the parsers that we wrote. `make test` runs a few seeded rounds of each, and
//! `make fuzz` runs fresh ones for minutes. A failure prints its input; add that to the target's seeds.

#![allow(dead_code, reason = "oc-fmt's modules are used in part")]

#[path = "../../bins/oc-fmt/html.rs"]
mod html;
#[path = "../../bins/oc-fmt/markdown.rs"]
mod markdown;
#[path = "../../bins/oc-fmt/rich.rs"]
mod rich;
#[path = "../support/mod.rs"]
mod support;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use oc::ledger::{Held, Token};
use oc::mask::Masker;
use oc::openclaw::{Entry, Position, Sieve, envelope, key};
use oc::wire::{Event, Markup};
use oc::{json, text};

const PIECES: [&str; 40] = [
    "\"",
    "\\",
    "\\ud83d",
    "\\u",
    "{",
    "}",
    "[",
    "]",
    "[[",
    "]]",
    ":",
    ",",
    "null",
    "-1",
    "1e999",
    "18446744073709551615",
    "\n",
    "\n\n",
    "\r",
    "\t",
    "\x1b[",
    "é",
    "👩‍💻",
    "\u{202e}",
    "**",
    "_",
    "`",
    "```",
    "~~",
    "|",
    "> ",
    "- ",
    "](https://a.example/",
    ")",
    "<",
    "&",
    "&#0;",
    "/go",
    "@me",
    " ",
];

fn fuzz(name: &str, seeds: &[String], mut check: impl FnMut(&[u8])) {
    let seconds = std::env::var("FUZZ_SECONDS").ok().map(|seconds| seconds.parse::<u64>().unwrap());
    let (mut random, began, mut rounds) =
        (seconds.map_or(fastrand::Rng::with_seed(1), |_| fastrand::Rng::new()), Instant::now(), 0);
    while seconds.map_or(rounds < 3000, |seconds| began.elapsed().as_secs() < seconds) {
        let mut input = seeds[rounds % seeds.len()].clone().into_bytes();
        // The first time round, each seed goes in as it is.
        for _ in 0..random.usize(1..9) * usize::from(rounds >= seeds.len()) {
            let (at, other) = (random.usize(..=input.len()), seeds[random.usize(..seeds.len())].as_bytes());
            let (end, from) = (input.len().min(at + random.usize(..12)), random.usize(..other.len()));
            let (end, new) = match random.u8(..16) {
                0..7 => (at, PIECES[random.usize(..PIECES.len())].into()),
                7..10 => (end, Vec::new()),
                10..14 => (end, other[from..other.len().min(from + random.usize(..80))].to_vec()),
                14 => (at, input[at..end].repeat(random.usize(..400))),
                _ => (end, vec![random.u8(..)]),
            };
            input.splice(at..end, new);
        }
        assert!(
            catch_unwind(AssertUnwindSafe(|| check(&input))).is_ok(),
            "{name} fails on {:?}",
            String::from_utf8_lossy(&input)
        );
        rounds += 1;
    }
    println!("{name}: {rounds} inputs");
}

#[test]
fn entries() {
    let world = support::World::new();
    support::fixture(&world, "2026.9.6");
    let db = rusqlite::Connection::open(world.path(".openclaw/agents/main/agent/openclaw-agent.sqlite")).unwrap();
    let mut seeds: Vec<_> =
        support::rows(&db, "*").iter().map(ToString::to_string).filter(|line| line.len() < 2500).collect();
    seeds.push(r#"{"session_id":"a","role":"assistant","tool_calls":[{"function":{"name":"exec","arguments":"{\"a\":\n1}"}}]}"#.into());
    let mut sieve = Sieve::default();
    fuzz("entries", &seeds, |input| {
        // A stored line holds no newline.
        let line = json::mend(input).replace('\n', " ");
        let Ok(entry) = Entry::parse(&line) else { return };
        sieve = if input.len() % 4 == 0 { Sieve::default() } else { std::mem::take(&mut sieve) };
        sieve.raw = true;
        let mut emit = |event: Event, position: &Position| {
            let record = serde_json::to_string(&event)?;
            assert!(!record.contains('\n') && serde_json::from_str::<Event>(&record)?.text == event.text);
            serde_json::from_str::<Position>(&serde_json::to_string(position)?).map(drop).map_err(Into::into)
        };
        sieve.pour("s", entry, &line, 0, &mut emit).unwrap();
    });
}

#[test]
fn envelopes() {
    let seeds = [
        "System: [2026-07-01 12:30] x\nSender (untrusted metadata):\n```json\n{\"name\":\"Sam\"}\n```\n\n[Wed 2026-07-01 12:30 UTC] hi\n[message_id: 1]",
        "A ⟦openclaw:ctx⟧\nb\n\n<active_memory_plugin>x</active_memory_plugin>[[reply_to:1]] NO_REPLY\nContext: ⟦openclaw:ctx⟧",
        "<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>[Internal task completion event]\ntask: a\n<prompt-data>b</prompt-data><<<END_OPENCLAW_INTERNAL_CONTEXT>>>",
        "[cron:1 a] <<<EXTERNAL_UNTRUSTED_CONTENT>>>\n---\nb<<<END_EXTERNAL_UNTRUSTED_CONTENT>>>\nCurrent time: ",
        "[Subagent Context]\n[Subagent Task] a \x1b]0;t\x07[36m PASSWORD=\"密码\" https://a:b@c sk-0123456789abcdefghij",
        "agent:a:telegram:work:direct:1:thread:1:7",
    ];
    let masker = Masker::new(&Default::default(), &[]).unwrap();
    fuzz("envelopes", &seeds.map(String::from), |input| {
        let (stored, most) = (String::from_utf8_lossy(input), input.len() % 50);
        assert!(
            envelope::open(&stored, false).text.len() <= 2 * stored.len()
                && key::parse(&stored).rest.len() <= stored.len()
        );
        envelope::is_silent(&envelope::spoken(stored.to_string()));
        let shown = masker.start(&stored, most);
        assert!(text::units(&shown) <= most + 1 && !shown.contains(|c: char| c.is_control() && c != '\n' && c != '\t'));
    });
}

#[test]
fn markdown_to_telegram() {
    let seeds = [
        "# A\n\n1. **b _c_ `d`** [e](https://f.example/?g&h \"i\")\n   - [x] ~~j~~ ![k](l)\n\n> m /n @o\n\n```p\nq < r\n```\n---",
        "a|b\n-|-\n`1`|<i>2</i> &amp; \\* <https://t.me/x> [r]\n\n[r]: tg://user?id=1",
        "&#27;[31m &#x202e; a [b](https://c.example/&#27;)",
    ];
    fuzz("markdown", &seeds.map(String::from), |input| {
        let (mut rich, mut chats) = (rich::Rich::default(), support::Chats::default());
        markdown::render(&text::clean(&String::from_utf8_lossy(input)), rich.plain("🤖 "));
        rich.cut([usize::MAX, input.len() / 2][input.len() % 2]);
        for piece in html::pieces(&rich, Markup::Html) {
            chats.answer("sendMessage", &support::json!({ "chat_id": 1, "text": piece, "parse_mode": "HTML" }));
            let message = chats.messages.pop().expect("Telegram refuses it");
            assert!(!message.text.contains(['\x1b', '\u{202e}']) && !piece.contains("href=\"tg"));
        }
    });
}

#[test]
fn tokens() {
    let seeds = [r#"["0a1b","tail/n",1,2,"at/x#s",{"place":{"at":0,"next":9,"check":7},"trail":[[1,2]],"time":"2026-07-01T12:30:00.000Z"}]"#.into()];
    fuzz("tokens", &seeds, |input| {
        for text in [format!("oc1.{}", BASE64.encode(input)), format!("oc1.{}", String::from_utf8_lossy(input))] {
            let Some(again) = Token::decode(&text).map(|token| token.encode()) else { continue };
            let mut held = Held::default();
            held.add(vec![text, again.clone()]);
            assert_eq!(held.take(), [again]);
        }
    });
}
