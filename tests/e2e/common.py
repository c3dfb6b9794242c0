"""What the scenarios share: the oc programs inside the rig, and the chat that they write to."""

import html
import json
import os
import re
import shlex
import subprocess

from drive import TELEGRAM, stop, wait_for

BOT = "8000000002"
# A filter for the monitor, which `alerts` needs.
KEEP_RECORDS = "tee -a ~/records.ndjson"


def install(rig, **settings):
    """Put oc and an `openclaw` command on the gateway's PATH, and write the settings file."""
    folder = rig.home / "bin"
    folder.mkdir(exist_ok=True)
    script(folder / "openclaw", f'exec {shlex.join(rig.cli)} "$@"')
    rig.child["env"]["PATH"] = f"{folder}:{os.environ['OC_BIN']}:{rig.child['env']['PATH']}"
    settings = {
        "BOT_TOKEN": f"{BOT}:made-up-token-for-the-feed",
        "CHAT_ID": "77",
        "TELEGRAM_API_URL": f"http://127.0.0.1:{TELEGRAM}",
        "TELEGRAM_RATE": "0",
        "HOOK_TOKEN": rig.config["hooks"]["token"],
        **settings,
    }
    path = rig.home / ".config/oc/env"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))


def script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


def sh(rig, line, status=0):
    """Run a shell line as the gateway's user would, and return its output and its complaints."""
    done = subprocess.run(
        line, shell=True, env=rig.child["env"], cwd=rig.home, capture_output=True, text=True, check=False
    )
    check(rig, done.returncode == status, f"{line}: exit {done.returncode}: {done.stdout[-400:]} {done.stderr[-400:]}")
    return done.stdout + done.stderr


def records(rig, line):
    return [json.loads(record) for record in sh(rig, line).splitlines() if record.startswith("{")]


def check(rig, condition, what):
    if not condition:
        rig.fail(what)
    return condition


def soon(rig, condition, what, seconds=60):
    return check(rig, wait_for(condition, seconds), f"never: {what}")


def timeline(rig, prefix):
    lines = (rig.out / "oracle/timeline.ndjson").read_text().split("\n")[:-1]
    return [event for event in map(json.loads, lines) if event["event"].startswith(prefix)]


def alerts(rig):
    """The alerts that have passed KEEP_RECORDS."""
    whole_lines = (rig.home / "records.ndjson").read_text().split("\n")[:-1]
    return [record for record in map(json.loads, whole_lines) if record["type"] == "alert"]


def chat(rig):
    """The feed's messages as they now read, oldest first."""
    messages = {}
    for event in timeline(rig, "telegram."):
        if event.get("bot") == BOT:
            messages[event["message_id"]] = html.unescape(re.sub("<[^>]*>", "", event["args"].get("text", "")))
    return list(messages.values())


def stop_gateway(rig):
    stop(rig.bridge)
    stop(rig.gateway)
