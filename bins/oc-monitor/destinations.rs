//! Where messages go: the feed's service, and any second destination that the policy keeps running.

use anyhow::{Result, bail};
use oc::config::fleet;
use oc::config::policy::{Pipeline, Policy};
use oc::config::service::Service;
use oc::config::settings::Settings;
use oc::ledger::outbox::ChatAddress;
use oc::outbox::Sink;
use oc::outbox::sink::Ability;
use oc::post::{Destination, Discord, Feishu, Ntfy, Slack};
use oc::telegram::config::{Bot, Chat};

use crate::stages;
use crate::user_pipelines::split;

/// Every service that the monitor sends to, the feed's first.
pub fn all(settings: &Settings) -> Result<Vec<Service>> {
    let mut named = Vec::new();
    // A host's feed goes to the broker.
    if !fleet::is_host(settings) {
        named.push(Service::of_feed(settings)?);
        let custom_sink = settings.get("OC_STAGE_TG");
        named.extend(custom_sink.and_then(|line| service_at_end_of(&line)));
    }
    let mut services = Vec::new();
    for service in named.into_iter().chain(beside_the_feed(settings)) {
        if !services.contains(&service) {
            services.push(service);
        }
    }
    Ok(services)
}

/// The services that the policy's pipelines end in. oc-health reports a policy that is wrong.
pub fn beside_the_feed(settings: &Settings) -> Vec<Service> {
    let pipelines = Policy::load(settings).unwrap_or_default().pipeline;
    let lines = pipelines.iter().map(|pipeline| &pipeline.run);
    lines.filter_map(|line| service_at_end_of(line)).collect()
}

/// The name of the pipeline that `setup --to` adds.
pub fn pipeline_name(service: Service) -> String {
    format!("to-{}", service.name())
}

/// How the pipelines that `setup --to` has added differ from what it would add now. They are the
/// user's text, so a later gateway, fleet or feed does not change them.
pub fn gaps(settings: &Settings) -> Vec<String> {
    let mut gaps = Vec::new();
    for pipeline in Policy::load(settings).unwrap_or_default().pipeline {
        if let Some(service) = service_at_end_of(&pipeline.run)
            && pipeline.name == pipeline_name(service)
            && let Some(gap) = gap_in(&pipeline, service, settings)
        {
            let path = Policy::path(settings);
            gaps.push(format!(
                "pipeline {} in {} {gap}",
                pipeline.name,
                path.display()
            ));
        }
    }
    gaps
}

fn gap_in(pipeline: &Pipeline, service: Service, settings: &Settings) -> Option<String> {
    if !fleet::is_host(settings) && Service::of_feed(settings).ok() == Some(service) {
        return Some(format!(
            "sends to {service} too: remove it if it repeats the feed"
        ));
    }
    let wanted = stages::second_destination(settings, service, &pipeline.name, None);
    let is_wanted = |program| wanted.iter().any(|stage| stage.name() == program);
    let has = |program| pipeline.run.contains(program);
    let fault = if is_wanted("oc-nats") && !has("oc-nats") {
        "hears nothing of the fleet's hosts"
    } else if has("oc-nats") && !is_wanted("oc-nats") {
        "reads a fleet that this machine does not collect"
    } else if is_wanted("oc-pulse") && !has("oc-pulse") {
        "does not watch the gateway"
    } else {
        return None;
    };
    Some(format!(
        "{fault}: remove it, and run `oc-monitor setup --to {}`",
        service.name()
    ))
}

/// The service that a pipeline sends to. A sink with settings of its own before its name does not
/// count, since ours say nothing about it.
fn service_at_end_of(line: &str) -> Option<Service> {
    let words = shlex::split(split::commands(line).last()?)?;
    let (program, args) = words.split_first()?;
    if args.iter().any(|arg| arg == "--dry-run") {
        return None;
    }
    match program.rsplit('/').next()? {
        "oc-tg" => Some(Service::Telegram),
        "oc-post" => args.iter().find_map(|arg| arg.parse().ok()),
        _ => None,
    }
}

pub fn is_set_up(service: Service, settings: &Settings) -> bool {
    let mut names = service.required_settings().iter();
    names.all(|name| settings.get(name).is_some())
}

/// Fails on a machine that has not been set up. With a second destination the monitor does start,
/// so that it can tell that one what the feed lacks.
pub fn check_any(settings: &Settings) -> Result<()> {
    let has_another = fleet::is_host(settings)
        || settings.get("OC_STAGE_TG").is_some()
        || !beside_the_feed(settings).is_empty();
    if has_another {
        return Ok(());
    }
    for name in Service::of_feed(settings)?.required_settings() {
        if settings.get(name).is_none() {
            bail!("{name} is not set, so the feed has no chat: run `oc-monitor setup`");
        }
    }
    Ok(())
}

/// What the ledger calls the chat that the settings name.
pub fn address(service: Service, settings: &Settings) -> Result<ChatAddress> {
    Ok(match service {
        Service::Telegram => {
            let chat = Chat::load(settings)?;
            ChatAddress {
                bot: Bot::load(settings)?.id().to_owned(),
                chat: chat.id,
                topic: chat.topic,
            }
        }
        Service::Discord => Discord::load(settings)?.address(),
        Service::Slack => Slack::load(settings)?.address(),
        Service::Feishu => Feishu::load(settings)?.address(),
        Service::Ntfy => Ntfy::load(settings)?.address(),
    })
}

/// Whether a whole feed would soon use up what the service allows.
pub fn has_small_quota(service: Service, settings: &Settings) -> bool {
    let is_small = |abilities: &[Ability]| !abilities.contains(&Ability::CallFreely);
    match service {
        Service::Telegram | Service::Discord | Service::Slack => false,
        Service::Feishu => is_small(Feishu::ABILITIES),
        Service::Ntfy => Ntfy::load(settings).is_ok_and(|ntfy| is_small(ntfy.abilities())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pipeline_is_a_destination_if_it_ends_in_a_sink_with_our_settings() {
        for (line, service) in [
            ("a | oc-post --drain-timeout 1m ntfy", Some(Service::Ntfy)),
            ("a |\n /opt/bin/oc-tg\n", Some(Service::Telegram)),
            ("a | NTFY_URL=x oc-post ntfy", None),
            ("a | oc-post slack --dry-run", None),
            ("oc-post ntfy | oc-wake", None),
        ] {
            assert_eq!(service_at_end_of(line), service, "{line}");
        }
    }
}
