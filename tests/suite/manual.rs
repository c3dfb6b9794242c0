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

/// What the first group of the pattern matches, wherever it does.
fn captures(pattern: &str, text: &str) -> BTreeSet<String> {
    Regex::new(pattern)
        .unwrap()
        .captures_iter(text)
        .map(|found| found[1].to_owned())
        .collect()
}

/// The lines of a page that head an item of a list.
fn item_heads(page: &str) -> String {
    let heads: Vec<_> = page
        .lines()
        .filter(|line| line.starts_with(".It"))
        .collect();
    heads.join("\n")
}

/// The help of a program and of its subcommands, each of which must be in its page.
fn whole_help(world: &World, program: &str, page: &str) -> String {
    let mut help = world.ok(&format!("{program} --help"));
    assert!(help.contains("Example:"), "{program}");
    let mut subcommands = captures(r"(?m)^  ([a-z]+)  +[A-Z]", &help);
    subcommands.remove("help");
    for subcommand in subcommands {
        assert!(
            page.contains(&format!(".It Cm {subcommand}")),
            "{program} {subcommand}"
        );
        help += &world.ok(&format!("{program} {subcommand} --help"));
    }
    help
}

/// The script that was written by hand, or else the one that the program prints.
fn completions(world: &World, program: &str, shell: &str) -> String {
    fs::read_to_string(format!("{PROJECT}/share/completions/{program}.{shell}"))
        .unwrap_or_else(|_| world.ok(&format!("{program} --completions {shell}")))
}

#[test]
fn each_page_has_its_programs_flags() {
    let world = World::new();
    let mut programs = listing("bins");
    programs.retain(|name| name.starts_with("oc-"));
    for program in &programs {
        let version = world.ok(&format!("{program} --version"));
        assert_eq!(
            version,
            format!("{program} {}\n", env!("CARGO_PKG_VERSION"))
        );
        world
            .run(&format!("{program} --no-such-flag"))
            .ends(2, "no-such-flag");

        let page = page(&format!("{program}.1"));
        let help = whole_help(&world, program, &page);
        let mut flags = captures(r"(?m)^ +(?:-\w, )?--([a-z-]+)", &help);
        flags.remove("help");
        flags.remove("version");
        let documented = captures(r"Fl -([a-z-]+)", &item_heads(&page));
        assert_eq!(documented, flags, "{program}");

        for shell in ["bash", "zsh", "fish"] {
            let script = completions(&world, program, shell);
            for flag in &flags {
                assert!(script.contains(flag), "{program} {shell} {flag}");
            }
        }
    }
}

/// The names that the source passes to a function that reads a setting.
fn settings_in_source(world: &World) -> BTreeSet<String> {
    let source = world.ok(&format!(
        "find {PROJECT}/bins -name '*.rs' -exec cat {{}} +"
    ));
    let readers = r"get|required?|optional|number(?:::<\w+>)?|is_on|choice|place|names_by_id|variable|var_os|write_interval";
    let call = format!(r#"(?:{readers})\(\s*(?:settings,\s+)?"([A-Z_]+)""#);
    let mut settings = captures(&call, &source);
    // These belong to other programs, or to a unit test.
    for name in [
        "PATH",
        "XDG_RUNTIME_DIR",
        "TELEGRAM_BOT_TOKEN",
        "UPDATE_SCHEMA",
    ] {
        settings.remove(name);
    }
    // These are read by the TLS library.
    settings.extend(["SSL_CERT_FILE", "SSL_CERT_DIR"].map(String::from));
    // These are read from a list.
    settings.extend(["HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY"].map(String::from));
    settings
}

#[test]
fn every_setting_and_policy_key_is_in_the_manual() {
    let world = World::new();
    let page = page("oc-settings.5");
    let documented = captures(r"Ev ([A-Z_]+)", &item_heads(&page));
    assert_eq!(documented, settings_in_source(&world));

    // The complaint about an unknown key lists the known ones.
    for table in ["[[health]]", "[[clean]]", "[agents.a]"] {
        world.policy(&format!("{table}\nx = 1"));
        let refused = world.run("oc-health").ends(1, "expected one of");
        for key in captures("`([a-z_]{2,})`", &refused.err) {
            assert!(page.contains(&format!("Cm {key}")), "{table} {key}");
        }
    }
}

/// The literal blocks under a page's EXAMPLES, as a reader would type them.
fn examples(name: &str) -> Vec<String> {
    let page = page(name);
    let (_, rest) = page
        .split_once(".Sh EXAMPLES")
        .unwrap_or_else(|| panic!("{name} has no EXAMPLES"));
    let section = rest.split("\n.Sh ").next().unwrap();
    let blocks = section.split(".Bd -literal -offset indent\n").skip(1);
    let mut examples = Vec::new();
    for block in blocks {
        let (literal, _) = block.split_once("\n.Ed").unwrap();
        examples.push(literal.replace(r"\&", "").replace(r"\e", r"\"));
    }
    assert!(!examples.is_empty(), "{name} has no examples");
    examples
}

/// An example's commands. One takes as many lines as the shell needs, and `wait` stays with its jobs.
fn commands(world: &World, example: &str) -> Vec<String> {
    let mut commands = Vec::new();
    let mut command = String::new();
    let mut lines = example.lines().peekable();
    while let Some(line) = lines.next() {
        command.extend([line, "\n"]);
        let syntax = world.feed("bash -n", command.clone());
        let is_whole = syntax.status == 0 && syntax.err.is_empty() && !line.ends_with('\\');
        if is_whole && lines.peek() != Some(&"wait") {
            commands.push(std::mem::take(&mut command));
        }
    }
    assert!(
        command.is_empty(),
        "bash is not installed, or this does not parse:\n{command}"
    );
    commands
}

/// A real store, and what the examples look for: a recent session that is nearly full, a risky
/// call, an error and a backup.
fn busy_world() -> World {
    let world = World::new();
    fixture(&world, "2026.9.6");
    // The fixture gets older every day, so one of its agents gives way to one that has just spoken.
    let ops = world.path(".openclaw/agents/ops");
    fs::remove_dir_all(&ops).unwrap();
    let mut turn = vec![user("Is the disk all right?")];
    let risky = json!({ "command": "cat ~/.ssh/id_ed25519" });
    turn.extend(tool_use("exec", risky, json!({})));
    turn.push(sized("FATAL: the disk is 99% full.", 190_000));
    Store::at(ops, Era::Jsonl).open("agent:ops:main", "recent", &turn);
    let backup = fs::read(format!(
        "{PROJECT}/tests/fixtures/format-1/backup.jsonl.zst"
    ))
    .unwrap();
    world.write(".local/state/oc/backups/backup.jsonl.zst", backup);
    world.write("old.env", "AGENT_NAME=Ops");
    world
}

/// Makes what would go on for ever end, and keeps on the machine what would leave it.
fn install_stand_ins(world: &World) {
    let programs = programs().display().to_string();
    // Nothing is written while an example runs, so a follower is given what is already stored.
    let follower = format!(
        r#"case " $* " in
            *" --commit "* | *" --all "*) exec {programs}/oc-tail "$@";;
            *" --from "*) exec {programs}/oc-tail --once "$@";;
            *) exec {programs}/oc-tail --once --from start "$@";;
        esac"#
    );
    world.script("bin/oc-tail", &follower);
    // A probe is looked at twice, and then no more. --timeout takes the duration that --every had.
    let gate = format!(
        r#"for word; do
            shift
            [ "$word" = --every ] && word=--timeout && repeats=yes
            set -- "$@" "$word"
        done
        [ -z "$repeats" ] || {programs}/oc-gate "$@" || exit
        exec {programs}/oc-gate "$@""#
    );
    world.script("bin/oc-gate", &gate);
    world.script(
        "probe.sh",
        "if [ -e probed ]; then echo 503; else touch probed; echo 200; fi",
    );
    let nats = format!(r#"[ "$1" = sub ] && set -- "$@" --once; exec {programs}/oc-nats "$@""#);
    world.script("bin/oc-nats", &nats);
    world.script("bin/tail", "echo 'ERROR: an example'");
    world.script(
        "bin/ssh",
        r#"[ "$1" = -n ] && shift; host=$1; shift; OC_STATE_DIR=$host exec sh -c "$*""#,
    );
    world.script(
        "bin/openclaw",
        r#"echo '{"ok":true,"runId":"r","key":"k","sessions":[]}'"#,
    );
}

/// Where a command's events should end up.
#[derive(Debug)]
enum Destination {
    Broker,
    Chat,
    Discord,
    Gateway,
    File(String),
    Output,
}

/// `None` for a command that is no feed, such as `oc-monitor doctor`.
fn destination(command: &str) -> Option<Destination> {
    let has = |pattern: &str| Regex::new(pattern).unwrap().is_match(command);
    if has(r"\|\s+oc-tg\b") && !has("--dry-run") {
        Some(Destination::Chat)
    } else if has(r"\|\s+oc-post discord") && !has("--dry-run") {
        Some(Destination::Discord)
    } else if has(r"\|\s+oc-nats pub") {
        Some(Destination::Broker)
    } else if has(r"\|\s+oc-wake\b") {
        Some(Destination::Gateway)
    } else if has(r"\boc-tail\b|\s\|\s") {
        let file = captures(r" >>?([\w.]+)", command).pop_first();
        Some(file.map_or(Destination::Output, Destination::File))
    } else {
        None
    }
}

/// Runs each command of an example. Every stage must succeed, and every feed must deliver something.
fn run_example(name: &str, example: &str) {
    let mut world = busy_world();
    install_stand_ins(&world);
    let (wakes, _) = crate::wake::gateway(&mut world);
    let discord = post::Post::start(post::Service::Discord, &mut world);
    if example.contains("oc-bot") {
        world.set("OWNERS", &phone::OWNER.to_string());
    }
    if example.contains("oc-pulse") {
        gateway::Gateway::start(gateway::RELEASES[0]).serve_to(&mut world);
    }
    if example.contains("OPENCLAW_GATEWAY_URL") {
        let gateway = gateway::Gateway::start(gateway::RELEASES[0]);
        gateway.serve_to(&mut world);
        gateway.change(|agents| {
            agents.add(MAIN, "remote");
            agents.append(MAIN, &[user("Anybody there?"), reply("Over here.")]);
        });
    }
    let mut broker = None;
    if is_of_fleet(example) {
        world.set("NATS_URL", &broker.insert(nats::Broker::start("")).url(""));
        world.ok("export OC_HOST=alpha; oc-tail --all | oc-nats pub");
    }
    let published = || {
        let info = broker.as_ref()?.client("").ask("STREAM.INFO.OC");
        info["state"]["messages"].as_u64()
    };
    for command in commands(&world, example) {
        let published_before = published();
        let messages_before = world.telegram.texts().len();
        let posts_before = discord.texts().len();
        let wakes_before = wakes.lock().unwrap().len();
        world.write("example.sh", &command);
        let done = world.run("bash -e -o pipefail example.sh");
        let is_quiet = done
            .err
            .lines()
            .all(|line| line.contains("playing the bundled sample"));
        // A check's status is the worst level that it found, and one session is critical.
        let status = if command.contains("oc-health --check") {
            2
        } else {
            0
        };
        assert!(
            done.status == status && is_quiet,
            "{name}: {command}exit {}: {}",
            done.status,
            done.err
        );

        let Some(destination) = destination(&command) else {
            continue;
        };
        let has_arrived = match &destination {
            Destination::Broker => published() > published_before,
            Destination::Chat => world.telegram.texts().len() > messages_before,
            Destination::Discord => discord.texts().len() > posts_before,
            Destination::Gateway => wakes.lock().unwrap().len() > wakes_before,
            Destination::File(file) => !world.read(file).is_empty(),
            Destination::Output => !matches!(done.out.trim(), "" | "null"),
        };
        assert!(
            has_arrived,
            "{name}: {command}nothing reached {destination:?}"
        );
    }
}

fn run_examples(is_chosen: impl Fn(&str) -> bool) {
    let mut count = 0;
    for name in listing("man") {
        for example in examples(&name).iter().filter(|example| is_chosen(example)) {
            run_example(&name, example);
            count += 1;
        }
    }
    assert!(count > 0, "no example was chosen");
}

fn is_of_fleet(example: &str) -> bool {
    example.contains("oc-nats") || example.contains("--fleet")
}

#[test]
fn the_examples_run() {
    run_examples(|example| !example.contains("jq ") && !is_of_fleet(example));
}

#[test]
#[ignore = "needs nats-server: make test-tools"]
fn the_examples_of_a_fleet_run() {
    run_examples(is_of_fleet);
}

#[test]
#[ignore = "needs jq: make test-tools"]
fn the_examples_with_jq_run() {
    run_examples(|example| example.contains("jq "));
}

#[test]
#[should_panic(expected = "exit 2")]
fn an_example_whose_first_stage_fails_is_caught() {
    run_example(
        "made up",
        "oc-tail --no-such-flag 2>/dev/null | oc-fmt --text",
    );
}

#[test]
#[should_panic(expected = "nothing reached Chat")]
fn an_example_that_delivers_nothing_is_caught() {
    run_example(
        "made up",
        "oc-tail --agent nobody | oc-fmt | oc-merge | oc-tg",
    );
}
