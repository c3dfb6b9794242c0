"""oc-pulse against a real gateway: outages, a stopped channel, failed jobs, pairing and TLS."""

import json
import os
import re
import signal
import subprocess
import time

from common import KEEP_RECORDS, alerts, chat, check, install, sh, soon, stop_gateway
from drive import GATEWAY, stop
from scenario import MAIN, OTHER_AGENT, WINDOWS  # noqa: F401

# The default, since 2026.9 can take most of it to restart.
GRACE = 60
SLACK = 5
# An address of the rig's own namespace that is not loopback, as Docker's bridge is not.
LAN = "10.99.0.1"
UNKNOWN_CHAT = "404"


def prepare(rig):
    install(rig, OC_STAGE_FILTER=KEEP_RECORDS)
    subprocess.run(["ip", "address", "add", f"{LAN}/32", "dev", "lo"], check=True)
    rig.config["gateway"]["bind"] = "lan"
    rig.telegram.unknown_chats.add(UNKNOWN_CHAT)


def play(rig):
    rig.chat(MAIN, "Are you there?", "I am.")
    feed = subprocess.Popen("exec oc-monitor run", shell=True, stdout=subprocess.DEVNULL, **rig.child)
    try:
        for step in ordinary_day, failed_jobs, stopped_channel, killed_gateway:
            step(rig)
    finally:
        stop(feed)
    raised = [f"{alert['rule']} {alert['level']}" for alert in alerts(rig)]
    expected = ["cron warning"] * 4 + ["cron resolved"] * 4
    expected += ["channel critical", "channel resolved", "gateway critical", "gateway resolved"]
    check(rig, raised == expected, f"raised {raised}")
    pairing(rig)
    tls(rig)


def hears(rig, pattern, since, limit):
    """The chat must have a line like this within `limit` seconds of the time that `since` returns."""

    def line():
        return re.search(f".*{pattern}.*", "\n".join(chat(rig)))

    if soon(rig, line, f"{pattern} in the chat", 2 * GRACE):
        took = time.time() - since()
        print(f"pulse: after {took:.1f} s: {line()[0]}", flush=True)
        check(rig, took <= limit, f"{pattern} took {took:.1f} s")


def from_now():
    now = time.time()
    return lambda: now


def add_job(rig, name, payload, **delivery):
    job = rig.rpc(
        "cron.add",
        name=name,
        agentId="main",
        schedule={"kind": "every", "everyMs": 86_400_000},
        sessionTarget="isolated",
        wakeMode="next-heartbeat",
        delivery=delivery or {"mode": "none"},
        payload=payload,
    )
    rig.rpc("cron.run", id=job.get("id"), mode="force")
    return job.get("id")


def runs(rig, job):
    return rig.rpc("cron.runs", id=job)["entries"]


def turn(message, **more):
    return {"kind": "agentTurn", "message": message, **more}


def ordinary_day(rig):
    rig.cue("Report the news.", "There is news.")
    rig.cue("Report nothing.", "NO_REPLY")
    for name, message in ("news", "Report the news."), ("nothing", "Report nothing."):
        job = add_job(rig, name, turn(message), mode="announce", channel="telegram", to="1001")
        soon(rig, lambda job=job: runs(rig, job), f"a run of {name}")
    stop_gateway(rig)
    rig.start()

    def is_all_well():
        table = sh(rig, "oc-pulse --check --format table")
        return "Telegram channel is running" in table and '"news" ran well' in table

    soon(rig, is_all_well, "a check that finds the channel and the job well")
    check(rig, alerts(rig) == [], f"an ordinary day raised {alerts(rig)}")


def failed_jobs(rig):
    rig.cue("Use the old key.", {"error": (401, {"message": "Incorrect API key provided", "code": "invalid_api_key"})})
    rig.cue("Take your time.", {"text": "Slowly, slowly. " * 40, "delay": 2})
    rig.cue("Tell the lost chat.", "Hello, lost chat.")
    command = {"kind": "command", "argv": ["sh", "-c", "echo disk full >&2; exit 3"]}
    lost_chat = {"mode": "announce", "channel": "telegram", "to": UNKNOWN_CHAT}
    jobs = []
    # The 401 comes last, because OpenClaw then leaves the provider alone for a while.
    for name, payload, delivery, reason in (
        ("exit-3", command, {}, "code 3: disk full"),
        ("too-slow", turn("Take your time.", timeoutSeconds=5), {}, "timed out"),
        ("lost-chat", turn("Tell the lost chat."), lost_chat, "chat not found"),
        ("old-key", turn("Use the old key."), {}, "(401|[Aa]uthentication)"),
    ):
        job = add_job(rig, name, payload, **delivery)
        jobs.append(job)
        hears(rig, f'"{name}".*{reason}', lambda job=job: runs(rig, job)[0]["ts"] / 1000, SLACK)
    # If a job is removed before oc-pulse has listed it since its failure, it is taken for a one-off
    # job, and its alert stays open. The earlier jobs' resolution shows that such a listing was made.
    *earlier, last = jobs
    for job in earlier:
        rig.rpc("cron.remove", id=job)
    hears(rig, '"lost-chat" was removed', from_now(), SLACK)
    rig.rpc("cron.remove", id=last)
    hears(rig, '"old-key" was removed', from_now(), SLACK)


def stopped_channel(rig):
    rig.rpc("channels.stop", channel="telegram")
    hears(rig, "Telegram channel has stopped", from_now(), GRACE + SLACK)
    rig.rpc("channels.start", channel="telegram")
    hears(rig, "Telegram channel is running", from_now(), GRACE)


def killed_gateway(rig):
    os.killpg(rig.gateway.pid, signal.SIGKILL)
    hears(rig, "has been down for 1m: nothing listens", from_now(), GRACE + SLACK)
    stop_gateway(rig)
    check(rig, "is down" in sh(rig, "oc-pulse --check", status=2), "the check of a dead gateway")
    rig.start()
    hears(rig, "is up again, after", from_now(), SLACK)


def pairing(rig):
    line = f"OPENCLAW_GATEWAY_URL=ws://{LAN}:{GATEWAY} oc-pulse --check"
    with_secret = f"OPENCLAW_GATEWAY_TOKEN={rig.config['gateway']['auth']['token']} {line}"
    check(rig, "refused the login" in sh(rig, f"OPENCLAW_GATEWAY_TOKEN=wrong {line}", status=3), "a wrong token")
    advice = re.search("`(openclaw devices approve .*?)`", sh(rig, with_secret, status=3))
    if check(rig, advice, "no request to approve"):
        sh(rig, advice[1])
        sh(rig, with_secret)
        sh(rig, line)


def tls(rig):
    """A gateway with a certificate of its own making, and no secret. The rig itself speaks no TLS."""
    path = rig.state / "openclaw.json"
    stop_gateway(rig)
    plain = path.read_text()
    config = json.loads(plain)
    config["gateway"].update(tls={"enabled": True}, bind="loopback", auth={"mode": "none"})
    path.write_text(json.dumps(config))
    gateway = subprocess.Popen([*rig.cli, "gateway", "run"], stdout=rig.child["stderr"], **rig.child)

    def is_fine():
        time.sleep(1)
        return (
            subprocess.run(
                "oc-pulse --check", shell=True, check=False, stdout=subprocess.DEVNULL, **rig.child
            ).returncode
            == 0
        )

    try:
        soon(rig, is_fine, "a check over TLS", 240)
        unpinned = f"OPENCLAW_GATEWAY_URL=wss://127.0.0.1:{GATEWAY} OPENCLAW_GATEWAY_TOKEN=unsent oc-pulse --check"
        check(rig, "is not trusted" in sh(rig, unpinned, status=3), "a certificate that nobody vouches for")
    finally:
        stop(gateway)
    path.write_text(plain)
    rig.start()
