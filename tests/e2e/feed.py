"""The monitor beside the rig's whole conversation."""

import re
import timeit

import scenario
from common import chat, check, install, sh, soon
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
ALERTS = [
    ("Claw∙Paper research|Claw∙research", "context critical"),
    ("Claw∙compacted", "context resolved"),
    ("Claw∙compacted", "context warning"),
    ("Claw∙limited", "failure critical"),
    ("Claw∙overflow", "failure critical"),
    ("Release Crew", "context warning"),
    ("ops∙incident", "context emergency"),
]
# What the feed shows of a reply that is not plain words.
SHOWN = {"## Escaping": "Escaping", "[[reply_to_current]]": "A good day", "The key is sk-": "The key is "}


def seconds(rig, line):
    return min(timeit.repeat(lambda: sh(rig, line), number=1, repeat=3))


def prepare(rig):
    install(rig, AGENT_NAME="Claw")
    sh(rig, "oc-monitor start")


def finish(rig):
    sh(rig, "oc-monitor stop")


def play(rig):
    script = {}

    def note(where, text, replies):
        lines = script.setdefault(where, [])
        if not text.startswith("/"):
            lines.append("👤 (?:[^\n]*: )?" + re.escape(text) + "$")
        for reply in replies:
            words = reply if isinstance(reply, str) else reply.get("text", "NO_REPLY")
            words = next((shown for start, shown in SHOWN.items() if words.startswith(start)), words)
            if words != "NO_REPLY":
                lines.append("🤖 " + re.escape(words[:50].strip()))

    plain_chat, plain_inbound = rig.chat, rig.inbound
    rig.chat = lambda key, text, *replies, **more: note(key, text, replies) or plain_chat(key, text, *replies, **more)
    rig.inbound = lambda user, to, text, *replies, **more: (
        note(to["id"], text, replies) or plain_inbound(user, to, text, *replies, **more)
    )
    scenario.play(rig)

    def alerts():
        heading = "^(?:⚠️|🔴|🚨|✅) \\w+ (?:warning|critical|emergency|resolved)$"
        return [
            f"{text.splitlines()[0]}\n{alert}"
            for text in chat(rig)
            for alert in re.findall(heading, text, re.MULTILINE)
        ]

    soon(rig, lambda: len(alerts()) >= len(ALERTS), "all the alerts", 90)
    messages = chat(rig)
    (rig.out / "chat.txt").write_text("\n\n".join(messages))
    for where, lines in script.items():
        title = TITLES.get(where) or "🗂 {}∙(Paper )?{}".format(*where.replace("main", "Claw", 1).split(":")[1:])
        text = "\n".join(message for message in messages if re.match(title, message))
        found = [[match.start() for match in re.finditer("^" + line, text, re.MULTILINE)] for line in lines]
        for line, places in zip(lines, found):
            check(rig, len(places) == 1, f"{len(places)} times under {title}: {line}")
        check(rig, found == sorted(found), f"out of order under {title}")
    left = alerts()
    for title, alert in ALERTS:
        match = next((message for message in left if re.search(f"({title}).*\n.* {alert}", message)), None)
        if check(rig, match, f"no {alert} for {title}"):
            left.remove(match)
    check(rig, not left, f"false alarms: {left}")
    check(rig, "FAKE0000aaaa" not in "".join(messages), "a secret is in the chat")
    check(rig, "oc-tail:" not in sh(rig, "oc-monitor logs | grep -v 'no agent in'"), "oc-tail complained")
    print(f"feed: listing takes {seconds(rig, 'oc-sessions list'):.3f} s, and OpenClaw {seconds(rig, LISTING):.2f} s")
    print(
        f"feed: {sum(map(len, script.values()))} scripted lines and {len(ALERTS)} alerts checked in {len(messages)} messages"
    )
