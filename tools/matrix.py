"""matrix.py table|profile ROWS cycles|plain CROSS 'ELF ...' QEMU-COMMAND...

Traces the programs of tests/bench/cortex-m/rows.c. `table` prints what an iteration costs in each
row that starts with a word of ROWS. `profile` lists the instructions of one iteration of one cell,
which ROWS names as 'row [higher] [wrapped]'. PROGRAM stands for the ELF in the command."""

import collections
import gc
import itertools
import linecache
import os
import sys

from cycles import Model
from tracing import Program

# Of 16 laps or more, the first warm up and the last end the partners. The number between them is a
# multiple of each workload's period: four partners in turn, or the four slots of a channel.
FIRST_LAP, LAPS = 4, 8
EARLY_LAPS = 4  # the partners of a yield each count once before the measurement begins


def counting_stores(program, addresses):
    """Those of the workloads' `count++`. A mark in the source would change how it is compiled."""
    stores = sorted(pc for pc in addresses if program.text[pc].startswith("str"))
    places = {pc: frames[0][1].rpartition(":") for pc, frames in program.origins(stores).items()
              if frames and "tests/bench/" in frames[0][1]}
    return {pc for pc, (file, _, line) in places.items()
            if line.isdigit() and "count++;" in linecache.getline(file, int(line))}


def from_the_isr(program, lap):
    """That row is a latency: from the handler's first instruction to the fiber's count."""
    entry = program.symbols["Software_IRQHandler"] & ~1
    return lap[[step.pc for step in lap].index(entry):]


def steady_laps(program, rows):
    """Returns {(row, priority): laps}. A lap's steps include the first of the next lap."""
    if not program.run(rows):  # untraced, so that a hang does not fill the disk
        sys.exit(f"no row that this board can run starts with '{rows}'")
    output, steps = program.trace(rows)
    lines = map(str.split, output.splitlines())
    begin, end = (program.symbols[name] & ~1 for name in ("bench_begin", "bench_end"))
    addresses = [step.pc for step in steps]
    landmarks = counting_stores(program, set(addresses)) | {begin, end}
    cells, starts = {}, []
    for index in (index for index, pc in enumerate(addresses) if pc in landmarks):
        if addresses[index] == begin:
            starts = []
        elif addresses[index] == end:
            row, priority, operations = next(lines)
            if not 0 <= int(operations) - len(starts) <= EARLY_LAPS:
                sys.exit(f"{row}: {operations} operations, but {len(starts)} laps in the trace")
            cells[row, priority] = [steps[starts[lap]:starts[lap + 1] + 1]
                                    for lap in range(FIRST_LAP, FIRST_LAP + LAPS)]
            if row == "irq_to_urgent":
                cells[row, priority] = [from_the_isr(program, lap) for lap in cells[row, priority]]
        else:
            starts.append(index)
    return cells


def instructions(laps):
    return sum(len(lap) - 1 for lap in laps) / len(laps)


def cycles(model, laps):
    return sum(cost for lap in laps for _, cost in model.charges(lap)) / len(laps)


def pair(figures):
    """'equal / higher', from {priority: figure}."""
    texts = [f"{figures[priority]:.0f}" if priority in figures else "-"
             for priority in ("equal", "higher")]
    return " / ".join(texts).removesuffix(" / -")


def table(programs, rows, with_cycles):
    lines = collections.defaultdict(list)
    for program in programs.values():
        model = Model(program)
        cells = steady_laps(program, rows).items()
        for row, group in itertools.groupby(cells, key=lambda cell: cell[0][0]):
            laps = {priority: laps for (_, priority), laps in group}
            text = pair({priority: instructions(laps[priority]) for priority in laps})
            if with_cycles:
                text += f" ({pair({priority: cycles(model, laps[priority]) for priority in laps})})"
            lines[row].append(text)
    print(f"Instructions{' (cycles)' if with_cycles else ''}; a pair is equal / higher priority")
    for row, texts in {"row": programs, **lines}.items():
        print(f"{row:20}" + "".join(f"  {text:>26}" for text in texts))


def profile(programs, rows, with_cycles):
    words = rows.split()
    calls = "wrapped" if "wrapped" in words else "direct"
    names = [word for word in words if word not in ("equal", "higher", "direct", "wrapped")]
    if len(names) != 1 or calls not in programs:
        sys.exit("give ROWS='row [higher] [wrapped]'; only the M3 has wrapped calls")
    program = programs[calls]
    cells = steady_laps(program, names[0])
    wanted = [word for word in words if word in ("equal", "higher")] or ["equal", "higher"]
    cell = next(((names[0], word) for word in wanted if (names[0], word) in cells), None)
    if cell is None:
        sys.exit("choose one of: " + ", ".join(map(" ".join, cells)))
    lap = max(cells[cell], key=len)
    origins = program.origins(sorted({step.pc for step in lap}))
    masked = iter(step.masked for step in lap)
    counts, costs, previous = collections.Counter(), collections.Counter(), None
    print("address, * if masked, the M3's cycles, instruction, source")
    for what, cost in Model(program).charges(lap):
        frames = [(what, "")] if isinstance(what, str) else origins[what] or [("?", "")]
        function = frames[-1][0]
        costs[function] += cost
        if function != previous:
            print(f"{function}: {cost}" if isinstance(what, str) else f"{function}:")
        previous = function
        if not isinstance(what, str):
            counts[function] += 1
            inlined = frames[0][0] if len(frames) > 1 else ""
            print(f"  {what:6x} {'*' if next(masked) else ' '} {cost:2}  "
                  f"{program.text[what][:48]:48} {os.path.basename(frames[0][1])} {inlined}")
    print(f"\n{'instructions':>12} {'M3 cycles':>10}")
    for function, cost in costs.most_common():
        print(f"{counts[function]:12} {cost:10}  {function}")
    mean = f"{instructions(cells[cell]):.1f}"
    if with_cycles:
        mean += f" ({cycles(Model(program), cells[cell]):.1f})"
    print(f"{counts.total():12} {costs.total():10}  {' '.join(cell)} {calls}: "
          f"the longest of {LAPS} laps, whose mean is {mean}")


def main(mode, rows, estimate, cross, elves, *launch):
    gc.disable()  # it would walk the trace over and over, and find nothing
    programs = {elf.removesuffix(".elf").rpartition("-")[2]:
                Program(cross, elf, [elf if word == "PROGRAM" else word for word in launch])
                for elf in elves.split()}
    {"table": table, "profile": profile}[mode](programs, rows, estimate == "cycles")


main(*sys.argv[1:])
