"""Estimates a Cortex-M3's cycles from a trace, for memory with no wait states.

The timings are those of the instruction set summary in its Technical Reference Manual. Where that
gives a range, this takes about the middle. Neighbouring loads and stores are not overlapped, an IT
is not folded, and an instruction that an IT skips is charged in full."""

import functools
import re

REFILL = 2
ENTRY, RETURN, TAIL_CHAIN = 12, 10, 6

TIMINGS = [(re.compile(pattern), cycles) for pattern, cycles in [
    ("ldrd|strd", 3), ("ldr|str|tb[bh]|ml[as]", 2), ("[su]mull", 4), ("[su]mlal", 5),
    ("[su]div", 7), ("isb", 4)]]


def registers_in(text):
    """How many a list such as {r0, r4-r7, lr} names."""
    ranges = re.findall(r"r(\d+)-r(\d+)", text)
    return text[text.index("{"):].count(",") + 1 + sum(int(b) - int(a) for a, b in ranges)


@functools.cache
def own_cycles(text):
    """Without the refill of the pipeline after a branch."""
    if text.startswith(("ldm", "stm", "push", "pop")):
        return 1 + registers_in(text)
    return next((cycles for pattern, cycles in TIMINGS if pattern.match(text)), 1)


class Model:
    def __init__(self, program):
        self.text = program.text
        addresses = sorted(self.text)
        self.following = dict(zip(addresses, addresses[1:]))
        self.handlers = {address & ~1 for name, address in program.symbols.items()
                         if name.endswith("Handler")}

    def exception_between(self, step, after):
        """Its name and cycles, or None."""
        if step.in_handler != after.in_handler:
            return ("exception entry", ENTRY) if after.in_handler else ("exception return", RETURN)
        if after.pc in self.handlers and self.text[step.pc].startswith(("bx", "pop", "ld")):
            return "tail chain", TAIL_CHAIN
        return None

    def charges(self, steps):
        """Yields (address or an exception's name, cycles) for all steps but the last."""
        for step, after in zip(steps, steps[1:]):
            text = self.text[step.pc]
            exception = self.exception_between(step, after)
            branches = not exception and after.pc != self.following.get(step.pc)
            yield step.pc, own_cycles(text) + REFILL * branches
            if exception:
                yield exception
