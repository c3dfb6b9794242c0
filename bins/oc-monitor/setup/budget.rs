//! Offering a daily budget, and adding it to the policy.

use anyhow::{Context, Result};
use oc::config::policy::{Health, Policy};
use oc::config::settings::Settings;
use oc::text;

use super::{ask, is_interactive, policy};
use crate::console::say;

const QUESTION: &str = "Warn you when a day's spend passes how many dollars? (Enter for no budget)";

/// Reads an amount as people type it, such as `20`, `$7.50` or `7,50`.
pub fn parse_dollars(typed: &str) -> Result<f64, String> {
    let number =
        typed.trim_matches(|sign: char| sign.is_whitespace() || matches!(sign, '$' | '＄'));
    // A comma before three digits sets off thousands.
    let number = match number.rsplit_once(',') {
        Some((_, after)) if after.len() < 3 => number.replace(',', "."),
        _ => number.replace(',', ""),
    };
    match number.parse::<f64>() {
        Ok(dollars) if dollars > 0.0 && dollars.is_finite() => Ok(dollars),
        _ => Err("expected dollars above 0, such as 20".to_owned()),
    }
}

/// Asks for a budget, if there is somebody to ask and the policy has none.
pub fn offer(settings: &Settings) -> Result<()> {
    let has_none = |policy: Policy| !policy.health.iter().any(Health::has_budget);
    if !is_interactive() || !Policy::load(settings).is_ok_and(has_none) {
        return Ok(());
    }
    loop {
        let answer = ask(QUESTION)?;
        if matches!(answer.to_lowercase().as_str(), "" | "n" | "no" | "0") {
            return Ok(());
        }
        match parse_dollars(&answer) {
            Ok(dollars) => return add(dollars, settings),
            Err(complaint) => say(complaint)?,
        }
    }
}

/// Adds a table at the end of the policy, where it overrides an earlier daily budget.
pub fn add(dollars: f64, settings: &Settings) -> Result<()> {
    let path = Policy::path(settings);
    let table = format!(
        "[[health]]\ncost_per_day = {dollars:?}\n# To end runs too, and not only to warn:\n# stop = [\"spend\"]\n"
    );
    policy::append(&table, settings).context("no budget was added")?;
    let amount = text::dollars(dollars);
    say(format!(
        "saved a budget of {amount} a day in {}",
        path.display()
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dollars_are_read_as_people_type_them() {
        for (typed, dollars) in [
            (" $20", 20.0),
            ("7,50 $", 7.5),
            ("1,000", 1000.0),
            ("0.5", 0.5),
        ] {
            assert_eq!(parse_dollars(typed), Ok(dollars));
        }
        for typed in ["0", "-3", "inf", "NaN", "lots"] {
            assert!(parse_dollars(typed).is_err(), "{typed}");
        }
    }
}
