"""A runaway on a real gateway: a test that fails each time, with only its timing changed."""

import json
import subprocess
import time

from common import KEEP_RECORDS, alerts, chat, check, install, script, sh, soon, timeline
from drive import stop, wait_for
from scenario import MAIN, OTHER_AGENT, WINDOWS  # noqa: F401

ALERTED_WITHIN = 10
ENDED_WITHIN = 12
# How long the scripted model goes on if nothing stops it.
MOST_CALLS = 20
# A real model takes a second or more for a call.
CALL_SECONDS = 1
# A run with no call for this long has ended.
QUIET_SECONDS = 10
TEST = 'echo "FAILED test_total - assert 41 == 42"; echo "1 failed, 7 passed in 0.$(date +%N)s"; exit 1'


def prepare(rig):
    install(rig, OC_STAGE_FILTER=KEEP_RECORDS)
    script(rig.home / "bin/run-tests", TEST)


def play(rig):
    rig.chat(MAIN, "Are you there?", "I am.")
    for step, policy in (
        (loop_is_only_alerted, ""),
        (loop_is_stopped, 'stop = ["loop"]'),
        (budget_holds_jobs, 'stop = ["spend"]\ncost_per_day = 1.0'),
    ):
        (rig.home / ".config/oc/policy.toml").write_text(f"[[health]]\n{policy}\n")
        (rig.home / "records.ndjson").write_text("")
        feed = subprocess.Popen("exec oc-monitor run", shell=True, stdout=subprocess.DEVNULL, **rig.child)
        try:
            rig.chat(MAIN, f"Next is {step.__name__}.", f"Ready for {step.__name__}.")
            soon(rig, lambda step=step: said(rig, f"Ready for {step.__name__}."), "the feed to start")
            step(rig)
        finally:
            stop(feed)


def said(rig, words):
    return words in "\n".join(chat(rig))


def failing_calls(count):
    call = {"text": "Again.", "delay": CALL_SECONDS, "tokens": 40_000}
    call["calls"] = [("exec", {"command": "$HOME/bin/run-tests"})]
    return [call] * count + [{"text": "I give up."}]


def calls_made(rig, cue):
    return sum(event["cue"] == cue for event in timeline(rig, "model.request"))


def calls_by_the_end(rig, cue):
    soon(rig, lambda: calls_made(rig, cue), f"a call for {cue}")
    calls = 0
    while wait_for(lambda calls=calls: calls_made(rig, cue) > calls, QUIET_SECONDS):
        calls = calls_made(rig, cue)
    return calls


def run_away(rig, cue):
    """Start the runaway, and return how many calls it has made when all is quiet."""
    rig.chat(MAIN, cue, *failing_calls(MOST_CALLS), wait=False)
    soon(rig, lambda: any(alert["rule"] == "loop" for alert in alerts(rig)), "a loop alert", 120)
    alerted_at = calls_made(rig, cue)
    check(rig, alerted_at <= ALERTED_WITHIN, f"alerted after {alerted_at} calls")
    ended_at = calls_by_the_end(rig, cue)
    print(f"runaway: alerted at call {alerted_at}, over at call {ended_at}: {alerts(rig)[0]['text']}", flush=True)
    return ended_at


def loop_is_only_alerted(rig):
    calls = run_away(rig, "Make the tests pass.")
    check(rig, calls == MOST_CALLS + 1, f"with no stop list, the run ended after {calls} calls")
    check(rig, said(rig, "oc-sessions stop"), "no advice in the chat")


def loop_is_stopped(rig):
    calls = run_away(rig, "Try those tests once more.")
    check(rig, calls <= ENDED_WITHIN, f"ended after {calls} calls")
    check(rig, said(rig, "The policy stops this run, which has used $"), "the chat does not say what was stopped")
    audit = sh(rig, "cat ~/.local/state/oc/audit.log")
    check(rig, "policy" in audit, f"the audit log has {audit}")
    raised = [f"{alert['rule']} {alert['level']}" for alert in alerts(rig)]
    check(rig, raised == ["loop warning", "loop resolved"], f"raised {raised}")


def budget_holds_jobs(rig):
    """The runaways spent the budget before it was set. A person's turn goes on, and a job's does not."""
    total = json.loads(sh(rig, "oc-tail --all | oc-report --format json"))["total"]["cost"]
    spent = float(alerts(rig)[0]["text"].split()[0].lstrip("$"))
    check(rig, 1 < spent <= total + 0.01 and total - spent < 0.1, f"the alert says {spent} of {total}")
    rig.chat(MAIN, "Check twice.", *failing_calls(2))
    check(rig, calls_made(rig, "Check twice.") == 3, "a person's turn was stopped")

    cue = "Run the nightly tests."
    rig.cue(cue, *failing_calls(MOST_CALLS))
    job = rig.rpc(
        "cron.add",
        name="nightly",
        agentId="main",
        schedule={"kind": "every", "everyMs": 86_400_000},
        sessionTarget="isolated",
        wakeMode="next-heartbeat",
        delivery={"mode": "none"},
        payload={"kind": "agentTurn", "message": cue},
    )
    rig.rpc("cron.run", id=job.get("id"), mode="force")
    time.sleep(QUIET_SECONDS)
    calls = calls_by_the_end(rig, cue) if calls_made(rig, cue) else 0
    print(f"runaway: a job made {calls} calls after: {alerts(rig)[0]['text']}", flush=True)
    check(rig, calls <= ENDED_WITHIN, f"the job made {calls} calls")
