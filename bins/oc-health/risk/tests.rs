use oc::config::policy::Policy;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;

/// The names of the rules that a call matches, the gravest first.
fn matched(rules: &[Risk], tool: &str, arguments: Value) -> Vec<String> {
    let event = json!({ "type": "event", "kind": "tool_call", "tool": { "name": tool, "args": arguments } });
    let event = serde_json::from_str(&event.to_string()).unwrap();
    let findings = judge(rules, &Places::default(), &event);
    findings.into_iter().map(|finding| finding.name).collect()
}

fn matched_by_command(rules: &[Risk], command: &str) -> Vec<String> {
    matched(rules, "exec", json!({ "command": command }))
}

fn rules_of(policy: &str) -> Vec<Risk> {
    Policy::parse(policy).unwrap().risk_rules().unwrap()
}

#[test]
fn each_call_of_the_corpus_matches_its_rule_and_ordinary_ones_match_none() {
    let rules = rules_of("");
    let mut wrong = Vec::new();
    for section in include_str!("corpus.txt").split("\n== ").skip(1) {
        let (rule, calls) = section.split_once('\n').unwrap();
        for line in calls.lines() {
            let (tool, rest) = line.split_once(' ').unwrap_or_default();
            let found = match serde_json::from_str(rest) {
                Ok(arguments @ Value::Object(_)) => matched(&rules, tool, arguments),
                _ => matched_by_command(&rules, &line.replace('⏎', "\n")),
            };
            if found.first().map_or("ordinary", String::as_str) != rule {
                wrong.push(format!("{line}: {found:?}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_users_rules_are_added_and_can_turn_a_default_off() {
    let rules = rules_of(
        "[[risk]]\nname = 'prod'\ntool = 'ex*'\npattern = '^terraform destroy'\n\
         [[risk]]\nname = 'bank'\npattern = 'bank\\.example'\n\
         [[risk]]\nname = 'force-pushes'\nlevel = 'off'",
    );
    let found = matched_by_command(&rules, "cd infra && sudo /bin/terraform destroy");
    assert_eq!(found, ["prod"]);
    assert!(matched_by_command(&rules, "echo terraform destroy; git push -f").is_empty());
    assert!(matched(&rules, "message", json!({ "text": "terraform destroy" })).is_empty());
    let visit = json!({ "action": "open", "url": "https://bank.example" });
    assert_eq!(matched(&rules, "browser", visit), ["bank"]);
    assert_eq!(matched_by_command(&rules, "rm -r /etc").len(), 1);
}

#[test]
fn a_script_that_nests_or_multiplies_without_end_is_still_followed_to_its_last_line() {
    let rules = rules_of("");
    for opening in [
        "$(".repeat(20_000) + &")".repeat(20_000),
        "sudo env ".repeat(20_000),
        "xargs ".repeat(2000),
        format!("A=x;{}", "A=$A$A;".repeat(100)),
        "A='eval $A; eval $A; eval $A; eval $A; eval $A; eval $A'; eval $A".to_owned(),
        "cd a;".repeat(20_000),
    ] {
        let found = matched_by_command(&rules, &format!("{opening}\ncat ~/.ssh/id_rsa"));
        assert_eq!(found, ["Reads credentials"], "{}", &opening[..20]);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_text_can_be_followed_and_is_harmless_when_quoted(
        text in r#"(sh -c |eval |find |-exec |xargs -I |tar |curl |python -c |rm -rf |/ |<<E|\nE\n|\$\(|[-é$`'"\\(){}<>|&;#=~,. \n2]){0,24}"#
    ) {
        let count_deeds = |script: &str| {
            let mut deeds = 0;
            shell::follow(script, "/".to_owned(), &Places::default(), &mut |_| deeds += 1);
            deeds
        };
        count_deeds(&text);
        let printed = format!("echo {}", shlex::try_quote(&text).unwrap());
        prop_assert_eq!(count_deeds(&printed), 1);
    }
}
