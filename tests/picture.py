"""Draws the README's picture: the output of `oc-monitor demo` as a chat at phone width.

Usage: oc-monitor demo | python3 tests/picture.py >share/feed.svg
"""

import html
import re
import sys
import textwrap

# All sizes are in pixels.
WIDTH = 375
MARGIN = 10
PADDING = 9
LINE_HEIGHT = 18
# At 13 pixels, this many characters of the widest common font fit in a bubble.
COLUMNS = 44
# The demo prints this before each message.
SEPARATOR = "──── "
# A message's last line may be its buttons, as in `[Stop] [Mute 1h]`.
BUTTONS = re.compile(r"(\[[^]]+\] ?)+")
BUTTON_HEIGHT = 30
BUTTON_GAP = 3


def messages(demo: str) -> list[list[str]]:
    """The lines of each message. The first is its title."""
    found: list[list[str]] = []
    for line in demo.splitlines():
        if line.startswith(SEPARATOR):
            found.append([])
        else:
            found[-1].extend(textwrap.wrap(line, COLUMNS, break_on_hyphens=False))
    return found


def bubble_height(lines: list[str]) -> int:
    return len(lines) * LINE_HEIGHT + 2 * PADDING


def bubble(lines: list[str], top: int) -> list[str]:
    width = WIDTH - 2 * MARGIN
    shapes = [f'<rect x="{MARGIN}" y="{top}" width="{width}" height="{bubble_height(lines)}" rx="12" fill="#fff"/>']
    for number, line in enumerate(lines):
        baseline = top + PADDING + (number + 1) * LINE_HEIGHT - 5
        weight = ' font-weight="bold"' if number == 0 else ""
        shapes.append(f'<text x="{MARGIN + PADDING}" y="{baseline}"{weight}>{html.escape(line)}</text>')
    return shapes


def buttons(line: str, top: int) -> list[str]:
    labels = line[1:-1].split("] [")
    step = (WIDTH - 2 * MARGIN + BUTTON_GAP) // len(labels)
    width = step - BUTTON_GAP
    shapes = []
    for number, label in enumerate(labels):
        left = MARGIN + number * step
        shapes.append(f'<rect x="{left}" y="{top}" width="{width}" height="{BUTTON_HEIGHT}" rx="8" fill="#5b7f9c"/>')
        place = f'x="{left + width // 2}" y="{top + BUTTON_HEIGHT // 2 + 5}" text-anchor="middle"'
        shapes.append(f'<text {place} font-weight="bold" fill="#fff">{html.escape(label)}</text>')
    return shapes


def picture(demo: str) -> str:
    shapes: list[str] = []
    top = MARGIN
    for lines in messages(demo):
        button_line = lines.pop() if BUTTONS.fullmatch(lines[-1]) else None
        shapes.extend(bubble(lines, top))
        top += bubble_height(lines)
        if button_line:
            shapes.extend(buttons(button_line, top + BUTTON_GAP))
            top += BUTTON_GAP + BUTTON_HEIGHT
        top += MARGIN
    if not shapes:
        sys.exit("picture.py: no messages on standard input: pipe `oc-monitor demo` into it")
    size = f'width="{WIDTH}" height="{top}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    background = f'<rect {size} rx="16" fill="#d6e4ee"/>'
    return "\n".join([opening, background, *shapes, "</svg>"])


if __name__ == "__main__":
    print(picture(sys.stdin.read()))
