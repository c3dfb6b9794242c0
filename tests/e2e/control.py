"""The skill, oc-clean and oc-sessions, against a real gateway."""

import json
import re
import shutil

from common import KEEP_RECORDS, alerts, chat, check, install, records, sh, soon, stop_gateway
from scenario import MAIN, OTHER_AGENT, WINDOWS, call  # noqa: F401

FULL, TRIMMED, OTHER = "agent:main:full", "agent:main:trimmed", "agent:main:other"


def prepare(rig):
    install(rig, OC_STAGE_FILTER=KEEP_RECORDS)
    sh(rig, "oc-monitor skill install")


def finish(rig):
    sh(rig, "oc-monitor stop")


def used(rig, key):
    return records(rig, f"oc-sessions info {key}")[0]["context"]["used"]


def play(rig):
    skill(rig)
    clean(rig)
    copied_store(rig)
    send_and_spawn(rig)
    gateway_down(rig)
    use_global_scope(rig)
    rig.start()
    global_key(rig)


def skill(rig):
    listed = json.loads(rig.openclaw("skills", "list", "--json", *(["--agent", "main"] if rig.sqlite_era else [])))
    check(
        rig, any(s["name"] == "session-monitor" and s["eligible"] for s in listed["skills"]), "the skill is not ready"
    )
    path = rig.state / "skills/session-monitor/SKILL.md"
    start = re.search(r"`([^`]*oc-monitor start)`", path.read_text())[1]
    rig.chat(MAIN, "看看 agent 在干嘛", call("read", path=str(path)), call("exec", command=start), "The monitor is on.")
    rig.chat(MAIN, "Is it still on?", "It outlived the command.")
    soon(rig, lambda: "It outlived the command." in "".join(chat(rig)), "the feed of a monitor that the agent started")


def context_levels(rig, key):
    about_context = [alert for alert in alerts(rig) if alert["rule"] == "context"]
    return [alert["level"] for alert in about_context if alert["session"]["key"] == key]


def clean(rig):
    # Past 90% OpenClaw would compact by itself.
    for key, step in (FULL, 29_000), (TRIMMED, 26_000):
        for i in range(6):
            rig.chat(key, f"Fact {i} for {key}.", {"text": f"Fact {i} is stored. " * 40, "tokens": step * (i + 1)})
    soon(
        rig, lambda: any("context is nearly full" in message and FULL in message for message in chat(rig)), "the alert"
    )
    policy = '[[clean]]\nthreshold = 85\naction = "compact"\n[[clean]]\nthreshold = 75\naction = "trim"\nretain_history = "1ms"\n'
    (rig.home / ".config/oc/policy.toml").write_text(policy)
    check(rig, "Would compact" in sh(rig, "oc-clean") and used(rig, FULL) == 174_000, "the plan")
    print(sh(rig, "oc-clean --apply --format table"), end="")
    for key in FULL, TRIMMED:
        rig.chat(key, f"Still there, {key}?", f"Yes, {key}.")
        check(rig, f"Yes, {key}." in sh(rig, f"oc-sessions history {key} --limit 1"), f"{key} does not answer")
        check(rig, used(rig, key) < 20_000, f"{key} is still full")
        path = next(b["path"] for b in records(rig, "oc-clean --backups") if b["session"]["key"] == key)
        kinds = [
            (r["kind"], r["text"][:6])
            for r in records(rig, f"oc-tail --all {path}")
            if r.get("kind") in ("user", "assistant")
        ]
        check(
            rig, kinds == [(kind, f"Fact {i}") for i in range(6) for kind in ("user", "assistant")], f"backup: {kinds}"
        )
    soon(rig, lambda: f"Yes, {TRIMMED}." in "".join(chat(rig)), "the last reply")
    for key, expected in (FULL, ["warning", "critical", "resolved"]), (TRIMMED, ["warning", "resolved"]):
        levels = context_levels(rig, key)
        check(rig, levels == expected, f"{key} raised {levels}")
    rig.chat(OTHER, "Before the reset.", "Before.")
    run = rig.chat(OTHER, "Take your time.", {"text": "Slowly. " * 60, "delay": 2}, wait=False)
    check(
        rig, "busy" in sh(rig, f"oc-clean {OTHER} --action reset --apply", status=1), "a busy session was not skipped"
    )
    rig.rpc("agent.wait", runId=run, timeoutMs=120_000)
    print(sh(rig, f"oc-clean {OTHER} --action reset --apply --format table"), end="")
    rig.chat(OTHER, "After the reset.", "After.")
    print(sh(rig, f"oc-clean {OTHER} --action delete --apply --format table"), end="")
    check(rig, OTHER not in sh(rig, "oc-sessions list"), "the session was not deleted")


def copied_store(rig):
    """A copy has the live store's ids, and its configuration leads to the live gateway."""
    copy = rig.home / "copy"
    shutil.copytree(rig.state / "agents", copy / "agents", symlinks=True)
    shutil.copy(rig.state / "openclaw.json", copy)
    said = sh(rig, f"oc-clean --store {copy} {FULL} --action reset --apply", status=1)
    check(rig, "the gateway keeps its sessions in" in said, f"a copy: {said}")
    check(rig, f"Yes, {FULL}." in sh(rig, f"oc-sessions history {FULL} --limit 1"), "a copy reset the live session")


def use_global_scope(rig):
    """Only with this setting does OpenClaw store a session under the key `global`."""
    rig.config["session"]["scope"] = "global"
    (rig.state / "openclaw.json").write_text(json.dumps(rig.config))


def global_key(rig):
    """Two agents have the key `global`. The caller's environment describes some other OpenClaw."""
    for agent in "main", OTHER_AGENT:
        rig.cue(f"Hello, global {agent}.", f"Global {agent} here.")
        run = f"global-{agent}"
        rig.rpc("chat.send", sessionKey="global", agentId=agent, message=f"Hello, global {agent}.", idempotencyKey=run)
        rig.rpc("agent.wait", runId=run, timeoutMs=120_000)

    def sessions():
        return {r["agent"]: r for r in records(rig, "oc-sessions list") if r["session"]["key"] == "global"}

    if not check(rig, len(sessions()) == 2, f"two global sessions: {sessions()}"):
        return
    other = sessions()[OTHER_AGENT]["session"]["id"]
    elsewhere = "OPENCLAW_STATE_DIR=~/none OPENCLAW_CONFIG_PATH=~/none/openclaw.json"
    rig.cue("Which one?", "The other one.")
    said = sh(rig, f"{elsewhere} oc-sessions --store {rig.state} send {other} 'Which one?' --wait")
    check(rig, "The other one." in said, f"send to global: {said}")
    print(sh(rig, f"{elsewhere} oc-clean --store {rig.state} {other} --action reset --apply --format table"), end="")
    used_by = {agent: session["context"].get("used") for agent, session in sessions().items()}
    check(rig, used_by["main"] and not used_by[OTHER_AGENT], f"after the reset: {used_by}")


def send_and_spawn(rig):
    rig.cue("What is the time?", "Tea time.")
    said = records(rig, f"oc-sessions send {MAIN} 'What is the time?' --wait --meta ticket=7 --idempotency-key once")
    check(rig, [r.get("text") for r in said] == [None, "Tea time."] and said[0]["run_id"], f"send: {said}")
    sh(rig, f"oc-sessions send {MAIN} 'What is the time?' --meta ticket=7 --idempotency-key once")
    rig.cue("Count the spoons.", "Twelve spoons.")
    child = records(rig, f"oc-sessions spawn --label spoons --parent {MAIN} 'Count the spoons.'")[0]
    print(sh(rig, f"oc-sessions spawn --label spoons --parent {MAIN} 'Count the spoons.'", status=1), end="")
    soon(rig, lambda: "Twelve spoons." in sh(rig, "oc-sessions search spoons"), "the child's reply")
    tree = [(r["session"]["key"], r["depth"]) for r in records(rig, "oc-sessions tree")]
    check(rig, tree == [(MAIN, 0), (child["key"], 1)], f"tree: {tree}")
    check(rig, len(records(rig, "oc-sessions search 'What is the time'")) == 1, "a repeated key made a second turn")
    if rig.sqlite_era:
        print(sh(rig, f"OPENCLAW_SHELL=exec oc-sessions send {MAIN} hello", status=1), end="")


def gateway_down(rig):
    stop_gateway(rig)
    backups = sh(rig, "oc-clean --backups")
    for line in f"oc-clean {FULL} --action reset --apply", f"oc-sessions send {MAIN} hello":
        said = sh(rig, line, status=1)
        check(rig, "the gateway is not running" in said, f"{line}: {said}")
    check(rig, sh(rig, "oc-clean --backups") == backups, "something changed with the gateway down")
