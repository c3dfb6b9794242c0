//! The manual is true: it has every flag and setting, no others, and its examples run.

use std::collections::BTreeSet;
use std::fs;

use regex::Regex;

use crate::support::*;

fn page(name: &str) -> String {
    fs::read_to_string(format!("{PROJECT}/man/{name}")).unwrap()
}

fn listing(dir: &str) -> Vec<String> {
    fs::read_dir(format!("{PROJECT}/{dir}"))
        .unwrap()
        .map(|file| file.unwrap().file_name().into_string().unwrap())
        .collect()
}

fn all(pattern: &str, text: &str) -> BTreeSet<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].to_owned()).collect()
}

#[test]
fn each_page_has_its_programs_flags() {
    let world = World::new();
    for program in listing("bins").iter().filter(|name| name.starts_with("oc-")) {
        let (mut help, page) = (world.ok(&format!("{program} --help")), page(&format!("{program}.1")));
        assert!(
            help.contains("Example:")
                && world.ok(&format!("{program} --version")) == format!("{program} {}\n", env!("CARGO_PKG_VERSION"))
        );
        world.run(&format!("{program} --no-such-flag")).ends(2, "no-such-flag");
        for command in all(r"(?m)^  ([a-z]+)  +[A-Z]", &help.clone()).iter().filter(|command| *command != "help") {
            assert!(page.contains(&format!(".It Cm {command}")), "{program} {command}");
            help += &world.ok(&format!("{program} {command} --help"));
        }
        let mut flags = all(r"(?m)^ +(?:-\w, )?--([a-z-]+)", &help);
        flags.retain(|flag| flag != "help" && flag != "version");
        assert_eq!(
            all(r"Fl -([a-z-]+)", &page.lines().filter(|line| line.starts_with(".It")).collect::<String>()),
            flags,
            "{program}"
        );
        for shell in ["bash", "zsh", "fish"] {
            let by_hand = fs::read_to_string(format!("{PROJECT}/share/completions/{program}.{shell}"));
            let script = by_hand.unwrap_or_else(|_| world.ok(&format!("{program} --completions {shell}")));
            assert!(flags.iter().all(|flag| script.contains(flag)), "{program} {shell}");
        }
    }
}

#[test]
fn every_setting_and_policy_key_is_in_the_manual() {
    let world = World::new();
    let source = world.ok(&format!("find {PROJECT}/bins -name '*.rs' -exec cat {{}} +"));
    let mut settings = all(
        r#"(?:get|require|number(?:::<\w+>)?|is_on|place|pairs|variable|var_os|chosen)\(\s*(?:settings, )?"([A-Z_]+)""#,
        &source,
    );
    settings.retain(|name| !["PATH", "XDG_RUNTIME_DIR", "TELEGRAM_BOT_TOKEN"].contains(&&**name));
    settings.extend(["HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY"].map(String::from));
    let page = page("oc-settings.5");
    assert_eq!(
        all(r"Ev ([A-Z_]+)", &page.lines().filter(|line| line.starts_with(".It")).collect::<Vec<_>>().join("\n")),
        settings
    );
    for table in ["[[health]]", "[[clean]]", "[agents.a]"] {
        world.policy(&format!("{table}\nx = 1"));
        let keys = all("`([a-z_]{2,})`", &world.run("oc-health").ends(1, "expected one of").err);
        assert!(keys.iter().all(|key| page.contains(&format!("Cm {key}"))), "{keys:?}");
    }
}

#[test]
fn the_examples_run() {
    for name in listing("man") {
        let mut world = World::new();
        fixture(&world, "2026.9.6");
        let _ = crate::wake::gateway(&mut world);
        // What would go on for ever is made to end, and what would leave the machine stays on it.
        world.script("bin/oc-tail", &format!(r#"exec {}/oc-tail --once "$@""#, programs().display()));
        world.script(
            "bin/oc-gate",
            &format!(
                r#"for a; do shift; [ "$a" = --every ] && a=--timeout; set -- "$@" "$a"; done; exec {}/oc-gate "$@""#,
                programs().display()
            ),
        );
        world.script("bin/tail", "echo 'ERROR: an example'");
        world.script("bin/ssh", r#"[ "$1" = -n ] && shift; host=$1; shift; OC_STATE_DIR=$host exec sh -c "$*""#);
        world.script("bin/openclaw", r#"echo '{"ok":true,"runId":"r","key":"k","sessions":[]}'"#);
        world.script("probe.sh", "echo 200");
        world.write("old.env", "AGENT_NAME=Ops");
        let (page, has_jq) = (page(&name), world.has("jq"));
        let examples = page
            .split_once(".Sh EXAMPLES")
            .unwrap_or_else(|| panic!("{name} has no examples"))
            .1
            .split("\n.Sh ")
            .next()
            .unwrap();
        let examples: Vec<_> = examples
            .split(".Bd -literal -offset indent\n")
            .skip(1)
            .map(|block| block.split_once("\n.Ed").unwrap().0)
            .collect();
        assert!(!examples.is_empty(), "{name}");
        for example in examples.into_iter().filter(|example| has_jq || !example.contains("jq")) {
            let done = world.run(&format!("set -e\n{}", example.replace(r"\&", "").replace(r"\e", r"\")));
            assert!(
                done.status == 0 && done.err.lines().all(|line| line.contains("playing the bundled sample")),
                "{name}: {example}\n{}",
                done.err
            );
        }
    }
}
