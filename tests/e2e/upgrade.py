"""The move from JSONL to SQLite, under one reader that is running and one that is stopped."""

from common import chat, check, install, records, sh, soon
from scenario import MAIN, OTHER_AGENT, WINDOWS  # noqa: F401


def prepare(rig):
    install(rig)
    (rig.out / "home").write_text(str(rig.home))
    sh(rig, "oc-monitor start")


def finish(rig):
    sh(rig, "oc-monitor stop")


def play(rig):
    rig.chat(MAIN, "This is read before.", "Read before.")
    records(rig, "oc-tail --name stopped --from start --once")
    rig.chat(MAIN, "This is not yet read.", "Not yet.")
    soon(rig, lambda: "Not yet." in "".join(chat(rig)), "the last reply before the upgrade")


def after_upgrade(rig):
    rig.chat(MAIN, "Are you still there?", "Still here.")
    soon(rig, lambda: "Still here." in "".join(chat(rig)), "the first reply after the upgrade")
    said = [line for message in chat(rig) for line in message.splitlines()[1:]]
    news = [line for line in said if line.startswith("The gateway runs")]
    check(rig, len(news) == 1, f"the new version was announced {len(news)} times")
    # On a busy machine the upgrade outlasts the grace, and oc-pulse is right to say so.
    outage = [line for line in said if line.startswith("OpenClaw's gateway at")]
    said = [line for line in said if line not in news + outage]
    check(rig, said == ["👤 Are you still there?", "🤖 Still here."], f"the running reader said {said}")
    said = [r["text"] for r in records(rig, "oc-tail --name stopped --once") if r.get("kind") in ("user", "assistant")]
    check(rig, said == ["This is not yet read.", "Not yet.", "Are you still there?", "Still here."], f"stopped: {said}")
