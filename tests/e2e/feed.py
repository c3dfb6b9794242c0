"""The monitor beside the rig's whole conversation."""

import timeit

import scenario
from common import KEEP_RECORDS, alerts, chat, check, install, sh, soon
from expected import ExpectedLines
from scenario import OTHER_AGENT, WINDOWS  # noqa: F401

TITLES = {
    "agent:main:main": "🏠 Claw∙main",
    "agent:ops:main": "🏠 ops∙main",
    1001: "✈ Claw↔Alice",
    1002: "✈ Claw↔Боб",
    -1002000000001: "✈ Release Crew∙topic 42",
    -1002000000002: "✈ Family 🏡",
}
LISTING = "openclaw sessions --all-agents --json"
# The end of each alert's session key, its rule and its level.
ALERTS = [
    ("main:compacted", "context resolved"),
    ("main:compacted", "context warning"),
    ("main:limited", "failure critical"),
    ("main:overflow", "failure critical"),
    ("main:research", "context critical"),
    ("ops:incident", "context emergency"),
    ("topic:42", "context warning"),
]


def seconds(rig, line):
    return min(timeit.repeat(lambda: sh(rig, line), number=1, repeat=3))


def check_alerts(rig, whole_chat):
    # The monitor starts before there is any agent, and says so until the first turn.
    raised = [alert for alert in alerts(rig) if not is_about_no_agent(alert)]
    for key, kind in ALERTS:
        match = next((alert for alert in raised if is_alert(alert, key, kind)), None)
        if check(rig, match, f"no {kind} for {key}"):
            raised.remove(match)
            # One that is over may be only counted, in a message that it shares.
            is_over = key == "main:compacted"
            check(rig, is_over or match["text"][:30] in whole_chat, f"not in the chat: {match['text']}")
    check(rig, not raised, f"false alarms: {raised}")


def is_about_no_agent(alert):
    return alert["rule"] == "store" and (alert["level"] == "resolved" or alert["text"].startswith("no agent in"))


def is_alert(alert, key, kind):
    is_of_session = alert.get("session", {}).get("key", "").endswith(key)
    return is_of_session and f"{alert['rule']} {alert['level']}" == kind


def prepare(rig):
    install(rig, AGENT_NAME="Claw", OC_STAGE_FILTER=KEEP_RECORDS)
    sh(rig, "oc-monitor start")


def finish(rig):
    sh(rig, "oc-monitor stop")


def play(rig):
    expected = ExpectedLines(rig)
    scenario.play(rig)

    def session_alerts():
        return [alert for alert in alerts(rig) if "session" in alert]

    soon(rig, lambda: len(session_alerts()) >= len(ALERTS), "all the alerts", 90)
    soon(rig, lambda: '"waiting":0' in sh(rig, "oc-monitor status --json"), "an empty outbox")
    messages = chat(rig)
    (rig.out / "chat.txt").write_text("\n\n".join(messages))
    expected.check(messages, TITLES)
    check_alerts(rig, "\n".join(messages))
    check(rig, "FAKE0000aaaa" not in "".join(messages), "a secret is in the chat")
    check(rig, "| oc-pulse |" in sh(rig, "oc-monitor logs"), "the gateway was not watched")
    check(rig, "oc-tail:" not in sh(rig, "oc-monitor logs | grep -v 'no agent in'"), "oc-tail complained")
    print(f"feed: listing takes {seconds(rig, 'oc-sessions list'):.3f} s, and OpenClaw {seconds(rig, LISTING):.2f} s")
    print(f"feed: {len(expected)} scripted lines and {len(ALERTS)} alerts checked in {len(messages)} messages")
