#!/usr/bin/env python3
"""Draws a trace from weft_trace_export as an SVG timeline, a lane for each track.

Usage: trace_svg.py trace.json > timeline.svg
"""

import json
import math
import sys
import unicodedata
from xml.sax.saxutils import escape

WIDTH, LEFT, RIGHT, TOP, LANE = 960, 130, 70, 16, 46
CHARACTER = 6.2  # a generous width, at the size of a note
COLOURS = {"fiber": "#1f6fb4", "timer": "#2e8b57", "interrupt": "#d2691e"}
WAIT_COLOUR, NOTE_COLOUR = "#dde5ec", "#b22222"
NOTED_CAUSES = ("deadline", "shutdown", "interruption")


def text(x, y, words, style=""):
    """XML has no way to hold most control characters, so they are spelled out."""
    shown = "".join(
        ascii(c)[1:-1] if unicodedata.category(c) in ("Cc", "Cf", "Cs", "Cn") else c for c in words
    )
    return f'<text x="{x:.1f}" y="{y}" {style}>{escape(shown)}</text>'


def box(x, y, width, height, colour):
    return f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{height}" fill="{colour}"/>'


def end_of(event):
    return event["ts"] + event.get("dur", 0)


class Axis:
    def __init__(self, events):
        self.start = min(event["ts"] for event in events)
        self.length = max(max(map(end_of, events)) - self.start, 1)

    def x(self, us):
        return LEFT + (us - self.start) / self.length * (WIDTH - LEFT - RIGHT)

    def draw(self, bottom):
        power = 10 ** math.floor(math.log10(self.length / 10))
        step = next(power * n for n in (1, 2, 5, 10) if self.length <= 10 * power * n)
        unit, name = (1000, "ms") if step >= 1000 else (1, "µs")
        for tick in range(int(self.length / step) + 1):
            x = self.x(self.start + tick * step)
            yield box(x, TOP, 0.5, bottom - TOP, "#ccc")
            yield text(x, bottom + 14, f"{tick * step / unit:g} {name}", 'text-anchor="middle"')


def draw_waits(spans, axis, y):
    """A band from the end of a turn to the next. A run of one kind of wait gets one label."""
    runs = []
    for turn, following in zip(spans, spans[1:]):
        kind = turn["args"].get("then", "ready")
        if runs and runs[-1][0] == kind:
            runs[-1][2] = axis.x(following["ts"])
        else:
            runs.append([kind, axis.x(end_of(turn)), axis.x(following["ts"])])
    for kind, left, right in runs:
        if kind not in ("ready", "exit"):
            yield box(left, y + 18, right - left, 12, WAIT_COLOUR)
            label = kind if kind in ("preempted", "suspended") else f"waits: {kind}"
            if right - left > CHARACTER * len(label):
                yield text(left + 4, y + 43, label, 'fill="#556"')


def draw_lane(name, events, axis, y):
    yield text(LEFT - 10, y + 28, name, 'text-anchor="end" font-size="13"')
    spans = [event for event in events if event["ph"] == "X"]
    yield from draw_waits(spans, axis, y)
    drawn_to = noted_to = 0
    for span in spans:
        left = axis.x(span["ts"])
        right = max(axis.x(end_of(span)), left + 2)
        if right > drawn_to + 0.5:  # a long trace has many spans to a pixel
            yield box(left, y + 15, right - left, 18, COLOURS[span["cat"]])
            drawn_to = right
    for event in events:
        note = event["name"] if event["cat"] == "mark" else event["args"].get("cause")
        x = axis.x(event["ts"])
        if (event["cat"] == "mark" or note in NOTED_CAUSES) and x > noted_to:
            yield text(x - 4, y + 12, f"▼ {note}", f'fill="{NOTE_COLOUR}"')
            noted_to = x + CHARACTER * (len(note) + 2)


def draw(trace):
    every = trace["traceEvents"]
    names = {e["tid"]: e["args"]["name"] for e in every if e["name"] == "thread_name" and e["ph"] == "M"}
    events = sorted((e for e in every if e["ph"] in ("X", "i")), key=lambda event: event["ts"])
    if not events:
        raise ValueError("it has no events")
    lanes = {}
    for event in events:
        lanes.setdefault(event["tid"], []).append(event)
    axis = Axis(events)
    bottom = TOP + LANE * len(lanes) + 4
    yield (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 24}" '
        f'viewBox="0 0 {WIDTH} {bottom + 24}" font-family="sans-serif" font-size="11">'
    )
    yield box(0, 0, WIDTH, bottom + 24, "white")
    yield from axis.draw(bottom)
    for row, (track, own) in enumerate(lanes.items()):
        yield from draw_lane(names.get(track, str(track)), own, axis, TOP + LANE * row)
    yield "</svg>\n"


def main():
    if len(sys.argv) != 2:
        sys.exit(__doc__.strip())
    try:
        with open(sys.argv[1], "rb") as file:
            picture = "\n".join(draw(json.load(file)))
    except (OSError, ValueError) as error:
        sys.exit(f"{sys.argv[1]}: {error}")
    except (KeyError, TypeError):
        sys.exit(f"{sys.argv[1]}: it is not a trace from weft_trace_export")
    sys.stdout.buffer.write(picture.encode())


if __name__ == "__main__":
    main()
