"""Follows the stack pointer along every path of the functions in a linked Thumb program.

Reading the machine code treats both compilers, the assembly and the prebuilt libraries alike, and
shows how much of a frame is in place at each call: none, at a tail call."""

import functools
import re
import subprocess
from collections import defaultdict, namedtuple

Instruction = namedtuple("Instruction", "op operands size arm")  # arm: "t" or "e" in an IT block
Call = namedtuple("Call", "site depth target")  # the target of an indirect call is None
Frame = namedtuple("Frame", "size calls")
OnStack = namedtuple("OnStack", "depth")  # a register's value: so far below the entry's sp

POPPED = object()  # a register's value: a jump to it is a return
CONDITION = "(eq|ne|cs|cc|hs|lo|mi|pl|vs|vc|hi|ls|ge|lt|gt|le)"
LINE = re.compile(r"^ *([0-9a-f]+):\t([0-9a-f ]+)\t(\S+)\t?([^@;\n]*)(?:[@;] \(?([0-9a-f]+) <)?", re.M)
SCRATCH = {"r0", "r1", "r2", "r3", "ip", "lr"}


class Unbounded(Exception):
    """The stack that some code needs cannot be known."""


def output_of(*command, text=None):
    return subprocess.run(command, input=text, check=True, stdout=subprocess.PIPE, text=True).stdout


def listed_bytes(operands):
    """The size of a list such as {r4, lr} or {d8-d9}."""
    total = 0
    for item in re.search(r"\{(.*)\}", operands)[1].split(", "):
        first, last = (re.findall(r"\d+", item) * 2)[:2] if "-" in item else (0, 0)
        total += (int(last) - int(first) + 1) * (8 if item[0] == "d" else 4)
    return total


def pushed_bytes(op, operands):
    """What a load or a store takes from the stack pointer; negative if it gives back."""
    if op in ("push", "vpush", "pop", "vpop") or operands.startswith("sp!"):
        return listed_bytes(operands) * (1 if op.endswith(("push", "db")) else -1)
    indexed = re.search(r"\[sp, #(-?\d+)\]!|\[sp\], #(-?\d+)", operands)
    return -int(indexed[1] or indexed[2]) if indexed else 0


def evaluate(op, words, values):
    """The result of the arithmetic with which compilers make frames, if it is known."""
    inputs = [int(word[1:]) if re.fullmatch(r"#-?\d+", word) else values.get(word)
              for word in words[-2:]]
    match op.removesuffix("s").removesuffix("w"), inputs:
        case "mov", [_, value]:
            return value
        case "add", [int(a), int(b)]:
            return a + b
        case "sub", [int(a), int(b)]:
            return a - b
        case "lsl", [int(a), int(b)] if 0 <= b < 32:
            return a << b
        case "neg", [_, int(b)]:
            return -b
        case "add", [OnStack(depth), int(b)] | [int(b), OnStack(depth)]:
            return OnStack(depth - b)
        case "sub", [OnStack(depth), int(b)]:
            return OnStack(depth + b)
    return None


class Program:
    """A function is known by its address. `ends` matches the names of those that never return, and
    `switches` of those that may leave for another stack and come back."""

    def __init__(self, tools, path, ends, switches):
        self.tools, self.path = tools, path
        self.names, self.functions = defaultdict(list), defaultdict(set)
        symbols = output_of(tools + "readelf", "-sW", path)
        for address, name in re.findall(r": ([0-9a-f]{8}) +\w+ FUNC .* \d+ (\S+)$", symbols, re.M):
            self.names[int(address, 16) & ~1].append(name)
            self.functions[name.split(".")[0]].add(int(address, 16) & ~1)
        self.names = dict(self.names)
        self.ends, self.switches = self.named(ends), self.named(switches)
        self.code = {}
        self.read_code()

    def read_code(self):
        lines = LINE.findall(output_of(self.tools + "objdump", "-dz", self.path))
        literals = {int(line[0], 16): int(line[3], 16) for line in lines if line[2] == ".word"}
        arms = ""
        for address, encoding, op, operands, literal in lines:
            if (op, operands.strip()) == (".short", "0x4770"):  # weft_cortex_m_end_stepping
                op, operands = "bx", "lr"
            if op.startswith("."):
                continue
            op, operands, arm, arms = op.split(".")[0], operands.strip(), arms[:1], arms[1:]
            if arm:
                op = op[:-2]
            elif re.fullmatch("it[te]*", op):
                op, arms = "it", op[1:]
            if op == "ldr" and literal and int(literal, 16) in literals:
                value = literals[int(literal, 16)]
                op, operands = "mov", f"{operands.split(',')[0]}, #{value - (value >> 31 << 32)}"
            size = len(encoding.replace(" ", "")) // 2
            self.code[int(address, 16)] = Instruction(op, operands, size, arm)

    def name(self, function):
        return min(self.names[function], key=len)

    def named(self, pattern):
        """With the clones that a compiler makes, such as name.constprop.0."""
        return set().union(*map(self.functions.get, filter(re.compile(pattern).fullmatch, self.functions)))

    def place(self, address):
        """The file, and the line or 0."""
        found = output_of(self.tools + "addr2line", "-e", self.path, f"{address:x}")
        file, line = re.match(r"(.*):(\d*)", found).groups()
        return file, int(line or 0)

    def address_taken(self):
        """The functions that code or data points to. It needs the linker's --emit-relocs."""
        found = set()
        for section in output_of(self.tools + "readelf", "-rW", self.path).split("Relocation section"):
            if re.match(r" '\.rel\.(text|rodata|data)", section):
                values = re.findall(r"R_ARM_(?:ABS32|THM_MOVW_ABS_NC) +([0-9a-f]{8})", section)
                found |= {int(value, 16) - 1 for value in values}
        return found & self.names.keys()

    @functools.cache
    def frame(self, function):
        return Walk(self, function).frame()


class Walk:
    """One function's paths. A state is an address, the registers' known values, and an IT arm."""

    def __init__(self, program, function):
        self.program, self.function = program, function
        self.pending = [(function, {"sp": OnStack(0)}, "")]
        self.seen = defaultdict(set)
        self.calls = set()
        self.at_table = None
        self.is_switch = function in program.switches

    def frame(self):
        while self.pending or self.find_case():
            address, values, arm = self.pending.pop()
            depth = values["sp"].depth
            if address in self.program.code and depth >= 0 and (depth, arm) not in self.seen[address]:
                self.seen[address].add((depth, arm))
                if len(self.seen[address]) > 16:
                    self.fail("a frame that grows in a loop", address)
                self.step(address, dict(values), arm)
        return Frame(max(depth for states in self.seen.values() for depth, _ in states), self.calls)

    def find_case(self):
        """Code that nothing else reaches is taken for a case of the function's jump table."""
        if self.at_table:
            end = min((start for start in self.program.names if start > self.function),
                      default=max(self.program.code) + 2)
            for address in range(self.function, end, 2):
                instruction = self.program.code.get(address)
                if instruction and address not in self.seen and not is_padding(instruction):
                    self.pending.append((address, self.at_table, ""))
                    return True
        return False

    def fail(self, what, address):
        raise Unbounded(f"{self.program.name(self.function)} has {what}, at {address:#x}")

    def go(self, site, target, values, arm=""):
        if target in self.program.names and target != self.function:
            self.calls.add(Call(site, values["sp"].depth, target))
        else:
            self.pending.append((target, values, arm))

    def note_table(self, values):
        self.at_table = max(self.at_table or values, values, key=lambda known: known["sp"])

    def step(self, address, values, arm):
        instruction = self.program.code[address]
        following = address + instruction.size
        if instruction.op == "it":
            self.pending += [(following, values, "t"), (following, values, "e")]
            return
        skipped = instruction.arm not in ("", arm)
        if not (skipped or self.execute(address, instruction, values)):
            return
        # A compiler leaves nothing after a call that it knows will not return.
        if following in self.program.names and (instruction.op in ("bl", "blx") or is_padding(instruction)):
            return
        in_block = following in self.program.code and self.program.code[following].arm
        self.go(address, following, values, arm if in_block else "")

    def execute(self, address, instruction, values):
        """Returns whether the next instruction may follow."""
        op, operands = instruction[:2]
        words = operands.split(", ")
        if re.fullmatch(f"b{CONDITION}?|cbn?z", op):
            self.go(address, int(words[-1].split()[0], 16), dict(values))
            return op != "b"
        if op in ("bl", "blx"):
            return self.call(address, None if op == "blx" else int(operands.split()[0], 16), values)
        if op == "bx":
            if operands != "lr" and values.get(operands) is not POPPED:
                self.calls.add(Call(address, values["sp"].depth, None))
            return False
        if op in ("tbb", "tbh") or words[0] == "pc":
            if words[1] not in ("lr", "[sp]"):
                self.note_table(values)
            return False
        self.compute(address, op, operands, values)
        return op != "udf" and not operands.endswith("pc}")

    def call(self, site, target, values):
        if target is not None and target not in self.program.names:  # a far jump, or a subroutine
            self.pending.append((target, dict(values), ""))
            return True
        self.calls.add(Call(site, values["sp"].depth, target))
        if target is not None and self.program.name(target).startswith("__gnu_thumb1_case_"):
            self.note_table(values)
            return False
        for register in SCRATCH:
            values.pop(register, None)
        return target not in self.program.ends

    def compute(self, address, op, operands, values):
        words = operands.split(", ")
        if not (self.is_switch and operands == "{s16-s31}"):  # WEFT_PORT_SAVED_BYTES has those
            values["sp"] = OnStack(values["sp"].depth + pushed_bytes(op, operands))
        if op.startswith(("pop", "ldm")):
            for register in re.findall(r"\w+", operands.partition("{")[2]):
                values[register] = POPPED if op == "pop" else None
        elif not op.startswith(("st", "vst", "vldm", "push", "cmp", "cmn", "tst", "teq")):
            result = evaluate(op, words, values) if len(words) <= 3 else None
            if op in ("ldrd", "umull", "smull", "umlal", "smlal"):
                values.pop(words[1], None)
            if words[0] != "sp" or isinstance(result, OnStack):
                values[words[0]] = result
            elif not self.is_switch:
                self.fail("a dynamic frame", address)


def is_padding(instruction):
    return instruction.op == "nop" or instruction[:2] in (("mov", "r8, r8"), ("movs", "r0, r0"))
