//! `--commit`: redeeming tokens for a sink that is not `oc-tg`.

use std::process::ExitCode;

use anyhow::Result;
use oc::config::settings::Settings;
use oc::ledger::Ledger;
use oc::warn;
use oc::wire::Input;

pub fn run(settings: &Settings) -> Result<ExitCode> {
    let (ledger, mut input, mut warned) =
        (Ledger::open(&settings.state_dir())?, Input::stdin(), false);
    while input.fill()? {
        let mut tokens = Vec::new();
        while let Some(record) = input.take() {
            tokens.extend(record.acks().unwrap_or_default());
        }
        let foreign = !tokens.is_empty() && !ledger.redeem_acks(&tokens)?.foreign.is_empty();
        // With several hosts each one is sent every receipt, so this is no failure.
        if foreign && !std::mem::replace(&mut warned, true) {
            warn!(
                "ignoring tokens that are not from the ledger in {}",
                settings.state_dir().display()
            );
        }
    }
    Ok(ExitCode::SUCCESS)
}
