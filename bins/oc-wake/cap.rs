//! `--max-per-hour`. The count is in the ledger, so it holds across runs and between processes.

use anyhow::Result;
use oc::ledger::{Ledger, StateOwner, slots};
use oc::sys::time::{HOUR, Time};

pub struct HourlyCap {
    /// Whose count it is.
    pub owner: StateOwner,
    pub max_turns: usize,
}

#[derive(Debug, PartialEq)]
pub enum Reservation {
    Granted,
    FullUntil(Time),
}

impl HourlyCap {
    /// Takes one of the hour's turns, or says when one will be free.
    pub fn reserve(&self, ledger: &Ledger) -> Result<Reservation> {
        ledger.amend(&self.owner, &slots::wake::TURNS, |turns| {
            reserve(turns, self.max_turns, Time::now())
        })
    }

    /// Gives back the turn that was reserved last.
    pub fn release(&self, ledger: &Ledger) -> Result<()> {
        ledger.amend(&self.owner, &slots::wake::TURNS, |turns: &mut Vec<Time>| {
            turns.pop();
        })
    }
}

/// `turns` holds when each turn began, oldest first.
fn reserve(turns: &mut Vec<Time>, max_turns: usize, now: Time) -> Reservation {
    // A turn far in the future was counted by a clock that was wrong. One that is only a little
    // ahead still counts, so that a small correction of the clock does not lift the cap.
    turns.retain(|&turn| now - turn < HOUR && !turn.is_ahead_of(now));
    for turn in turns.iter_mut() {
        *turn = now.min(*turn);
    }
    if turns.len() < max_turns {
        turns.push(now);
        return Reservation::Granted;
    }
    let last_that_must_expire = turns[turns.len() - max_turns];
    Reservation::FullUntil(last_that_must_expire + HOUR)
}

#[cfg(test)]
mod tests {
    use super::Reservation::{FullUntil, Granted};
    use super::*;

    #[test]
    fn the_cap_is_over_any_hour() {
        let mut turns = Vec::new();
        let mut reserve_at = |now| reserve(&mut turns, 2, Time(now));
        assert_eq!(reserve_at(0), Granted);
        assert_eq!(reserve_at(1000), Granted);
        assert_eq!(reserve_at(2000), FullUntil(Time(3_600_000)));
        assert_eq!(reserve_at(3_600_000), Granted);
        assert_eq!(reserve_at(3_600_500), FullUntil(Time(3_601_000)));
    }
}
