//! Estimates: where a price comes from, and how the programs show it.

use crate::support::*;

/// A reply to a prompt of 100,000 tokens, for which OpenClaw knew no price.
fn unpriced(provider: &str, model: &str) -> Value {
    message(json!({
        "role": "assistant",
        "content": [{ "type": "text", "text": format!("from {provider} {model}") }],
        "provider": provider,
        "model": model,
        "stopReason": "stop",
        "usage": { "input": 100_000, "output": 0, "cost": { "total": 0 } },
    }))
}

fn estimates(world: &World) -> Vec<Option<f64>> {
    let records = world.records("oc-tail --all");
    let usages = records.iter().filter_map(|record| record.get("usage"));
    usages.map(|usage| usage["estimate"].as_f64()).collect()
}

#[test]
fn the_policy_comes_before_openclaws_configuration_and_that_before_the_table() {
    for era in ERAS {
        let world = World::new();
        let calls = [
            unpriced("anthropic", "claude-sonnet-4-5"),
            unpriced("ollama", "gpt-oss:20b"),
        ];
        Store::new(&world, era).open(MAIN, "s", &calls);
        assert_eq!(estimates(&world), [Some(0.3), None]);

        let providers = |cost: Value| {
            let models = json!([{ "id": "claude-sonnet-4-5", "cost": cost }]);
            json!({ "providers": { "Anthropic": { "models": models } } })
        };
        let configure = |cost| {
            let config = json!({ "models": providers(cost) });
            world.write(".openclaw/openclaw.json", config.to_string());
        };
        configure(json!({ "input": 0, "output": 0 }));
        assert_eq!(estimates(&world), [Some(0.3), None]);
        configure(json!({ "input": 10, "output": 1 }));
        assert_eq!(estimates(&world), [Some(1.0), None]);
        configure(json!({ "input": 10, "output": 1, "tieredPricing": [
            { "range": [100_000], "input": 20, "output": 1 },
            { "range": [0, 100_000], "input": 10, "output": 1 },
        ] }));
        assert_eq!(estimates(&world), [Some(2.0), None]);

        let own_models = providers(json!({ "input": 30, "output": 1 }));
        world.write(
            ".openclaw/agents/main/agent/models.json",
            own_models.to_string(),
        );
        assert_eq!(estimates(&world), [Some(3.0), None]);

        world.policy(
            "[prices.'Claude-*']\ninput = 40\noutput = 1\n\
             [prices.'*']\ninput = 50\noutput = 1\n\
             [prices.'ollama/*']\ninput = 0\noutput = 0",
        );
        assert_eq!(estimates(&world), [Some(4.0), Some(0.0)]);
    }
}

#[test]
fn a_faulty_policy_does_not_stop_the_feed() {
    let world = World::new();
    Store::new(&world, Era::Jsonl).open(MAIN, "s", &[unpriced("anthropic", "claude-sonnet-4-5")]);
    world.policy("[prices.'*']\ninput = -1\noutput = 1");
    let run = world
        .run("oc-tail --all")
        .ends(0, "policy.toml:2: expected dollars");
    assert!(run.out.contains(r#""estimate":0.3"#), "{}", run.out);
}

#[test]
fn an_estimate_is_kept_apart_from_a_cost_and_is_shown_as_one() {
    let world = World::new();
    let recorded = json!({ "message": { "usage": { "cost": { "total": 2.0 } } } });
    let calls = [
        with(unpriced("anthropic", "claude-opus-4-5"), recorded),
        unpriced("anthropic", "claude-sonnet-4-5"),
        unpriced("ollama", "qwen3"),
    ];
    Store::new(&world, Era::Jsonl).open(MAIN, "s", &calls);

    let total = &world.records("oc-tail --all | oc-report --format json")[0]["total"];
    assert_eq!(total["cost"], 2.0);
    assert_eq!(total["estimate"], 0.3);
    assert_eq!(total["unpriced_calls"], 1);
    let spend = &world.records("oc-sessions info main")[0]["spend"];
    assert_eq!(spend["cost"], 2.0);
    assert_eq!(spend["estimate"], 0.3);

    for command in [
        "oc-tail --all | oc-report",
        "oc-tail --all | oc-report --html",
        "oc-sessions info main --format table",
        "oc-sessions tree main --format table",
    ] {
        let shown = world.ok(command);
        assert!(shown.contains("~$2.30"), "{command}: {shown}");
        assert!(
            !shown.replace("~$2.30", "").contains("$2.30"),
            "{command}: {shown}"
        );
    }
}
