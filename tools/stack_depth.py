"""How much of a fiber's stack each public call takes on Cortex-M, against the reserve for it.

stack_depth.py callers COMPILER...                  prints a C file that uses every public call
stack_depth.py measure CROSS PROGRAM LIBRARY OBJECTS COMPILER...
                                                    judges that file, linked with the whole library
stack_depth.py compare REPORT...                    judges the reserves over several builds

`make BOARD=... stack-depth` runs the first two."""

import functools
import os
import re
import sys
from collections import defaultdict, namedtuple
from pathlib import Path

from thumb_frames import Program, Unbounded, output_of

# A reserve may be this far above the deepest call of the builds that share it, unless they are
# builds for debugging.
SLACK = 48
FOR_DEBUGGING = r"-O0|-insight"

# Each call through a pointer: the text before its bracket in the source, and the names of the
# library's functions that the pointer may hold. What a user's function needs is the user's to count.
USERS = None
POINTERS = {
    r"take_": r"weft_stack_pool_take_",
    r"put_": r"weft_stack_pool_put_",
    r"prepare": r"prepare_(fiber|in_band)",
    r"fire": r"fire_fiber",
    r"dismiss": r"wake_fiber",
    r"attempt": r"attempt|try_(take|send|recv)",
    r"probe": r"probe|can_take",
    r"on_exit": r"leave|end_fiber|weft_fiber_finish",
    r"deferred": r"serve_and_(rotate|resume)|throttle",
    r"on_ready": r"on_ready|leave_to_decide",
    **{name: name for name in ("reconsider", "on_new_priority", "on_cancel")},
    **{name: name for name in ("raise_idle", "run_fibers")},
    r"discard": USERS,
    r"weft_libc_state_free": USERS,  # as all of the C library is
    r"measure": r"weft_port_stack_lowest",
    r"visit": r"print_row|print_wait",
    r"write": r"weft_panic_write",
    r"volatile": USERS,  # the assembly that jumps to another image
    r"fn_|hook|text->write|destructors?\w*(\[.*\])?": USERS,
}

# A fiber hands these to the idle context.
NEVER_ON_A_FIBER = r"serve_and_(rotate|resume)|throttle"

# The library's functions at the bottom of a fiber's stack.
START = r"weft_cortex_m_start"
ENTRIES = START + r"|run_fiber|make_calls"
# Only the core calls these.
HANDLERS = r"weft_pendsv_handler|decide(_and_watch)?"

PANICS = r"weft_panic|weft_panic_in|weft_refuse_switch|weft_cortex_m_overflow"
NEVER_RETURN = PANICS + r"|weft_exit|weft_port_panic|weft_panic_halt"

# The public calls that the reserve does not cover.
DEBUGGING_AIDS = r"weft_fiber_info|weft_fibers_\w+|weft_waits_print|weft_trace_export|weft_hog_check"
ON_THE_MAIN_STACK = r"weft_run(_with_\w+)?|weft_fault(_at)?"
PANIC_CALLS = r"weft_panic(_write|_halt)?"

# Inline code that an argument's type selects. The name is that of the call, up to the "__".
TYPED_CALLERS = "".join(f"""
struct {{ _Alignas({min(size, 8)}) char bytes[{size}]; }} item_{size};
int weft_chan_send__{size}(weft_chan_t *c, weft_deadline_t d) {{ return weft_chan_send(c, &item_{size}, d); }}
int weft_chan_recv__{size}(weft_chan_t *c, weft_deadline_t d) {{ return weft_chan_recv(c, &item_{size}, d); }}
""" for size in (1, 4, 8, 16))

HEADERS = "".join(f"#include <weft/{header.name}>\n" for top in ("kernel", "ports/cortex-m")
                  for header in sorted(Path(top, "include/weft").glob("*.h"))
                  if header.name != "control.h")  # only a CMSIS build has those calls
DECLARATION = re.compile(r"^(?!typedef)\w[^{};=#]*?\b(weft_\w*[a-z0-9])\((?!\*)", re.M)

Chain = namedtuple("Chain", "bytes links")


def preprocess(compiler, text):
    return output_of(*compiler, "-E", "-xc", "-", text=HEADERS + text)


def public_calls(compiler):
    parts = re.split(r'^# \d+ "(.*)".*\n', preprocess(compiler, ""), flags=re.M)
    public = (text for file, text in zip(parts[1::2], parts[2::2]) if re.search(r"include/weft/\w+\.h", file))
    # A macro of a system header, such as bool, breaks its line.
    names = DECLARATION.findall(re.sub(r"\n +", " ", "".join(public)))
    return sorted({name for name in names if not re.fullmatch(HANDLERS, name)})


def reserve_of(compiler):
    expression = preprocess(compiler, "WEFT_PORT_CALL_BYTES").splitlines()[-1]
    assembly = output_of(*compiler, "-fno-lto", "-g0", "-S", "-o-", "-xc", "-", text=f"int bytes = {expression};")
    return int(re.search(r"^bytes:\s+\.(?:word|long)\s+(\d+)", assembly, re.M)[1])


def print_callers(*compiler):
    """Taking its address gives an inline function a frame of its own: what it adds to a caller."""
    addresses = "".join(f"    (void (*)(void)){name},\n" for name in public_calls(compiler))
    print(f'{HEADERS}{TYPED_CALLERS}\n__attribute__((used, section(".callers")))')
    print(f"void (*const callers[])(void) = {{\n{addresses}}};")


def defined_in(symbols, member=""):
    return "|".join(re.findall(rf"{re.escape(member)}:[0-9a-f]+ [TtW] (\w+)", symbols))


class Graph:
    """The calls among a program's functions. `symbols` is what nm says of the library."""

    def __init__(self, program, symbols):
        self.program = program
        self.weak = re.findall(r" w (\w+)", symbols)
        self.pointed_to = program.address_taken() & program.named(defined_in(symbols))
        self.starts = program.named(START)
        self.path = []

    @functools.cache
    def pointer_at(self, site):
        """The rows of POINTERS that the source of an indirect call matches."""
        file, line = self.program.place(site)
        lines = Path(file).read_text().splitlines() if os.path.exists(file) else []
        # A call that the compiler merged from several has no line, so it may be any in the file.
        text = lines[line - 1] if lines and line else "\n".join(lines)
        rows = [pointer for pointer in POINTERS if re.search(rf"\b({pointer})\(", text)]
        if not rows:
            raise Unbounded(f"{file}:{line}: POINTERS in {sys.argv[0]} lacks the call at {site:#x}")
        return rows

    def targets(self, call):
        if call.target is not None:
            return {call.target}
        patterns = filter(None, map(POINTERS.get, self.pointer_at(call.site)))
        return {target for pattern in patterns for target in self.program.named(pattern)} & self.pointed_to

    @functools.cache
    def deepest(self, function, barred, to_users=False):
        """The deepest chain that enters no barred function; or that ends in a user's, if any does."""
        if (function, barred) in self.path:
            cycle = [caller for caller, _ in self.path[self.path.index((function, barred)):]]
            raise Unbounded("recursion: " + " > ".join(map(self.program.name, [*cycle, function])))
        self.path.append((function, barred))
        name, frame = self.program.name(function), self.program.frame(function)
        chains = [] if to_users else [Chain(frame.size, [f"{name} {frame.size}"])]
        for call in frame.calls:
            if call.target is None and function in self.starts:  # the fiber's entry
                continue
            belows = [self.deepest(target, barred, to_users) for target in self.targets(call) - barred]
            if to_users and call.target is None and USERS in map(POINTERS.get, self.pointer_at(call.site)):
                belows.append(Chain(0, []))
            chains += [Chain(call.depth + below.bytes, [f"{name} {call.depth}", *below.links])
                       for below in belows if below]
        self.path.pop()
        return max(chains, default=None)

    def check_table(self):
        """Code takes the address of a weak function only to see whether it was linked."""
        known = "|".join([*filter(None, POINTERS.values()), ENTRIES, HANDLERS, *self.weak])
        missing = sorted(map(self.program.name, self.pointed_to - self.program.named(known)))
        if missing:
            raise Unbounded(f"POINTERS in {sys.argv[0]} does not say what calls: {' '.join(missing)}")

    def check_frames(self, objects):
        """No frame may be dynamic or larger than was found here, by the compiler's -fstack-usage."""
        for report in Path(objects).rglob("*.su"):
            for name, size, kind in re.findall(r":(\w+)[^:\t]*\t(\d+)\t(\S+)$", report.read_text(), re.M):
                found = [self.program.frame(function).size for function in self.program.named(name)]
                if found and (kind != "static" or max(found) < int(size)):
                    raise Unbounded(f"the compiler gives {name} a {kind} frame of {size}, not {max(found)}")


def print_chains(heading, chains):
    print(heading)
    for name, chain in sorted(chains.items(), key=lambda item: (-item[1].bytes, item[0])):
        print(f"{chain.bytes:5}  {name:28} {' > '.join(chain.links)}")


def judge(faults):
    for fault in faults:
        print("FAIL", fault, file=sys.stderr)
    if faults:
        sys.exit(1)


def measure(tools, path, library, objects, *compiler):
    symbols = output_of(tools + "nm", "-A", library)
    program = Program(tools, path, NEVER_RETURN, defined_in(symbols, "switch.S.o"))
    graph = Graph(program, symbols)
    graph.check_table()
    graph.check_frames(objects)

    def chains(names, barred, to_users=False):
        barred = frozenset(program.named(barred))
        found = {name: [graph.deepest(function, barred, to_users) for function in program.named(rf"{name}(__\d+)?")]
                 for name in names}
        return {name: max(filter(None, each)) for name, each in found.items() if not to_users or any(each)}

    calls = public_calls(compiler)
    aids, others, panics = ([name for name in calls if re.fullmatch(pattern, name)]
                            for pattern in (DEBUGGING_AIDS, ON_THE_MAIN_STACK, PANIC_CALLS))
    entries = set(map(program.name, program.named(ENTRIES)))
    covered = set(calls).difference(aids, others, panics) | entries
    on_a_fiber = f"{PANICS}|{NEVER_ON_A_FIBER}"

    depths = chains(covered, on_a_fiber)
    print_chains("Within the reserve: bytes, the call, and each frame of its deepest chain", depths)
    print_chains("\nDebugging aids", chains(aids, on_a_fiber))
    print_chains("\nPanics", {**chains(panics, NEVER_ON_A_FIBER),
                              "any call, with its panic": max(chains(covered, NEVER_ON_A_FIBER).values())})
    print_chains("\nBeneath a destructor or a timer's callback", chains(entries, on_a_fiber, to_users=True))
    print_chains("\nOn the main stack", chains(others, PANICS))

    reserve = reserve_of(compiler)
    deepest = max(sorted(depths), key=lambda name: depths[name].bytes)
    print(f"\nreserve {reserve}, deepest {depths[deepest].bytes}: {deepest}")
    over = sorted(name for name in depths if depths[name].bytes > reserve)
    judge([f"WEFT_PORT_CALL_BYTES is {reserve}, too little for: {' '.join(over)}"] if over else [])


def compare(*reports):
    needs = defaultdict(list)
    for report in reports:
        verdict = re.search(r"^reserve (\d+), deepest (\d+): (.*)", Path(report).read_text(), re.M)
        reserve, deepest, call = verdict.groups()
        if not re.search(FOR_DEBUGGING, Path(report).stem):
            needs[int(reserve)].append(int(deepest))
        print(f"{deepest:>5} of {reserve:>4}  {Path(report).stem:44} {call}")
    judge([f"no build with a reserve of {reserve} needs over {max(depths)}"
           for reserve, depths in needs.items() if reserve > max(depths) + SLACK])
    print(f"{len(reports)} passed, 0 failed")


if __name__ == "__main__":
    try:
        {"callers": print_callers, "measure": measure, "compare": compare}[sys.argv[1]](*sys.argv[2:])
    except Unbounded as reason:
        sys.exit(f"FAIL {reason}")
