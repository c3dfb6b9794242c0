"""What a scenario's conversation should look like in the chat."""

import re

from common import check

# What the feed shows of a reply that is not plain words.
SHOWN = {"## Escaping": "Escaping", "[[reply_to_current]]": "A good day", "The key is sk-": "The key is "}


class ExpectedLines:
    """Notes every turn that is played on the rig from now on."""

    def __init__(self, rig):
        self.rig = rig
        # Patterns, by session key or by the id of a Telegram chat.
        self.lines = {}
        self.prompts = []
        plain_chat, plain_inbound = rig.chat, rig.inbound

        def chat(key, text, *replies, **more):
            self.note(key, text, replies)
            return plain_chat(key, text, *replies, **more)

        def inbound(user, to, text, *replies, **more):
            self.note(to["id"], text, replies)
            return plain_inbound(user, to, text, *replies, **more)

        rig.chat, rig.inbound = chat, inbound

    def __len__(self):
        return sum(map(len, self.lines.values()))

    def note(self, where, text, replies):
        lines = self.lines.setdefault(where, [])
        if not text.startswith("/"):
            self.prompts.append(text)
            lines.append("👤 (?:[^\n]*: )?" + re.escape(text) + "$")
        for reply in replies:
            words = reply if isinstance(reply, str) else reply.get("text", "NO_REPLY")
            words = next((shown for start, shown in SHOWN.items() if words.startswith(start)), words)
            if words != "NO_REPLY":
                lines.append("🤖 " + re.escape(words[:50].strip()))

    def check(self, messages, titles):
        """Each line is there once, in order, under its title. `titles` has those that are not a plain key's."""
        for where, lines in self.lines.items():
            title = titles.get(where) or "🗂 {}∙(Paper )?{}".format(*where.replace("main", "Claw", 1).split(":")[1:])
            text = "\n".join(message for message in messages if re.match(title, message))
            found = [[match.start() for match in re.finditer("^" + line, text, re.MULTILINE)] for line in lines]
            for line, places in zip(lines, found):
                check(self.rig, len(places) == 1, f"{len(places)} times under {title}: {line}")
            check(self.rig, found == sorted(found), f"out of order under {title}")
