"""Install one release of OpenClaw: install.py VERSION PREFIX. Started by ./run.

A gateway runs offline, so all that it would fetch for itself is installed here.
"""

import hashlib
import json
import shutil
import subprocess
import sys
from pathlib import Path

TELEGRAM = 18802


def month_of(version):
    return tuple(map(int, version.split(".")[:2]))


def npm_install(prefix, *arguments):
    quiet = ["--no-audit", "--no-fund", "--no-update-notifier", "--loglevel=error"]
    subprocess.run(["npm", "install", "--prefix", prefix, "--ignore-scripts", *quiet, *arguments], check=True)


def manifest(folder):
    return json.loads((folder / "package.json").read_text())


def plugin_packages(prefix, plugin):
    return manifest(prefix / "node_modules/openclaw/dist/extensions" / plugin).get("dependencies", {})


def install_plugin_packages(prefix):
    """2026.3 leaves them to an install script. It loads some plugins whether they are allowed or not."""
    wanted = {}
    for plugin in "telegram", "amazon-bedrock", "discord", "slack", "feishu":
        wanted |= plugin_packages(prefix, plugin)
    npm_install(prefix, *(f"{name}@{version}" for name, version in wanted.items()))


def stage_plugin_packages(prefix, version):
    """2026.4 fetches them at its first start, unless they are in OPENCLAW_PLUGIN_STAGE_DIR under this name."""
    root = (prefix / "node_modules/openclaw").resolve()
    stage = prefix / "stage" / f"openclaw-{version}-{hashlib.sha256(bytes(root)).hexdigest()[:12]}"
    wanted = manifest(root)["dependencies"]
    # The first turn loads the plugin of every provider, and a reset that of the browser.
    for path in root.glob("dist/extensions/*/openclaw.plugin.json"):
        if path.parent.name in ("telegram", "browser") or json.loads(path.read_text()).get("providers"):
            wanted |= plugin_packages(prefix, path.parent.name)
    shutil.rmtree(stage, ignore_errors=True)
    stage.mkdir(parents=True)
    (stage / "package.json").write_text(json.dumps({"dependencies": wanted}))
    npm_install(stage, "--omit=optional")


def point_telegram_at_mock(prefix):
    """2026.2 has no setting for Telegram's address, so its library's default is changed."""
    client = prefix / "node_modules/grammy/out/core/client.js"
    client.write_text(client.read_text().replace("https://api.telegram.org", f"http://127.0.0.1:{TELEGRAM}"))


def main(version, prefix):
    month = month_of(version)
    prefix.mkdir(parents=True, exist_ok=True)
    if month < (2026, 3):
        # The WhatsApp library asks for this from a git repository. The registry has it too.
        (prefix / "package.json").write_text(json.dumps({"overrides": {"libsignal": "6.0.0"}}))
    npm_install(prefix, f"openclaw@{version}")
    if month < (2026, 3):
        point_telegram_at_mock(prefix)
    elif month == (2026, 3):
        install_plugin_packages(prefix)
    elif month == (2026, 4):
        stage_plugin_packages(prefix, version)
    (prefix / ".installed").touch()


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
