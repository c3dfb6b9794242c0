//! `--find-owner`: learning a user id from whoever sends a code that only this terminal has shown.

use std::io::{self, Write};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};
use oc::config::settings::Settings;
use oc::outbox::sink::Failure;
use oc::sys::time::{self, MINUTE};
use oc::telegram::Telegram;
use oc::telegram::api::Http;
use oc::telegram::config::Bot;
use oc::telegram::updates::{Deed, DeedKind, Person};

use crate::listener;

const TIME_TO_SEND: Duration = MINUTE.saturating_mul(10);
const PAUSE: Duration = Duration::from_millis(200);
/// Nobody can send a useful share of this many guesses in that time.
const CODES: u64 = 100_000_000;

/// Prints the person's id and name.
pub fn run(settings: &Settings) -> Result<()> {
    listener::refuse_openclaws_bot(settings)?;
    let bot = Bot::load(settings)?;
    let _lock = listener::take_lock(settings, &bot, "run `oc-monitor stop` first")?;
    let telegram = Telegram::new(Http::for_listening(bot));
    let username = telegram.bot_username()?;
    let code = make_code()?;
    writeln!(
        io::stderr(),
        "From your own account, in a private chat and not in a group, send @{username} this code: {code}\n\
         or open https://t.me/{username}?start={code} and press Start."
    )?;
    let person = await_code(&telegram, &code)?;
    writeln!(io::stdout(), "{} {}", person.id, person.name)?;
    Ok(())
}

fn make_code() -> Result<String> {
    let mut bytes = [0; 8];
    aws_lc_rs::rand::fill(&mut bytes).map_err(|_| anyhow!("the system gives no random numbers"))?;
    Ok(format!("{:08}", u64::from_le_bytes(bytes) % CODES))
}

fn await_code(telegram: &Telegram, code: &str) -> Result<Person> {
    let began = Instant::now();
    let mut offset = None;
    while began.elapsed() < TIME_TO_SEND {
        let updates = match telegram.poll(offset) {
            Err(Failure::Transient(_)) => Vec::new(),
            polled => polled?,
        };
        for update in updates {
            offset = Some(update.next_offset);
            if let Some(deed) = update.deed
                && has_code(&deed, code)
            {
                // If this fails, the listener takes the code for talk, and answers with its help.
                telegram.confirm(update.next_offset).ok();
                return Ok(deed.person);
            }
        }
        sleep(PAUSE);
    }
    bail!(
        "the code did not come in {}: try again, and send it in a private chat with the bot",
        time::brief(TIME_TO_SEND)
    )
}

/// The code may come alone, or after `/start`.
fn has_code(deed: &Deed, code: &str) -> bool {
    let DeedKind::Typed(typed) = &deed.kind else {
        return false;
    };
    typed.text.split_whitespace().next_back() == Some(code)
}
