"""The turns view of a real day: a loop, a long reply, a subagent, CJK text, an idle heartbeat and a restart."""

import shutil

from common import KEEP_RECORDS, chat, check, install, sh, soon
from scenario import ALICE, DM, MAIN, OTHER_AGENT, WINDOWS, call, heartbeat  # noqa: F401

REVIEW = """I read the three pull requests. **Two can be merged**, and one needs work.

## Retry uploads
It retries with backoff, and the tests cover a lost answer. One nit: `MAX_TRIES` in upload.py is never read.

## Cache the price table
The cache is never emptied, so a changed price stays wrong until a restart. I suggest:

- keep the file's time beside the table
- read it again when that time changes
- add a test that edits the file

```python
if path.stat().st_mtime > loaded_at:
    table = load(path)
```

## Rename the settings
Only names change, and README.md is updated. The old names still work, with a warning.

I left these comments on each, and merged nothing."""
PLAN = "**结论：**明天上午十点发布。\n\n" + "\n".join(
    f"{number}. {step}，完成后在群里通知大家，并把结果记录到 notes.md。"
    for number, step in enumerate(["备份数据库", "停止旧服务", "执行迁移脚本", "启动新版本", "检查监控指标"], 1)
)
FAILING = call("exec", command='echo "1 failed, 41 passed in 0.$(date +%N | cut -c1-2)s"; exit 1')


def prepare(rig):
    install(rig, OC_VIEW="turns", OC_STAGE_FILTER=KEEP_RECORDS, OWNERS="77")


def play(rig):
    rig.chat(MAIN, "Good morning.", "Morning.")
    sh(rig, "oc-monitor start")
    rig.inbound(ALICE, DM, "请给我明天的发布计划。", PLAN)
    rig.chat(
        MAIN,
        "Review the open pull requests.",
        {"text": "Let me list them first.", **call("exec", command="echo 3 open")},
        call("write", path="notes.md", content="Reviews"),
        call("read", path="missing.md"),
        REVIEW,
    )
    rig.cue("Count the lines in notes.md", call("exec", command="wc -l notes.md"), "notes.md has 1 line.")
    rig.cue("notes.md has 1 line.", "The subagent counted 1 line.")
    spawn = call("sessions_spawn", task="Count the lines in notes.md", label="line-counter")
    rig.chat(MAIN, "Hand the counting to a subagent.", spawn, "Started line-counter.")
    rig.expect("Count the lines in notes.md", settle=6)
    heartbeat(rig)
    rig.chat("agent:main:tests", "Make the tests pass.", *[FAILING] * 12, "I cannot make them pass.")

    slow = call("exec", command="sleep 8; echo built")
    run = rig.chat(MAIN, "Build the release.", slow, "It is built.", wait=False)
    soon(rig, lambda: any("⏳ 1 step · exec sleep 8" in message for message in chat(rig)), "the live line")
    sh(rig, "oc-monitor restart")
    rig.rpc("agent.wait", runId=run, timeoutMs=60_000)
    soon(rig, lambda: any("It is built." in message for message in chat(rig)), "the last reply")


def finish(rig):
    sh(rig, "oc-monitor stop")
    shutil.copy(rig.home / "records.ndjson", rig.out)
    turns = [message for message in chat(rig) if not message.startswith("📌")]
    for request, *expected in [
        ("请给我明天的发布计划。", "结论：明天上午十点发布。"),
        ("Review the open pull requests.", "merged nothing.", "3 steps, 1 failed"),
        ("Hand the counting to a subagent.", "Started line-counter."),
        ("⚡ Count the lines in notes.md", "notes.md has 1 line."),
        ("Make the tests pass.", "I cannot make them pass.", "×12"),
        ("Build the release.", "It is built.", "1 step"),
    ]:
        found = [message for message in turns if request in message]
        check(rig, len(found) == 1 and all(words in found[0] for words in expected), f"{request}: {found}")
    for unwanted in "⏳", "💓", "HEARTBEAT_OK":
        check(rig, not any(unwanted in message for message in turns), f"{unwanted} is in the chat")
