"""figures.py check|record|draw [CORE ...]

Measures the exact Cortex-M figures of docs/benchmarks.md, whose tables are the only record of them.
A cell is Weft's if the words of its row, its column and its table's corner name a build and a level,
such as "fastest" and "-Os". They may also name a core other than the M3, and "wrapped". `check`
fails if a figure has got worse. `record` rewrites them, and draws the chart from the tables.
`draw` only does the last.
"""
import collections
import math
import os
import re
import subprocess
import sys
from pathlib import Path

PAGE = Path("docs/benchmarks.md")
CHART = Path("docs/benchmarks.svg")
BOARDS = {"M3": "qemu-mps2", "M0": "qemu-microbit", "M4F": "qemu-mps2-an386",
          "M33": "qemu-mps2-an505"}
PEERS = {"FreeRTOS", "ThreadX", "ChibiOS", "Photon", "Boost.Fiber", "State Threads", "Go"}
PEER_TABLES = {"default": "Checks on", "fastest": "Checks off"}
BUILDS = ("default", "fastest")
LEVELS = ("-Os", "-O2")
ABSENT = "-"

Key = collections.namedtuple("Key", "row core build level wrapped")


def measure(core):
    """Returns {key: cell}."""
    # Line tables compile faster than types, which only the M3's sizes need.
    debug = [] if core == "M3" else ["CFLAGS=-g1"]
    command = [os.environ.get("MAKE", "make"), f"BOARD={BOARDS[core]}", *debug, "bench", "size"]
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    cells = {}
    for line in output.splitlines():
        row, *texts = re.split("  +", line)
        if heading := re.search(r"(\w+) build at (\S+)", line):
            build, level = heading.groups()
        for wrapped, text in enumerate(filter(re.compile(r"[-\d]").match, texts)):
            cells[Key(row, core, build, level, bool(wrapped))] = text
    for key in [key for key in cells if (key.row, key.level) == ("flash_every_row", "-O2")]:
        growth = int(cells[key]) / int(cells[key._replace(level="-Os")])
        cells[key._replace(row="flash_growth")] = f"{growth:.2f}"
    return {key: cell for key, cell in cells.items() if is_published(key)}


def is_published(key):
    return key.core == "M3" or (key.row != "semaphore" and (key.row, key.core) != ("stack_256", "M33"))


def key_of(header, cells, index):
    """None for a cell that holds no measured figure of Weft's on a Cortex-M."""
    row, *words = re.findall(r"[-\w]+", f"{cells[0]} {header[0].lower()} {header[index]}")
    core, build, level = (next((word for word in words if word in choices), None)
                          for choices in (BOARDS, BUILDS, LEVELS))
    return Key(row, core or "M3", build, level, "wrapped" in words) if build and level else None


def table_rows(lines):
    """Yields (line number, header, cells) for each row of each table."""
    header = None
    for number, line in enumerate(lines):
        cells = [cell.strip() for cell in line.strip("|").split("|")]
        if not line.startswith("|"):
            header = None
        elif header is None:
            header = cells
        elif not cells[0].startswith("-"):
            yield number, header, cells


def numbers(cell):
    return [float(text.replace(",", "")) for text in re.findall(r"\d[\d,]*\.?\d*", cell)]


def is_worse(measured, recorded):
    """Also if the two do not have the same parts."""
    if re.sub(r"[\d.]+", "0", measured) != re.sub(r"[\d.]+", "0", recorded):
        return True
    return any(new > old for new, old in zip(numbers(measured), numbers(recorded)))


def by_priority(cell):
    """The leading figures of 'equal / higher (cycles)', as {place in the pair: figure}."""
    parts = cell.partition("(")[0].split("/")
    return {place: numbers(part)[0] for place, part in enumerate(parts) if numbers(part)}


def board_bars(lines, build):
    """Yields (label, the best peer's cost over Weft's) at each level, for Weft's worse priority."""
    ours, theirs = {}, collections.defaultdict(list)
    for _, header, cells in table_rows(lines):
        for index, column in enumerate(header):
            peer, _, level = column.replace("`", "").rpartition(" ")
            key = key_of(header, cells, index)
            if peer in PEERS and header[0] == PEER_TABLES[build]:
                theirs[cells[0], level] += by_priority(cells[index]).items()
            elif key and (key.core, key.build, key.wrapped) == ("M3", build, False):
                ours[key.row, key.level] = by_priority(cells[index])
    for (row, level), figures in ours.items():
        ratios = [min(peers) / figure for place, figure in figures.items()
                  if (peers := [cost for at, cost in theirs[row, level] if at == place])]
        if ratios:
            yield f"{row} {level}", min(ratios)


def linux_bars(lines):
    for _, header, cells in table_rows(lines):
        row = dict(zip(header, cells))
        peers = [numbers(row[peer])[0] for peer in PEERS & row.keys() if numbers(row[peer])]
        if "Weft" in row and peers:
            yield cells[0], min(peers) / numbers(row["Weft"])[0]


def draw(lines):
    panels = [(f"Cortex-M3, {build} build", board_bars(lines, build)) for build in BUILDS]
    panels.append(("Linux", linux_bars(lines)))
    width, step, doubling = 380, 18, 30
    parts, height = [], 0
    for index, (title, bars) in enumerate(panels):
        left = index * width + 10
        even = left + 230
        parts.append(f'<text x="{left}" y="48" font-weight="bold">{title}</text>')
        for line, (row, ratio) in enumerate(bars):
            top = 58 + line * step
            length = max(-2.5, min(math.log2(ratio), 3.5)) * doubling
            colour = "#2a7f62" if ratio >= 1 else "#b5482f"
            parts += [f'<text x="{left}" y="{top + 11}">{row}</text>',
                      f'<rect x="{even + min(length, 0):.0f}" y="{top}" '
                      f'width="{max(abs(length), 1):.0f}" height="13" fill="{colour}"/>',
                      f'<text x="{even + max(length, 0) + 4:.0f}" y="{top + 11}">{ratio:.2f}</text>']
            height = max(height, top + step + 10)
    CHART.write_text(
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{3 * width + 20}" height="{height}" '
        'font-family="sans-serif" font-size="12">\n'
        '<rect width="100%" height="100%" fill="white"/>\n'
        '<text x="10" y="20" font-size="14">The best peer\'s cost over Weft\'s, on a log scale: '
        'above 1, Weft is ahead</text>\n' + "\n".join(parts) + "\n</svg>\n")


def describe(key):
    return f"{key.row}, {key.core} {key.build} {key.level}{' wrapped' if key.wrapped else ''}"


def main():
    if sys.argv[1:] == ["draw"]:
        draw(PAGE.read_text().splitlines())
        return 0
    if len(sys.argv) < 2 or sys.argv[1] not in ("check", "record") or set(sys.argv[2:]) - set(BOARDS):
        sys.exit(__doc__)
    cores = sys.argv[2:] or list(BOARDS)
    measured = {key: cell for core in cores for key, cell in measure(core).items()}
    lines = PAGE.read_text().splitlines()
    unrecorded = set(measured)
    passed, failures = 0, []
    for number, header, cells in table_rows(lines):
        for index in range(1, len(header)):
            key = key_of(header, cells, index)
            if key and key.core in cores:
                cell = measured.get(key, ABSENT)
                unrecorded.discard(key)
                if is_worse(cell, cells[index]):
                    failures.append(f"{describe(key)}: {cell}, recorded as {cells[index]}")
                else:
                    passed += 1
                cells[index] = cell
                lines[number] = "| " + " | ".join(cells) + " |"
    if sys.argv[1] == "record":
        PAGE.write_text("\n".join(lines) + "\n")
        draw(lines)
        return 0
    failures += [f"{describe(key)}: not recorded" for key in sorted(unrecorded)]
    print(*(f"FAIL {failure}" for failure in failures), f"{passed} passed, {len(failures)} failed",
          sep="\n")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
