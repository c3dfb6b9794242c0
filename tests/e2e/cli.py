"""Sessions on OpenClaw's Claude CLI backend, whose `claude` command is a scripted stand-in."""

import json
import shlex
import sys
import time

from common import KEEP_RECORDS, alerts, chat, check, install, records, script, sh, soon
from drive import HERE
from scenario import OTHER_AGENT, WINDOWS  # noqa: F401

MODEL = "anthropic/claude-sonnet-4-6"
STEADY = "agent:main:steady"
SUMMED = "agent:main:summed"
RENEWED = "agent:main:renewed"
SWITCHED = "agent:main:switched"
CLEANED = "agent:main:cleaned"
SLOW = "agent:main:slow"
# OpenClaw gives this model a window of a million tokens.
SIZES = {STEADY: 720_000, SUMMED: None, RENEWED: 150_000, SWITCHED: 20_000, CLEANED: 780_000, SLOW: 20_000}
POLICY = f"""
[[health]]
match = "{SLOW}"
stall_reply = "1s"
"""
turns = {}


def prepare(rig):
    install(rig, OC_STAGE_FILTER=KEEP_RECORDS)
    (rig.home / ".config/oc/policy.toml").write_text(POLICY)
    stand_in = shlex.join([sys.executable, str(HERE / "claude.py"), str(rig.home / "claude.json")])
    script(rig.home / "bin/claude", f'exec {stand_in} "$@"')
    rig.config["plugins"]["allow"].append("anthropic")
    rig.config["models"]["mode"] = "merge"
    defaults = rig.config["agents"]["defaults"]
    defaults["model"] = {"primary": MODEL}
    defaults["models"] = {MODEL: {"agentRuntime": {"id": "claude-cli"}}, "rig/standard": {}}
    sh(rig, "oc-monitor start")


def finish(rig):
    sh(rig, "oc-monitor stop")


def ask(rig, key, prompt, wait=True, **turn):
    turns[prompt] = turn
    (rig.home / "claude.json").write_text(json.dumps(turns))
    return rig.chat(key, prompt, wait=wait)


def session(rig, key):
    return records(rig, f"oc-sessions info {key} --format json")[0]


def converse(rig):
    for step, size in enumerate([420_000, 520_000, 620_000, 720_000]):
        ask(rig, STEADY, f"Do step {step}.", text="Done.", tool="make", tokens=[size - 1000, size])
    ask(rig, SUMMED, "Tidy the repository.", text="Tidied.", tool="git gc", tokens=[150_000] * 9, sum_only=True)
    ask(rig, CLEANED, "Read it all.", text="It is read.", tokens=[780_000])

    ask(rig, RENEWED, "This is before the reset.", text="Before.")
    rig.rpc("sessions.reset", key=RENEWED)
    ask(rig, RENEWED, "This is after the reset.", text="After.", tokens=[150_000])

    rig.rpc("sessions.patch", key=SWITCHED, model="rig/standard")
    rig.chat(SWITCHED, "This goes to the API.", {"text": "From the API.", "tokens": 120_000})
    rig.rpc("sessions.patch", key=SWITCHED, model=MODEL)
    ask(rig, SWITCHED, "This goes to the CLI.", text="From the CLI.", tokens=[20_000])


def take_a_long_first_turn(rig):
    run = ask(rig, SLOW, "Take your time.", wait=False, text="At last.", until=str(rig.home / "go"))
    soon(rig, lambda: "Take your time." in "".join(chat(rig)), "the prompt of the long turn")
    time.sleep(10)  # ten times what the policy allows a reply
    (rig.home / "go").touch()
    rig.rpc("agent.wait", runId=run, timeoutMs=120000)
    soon(rig, lambda: "At last." in "".join(chat(rig)), "the reply of the long turn")


def session_alerts(rig):
    return [(alert["session"]["key"], alert["rule"], alert["level"]) for alert in alerts(rig) if "session" in alert]


def play(rig):
    converse(rig)
    take_a_long_first_turn(rig)
    for key, size in SIZES.items():
        found = session(rig, key)
        check(rig, (found.get("runtime"), found["context"]["used"]) == ("claude-cli", size), f"{key} is {found}")
    check(rig, session(rig, STEADY).get("forecast", {}).get("turns_left") == 2, "no forecast of two turns")
    check(rig, "".join(chat(rig)).count("Done.") == 4, "equal replies are not all in the chat")

    check(rig, f"Compacted {CLEANED}" in sh(rig, "oc-clean --apply"), "the default policy did not compact")
    expected = [(STEADY, "context", "warning"), (CLEANED, "context", "warning"), (CLEANED, "context", "resolved")]
    soon(rig, lambda: len(session_alerts(rig)) >= len(expected), "all the alerts")
    check(rig, session_alerts(rig) == expected, f"alerts: {session_alerts(rig)}")
