"""A short conversation that every release can hold, compared with that release's own view of it."""

import json
import re

from common import KEEP_RECORDS, alerts, chat, check, install, records, sh, soon
from expected import ExpectedLines
from feed import TITLES
from scenario import ALICE, BOB, DM, GROUP, MAIN, OTHER_AGENT, WINDOWS, call, heartbeat  # noqa: F401

FULL, RENEWED, REFUSED = "agent:main:full", "agent:main:renewed", "agent:main:refused"
WRONG_KEY = {"error": (401, {"type": "invalid_request_error", "code": "invalid_api_key", "message": "Invalid API key"})}
ALERTS = [(FULL, "context", "critical")]
# These store a message from a group without the name of its sender.
WITHOUT_SENDERS = [(2026, 4), (2026, 5), (2026, 6)]


def prepare(rig):
    install(rig, AGENT_NAME="Claw", OC_STAGE_FILTER=KEEP_RECORDS)
    if rig.month == (2026, 3):  # it alone asks before every command
        approvals = {"version": 1, "defaults": {"security": "full", "ask": "off"}}
        (rig.state / "exec-approvals.json").write_text(json.dumps(approvals))
        rig.config["tools"]["exec"] = approvals["defaults"]
    sh(rig, "oc-monitor start")


def finish(rig):
    sh(rig, "oc-monitor stop")


def converse(rig):
    rig.chat(MAIN, "你好, is <b>&</b> safe? 🎉", {"think": "They ask about escaping.", "text": "Yes, 没问题."})
    rig.chat(MAIN, "Run the check.", call("exec", command="echo all good"), "The check passed.")
    rig.inbound(ALICE, DM, "Hi, it's Alice. Any news?", "Hi Alice! Nothing new.")
    rig.inbound(BOB, GROUP, "Я опоздаю <немного>", "We will wait.")
    rig.chat(RENEWED, "This is before the reset.", "Understood, before.")
    rig.rpc("sessions.reset", key=RENEWED)
    rig.chat(RENEWED, "This is after the reset.", "Understood, after.")
    for number, size in enumerate([150_000, 160_000, 170_000]):
        rig.chat(FULL, f"Read paper {number}.", {"text": f"Paper {number} is read. " * 40, "tokens": size})
        # 2026.4 may queue a message, and then does not wait for its turn.
        rig.expect(f"Read paper {number}.")


def work_unasked(rig):
    """Turns whose prompts OpenClaw writes itself, in words that differ by release."""
    rig.hook("Build 512 finished.", "Build 512 is recorded.", name="CI", agentId="main", deliver=False)
    heartbeat(rig)
    # 2026.4 puts a subagent's task in its system prompt.
    rig.cue("[Subagent Context]" if rig.month == (2026, 4) else "Count the lines", "There are 2 lines.")
    rig.cue("There are 2 lines.", "The subagent counted 2.")
    spawn = call("sessions_spawn", task="Count the lines", label="counter")
    rig.chat(MAIN, "Hand the counting to a subagent.", spawn, "Started counter.")
    # 2026.2 shows the child's result as it is, and later releases have the parent answer it.
    rig.expect("Count the lines" if rig.month == (2026, 2) else "There are 2 lines.", settle=3)


def spoken(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def scripted_in(messages, scripted):
    """The scripted words in a list of (speaker, text), each once."""
    found = []
    for speaker, text in messages:
        # An old release shows a prompt in its envelope, which may quote the prompts before it.
        said = [(speaker, words) for words in scripted.get(speaker, []) if words in text]
        if said and said[-1:] != found[-1:]:
            found.append(said[-1])
    return found


def compare_history(rig, key, scripted):
    """Both histories have the same scripted words, from the same speaker and in the same order."""
    messages = rig.rpc("chat.history", sessionKey=key, limit=1000)["messages"]
    theirs = scripted_in([(message["role"], spoken(message)) for message in messages], scripted)
    events = records(rig, f"oc-sessions history {key} --limit 1000 --format json")
    ours = scripted_in([(event.get("kind"), event.get("text", "")) for event in events], scripted)
    # From 2026.8 a reset keeps the transcript, and OpenClaw's history may start after it.
    is_same = ours == theirs or (key == RENEWED and theirs and ours[-len(theirs) :] == theirs)
    check(rig, is_same, f"history of {key}: we have {ours}, and OpenClaw {theirs}")
    return len(theirs)


def our_sessions(rig):
    return {session["session"]["key"]: session for session in records(rig, "oc-sessions list --format json")}


def their_sessions(rig):
    return {row["key"]: row for row in rig.rpc("sessions.list")["sessions"]}


def has_listed_last_turn(rig):
    """OpenClaw writes a turn's size to its list some time after the reply is in the transcript."""
    ours = our_sessions(rig)[MAIN]
    theirs = their_sessions(rig)[MAIN]
    if not theirs.get("totalTokensFresh"):
        return True  # OpenClaw has no size to compare with
    return theirs.get("totalTokens") == ours["context"]["used"]


def compare_sessions(rig, prompts):
    replies = [replies[-1].get("text", "").strip() for replies in rig.model.cues.values()]
    scripted = {"user": prompts, "assistant": [words for words in replies if words and words != "HEARTBEAT_OK"]}
    ours = our_sessions(rig)
    theirs = their_sessions(rig)
    check(rig, ours.keys() == theirs.keys(), f"we list {sorted(ours)}, and OpenClaw {sorted(theirs)}")
    compared = 0
    for key in ours.keys() & theirs.keys():
        compared += compare_history(rig, key, scripted)
        if theirs[key].get("totalTokens") and theirs[key].get("totalTokensFresh"):
            context = {"used": theirs[key]["totalTokens"], "limit": theirs[key]["contextTokens"]}
            check(rig, ours[key]["context"] == context, f"{key}: we say {ours[key]['context']}, and OpenClaw {context}")
    return len(theirs), compared


def check_speakers(rig, prompts):
    events = [record for record in records(rig, "cat records.ndjson") if record["type"] == "event"]
    typed = [event["text"] for event in events if event["kind"] == "user"]
    check(rig, sorted(typed) == sorted(prompts), f"shown as typed by a person: {typed}")
    senders = [event["sender"] for event in events if event["kind"] == "user" and "sender" in event]
    if rig.month not in WITHOUT_SENDERS:
        check(rig, any(name.startswith("Боб") for name in senders), f"senders: {senders}")
    check(rig, any(event.get("source") == "heartbeat" for event in events), "no heartbeat")
    check(rig, any(event["kind"] == "reset" for event in events), "no reset")
    results = [event["text"] for event in events if event["kind"] == "tool_result"]
    check(rig, "all good" in map(str.strip, results), f"results of tools: {results}")


def raised(rig):
    """Every alert but that there is no agent yet, and the full session's on its way there."""
    found = [(alert.get("session", {}).get("key", ""), alert["rule"], alert["level"]) for alert in alerts(rig)]
    return sorted(alert for alert in found if alert[1] != "store" and alert != (FULL, "context", "warning"))


def check_control(rig):
    sh(rig, "oc-pulse --check")
    sh(rig, f"oc-clean {RENEWED} --action reset --apply")
    if rig.month >= (2026, 4):
        sh(rig, f"oc-clean {FULL} --action compact --apply")
    else:
        check(rig, "/compact" in sh(rig, f"oc-clean {FULL} --action compact --apply", 1), "no advice to send /compact")


def check_failure(rig):
    """This comes last, since from 2026.8 a refused key is not used again for a while."""
    rig.chat(REFUSED, "This key is wrong.", WRONG_KEY)
    soon(rig, lambda: (REFUSED, "failure", "critical") in raised(rig), "the failure's alert", 90)


def play(rig):
    expected = ExpectedLines(rig)
    converse(rig)
    work_unasked(rig)
    rig.chat(MAIN, "That is all for today.", "Good night.")
    soon(rig, lambda: len(raised(rig)) >= len(ALERTS), "all the alerts", 90)
    soon(rig, lambda: "Good night." in "".join(chat(rig)), "the last reply")
    soon(rig, lambda: '"waiting":0' in sh(rig, "oc-monitor status --json"), "an empty outbox")
    (rig.out / "chat.txt").write_text("\n\n".join(chat(rig)))
    expected.check(chat(rig), TITLES)
    check(rig, raised(rig) == ALERTS, f"alerts: {raised(rig)}")
    check_speakers(rig, expected.prompts)
    soon(rig, lambda: has_listed_last_turn(rig), "the last turn in OpenClaw's list")
    sessions, messages = compare_sessions(rig, expected.prompts)
    log = sh(rig, "oc-monitor logs").splitlines()
    complaints = [line for line in log if re.search(r"oc-(tail|health|pulse):", line) and "no agent in" not in line]
    check(rig, not complaints, f"complaints: {complaints}")
    check_control(rig)
    check_failure(rig)
    print(f"matrix: {len(expected)} lines of the chat checked; {sessions} sessions and {messages} messages compared")
