"""oc-gate and oc-wake against a real gateway, and the recipes in share/."""

import json
import shutil
import subprocess
import urllib.request
from pathlib import Path

from common import check, install, records, script, sh, soon, stop_gateway, timeline
from drive import GATEWAY, stop
from scenario import MAIN, OTHER_AGENT, WINDOWS  # noqa: F401

RECIPES = Path(__file__).parent / "../../share/recipes"


def prepare(rig):
    install(rig)
    script(rig.home / "probe.sh", 'echo >>"$HOME/looks"; cat "$HOME/value"')
    (rig.home / "looks").touch()
    (rig.state / "hooks/transforms").mkdir(parents=True)
    shutil.copy(RECIPES / "webhook.mjs", rig.state / "hooks/transforms")
    rig.config["hooks"]["mappings"] = json.loads((RECIPES / "webhook.json5").read_text())["hooks"]["mappings"]


def turns(rig, cue=...):
    return sum(cue in (..., event["cue"]) for event in timeline(rig, "model.request"))


def value(rig, text):
    (rig.home / "value").write_text(f"{text}\n")


def looks(rig):
    return len((rig.home / "looks").read_text())


def play(rig):
    for step in a_day, gateway_down, webhook, payload, trigger, stream:
        step(rig)


def a_day(rig):
    rig.cue("What does this mean?", "It changed.")
    for look in range(288):
        value(rig, (200, 503)[look // 60 % 2])
        sh(rig, "oc-gate --name day --ack -- ./probe.sh | oc-wake --agent main --prompt 'What does this mean?'")
    stats = records(rig, "oc-gate --stats")[0]
    check(rig, (turns(rig), stats["looks"], stats["changes"]) == (4, 288, 4), f"{turns(rig)} model calls, {stats}")
    print(f"watch: {stats['looks']} looks, {stats['changes']} changes, {turns(rig)} model calls")


def gateway_down(rig):
    rig.cue("200 -> 404", "It is gone.")
    stop_gateway(rig)
    line = "oc-gate --name day --every 200ms --ack -- ./probe.sh | oc-wake --agent main"
    value(rig, 404)
    # One watcher gives up while the gateway is down, and the next is still trying when it is back.
    sh(rig, "oc-gate --name day --ack -- ./probe.sh | oc-wake --agent main --drain-timeout 1s", status=1)
    watcher = subprocess.Popen(line, shell=True, stdout=subprocess.PIPE, **rig.child)
    rig.start()
    check(rig, json.loads(watcher.stdout.readline()).get("run_id"), "no receipt")
    stop(watcher)
    check(rig, sh(rig, "oc-gate --name day --ack -- ./probe.sh") == "", "the change was not redeemed")
    check(rig, turns(rig, "200 -> 404") == 1, "the change did not make exactly one turn")


def webhook(rig):
    def post(**payload):
        headers = {"Authorization": "Bearer " + rig.config["hooks"]["token"], "Content-Type": "application/json"}
        request = urllib.request.Request(f"http://127.0.0.1:{GATEWAY}/hooks/ci", json.dumps(payload).encode(), headers)
        return urllib.request.urlopen(request).status

    rig.cue("Build 512 did not pass", "The linker failed.")
    before = turns(rig)
    check(rig, (post(status="passed", build=511), post(status="failed", build=512)) == (204, 200), "the statuses")
    rig.expect("Build 512 did not pass")
    check(rig, turns(rig) == before + 1, "the webhook did not make exactly one turn")


def add(rig, recipe, more="--no-deliver"):
    said = sh(rig, f"EVERY=30s {RECIPES}/{recipe} --agent main --json {more}")
    return json.JSONDecoder().raw_decode(said[said.index("{") :])[0]["id"]


def payload(rig):
    def posted():
        return [event["args"]["text"] for event in timeline(rig, "telegram.sendMessage")]

    job, before = add(rig, "payload.sh", "--announce --channel telegram --to 1001"), turns(rig)
    for state in "green", "green", "red":
        value(rig, state)
        sh(rig, f"openclaw automations run {job} --wait")
    soon(rig, posted, "the payload's message")
    check(rig, len(posted()) == 1 and "green -&gt; red" in posted()[0] and turns(rig) == before, f"posted {posted()}")
    sh(rig, f"openclaw automations disable {job}")


def trigger(rig):
    rig.cue("red -> it's blue", "It went blue.")
    before, seen = turns(rig), looks(rig)
    job = add(rig, "trigger.sh")
    soon(rig, lambda: looks(rig) >= seen + 2, "two quiet checks", 120)
    check(rig, turns(rig) == before, "a quiet check called the model")
    value(rig, "it's blue")
    rig.expect("red -> it's blue")
    seen = looks(rig)
    soon(rig, lambda: looks(rig) > seen, "a check after the turn")
    sh(rig, f"openclaw automations runs --id {job}; openclaw automations disable {job}")
    check(rig, turns(rig) == before + 1, "the trigger did not make exactly one turn")


def stream(rig):
    job = add(rig, "stream.sh")
    soon(rig, lambda: (rig.home / ".local/state/oc/locks/tail-errors.lock").exists(), "the stream's command")
    rig.cue("[oc-gate errors]", "That FATAL error needs a person.")
    rig.chat(MAIN, "How is the disk?", "FATAL: the disk is gone.")
    rig.expect("[oc-gate errors]")
    # The woken turn's own FATAL would be in the batch before this one.
    rig.cue("ERROR: the second", "Noted as well.")
    rig.chat(MAIN, "And now?", "ERROR: the second disk too.")
    rig.expect("ERROR: the second")
    prompts = [r["text"] for r in records(rig, "oc-sessions search oc-gate") if r["kind"] == "system"]
    check(rig, len(prompts) == 2 and "needs a person" not in "".join(prompts), f"the stream woke itself: {prompts}")
    sh(rig, f"openclaw automations list; openclaw automations rm {job}")
