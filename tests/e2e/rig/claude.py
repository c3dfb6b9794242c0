"""A scripted stand-in for the `claude` command: claude.py SCRIPT ARGUMENTS...

It speaks Claude Code's stream-json protocol, as far as OpenClaw's `claude-cli` backend needs.
SCRIPT is a JSON file that maps a keyword of a prompt to its turn, which has any of: text, tokens
(the size of the context at each call of the model), tool (a command that it claims to run),
until (a file for which it waits), sum_only (it reports no call's usage, only the turn's).
"""

import json
import os
import re
import sys
import time
import uuid
from pathlib import Path

MODEL = "claude-sonnet-4-6"
OUTPUT_TOKENS = 20


def option(name):
    return sys.argv[sys.argv.index(name) + 1] if name in sys.argv else None


SESSION = option("--resume") or option("--session-id") or str(uuid.uuid4())


def emit(kind, **fields):
    print(json.dumps({"type": kind, "session_id": SESSION, "uuid": str(uuid.uuid4()), **fields}), flush=True)


def usage(sizes):
    fresh = 10 * len(sizes)
    return {
        "input_tokens": fresh,
        "cache_read_input_tokens": sum(sizes) - fresh,
        "output_tokens": OUTPUT_TOKENS * len(sizes),
    }


def say(turn, block, size):
    message = {"id": f"msg_{uuid.uuid4().hex}", "role": "assistant", "model": MODEL, "content": [block]}
    if not turn.get("sum_only"):
        message["usage"] = usage([size])
    emit("assistant", message=message, parent_tool_use_id=None)


def keep(text):
    """OpenClaw resumes a session only if Claude Code has a transcript of it."""
    path = Path.home() / ".claude/projects" / re.sub("[^A-Za-z0-9]", "-", os.getcwd()) / f"{SESSION}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    message = {"role": "assistant", "content": [{"type": "text", "text": text}]}
    with path.open("a") as file:
        print(json.dumps({"type": "assistant", "message": message}), file=file)


def compact():
    emit("system", subtype="status", status=None, compact_result="success")
    emit("system", subtype="compact_boundary", compact_metadata={"trigger": "manual", "pre_tokens": 0})
    emit("result", subtype="success", is_error=False, result="")


def answer(prompt):
    emit("system", subtype="init", model=MODEL, tools=["Bash"])
    if prompt.startswith("/compact"):
        return compact()
    script = json.loads(Path(sys.argv[1]).read_text())
    # OpenClaw may quote earlier messages, so the newest keyword wins.
    turn = next((turn for keyword, turn in reversed(script.items()) if keyword in prompt), {})
    text = turn.get("text", "Noted.")
    sizes = turn.get("tokens", [20_000])
    for size in sizes[:-1]:
        call = f"toolu_{uuid.uuid4().hex}"
        say(turn, {"type": "tool_use", "id": call, "name": "Bash", "input": {"command": turn["tool"]}}, size)
        result = {"type": "tool_result", "tool_use_id": call, "content": "ok"}
        emit("user", message={"role": "user", "content": [result]}, parent_tool_use_id=None)
    while "until" in turn and not os.path.exists(turn["until"]):
        time.sleep(0.1)
    say(turn, {"type": "text", "text": text}, sizes[-1])
    keep(text)
    emit("result", subtype="success", is_error=False, result=text, num_turns=len(sizes), usage=usage(sizes))


def converse():
    for line in sys.stdin:
        message = json.loads(line)
        if message["type"] == "control_request":
            emit("control_response", response={"subtype": "success", "request_id": message["request_id"]})
        elif message["type"] == "user":
            answer(message["message"]["content"])


if "--version" in sys.argv:
    print("2.1.200 (Claude Code)")
elif sys.argv[2:4] == ["auth", "status"]:
    print(json.dumps({"loggedIn": True, "authMethod": "claude.ai"}))
elif option("--input-format") == "stream-json":
    converse()
else:
    answer(sys.argv[-1] if sys.argv[-1].startswith("/compact") else sys.stdin.read())
