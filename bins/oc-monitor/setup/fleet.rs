//! `setup --fleet`: from a broker's address to tested settings for either end.

use anyhow::{Context, Result};
use oc::config::fleet::{self, Role};
use oc::config::settings::Settings;

use super::{ask, file, from_environment, is_interactive, read_answer, without_padding};
use crate::console::say;
use crate::sink::Values;

const URL_PROMPT: &str = "The broker, as tls://USER:PASSWORD@HOST:4222";
const OFFER: &str = "Let the collector's owners stop runs, answer approvals and send messages \
                     to this machine's agents? [y/N]";
/// The check passes with these in the environment, and a service would not have them.
const KEPT_VALUES: [&str; 3] = ["OC_HOST", "NATS_MAX_AGE", "NATS_MAX_MB"];
const KEPT_PATHS: [&str; 4] = ["NATS_CREDS", "NATS_CA", "NATS_CERT", "NATS_KEY"];

/// Nothing is saved unless the broker has let this machine play its role.
pub fn join(role: Role, has_orders_flag: bool, settings: &Settings) -> Result<()> {
    let mut values = Values::from([("OC_FLEET".to_owned(), role.name().to_owned())]);
    if role != Role::Off {
        values.insert("NATS_URL".into(), url(settings)?);
        values.extend(kept_from_environment(settings)?);
    }
    if role == Role::Host || settings.is_saved("OC_FLEET_ORDERS") {
        let opts_in = role == Role::Host && (has_orders_flag || wants_orders(settings)?);
        let value = if opts_in { "on" } else { "off" };
        values.insert("OC_FLEET_ORDERS".into(), value.into());
    }
    say(crate::fleet::check(role, &values)?)?;
    let path = Settings::path();
    file::save(&path, &values)?;
    say(format!("saved {}", path.display()))
}

/// It may hold a password, so it is no flag, and is not shown as it is typed.
fn url(settings: &Settings) -> Result<String> {
    if let Some(url) = from_environment("NATS_URL") {
        return Ok(url);
    }
    let saved = settings.get("NATS_URL");
    let typed = if !is_interactive() {
        read_answer()?
    } else if saved.is_some() {
        without_padding(&rpassword::prompt_password(format!(
            "{URL_PROMPT} (Enter keeps the saved one): "
        ))?)
    } else {
        without_padding(&rpassword::prompt_password(format!("{URL_PROMPT}: "))?)
    };
    if !typed.is_empty() {
        return Ok(typed);
    }
    saved.context("no NATS_URL: give it on standard input, or set it")
}

fn kept_from_environment(settings: &Settings) -> Result<Values> {
    let mut values = Values::new();
    for name in KEPT_VALUES {
        if let Some(value) = from_environment(name) {
            values.insert(name.into(), value);
        }
    }
    for name in KEPT_PATHS {
        if from_environment(name).is_some()
            && let Some(path) = settings.place(name)
        {
            values.insert(
                name.into(),
                std::path::absolute(path)?.display().to_string(),
            );
        }
    }
    Ok(values)
}

/// A script that does not say leaves the choice as it was.
fn wants_orders(settings: &Settings) -> Result<bool> {
    if is_interactive() {
        return Ok(ask(OFFER)?.starts_with(['y', 'Y']));
    }
    Ok(fleet::accepts_orders(settings))
}
