"""Orders against a real gateway: straight into oc-act, and then typed and pressed in Telegram."""

import json
import sqlite3
import subprocess
import sys
import time
import uuid

from common import BOT, check, install, sh, soon, timeline
from drive import stop
from scenario import ALICE, DM, MAIN, OPS, OTHER_AGENT, WINDOWS, call  # noqa: F401

WEB, FULL, IN_TELEGRAM = "agent:main:web", "agent:main:full", "agent:main:telegram:direct:1001"
OWNER = {"id": 77, "first_name": "Mina"}
OWNERS_CHAT = {"id": 77, "type": "private"}
# A reply that takes a minute, unless its run is stopped.
SLOW = {"text": "Slowly. " * 60, "delay": 3}


def prepare(rig):
    install(rig)
    agents = rig.config["agents"]
    other = agents["entries"][OTHER_AGENT] if rig.sqlite_era else agents["list"][1]
    other["tools"] = {"exec": {"mode": "ask"}}


def play(rig):
    rig.chat(MAIN, "Good morning.", "Morning.")
    direct = stop_web, stop_telegram, stop_job, stop_subagents, stop_all, clean, send_and_spawn, approvals
    by_telegram = start_monitor, press_stop, press_compact, reply, press_allow, compare_speed
    for step in direct + by_telegram:
        print(f"-- {step.__name__}", flush=True)
        step(rig)


def finish(rig):
    sh(rig, "oc-monitor stop")


def now():
    return int(time.time() * 1000)


def act(rig, action, key=None, expect="", failed=False, **fields):
    """Give oc-act one command, and return its notice, which must have the expected words."""
    command = {"type": "command", "action": action, "id": str(uuid.uuid4()), "by": "Mina", **fields}
    if key:
        command["session"] = {"key": key}
    (rig.home / "command.json").write_text(json.dumps(command) + "\n")
    began = time.time()
    output = sh(rig, "oc-act <command.json", status=int(failed)).splitlines()
    notice = json.loads(output[1])
    print(f"{time.time() - began:5.2f} s  {notice['title']}: {notice['text']}", flush=True)
    check(rig, expect in notice["text"], f"{action}: {notice['text']}")
    return notice


def model_calls(rig, cue, phase):
    return [event for event in timeline(rig, f"model.{phase}") if event["cue"] == cue]


def start_slowly(rig, cue, start):
    """Have `start` begin a run, and wait until the model is in the middle of its reply."""
    rig.cue(cue, SLOW)
    start()
    soon(rig, lambda: model_calls(rig, cue, "request"), f"the run of {cue!r}")


def start_on_web(rig, key, cue):
    start_slowly(rig, cue, lambda: rig.chat(key, cue, wait=False))


def check_stopped(rig, *cues, quiet_for=0):
    """OpenClaw has hung up on the model, and does not call it again for anything."""
    calls = len(timeline(rig, "model.request"))
    soon(rig, lambda: len(timeline(rig, "model.done")) >= calls, f"the end of {cues}", seconds=15)
    time.sleep(quiet_for)
    check(rig, len(timeline(rig, "model.request")) == calls, f"a turn began after the stop of {cues}")
    for cue in cues:
        del rig.model.cues[cue]


def stop_web(rig):
    before = now()
    start_on_web(rig, WEB, "A long answer for the web.")
    act(rig, "stop", WEB, "began later", failed=True, as_of=before)
    act(rig, "reset", WEB, "it is busy", failed=True)
    choice = act(rig, "stop", expect="Which session?")
    check(rig, [button["label"] for button in choice["actions"]] == ["🗂 main∙web", "Stop all"], f"choice: {choice}")
    pressed = choice["actions"][0]["command"]
    act(rig, "stop", expect="the run has ended", session=pressed["session"], as_of=pressed["as_of"])
    check_stopped(rig, "A long answer for the web.")
    act(rig, "stop", expect="nothing was running", session={"id": pressed["session"]["id"]})
    for action in "stop", "reset", "send":
        act(rig, action, "agent:main:mistyped", "has no session", failed=True, text="Hello?")
    check(rig, "mistyped" not in json.dumps(rig.rpc("sessions.list")), "a mistyped key became a session")


def stop_telegram(rig):
    cue = "A long answer for Telegram."
    start_slowly(rig, cue, lambda: rig.telegram.push(ALICE, DM, cue))
    act(rig, "stop", IN_TELEGRAM, "the run has ended", as_of=now())
    check_stopped(rig, cue)


def add_job(rig, cue):
    job = rig.rpc(
        "cron.add",
        name=cue.rstrip("."),
        agentId="main",
        schedule={"kind": "every", "everyMs": 86_400_000},
        sessionTarget="isolated",
        wakeMode="next-heartbeat",
        delivery={"mode": "none"},
        payload={"kind": "agentTurn", "message": cue},
    )
    return job["id"]


def start_job(rig, cue):
    job = add_job(rig, cue)
    start_slowly(rig, cue, lambda: rig.rpc("cron.run", id=job, mode="force"))
    return f"agent:main:cron:{job}"


def stop_job(rig):
    cue, before = "A long nightly report.", now()
    job = start_job(rig, cue)
    act(rig, "stop", job, "began later", failed=True, as_of=before)
    act(rig, "stop", job, "the run has ended", as_of=now())
    check_stopped(rig, cue)


def stop_subagents(rig):
    """First under a parent that has ended its turn, and then under one that is still at work."""
    for number, last_reply, expect in (1, "Started.", "1 subagent has ended"), (2, SLOW, "has ended, and 1 subagent"):
        task, order = f"Long task number {number}.", f"Delegate, take {number}."
        rig.cue(task, SLOW)
        spawn = call("sessions_spawn", task=task, label=f"helper-{number}")
        run = rig.chat(f"agent:main:parent{number}", order, spawn, last_reply, wait=False)
        if last_reply is not SLOW:
            rig.rpc("agent.wait", runId=run, timeoutMs=60_000)
        soon(rig, lambda task=task: model_calls(rig, task, "request"), "the subagent")
        soon(rig, lambda order=order: len(model_calls(rig, order, "request")) == 2, "the parent's second call")
        act(rig, "stop", f"agent:main:parent{number}", expect)
        # 2026.7 tells a parent of an aborted subagent after 15 seconds.
        check_stopped(rig, task, order, quiet_for=15)


def stop_all(rig):
    cues = "Everything on the web.", "Everything in Telegram.", "Everything on a schedule."
    start_on_web(rig, WEB, cues[0])
    start_slowly(rig, cues[1], lambda: rig.telegram.push(ALICE, DM, cues[1]))
    start_job(rig, cues[2])
    act(rig, "stop", expect="3 runs have ended", text="all")
    check_stopped(rig, *cues)
    job = start_job(rig, "One more for the shell.")
    check(rig, "the run has ended" in sh(rig, f"oc-sessions stop {job}"), "oc-sessions stop")
    check_stopped(rig, "One more for the shell.")


def fill(rig, key):
    for i in range(6):
        rig.chat(key, f"Fact {i} for {key}.", {"text": f"Fact {i} is stored. " * 40, "tokens": 26_000 * (i + 1)})


def clean(rig):
    fill(rig, FULL)
    before = now()
    act(rig, "compact", FULL, "Compacted by Mina", as_of=before)
    act(rig, "reset", FULL, "reset or compacted since", failed=True, as_of=before)
    rig.chat(FULL, "The password of the shed is on the fridge.", "Noted, the fridge.")
    yes = act(rig, "reset", FULL, "Reset this session?", ask=True)["actions"][0]["command"]
    backup = act(rig, "reset", FULL, "Reset by Mina", ts=yes["ts"], as_of=yes["as_of"])["text"].split("Backup: ")[-1]
    act(rig, "reset", FULL, "reset or compacted since", failed=True, as_of=yes["as_of"])
    rig.cue("on the fridge", "I have read it.")
    print(sh(rig, f"oc-clean --restore {backup} --format table"), end="")
    sh(rig, f"oc-clean --restore {backup} --apply")
    soon(rig, lambda: "I have read it." in sh(rig, f"oc-sessions history {FULL}"), "the restored conversation")


def send_and_spawn(rig):
    rig.cue("From the phone.", "Only for the feed.")
    for _ in range(2):
        act(rig, "send", IN_TELEGRAM, "Sent by Mina", text="From the phone.", id="once")
    rig.expect("From the phone.")
    said = sh(rig, f"oc-sessions history {IN_TELEGRAM}")
    check(rig, said.count("Only for the feed.") == 1, f"the reply: {said}")
    check(rig, "Only for the feed." not in json.dumps(timeline(rig, "telegram.")), "the reply reached Alice")
    forget_answer(rig, "once")
    act(rig, "send", IN_TELEGRAM, "the message is in the session", text="From the phone.", id="once")

    for parent, task in (None, "Count the spoons."), (OPS, "Count the forks."):
        if parent:
            rig.chat(parent, "Are you there?", "Yes.")
        rig.cue(task, "Twelve.")
        child = act(rig, "spawn", parent, "Spawned by Mina", text=task, id=task)["session"]["key"]
        check(rig, child.startswith("agent:ops:" if parent else "agent:main:"), f"spawned {child}")
        rig.expect(task)
        forget_answer(rig, task)
        act(rig, "spawn", parent, "the new session is there", text=task, id=task)


def forget_answer(rig, command_id):
    """Leave the ledger as it is after a kill between the gateway's call and the answer."""
    with sqlite3.connect(rig.home / ".local/state/oc/ledger.sqlite") as ledger:
        ledger.execute(
            "UPDATE memory SET value = json_remove(value, '$.answer') WHERE slot = ?", [f"taken/{command_id}"]
        )


def start_pulse(rig):
    output = (rig.home / "pulse.ndjson").open("a")
    environment = {**rig.child["env"], "OWNERS": "1"}
    pulse = subprocess.Popen(["oc-pulse", "-n"], stdout=output, **{**rig.child, "env": environment})
    time.sleep(2)
    return pulse


def told(rig, state, words):
    lines = (rig.home / "pulse.ndjson").read_text().split("\n")[:-1]
    return [r for r in map(json.loads, lines) if r.get("state") == state and words in json.dumps(r)]


def ask_to_touch(rig, name):
    """Start a turn whose command needs approval, and return oc-pulse's record of it."""
    key = f"agent:ops:{name}"
    rig.chat(key, f"Hello, {name}.", "Hello.")
    rig.cue(f"Make {name}.", call("exec", command=f"touch {name}.txt"), "That is settled.")
    act(rig, "send", key, "Sent", text=f"Make {name}.")
    soon(rig, lambda: told(rig, "open", f"touch {name}.txt"), f"the request for {name}")
    return told(rig, "open", f"touch {name}.txt")[0]


def approvals(rig):
    pulse = start_pulse(rig)
    try:
        for name, index, expect, state in ("yes", 0, "Allowed once", "allowed"), ("no", 1, "Denied", "denied"):
            request = ask_to_touch(rig, name)
            pressed = request["actions"][index]["command"]
            fields = {"approval": pressed["approval"], "session": pressed["session"], "host": pressed["host"]}
            act(rig, pressed["action"], expect=expect, **fields)
            act(rig, "approve", expect="is not open", failed=True, **fields)
            soon(rig, lambda state=state, request=request: told(rig, state, request["id"]), f"the record of {state}")
        workspace = rig.home / f"workspace-{OTHER_AGENT}"
        soon(rig, (workspace / "yes.txt").exists, "the allowed command")
        check(rig, not (workspace / "no.txt").exists(), "the denied command ran")

        request = ask_to_touch(rig, "meanwhile")
        stop(pulse)
        act(rig, "deny", expect="Denied", approval=request["id"])
        pulse = start_pulse(rig)
        soon(rig, lambda: told(rig, "denied", request["id"]), "an answer given while oc-pulse was down")

        plugin = {"title": "Send the invoice", "description": "To the customer.", "twoPhase": True}
        rig.rpc("plugin.approval.request", timeoutMs=3000, **plugin)
        soon(rig, lambda: told(rig, "expired", "Send the invoice"), "the expiry of a plugin's request")
        answered = rig.rpc("plugin.approval.request", **plugin)["id"]
        act(rig, "approve", expect="Allowed once", approval=answered)
    finally:
        stop(pulse)


def start_monitor(rig):
    install(rig, OWNERS=OWNER["id"])
    sh(rig, "oc-monitor start")
    write(rig, "/help")
    shown(rig, "/unmute")


def write(rig, text, **extra):
    rig.telegram.push(OWNER, OWNERS_CHAT, text, bot=int(BOT), **extra)


def shown(rig, words, button=None):
    """Wait for a message of the feed that has these words, and perhaps this button."""

    def matches():
        ours = [message for message in list(rig.telegram.sent.values()) if message["from"]["id"] == int(BOT)]
        with_words = [message for message in ours if words in message["text"]]
        return [message for message in with_words if not button or button in rig.telegram.buttons(message)]

    if not soon(rig, matches, f"a message with {words!r} and the button {button}"):
        sys.exit(
            "the feed ends in:\n" + "\n".join(message["text"] for message in list(rig.telegram.sent.values())[-8:])
        )
    return matches()[-1]


def press(rig, words, label, result):
    """Press a button. Its message must come to say the result, and lose its buttons."""
    message = shown(rig, words, label)
    rig.telegram.press(OWNER, message, label)

    def is_settled():
        return result in rig.telegram.sent[message["message_id"]]["text"] and not rig.telegram.buttons(message)

    soon(rig, is_settled, f"{result!r} in place of the button {label}")
    print(rig.telegram.sent[message["message_id"]]["text"], flush=True)


def press_stop(rig):
    """A job that loops has no chat to say /stop in."""
    cue = "Try until it works."
    rig.cue(cue, call("exec", command="sleep 1; false"))
    rig.rpc("cron.run", id=add_job(rig, cue), mode="force")
    press(rig, "loop", "Stop", "the run has ended.")
    calls = len(model_calls(rig, cue, "request"))
    time.sleep(5)
    check(rig, len(model_calls(rig, cue, "request")) == calls, "the job went on after the press")
    del rig.model.cues[cue]


def press_compact(rig):
    fill(rig, "agent:main:crowded")
    press(rig, "crowded", "Compact", "from 156k tokens")


def reply(rig):
    rig.inbound(ALICE, DM, "Any news for Alice?", "None so far.")
    rig.cue("Tell only me.", "This is for the owner.")
    write(rig, "Tell only me.", reply_to_message=shown(rig, "None so far."))
    shown(rig, "This is for the owner.")
    to_alice = [message["text"] for message in rig.telegram.sent.values() if message["chat"]["id"] == ALICE["id"]]
    check(rig, "This is for the owner." not in to_alice, "the reply reached Alice")


def press_allow(rig):
    rig.cue("Make pressed.", call("exec", command="touch pressed.txt"), "That is settled.")
    write(rig, f"/send {OPS} Make pressed.")
    press(rig, "touch pressed.txt", "Allow once", "Mina")
    soon(rig, (rig.home / f"workspace-{OTHER_AGENT}/pressed.txt").exists, "the allowed command")


def compare_speed(rig):
    """Print how soon after a press OpenClaw hangs up on a model that writes every 10 ms. No time is checked."""
    cue = "Hurry up."
    rig.cue(cue, {"text": "Quickly. " * 3000, "delay": 0.01, "chunk": 9})
    rig.chat(WEB, cue, wait=False)
    soon(rig, lambda: model_calls(rig, cue, "request"), f"the run of {cue!r}")
    write(rig, "/stop")
    choice = shown(rig, "Which session?", "Stop all")
    pressed = now()
    rig.telegram.press(OWNER, choice, "🗂 main∙web")
    check_stopped(rig, cue)
    print(f"from a press to the end of the run: {model_calls(rig, cue, 'done')[0]['ms'] - pressed} ms")

    # The command may not abort another client's run, so it gets an idle session.
    began = now()
    rig.openclaw("gateway", "call", "sessions.abort", "--params", json.dumps({"key": MAIN}))
    print(f"openclaw gateway call sessions.abort: {now() - began} ms", flush=True)
