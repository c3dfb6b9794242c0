//! `--commit`: redeeming acks for a sink that is not `oc-tg`.

use std::process::ExitCode;
use std::sync::Once;

use anyhow::Result;
use oc::config::settings::Settings;
use oc::ledger::Ledger;
use oc::warn;
use oc::wire::Input;

pub fn run(settings: &Settings) -> Result<ExitCode> {
    let state_dir = settings.state_dir();
    let ledger = Ledger::open(&state_dir)?;
    let mut input = Input::stdin();
    let warning = Once::new();
    while input.fill()? {
        let mut acks = Vec::new();
        while let Some(record) = input.take() {
            acks.extend(record.acks().unwrap_or_default());
        }
        if acks.is_empty() {
            continue;
        }
        let redeemed = ledger.redeem_acks(&acks)?;
        // With several hosts each one is sent every receipt, so this is no failure.
        if !redeemed.foreign.is_empty() {
            let dir = state_dir.display();
            warning.call_once(|| warn!("ignoring acks that are not from the ledger in {dir}"));
        }
    }
    Ok(ExitCode::SUCCESS)
}
