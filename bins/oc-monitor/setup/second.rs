//! Adding a second destination: a `[[pipeline]]` at the end of the policy.
//!
//! It has a source and positions of its own, since the faster of two sinks would redeem the acks
//! for both. It has no oc-act, so the policy's stops are carried out by the feed alone.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use oc::config::policy::Policy;
use oc::config::service::Service;
use oc::config::settings::{self, Settings};
use oc::config::view::View;
use oc::sys::files::private_dir;
use oc::warn;

use crate::console::say;
use crate::{destinations, stages};

/// The user's stages that may keep something from the feed.
const NARROWING_STAGES: [&str; 3] = ["OC_STAGE_TAIL", "OC_STAGE_FILTER", "OC_STAGE_FMT"];

/// Without a `view`, the destination shows what `OC_VIEW` says.
pub fn add(service: Service, view: Option<View>, settings: &Settings) -> Result<()> {
    let path = Policy::path(settings);
    if destinations::beside_the_feed(settings).contains(&service) {
        let path = path.display();
        return say(format!(
            "{path} has a pipeline to {service} already, which is left as it is"
        ));
    }
    let name = format!("to-{}", service.name());
    let mut commands = Vec::new();
    for stage in stages::second_destination(settings, service, &name, view) {
        commands.push(stage.shell_line()?);
    }
    let run = commands.join(" | ");
    let table = format!("[[pipeline]]\nname = \"{name}\"\nrun = \"{run}\"\n");

    let old_text = settings::read_optional(&path)?.unwrap_or_default();
    let addition = addition_to(&old_text, &table);
    Policy::parse(&(old_text + &addition)).map_err(|error| {
        anyhow!(
            "cannot add to {}:{error}; this is the pipeline to add: {run}",
            path.display()
        )
    })?;
    append(&path, &addition).with_context(|| format!("cannot write {}", path.display()))?;

    for stage in NARROWING_STAGES {
        if settings.get(stage).is_some() {
            warn!(
                "{stage} is only for the feed: if {service} needs it too, put it in pipeline {name}"
            );
        }
    }
    say(format!(
        "added pipeline {name} to {}, beside the feed",
        path.display()
    ))
}

/// The table after a blank line, with the line ends that the file has.
fn addition_to(old_text: &str, table: &str) -> String {
    let gap = match old_text {
        "" => "",
        text if text.ends_with('\n') => "\n",
        _ => "\n\n",
    };
    let addition = [gap, table].concat();
    if old_text.contains("\r\n") {
        addition.replace('\n', "\r\n")
    } else {
        addition
    }
}

fn append(path: &Path, text: &str) -> Result<()> {
    if !path.exists() {
        private_dir(
            path.parent()
                .ok_or(io::Error::from(io::ErrorKind::NotFound))?,
        )?;
    }
    let mut file = OpenOptions::new().append(true).create(true).open(path)?;
    file.write_all(text.as_bytes())?;
    Ok(file.sync_all()?)
}
