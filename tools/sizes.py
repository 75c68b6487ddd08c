"""sizes.py CROSS STRUCTURES.o [BASIC.elf FULL.elf EVERY-ROW.elf]

Prints the sizes of the objects in STRUCTURES.o, and the kernel's share of each program: what its
GNU ld map takes from libweft.a, and the program's own code that the debug information traces to
Weft's headers."""

import re
import sys
from pathlib import Path

from tracing import output_of

SECTION = re.compile(r"^ (\.\S+)\s+0x(\w+) +0x(\w+) (\S+)$", re.M)
CONTROL_BLOCK = re.compile(r"DW_TAG_structure_type\)\n.*: weft_(?:fiber|block)\n.*byte_size *: (\d+)")


def sections(elf, kinds, origin):
    """The address and size of each input section of those kinds whose file has `origin` in it."""
    placed = Path(f"{elf}.map").read_text().partition("Linker script and memory map")[2]
    return [(int(address, 16), int(size, 16)) for name, address, size, file in SECTION.findall(placed)
            if name.startswith(kinds) and re.search(origin, file)]


def library_bytes(elf, *kinds):
    return sum(size for _, size in sections(elf, kinds, r"libweft\.a\("))


def inlined_bytes(cross, elf):
    halfwords = [hex(address) for start, size in sections(elf, ".text", r"tests/bench/|size-\w+\.o$")
                 for address in range(start, start + size, 2)]
    places = output_of([cross + "addr2line", "-e", elf, *halfwords]).splitlines()
    return 2 * sum(bool(re.search(r"\b(kernel|ports/[^/]+)/include/", place)) for place in places)


def main(cross, structures, *programs):
    print(f"{'row':20}  {'bytes':>8}")
    for row, elf in zip(("flash_basic", "flash_full", "flash_every_row"), programs):
        inlined = inlined_bytes(cross, elf)
        total = library_bytes(elf, ".text", ".rodata", ".data") + inlined
        print(f"{row:20}  {total:8}  of which {inlined} inlined")
    sizes = {}
    if programs:
        sizes["static_ram"] = library_bytes(programs[1], ".data", ".bss")
        types = output_of([cross + "readelf", "--debug-dump=info", programs[0]])
        sizes["control_block"] = max(map(int, CONTROL_BLOCK.findall(types)))
    for line in output_of([cross + "nm", "-S", "--defined-only", structures]).splitlines():
        _, size, _, name = line.split()
        sizes[name] = int(size, 16)
    for row, size in sizes.items():
        print(f"{row:20}  {size:8}")


main(*sys.argv[1:])
