"""figures.py check|record [CORE ...]

Measures the exact Cortex-M figures of docs/benchmarks.md, whose tables are the only record of them.
A column called "M3" or "M3 fastest" holds that core's figures in that build. `check` fails if one
has got worse. `record` rewrites them, and draws the chart from the tables.
"""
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
PEERS = {"FreeRTOS", "ThreadX", "RTX5", "ChibiOS", "Photon", "Boost.Fiber", "State Threads"}
ABSENT = "-"


def measure(core):
    """Returns {(column, row): cell}."""
    goals = ["bench", "size"] if core == "M3" else ["bench"]
    output = subprocess.run([os.environ.get("MAKE", "make"), f"BOARD={BOARDS[core]}", *goals],
                            stdout=subprocess.PIPE, text=True, check=True).stdout
    cells = {}
    for line in output.splitlines():
        if " build" in line:
            column = f"{core} fastest" if "fastest" in line else core
        elif match := re.fullmatch(r"(\w+) +([\d.]+)(?: +([\d.]+))?", line):
            entries = round(float(match[3] or 0))
            cells[column, match[1]] = f"{float(match[2]):.0f}" + (f" ({entries})" if entries else "")
    return cells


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
    if ABSENT in (measured, recorded):
        return measured != recorded
    return any(new > old for new, old in zip(numbers(measured), numbers(recorded) + [0]))


def bars(lines, column):
    """Yields (row, the best peer's cost over Weft's) from the tables that have `column`."""
    for _, header, cells in table_rows(lines):
        row = dict(zip(header, cells))
        peers = [numbers(row[peer])[0] for peer in PEERS & row.keys() if numbers(row[peer])]
        if column in row and peers:
            yield cells[0], min(peers) / numbers(row[column])[0]


def draw(lines):
    panels = [("Cortex-M3, default build", "M3"), ("Cortex-M3, fastest build", "M3 fastest"),
              ("Linux", "Weft")]
    width, step, doubling = 320, 18, 30
    parts, height = [], 0
    for index, (title, column) in enumerate(panels):
        left = index * width + 10
        even = left + 165
        parts.append(f'<text x="{left}" y="48" font-weight="bold">{title}</text>')
        for line, (row, ratio) in enumerate(bars(lines, column)):
            top = 58 + line * step
            length = min(math.log2(ratio), 3.5) * doubling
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


def main():
    if len(sys.argv) < 2 or sys.argv[1] not in ("check", "record") or set(sys.argv[2:]) - set(BOARDS):
        sys.exit(__doc__)
    cores = sys.argv[2:] or list(BOARDS)
    measured = {key: cell for core in cores for key, cell in measure(core).items()}
    lines = PAGE.read_text().splitlines()
    unrecorded = set(measured)
    passed, failures = 0, []
    for number, header, cells in table_rows(lines):
        for index, column in enumerate(header):
            if column.removesuffix(" fastest") in cores:
                cell = measured.get((column, cells[0]), ABSENT)
                unrecorded.discard((column, cells[0]))
                if is_worse(cell, cells[index]):
                    failures.append(f"{cells[0]}, {column}: {cell}, recorded as {cells[index]}")
                else:
                    passed += 1
                cells[index] = cell
                lines[number] = "| " + " | ".join(cells) + " |"
    if sys.argv[1] == "record":
        PAGE.write_text("\n".join(lines) + "\n")
        draw(lines)
        return 0
    failures += [f"{row}, {column}: not recorded" for column, row in sorted(unrecorded)]
    print(*(f"FAIL {failure}" for failure in failures), f"{passed} passed, {len(failures)} failed",
          sep="\n")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
