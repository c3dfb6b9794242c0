//! Looking at a command, once or again and again, with the ledger for memory.
//!
//! `believed` and `alerted` are what has been said, so with `--ack` they travel as tokens. `text/HASH`
//! holds the outputs that `believed` may come to name, which keeps the tokens small.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;
use oc::ledger::{StateStore, StateWrite, slots};
use oc::warn;
use oc::wire::{Acks, Level};

use crate::change;
use crate::judge::{self, Gate};
use crate::probe::Probe;
use crate::say::{Mode, Speaker};
use crate::stats::Stats;

/// How much of an output is kept to describe the next change.
pub const KEPT: usize = 1 << 20;

/// Returns false if a single look failed.
pub fn run(
    probe: &Probe,
    every: Option<Duration>,
    ack: bool,
    mut speaker: Speaker,
    mut memory: StateStore,
) -> Result<bool> {
    let mut gate = Gate {
        believed: memory.get(&slots::gate::BELIEVED)?,
        alerted: memory.get(&slots::gate::ALERTED)?.unwrap_or(0),
        ..memory.get(&slots::gate::LOOKS)?.unwrap_or_default()
    };
    let mut stats: Stats = memory.get(&slots::gate::STATS)?.unwrap_or_default();
    loop {
        let (began, look, mut said) = (Instant::now(), probe.look(), Vec::new());
        let mut carry = |token: StateWrite| -> Acks {
            if ack {
                vec![token.encode()]
            } else {
                said.push(token);
                Acks::new()
            }
        };
        let first = gate.believed.is_none();
        let verdict = match &look {
            Ok(look) => gate.saw(&look.hash, probe.confirm),
            Err(_) => gate.failed(),
        };
        if verdict.mended {
            speaker.alert(
                Level::Resolved,
                judge::MENDED,
                carry(memory.prepare(&slots::gate::ALERTED, &0)?),
            )?;
        }
        match &look {
            Ok(look) if first || verdict.changed_from.is_some() => {
                let old = verdict
                    .changed_from
                    .as_ref()
                    .map(|old| memory.get::<String>(&slots::gate::TEXTS.about(&old)))
                    .transpose()?;
                remember(
                    &mut memory,
                    &look.hash,
                    change::keep(&look.text, KEPT),
                    verdict.changed_from.as_deref(),
                )?;
                match old {
                    Some(old) => speaker.notice(
                        change::describe(old.as_deref(), &look.text, KEPT),
                        carry(memory.prepare(&slots::gate::BELIEVED, &look.hash)?),
                    )?,
                    None => memory.save(&slots::gate::BELIEVED, &look.hash)?,
                }
            }
            Ok(_) => {}
            Err(why) => {
                if verdict.broken {
                    speaker.alert(
                        Level::Critical,
                        &gate.broken(why),
                        carry(memory.prepare(&slots::gate::ALERTED, &gate.alerted)?),
                    )?;
                }
                match speaker.mode {
                    // A payload has no other way to say it.
                    Mode::Payload if gate.failures == 1 => {
                        speaker.notice(format!("The probe failed: {why}"), Acks::new())?
                    }
                    Mode::Payload => {}
                    // A stream schedule would wake the agent for each line on stderr.
                    Mode::Text if every.is_some() => {}
                    _ if every.is_none() || gate.failures == 1 || verdict.broken => {
                        warn!("{}", speaker.named(why))
                    }
                    _ => {}
                }
            }
        }
        speaker.flush()?;
        stats.count(
            1,
            u64::from(verdict.changed_from.is_some()),
            u64::from(look.is_err()),
        );
        said.extend([
            memory.prepare(
                &slots::gate::LOOKS,
                &Gate {
                    believed: None,
                    alerted: 0,
                    ..gate.clone()
                },
            )?,
            memory.prepare(&slots::gate::STATS, &stats)?,
        ]);
        memory.commit(said)?;
        match every {
            Some(every) => sleep(every.saturating_sub(began.elapsed())),
            None => return Ok(look.is_ok() || speaker.mode == Mode::Payload),
        }
    }
}

/// Keeps an output, and forgets all others but the one before it and the one that the ledger believes.
fn remember(memory: &mut StateStore, hash: &str, text: &str, before: Option<&str>) -> Result<()> {
    let redeemed = memory.get::<String>(&slots::gate::BELIEVED)?;
    for (old, _) in memory.list::<serde::de::IgnoredAny>(&slots::gate::TEXTS)? {
        if Some(&old) != redeemed.as_ref() && Some(&*old) != before {
            memory.forget(&slots::gate::TEXTS.about(&old))?;
        }
    }
    memory.save(&slots::gate::TEXTS.about(&hash), &text)
}
