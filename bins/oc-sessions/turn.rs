//! What `send` and `spawn` have in common: each starts a turn with a text, and prints a receipt.

use std::io::{self, Read};

use anyhow::{Context, Result, anyhow, ensure};
use oc::openclaw::gateway::control::{ControlError, MAX_TEXT_BYTES, fits_in_message};
use oc::sys::cli::{self, Format};
use oc::text;
use oc::wire::{Output, Receipt};

/// The text given, or standard input for `-` or none.
pub fn text_or_stdin(argument: Option<&str>) -> Result<String> {
    let text = match argument {
        None | Some("-") => read_stdin()?,
        Some(text) => text.to_owned(),
    };
    ensure!(
        fits_in_message(&text),
        "the text is over 100 kB: put it in a file, and send its path"
    );
    if text.trim().is_empty() {
        return Err(cli::usage("the text is empty"));
    }
    Ok(text)
}

fn read_stdin() -> Result<String> {
    // CRLF line ends can make a text that fits up to twice as long.
    let limit = 2 * MAX_TEXT_BYTES as u64;
    let mut input = String::new();
    io::stdin()
        .take(limit)
        .read_to_string(&mut input)
        .context("cannot read standard input")?;
    let text = input.trim_start_matches('\u{feff}').trim_end();
    Ok(text.replace("\r\n", "\n"))
}

/// Makes a call under the chosen idempotency key, or a random one.
///
/// A call that got no answer may still take effect. Its error names the key, with which it can be
/// repeated without starting a second turn.
pub fn with_idempotency_key<T>(
    chosen: Option<&str>,
    call: impl FnOnce(&str) -> Result<T>,
) -> Result<T> {
    let key = match chosen {
        Some(key) => key.to_owned(),
        None => format!("oc-{:032x}", fastrand::u128(..)),
    };
    call(&key).map_err(|error| match error.downcast_ref() {
        Some(ControlError::Unanswered(_)) => {
            anyhow!("{error}; it may still run, so retry with --idempotency-key {key}")
        }
        _ => error,
    })
}

pub fn print_receipt(
    operation: &str,
    session_key: &str,
    run_id: Option<&str>,
    format: Format,
) -> Result<()> {
    let mut out = Output::stdout()?;
    match format {
        Format::Json => out.put(&Receipt {
            key: Some(session_key.into()),
            op: Some(operation.into()),
            run_id: run_id.map(str::to_owned),
            ..Receipt::default()
        })?,
        Format::Table => {
            let line = format!("{session_key}  run {}", run_id.unwrap_or("unknown"));
            out.line(&text::clean(&line))?;
        }
    }
    out.flush()?;
    Ok(())
}
