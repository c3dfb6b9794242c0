"""Draws the README's picture: the output of `oc-monitor demo` as a chat at phone width.

Usage: oc-monitor demo | python3 tests/picture.py >share/feed.svg
"""

import html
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


def picture(demo: str) -> str:
    shapes: list[str] = []
    top = MARGIN
    for lines in messages(demo):
        shapes.extend(bubble(lines, top))
        top += bubble_height(lines) + MARGIN
    if not shapes:
        sys.exit("picture.py: no messages on standard input: pipe `oc-monitor demo` into it")
    size = f'width="{WIDTH}" height="{top}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    background = f'<rect {size} rx="16" fill="#d6e4ee"/>'
    return "\n".join([opening, background, *shapes, "</svg>"])


if __name__ == "__main__":
    print(picture(sys.stdin.read()))
