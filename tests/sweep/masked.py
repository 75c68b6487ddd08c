"""masked.py longest|all CROSS ELF QEMU-COMMAND...

Traces the workloads and measures each stretch with interrupts masked: the instructions after the
CPSID, up to and with the one that unmasks. The copy of a channel item is counted apart, and so is
each step after the first past a priority that waits on the object."""

import collections
import itertools
import os
import re
import sys

from tracing import Program

LIMIT = 100
COPY_LIMIT = 40  # memcpy takes 26 for the workloads' 16-byte item, so two copies exceed this
STEP_LIMIT = 16  # for each priority; a change of priority walks a queue twice
SHOWN = 5


def stretches(steps):
    """The distinct ones, each with its CPSID in front."""
    found, previous = set(), None
    for masked, run in itertools.groupby(steps, key=lambda step: step.masked):
        addresses = [step.pc for step in run]
        if masked:
            found.add((previous, *addresses))
        previous = addresses[-1]
    return found


def main(mode, cross, elf, *launch):
    program = Program(cross, elf, launch)
    _, steps = program.trace()
    found = stretches(steps)
    sites = {pc for pc, text in program.text.items() if text.startswith("cpsid")}
    origins = program.origins(sorted(sites.union(*found)))

    def is_copy(pc):
        return any(re.search("copy|memcpy", function) for function, _ in origins.get(pc, []))

    def walk(stretch):
        """The instructions of the repeated steps, and the most for one priority."""
        counts = collections.Counter(pc for pc in stretch if any(
            re.fullmatch("weft_waitq_(insert|ring_of)", function) for function, _ in origins.get(pc, [])))
        return counts.total() - len(counts), sum(count > 1 for count in counts.values())

    def place(pc):
        frames = [f for f in origins[pc] if not f[0].startswith("weft_port_")] or origins[pc]
        return f"{frames[0][0]} ({os.path.basename(frames[0][1])})" if frames else f"{pc:x}"

    # A board's own code is no part of the library.
    def is_weft(pc):
        return not any("/boards/" in file for _, file in origins[pc][-1:])

    longest = {}
    for stretch in filter(lambda stretch: is_weft(stretch[0]), found):
        copy = sum(map(is_copy, stretch[1:]))
        repeated, step = walk(stretch[1:])
        measure = (len(stretch) - 1 - copy - repeated, copy, step, stretch)
        key = (stretch[0], stretch[-1], copy > COPY_LIMIT or step > STEP_LIMIT)
        longest[key] = max(longest.get(key, measure), measure)

    failed = 0
    for position, (length, copy, step, stretch) in enumerate(sorted(longest.values(), reverse=True)):
        too_long = length > LIMIT or copy > COPY_LIMIT or step > STEP_LIMIT
        failed += too_long
        if too_long or mode == "all" or position < SHOWN:
            print(f"{'FAIL ' if too_long else ''}{length}{f' + {copy} to copy' if copy else ''}"
                  f"{f' + {step} a priority' if step else ''}: "
                  f"{place(stretch[0])} to {place(stretch[-1])}")
        for pc in stretch[1:] if too_long else ():
            print(f"    {pc:6x}  {program.text[pc][:44]:44}  {place(pc)}")

    sites = set(filter(is_weft, sites))
    unreached = sites - {step.pc for step in steps}
    for pc in sorted(unreached) if mode == "all" else ():
        print(f"not reached: {place(pc)}")
    print(f"{len(steps)} instructions traced, through {len(sites) - len(unreached)} of the "
          f"{len(sites)} places that mask; the limit is {LIMIT}")
    print(f"{int(failed == 0)} passed, {failed} failed")
    return failed != 0 or not longest


sys.exit(main(*sys.argv[1:]))
