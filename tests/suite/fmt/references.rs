//! References to secrets in OpenClaw's configuration.
//!
//! Telegram gives a bot's updates to one poller only. So a bot is not polled if a bot token that
//! OpenClaw's configuration refers to may be its own.

use crate::support::*;

const OTHER_BOT_TOKEN: &str = "7000000001:another-bot";

fn world_with_bot_token(channel: &str, reference: &str) -> World {
    let world = World::new();
    let providers = "{one: {source: 'file', path: '~/one', mode: 'singleValue'}, all: {source: 'file', path: '~/all'}}";
    let channels = format!("{{{channel}: {{accounts: {{a: {{botToken: {reference}}}}}}}}}");
    world.write(
        ".openclaw/openclaw.json",
        format!("{{secrets: {{providers: {providers}}}, channels: {channels}}}"),
    );
    world.write(".openclaw/.env", format!("OTHER={OTHER_BOT_TOKEN}\n"));
    world.write("one", format!("{TOKEN}\n"));
    world.write(
        "all",
        json!({ "ours": TOKEN, "other": OTHER_BOT_TOKEN }).to_string(),
    );
    world
}

fn was_polled(world: &World) -> bool {
    let chats = world.telegram.chats();
    chats.calls.iter().any(|call| call.method == "getUpdates")
}

#[test]
fn a_reference_that_may_be_our_bot_stops_the_poll() {
    for reference in [
        "{source: 'file', provider: 'one', id: 'value'}",
        "{source: 'file', provider: 'all', id: '/ours'}",
        "{source: 'file', provider: 'all', id: '/missing'}",
        "{source: 'exec', provider: 'vault', id: 'telegram'}",
        "{source: 'store', provider: 'default', id: 'OTHER'}",
        "{source: 'env', provider: 'default', id: 'ONLY_IN_THE_GATEWAY'}",
        "'${ONLY_IN_THE_GATEWAY}'",
        "'$ONLY_IN_THE_GATEWAY'",
    ] {
        let world = world_with_bot_token("telegram", reference);
        world
            .run("oc-tg --find-chat")
            .ends(1, "give the chat's number instead");
        world
            .feed("env -u CHAT_ID oc-monitor setup --exclusive", TOKEN)
            .ends(1, "OpenClaw may use this bot");
        assert!(!was_polled(&world), "{reference}");
    }
}

#[test]
fn a_reference_to_another_bot_allows_the_poll() {
    for (channel, reference) in [
        (
            "telegram",
            "{source: 'file', provider: 'all', id: '/other'}",
        ),
        ("telegram", "'${OTHER}'"),
        ("slack", "{source: 'exec', provider: 'vault', id: 'slack'}"),
    ] {
        let world = world_with_bot_token(channel, reference);
        world.run("oc-tg --find-chat");
        assert!(was_polled(&world), "{reference}");
    }
}
