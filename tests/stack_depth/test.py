"""tools/stack_depth.py on small programs whose depth is known, or must be refused."""

import sys
import tempfile
from pathlib import Path

from stack_depth import Graph, defined_in
from thumb_frames import Program, Unbounded, output_of

TOOLS = "arm-none-eabi-"
LEAF = "leaf: sub sp, #100; add sp, #100; bx lr"

# The core, the assembly of f, and its depth.
KNOWN = {
    "a call": ("m3", "push {r4, lr}; bl leaf; pop {r4, pc}", 108),
    "a tail call": ("m3", "push {r4, lr}; pop {r4, lr}; b leaf", 100),
    "a branch with the frame in place": ("m3", "push {r4, lr}; beq leaf; pop {r4, pc}", 108),
    "a conditional tail call": ("m3", "push {r4, lr}; itt eq; popeq {r4, lr}; beq leaf; pop {r4, pc}", 100),
    "a conditional return": ("m3", "push {r4, lr}; it eq; popeq {r4, pc}; bl leaf; pop {r4, pc}", 108),
    "a frame on one path": ("m3", "cbz r0, 1f; b leaf; 1: sub sp, #64; add sp, #64; bx lr", 100),
    "stores that push": ("m3", "strd r4, r5, [sp, #-16]!; str lr, [sp, #-8]!; bl leaf; ldr pc, [sp], #24", 124),
    "the FPU": ("m4", "push {r4, lr}; vpush {d8-d10}; bl leaf; vpop {d8-d10}; pop {r4, pc}", 132),
    "a jump table": ("m3", "push {r4, lr}; tbb [pc, r0]; .byte 1, 2; pop {r4, pc}; bl leaf; pop {r4, pc}", 108),
    "a frame pointer": ("m0", "push {r7, lr}; sub sp, #16; add r7, sp, #8; mov sp, r7; bl leaf", 116),
    "a large frame": ("m0", "push {r4, lr}; ldr r4, =-600; add sp, r4; bl leaf; .ltorg", 708),
    "a return through a register": ("m0", "push {lr}; bl leaf; pop {r3}; bx r3", 104),
    "running on into the next function": ("m0", "push {r4, lr}", 108),
}

# C, and what the refusal says.
REFUSED = {
    "int f(int n) { return n < 2 ? n : f(n - 1) * f(n - 2) + 1; }": "recursion: f > f",
    "int f(int n) { volatile char bytes[n]; return bytes[0]; }": "dynamic frame",
    "int f(int (*unlisted)(void)) { return unlisted() + 1; }": "lacks the call",
    "int f(int (*unlisted)(void)) { return unlisted(); }": "lacks the call",
    "static void stray(void) {} void *f(void) { return stray; }": "what calls: stray",
}

POINTER = """
int weft_stack_pool_take_(void) { volatile char bytes[200]; return bytes[0]; }
int (*take_)(void) = weft_stack_pool_take_;
int f(void) { return take_(); }
"""


def depth_of(core, suffix, text):
    with tempfile.TemporaryDirectory() as directory:
        source, path = Path(directory, "f" + suffix), f"{directory}/f.elf"
        source.write_text(text + "\n")
        output_of(TOOLS + "gcc", "-mthumb", f"-mcpu=cortex-{core}", "-O2", "-gdwarf-4", "-ffunction-sections",
                  "-nostdlib", "-Wl,--entry=0,--emit-relocs", source, "-o", path)
        symbols = output_of(TOOLS + "nm", "-A", path)
        program = Program(TOOLS, path, "", defined_in(symbols, "switch.S.o"))
        graph = Graph(program, symbols)
        try:
            graph.check_table()
            return graph.deepest(*program.named("f"), frozenset()).bytes
        except Unbounded as reason:
            return str(reason)


def results():
    for name, (core, code, expected) in KNOWN.items():
        text = f".syntax unified; .fpu fpv4-sp-d16; .thumb_func; f: {code}; .thumb_func; {LEAF}"
        found = depth_of(core, ".s", text)
        yield found != expected and f"{name}: {found}, not {expected}"
    for text, expected in REFUSED.items():
        found = depth_of("m3", ".c", text)
        yield expected not in str(found) and f"{text}: {found}"
    found = depth_of("m3", ".c", POINTER)
    yield found != 200 and f"a pointer in the table: {found}, not 200"


outcomes = list(results())
faults = list(filter(None, outcomes))
for fault in faults:
    print("FAIL", fault)
print(f"{len(outcomes) - len(faults)} passed, {len(faults)} failed")
sys.exit(bool(faults))
