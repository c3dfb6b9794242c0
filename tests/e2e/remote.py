"""oc-tail through the gateway, from a second network namespace that has no files of OpenClaw's."""

import json
import re
import shlex
import subprocess
from collections import Counter

import scenario
from common import check, install, records, sh, soon, stop_gateway
from drive import GATEWAY, stop
from scenario import MAIN, OTHER_AGENT, WINDOWS  # noqa: F401

# The two ends of the cable between the rig's namespace and the second one.
HERE, THERE = "10.99.1.1", "10.99.1.2"
URL = f"ws://{HERE}:{GATEWAY}"
# A gateway shows no change of model, and it gives neither the summary of a compaction nor the reason for a reset.
NOT_MESSAGES = {"model_change", "compaction", "reset"}
COMPARED = ["kind", "text", "tool", "usage", "model", "silent", "ends_turn", "source", "agent"]


class Machine:
    """A second network namespace with a home of its own, as a container has."""

    def __init__(self, rig):
        self.home = rig.home / "elsewhere"
        self.home.mkdir()
        self.holder = subprocess.Popen(["unshare", "-n", "cat"], stdin=subprocess.PIPE)
        theirs = f"/proc/{self.holder.pid}/ns/net"
        soon(rig, lambda: sh(rig, f"readlink {theirs}") != sh(rig, "readlink /proc/self/ns/net"), "a second namespace")
        self.enter = ["nsenter", f"--net={theirs}"]
        for prefix, words in (
            ([], f"link add name here type veth peer name there netns {self.holder.pid}"),
            ([], f"address add {HERE}/30 dev here"),
            ([], "link set here up"),
            (self.enter, f"address add {THERE}/30 dev there"),
            (self.enter, "link set there up"),
        ):
            subprocess.run([*prefix, "ip", *words.split()], check=True)

    def line(self, line):
        """A shell line that runs `line` over there."""
        variables = ["-u", "OPENCLAW_STATE_DIR", f"HOME={self.home}", f"OPENCLAW_GATEWAY_URL={URL}"]
        return "exec " + shlex.join([*self.enter, "env", *variables, "sh", "-c", line])

    def printed(self):
        whole_lines = (self.home / "feed.ndjson").read_text().split("\n")[:-1]
        return list(map(json.loads, whole_lines))

    def follow(self, rig):
        (self.home / "feed.ndjson").touch()
        feed = f"oc-tail --ack --name feed --from start {URL} | tee -a ~/feed.ndjson | oc-tail --commit"
        return subprocess.Popen(self.line(feed), shell=True, **rig.child)


def prepare(rig):
    install(rig)
    rig.config["gateway"]["bind"] = "lan"


def play(rig):
    machine = Machine(rig)
    pair(rig, machine, "oc-sessions list")
    feed = machine.follow(rig)
    try:
        scenario.play(rig)
        compare(rig, machine)
        stop_gateway(rig)
        rig.start()
        rig.chat(MAIN, "Are you back?", "Back again.")
        soon(rig, lambda: "Back again." in texts(machine), "a message after the gateway's restart")
        check(rig, not of_type(machine.printed(), "notice"), f"gaps: {of_type(machine.printed(), 'notice')}")
    finally:
        stop(feed)
    outage(rig, machine)
    change_of_source(rig)
    other_programs(rig, machine)
    monitor(rig, machine)
    machine.holder.stdin.close()


def pair(rig, machine, line):
    """The secret is needed only until the owner has approved the machine."""
    with_secret = machine.line(f"OPENCLAW_GATEWAY_TOKEN={rig.config['gateway']['auth']['token']} {line}")
    advice = re.search("`(openclaw devices approve .*?)`", sh(rig, with_secret, status=1))
    if check(rig, advice, f"{line} did not ask for approval"):
        sh(rig, advice[1])
    return sh(rig, with_secret)


def of_type(printed, name):
    return [record for record in printed if record["type"] == name]


def texts(machine):
    return [event.get("text") for event in of_type(machine.printed(), "event")]


def messages(printed):
    return {event["id"]: event for event in of_type(printed, "event") if event["kind"] not in NOT_MESSAGES}


def compare(rig, machine):
    stored_records = records(rig, "oc-tail --all")
    stored = messages(stored_records)
    soon(rig, lambda: stored.keys() <= messages(machine.printed()).keys(), "every stored message", 30)
    printed = machine.printed()
    followed = messages(printed)
    for name, event in stored.items():
        what = f"{event['session'].get('key')} {name} {event['kind']} {event.get('text', '')[:60]!r}"
        if check(rig, name in followed, f"missing: {what}"):
            differing = [field for field in COMPARED if event.get(field) != followed[name].get(field)]
            check(rig, not differing, f"{differing} differ: {what}")
    repeated = [
        name for name, count in Counter(event["id"] for event in of_type(printed, "event")).items() if count > 1
    ]
    check(rig, not repeated, f"repeated: {repeated}")
    for kind in "compaction", "reset":
        counts = [sum(event["kind"] == kind for event in of_type(both, "event")) for both in (stored_records, printed)]
        check(rig, counts[0] == counts[1], f"{kind}: {counts[0]} stored, and {counts[1]} followed")
    # A trim leaves no copy in SQLite, so the feed may have more than the store does by now.
    extra = [event for name, event in followed.items() if name not in stored]
    for event in extra:
        check(rig, event["session"]["key"] == "agent:main:trimmed", f"not in the store: {json.dumps(event)[:400]}")
    print(f"remote: {len(stored.keys() & followed.keys())} of {len(stored)} events, and {len(extra)} since trimmed")


def outage(rig, machine):
    """While the feed is down, one session goes on, one is reset and one is deleted."""
    rig.chat(MAIN, "Said while away.", "Heard while away.")
    rig.chat("agent:main:renewed", "Last words.", "Noted, last.")
    rig.rpc("sessions.reset", key="agent:main:renewed")
    rig.chat("agent:main:renewed", "First words.", "Noted, first.")
    rig.rpc("sessions.delete", key="agent:main:overflow", deleteTranscript=True)
    feed = machine.follow(rig)
    try:
        soon(rig, lambda: {"Heard while away.", "Noted, first."} <= set(texts(machine)), "what was said meanwhile")
    finally:
        stop(feed)
    gaps = " ".join(notice["text"] for notice in of_type(machine.printed(), "notice"))
    check(rig, "agent:main:overflow" in gaps, f"no word of the deleted session: {gaps}")
    # Only SQLite keeps the part before a reset where the gateway can reach it.
    check(rig, ("Noted, last." in texts(machine)) == rig.sqlite_era, "the part before the reset")
    check(rig, ("agent:main:renewed" in gaps) != rig.sqlite_era, f"the reset and the gap: {gaps}")
    check(rig, texts(machine).count("Back again.") == 1, "a repeat after the outage")


def change_of_source(rig):
    def read(source):
        printed = records(rig, f"OC_SOURCE={source} oc-tail --once --name both --from start")
        return [event["text"] for event in of_type(printed, "event") if event["kind"] != "usage"]

    read("files")
    for number, source in enumerate(["gateway", "files", "gateway"]):
        said = [f"Change number {number}.", f"Changed {number}."]
        rig.chat(MAIN, *said)
        news = read(source)
        check(rig, news == said, f"after the change to the {source}: {news}")


def other_programs(rig, machine):
    def sizes(line):
        rows = records(rig, line)
        return {row["session"]["key"]: (row["session"]["id"], row["context"]["used"] or 0) for row in rows}

    here, there = sizes("oc-sessions list"), sizes(machine.line("oc-sessions list"))
    differing = {key: (here.get(key), there.get(key)) for key in here | there if here.get(key) != there.get(key)}
    check(rig, not differing, f"oc-sessions list differs: {differing}")
    health = "oc-health --check --format json"
    alerts = [re.findall('"text":"[^"]*"', sh(rig, line, status=2)) for line in (health, machine.line(health))]
    check(rig, len(alerts[0]) == len(alerts[1]) > 0, f"oc-health --check differs: {alerts}")
    check(rig, "Changed 2." in sh(rig, machine.line(f"oc-sessions history {MAIN}")), "no history")
    check(rig, "$" in sh(rig, machine.line("oc-report --stores --format text")), "no cost in the report")

    # Changing a session takes a second key, which the owner approves too.
    said = pair(rig, machine, "oc-clean agent:main:research --action reset --apply")
    check(rig, "Compacted" in sh(rig, machine.line(f"oc-clean {MAIN} --action compact --apply")), "no compaction")
    check(rig, "Reset agent:main:research" in said and "so it lacks" in said, f"oc-clean said {said}")
    backup = "oc-tail --all ~/.local/state/oc/backups/*"
    check(rig, "Still reading." in sh(rig, machine.line(backup)), "the backup lacks the reply")


def monitor(rig, machine):
    """With only a gateway's URL and its key, the monitor is well. The mock Telegram is out of its reach."""
    stages = "OC_STAGE_TG='tee -a ~/sent.ndjson | oc-tail --commit' BOT_TOKEN=1:unused CHAT_ID=77"
    feed = subprocess.Popen(machine.line(f"{stages} exec oc-monitor run"), shell=True, **rig.child)
    sent = machine.home / "sent.ndjson"
    sent.touch()

    def status():
        line = machine.line(f"{stages} oc-monitor status")
        return subprocess.run(line, shell=True, check=False, stdout=subprocess.PIPE, **rig.child).stdout

    try:
        soon(rig, lambda: f"{URL}/ops" in status(), "the gateway among the monitor's stores")
        rig.chat(MAIN, "Is the monitor there?", "It is, from afar.")
        soon(rig, lambda: "from afar" in sent.read_text(), "the reply in the monitor's feed")
    finally:
        stop(feed)
