"""verify.py [+]full|[+]brief CROSS ELF QEMU-COMMAND...

Runs the sweep, whose plays audit themselves, and shows that it skipped no instruction: the n-th
landing must be on the n-th instruction of the traced window or, where that instruction holds the
interrupt off, on the first one after it that does not."""

import sys

from tracing import Program


def without_own_interrupt(program, steps):
    """A rehearsal that goes to sleep is woken by the interrupt, which is no part of its window.
    Nor is what runs before the sleeper goes on, behind the 16-bit CPSIE that let it in."""
    last = resumes_at = None
    for step in steps:
        if step.pc == program.symbols["sweep_interrupt"]:
            resumes_at = last.pc + 2
        if resumes_at in (None, step.pc):
            resumes_at, last = None, step
            yield step


def windows(program, steps):
    """Each window's length, and the steps from its start. One that sleeps ends with its WFI."""
    first = program.symbols["sweep_first_instruction"]
    last = program.symbols["sweep_close_window"]
    start = None
    for index, step in enumerate(steps):
        if step.pc == first and not step.in_handler:
            start = index
        elif start is not None and (step.pc == last or program.text[step.pc] == "wfi"):
            yield index + 1 - start, steps[start:index + 200]
            start = None


def allowed_landings(steps, index, least_urgent):
    while steps[index].masked or (least_urgent and steps[index].in_handler):
        index += 1
    allowed = {steps[index].pc}
    # At the entry of a handler the interrupt may arrive late: it then runs first, on the frame of
    # the code that was to be left.
    if steps[index].in_handler and not steps[index - 1].in_handler:
        allowed |= {steps[index - 1].pc + 2, steps[index - 1].pc + 4}
    return allowed


def first_gap(window, landings, least_urgent):
    length, steps = window
    if steps[0].pc not in landings:
        return "no landing on the window's first instruction"
    landings = landings[landings.index(steps[0].pc):]
    for index in range(length):
        landing = landings[index] if index < len(landings) else 0
        if landing not in allowed_landings(steps, index, least_urgent):
            return f"instruction {index}, at {steps[index].pc:x}, had its landing at {landing:x}"
    return None


def main(mode, cross, elf, *launch):
    program = Program(cross, elf, launch)
    names, steps = program.trace(mode + "-rehearse")
    steps = list(without_own_interrupt(program, steps))
    window_of = dict(zip(names.splitlines(), windows(program, steps), strict=True))
    unswept = set(window_of)
    passed = failed = plays = 0
    for line in program.run(mode).splitlines():
        title, addresses = line.split(":")
        urgency, title = title.split(" ", 1)
        scenario = title.split(" / ")[0]
        landings = [int(address, 16) for address in addresses.split()]
        gap = first_gap(window_of[scenario], landings, urgency == "low")
        if gap:
            print(f"FAIL {title}: {gap}")
        unswept.discard(scenario)
        failed += gap is not None
        passed += gap is None
        plays += len(landings)
    for scenario in unswept:
        print(f"FAIL {scenario}: not swept")
    failed += len(unswept)
    instructions = sum(length for length, _ in window_of.values())
    print(f"{elf}: {plays} landings on the {instructions} instructions of {len(window_of)} windows")
    print(f"{passed} passed, {failed} failed")
    return failed != 0 or passed == 0


sys.exit(main(*sys.argv[1:]))
