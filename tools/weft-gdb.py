"""GDB commands for Weft. Load them with `source weft-gdb.py`, then see `help weft`.

They only read memory, so they work on a core file and disturb no live target. Layouts come from
the debug information, so the library must have been compiled with -g.
"""

import contextlib
import os
import re
import struct
import unicodedata

import gdb
import gdb.types
import gdb.unwinder

NAME_LIMIT = 64
DEEPEST_BACKTRACE = 10000
BIT_OF_PRIORITY_0 = 14
CMSIS_KEY_OF_PRIORITY_0 = 30
URGENT_0, BACKGROUND_0, COOPERATIVE = 5, -9, range(-4, 4)
STATUS_SUSPENDED = 0x08
PAGE = 4096

# In the order of enum weft_wait_kind: a name, and whether the queue starts an object to show.
WAIT_KINDS = [
    ("semaphore", True),
    ("sleep", False),
    ("join", False),
    ("timer", False),
    ("mutex", True),
    ("condition", True),
    ("rwlock", True),
    ("channel send", True),
    ("channel receive", True),
    ("events", True),
    ("select", False),
    ("group", True),
    ("pool", True),
    ("stream read", True),
    ("stream write", True),
    # Linux
    ("descriptor", False),
    ("signal", False),
    ("offload", False),
    ("backlog", False),
    ("scheduler", False),
    ("tasks", False),
]


def has_field(value, name):
    return gdb.types.has_field(value.type.strip_typedefs(), name)


def container(pointer, type_name, member):
    """The structure of which `pointer` points to `member`."""
    kind = gdb.lookup_type(type_name)
    return gdb.Value(int(pointer) - kind[member].bitpos // 8).cast(kind.pointer())


def read_words(address, count):
    size = gdb.lookup_type("void").pointer().sizeof
    data = bytes(gdb.selected_inferior().read_memory(address, count * size))
    return [int.from_bytes(data[at : at + size], "little") for at in range(0, len(data), size)]


def symbol_at(address):
    """`name` or `name + 8`, or None."""
    text = gdb.execute(f"info symbol {address:#x}", to_string=True)
    return text.split(" in section ")[0] if " in section " in text else None


def read_name(pointer):
    """Any bytes as printable text, in the manner of weft_fibers_print."""
    if not pointer:
        return "unnamed"
    data = b""
    try:
        while len(data) <= NAME_LIMIT and not data.endswith(b"\0"):
            data += bytes(gdb.selected_inferior().read_memory(pointer + len(data), 1))
    except gdb.MemoryError:
        return f"<unreadable at {pointer:#x}>"
    text = ""
    for character in data[:-1].decode("utf-8", "surrogateescape"):
        if unicodedata.category(character) in ("Cc", "Cf", "Cs", "Zl", "Zp"):
            text += "".join(f"\\x{byte:02x}" for byte in character.encode("utf-8", "surrogateescape"))
        else:
            text += "\\" + character if character in '"\\' else character
    return text if data.endswith(b"\0") else text + "..."


def x86_64_context(port):
    sp = int(port["sp"]) + gdb.lookup_type("struct weft_x86_64_frame")["r15"].bitpos // 8
    registers = dict(zip("r15 r14 r13 r12 rbx rbp pc".split(), read_words(sp, 7)))
    is_new = symbol_at(registers["pc"] - 1) == "weft_x86_64_start"
    return {**registers, "sp": sp + 56}, registers["r12"] if is_new else None


def rewind_epilogue(registers):
    """GCC gives no unwind rules for a Thumb-1 epilogue. So a fiber that was preempted within one,
    before the pop of its return address, is shown as it was at the start of that."""
    offset = int((symbol_at(registers["pc"]) or "").partition(" + ")[2] or 0)
    architecture = gdb.selected_inferior().architecture()
    *before, at = architecture.disassemble(registers["pc"] - offset, registers["pc"])
    restores = r"(pop\s+\{[^p}]*\}|mov\s+(r8|r9|r10|r11|sl|fp), r[0-7])$"
    if not re.match(rf"pop\s|{restores}", at["asm"]):
        return
    for instruction in reversed(before):
        text = instruction["asm"]
        if freed := re.match(r"add\s+sp, #(\d+)", text):
            registers["sp"] -= int(freed[1])
        elif not re.match(restores, text):
            return
        elif text.startswith("pop"):
            registers["sp"] -= 4 * (text.count(",") + 1)
        registers["pc"] = instruction["addr"]


def pendsv_context(port):
    """The block has r4 to r11. The stack has s16 to s31 if EXC_RETURN says so, then a frame."""
    has_floats = not int(port["exc_return"]) & 0x10
    sp = int(port["sp"]) + has_floats * 64
    registers = dict(zip("r0 r1 r2 r3 r12 lr pc xpsr".split(), read_words(sp, 8)))
    registers.update({f"r{4 + i}": int(port["r4_to_r11"][i]) for i in range(8)})
    was_realigned = registers["xpsr"] >> 9 & 1
    registers["sp"] = sp + 32 + has_floats * 72 + was_realigned * 4
    # A fiber that was preempted at the first instruction of a later function has another caller.
    is_new = " + " not in (symbol_at(registers["pc"]) or " + ")
    is_new = is_new and (symbol_at(registers["lr"] & ~1) or "").startswith("weft_cortex_m_start")
    entry = registers["pc"] if is_new else None
    rewind_epilogue(registers)
    # GDB takes this for a return address, and unwinds by the rules for the byte before it.
    registers["pc"] += 2
    return registers, entry


def call_context(port):
    sp = int(port["sp"])
    # Only ARMv6-M's switch begins with a 16-bit push, and it stores r8 to r11 lowest.
    switch = int(gdb.parse_and_eval("(unsigned long)&weft_cortex_m_switch")) & ~1
    is_baseline = read_words(switch, 1)[0] & 0xFFFF == 0xB5F0
    order = "r8 r9 r10 r11 r4 r5 r6 r7 pc" if is_baseline else "r4 r5 r6 r7 r8 r9 r10 r11 pc"
    words = read_words(sp, 9)
    registers = dict(zip(order.split(), words), sp=sp + 36, lr=words[8], xpsr=1 << 24)
    registers["pc"] &= ~1
    is_new = symbol_at(registers["pc"]) == "weft_cortex_m_start"
    return registers, words[0] & ~1 if is_new else None


def is_cortex_m():
    return gdb.selected_inferior().architecture().name().startswith("arm")


class Fiber:
    def __init__(self, block, vcpu, vcpu_number):
        self.block = block
        self.fiber = block["fiber"]
        self.vcpu = vcpu_number
        self.id = int(self.fiber["id"]) & 0xFFFFFFFF
        self.name = read_name(int(self.fiber["name"]))
        self.is_current = int(vcpu["head"]["current"]) == int(self.fiber.address)
        self.has_turn = has_field(vcpu, "turn_holder") and vcpu["turn_holder"] == self.fiber.address
        self.stack = range(int(self.fiber["stack_base"]), int(block))

    def state(self):
        if int(self.fiber["status"]) & STATUS_SUSPENDED and not self.is_current:
            return "suspended"
        if self.fiber["wait"]:
            return "waiting"
        if self.is_current:
            return "running"
        usage = self.block["usage"] if has_field(self.block.dereference(), "usage") else None
        in_mid_turn = usage is not None and has_field(usage, "turn_ns") and usage["turn_ns"]
        return "preempted" if self.has_turn or in_mid_turn else "ready"

    def context(self):
        """The registers that it will resume with, and its entry if it has never run."""
        port = self.block["port"]
        if not is_cortex_m():
            return x86_64_context(port)
        return pendsv_context(port) if has_field(port, "r4_to_r11") else call_context(port)

    def deadline(self):
        timeout = self.fiber["timeout"]
        return int(timeout["deadline"]) if self.fiber["wait"] and timeout["link"] else "-"

    def priority(self):
        bit = int(self.fiber["priority_bit"])
        if "ready_words" in dict(gdb.types.deep_items(gdb.lookup_type("struct weft_vcpu"))):
            number = bit - CMSIS_KEY_OF_PRIORITY_0
        else:
            number = bit.bit_length() - 1 - BIT_OF_PRIORITY_0
        if number in COOPERATIVE:
            return number
        return f"urgent:{number - URGENT_0}" if number > 0 else f"background:{number - BACKGROUND_0}"

    def waits(self, blockers):
        queue = self.fiber["wait"]
        if not queue:
            return "-"
        text = describe_queue(queue, int(queue["kind"]))
        if text == "select":
            selection = container(queue, "struct weft_selection", "queue")
            cases = [selection["cases"][i] for i in range(int(selection["queued"]))]
            texts = [describe_queue(c["queue_"], int(c["type_"]["kind"])) for c in cases if c["type_"]]
            return " or ".join(texts) or text
        blocker = blockers.get(int(queue))
        if blocker is None:
            return text
        return f'{text} {"of" if text == "join" else "held by"} "{blocker.name}"'

    def queues_behind(self):
        """The queues whose waiters wait for this fiber: its joiner's, and those of its mutexes."""
        if self.fiber["joiner"]:
            yield int(self.fiber["joiner"]["queue"].address)
        for mutex in follow(self.fiber["held"], "next_held_"):
            yield int(mutex["queue_"].address)


def describe_queue(queue, kind):
    name, has_object = WAIT_KINDS[kind] if kind < len(WAIT_KINDS) else (f"kind {kind}", False)
    if name == "descriptor":
        own = container(queue, "struct weft_fd_queue", "waiters")
        first = own - int(own["role"])
        return f"{name} {int(container(first, 'struct weft_descriptor', 'queues')['number'])}"
    if not has_object:
        return name
    address = int(queue)
    symbol = symbol_at(address)
    return f"{name} {address:#x}" + (f" <{symbol}>" if symbol else "")


def follow(pointer, member):
    seen = set()
    while pointer:
        if int(pointer) in seen:
            raise gdb.GdbError(f"A list loops at {int(pointer):#x}: memory is corrupt.")
        seen.add(int(pointer))
        yield pointer
        pointer = pointer[member]


def variable(name):
    """Link-time optimisation may have made it static."""
    symbol = gdb.lookup_global_symbol(name) or gdb.lookup_static_symbol(name)
    return symbol.value() if symbol is not None else None


def vcpus():
    only = variable("weft_the_vcpu")
    if only is not None:
        return [(0, only)]
    newest = variable("weft_linux_vcpus")
    if newest is None:
        raise gdb.GdbError("Weft is not in this program, or was compiled without -g.")
    return [(int(record["tag"]) - 1, record["core"]) for record in follow(newest, "next")]


def fibers():
    found = []
    for number, vcpu in vcpus():
        if not has_field(vcpu, "blocks"):
            raise gdb.GdbError("This build keeps no list of fibers: leave out WEFT_REGISTRY=0.")
        try:
            for block in follow(vcpu["blocks"], "next") if vcpu["id"] else ():
                if block["fiber"]["waiter"]["fiber"]:  # the others are bookmarks
                    found.append(Fiber(block, vcpu, number))
        except (gdb.MemoryError, gdb.GdbError) as error:
            print(f"The list of vCPU {number} is cut short. {error}")
    return sorted(found, key=lambda fiber: (fiber.vcpu, fiber.id))


def find_fibers(wanted):
    every = fibers()
    found = [f for f in every if str(f.id) == wanted] or [f for f in every if f.name == wanted]
    if not found:
        raise gdb.GdbError(f"No fiber has the id or name {wanted}. See `weft fibers`.")
    return found


class Graft(gdb.unwinder.Unwinder):
    """Makes a parked fiber's frames the callers of the thread's innermost one. Unlike writing the
    fiber's registers to the thread, that needs no live process."""

    class FrameId:
        def __init__(self, sp, pc):
            self.sp, self.pc = sp, pc

    def __init__(self):
        super().__init__("weft")
        self.registers = None
        self.at = None

    def __call__(self, frame):
        if self.registers is None or position(frame) != self.at:
            return None
        sp = frame.read_register("sp")
        # GDB stops at a caller whose frame is not above its callee's.
        below = gdb.Value(self.registers["sp"] - 8).cast(sp.type)
        info = frame.create_unwind_info(Graft.FrameId(below, frame.read_register("pc")))
        for name, number in self.registers.items():
            with contextlib.suppress(ValueError):  # stubs differ in how they spell xpsr
                kind = frame.read_register(name).type
                info.add_saved_register(name, gdb.Value(number.to_bytes(kind.sizeof, "little"), kind))
        return info


def position(frame):
    return int(frame.read_register("pc")), int(frame.read_register("sp"))


def frames():
    frame = gdb.newest_frame()
    with contextlib.suppress(gdb.error):
        while frame is not None and frame.level() < DEEPEST_BACKTRACE:
            yield frame
            frame = frame.older()


def is_psp_hidden(fiber):
    """GDB would then unwind whatever lies on the main stack, which can hang it."""
    if not is_cortex_m():
        return False
    frame = gdb.newest_frame()
    names = {register.name for register in frame.architecture().registers()}
    return position(frame)[1] not in fiber.stack and not names & {"psp", "psp_s", "psp_ns"}


def select_thread_of(fiber):
    """Also finds a thread that has left the fiber's stack for a signal's, or overflowed it."""
    for thread in gdb.selected_inferior().threads():
        thread.switch()
        if any(position(frame)[1] in fiber.stack for frame in frames()):
            return True
    return False


@contextlib.contextmanager
def viewing(fiber):
    """Makes the fiber's frames GDB's own, and gives them. Then puts the selection back."""
    thread = gdb.selected_thread()
    if thread is None:
        raise gdb.GdbError("The program is not running.")
    level = gdb.selected_frame().level()
    try:
        if fiber.is_current and not is_psp_hidden(fiber) and select_thread_of(fiber):
            yield list(frames())
            return
        if fiber.is_current and is_cortex_m():
            raise gdb.GdbError("It is under an interrupt, and the stub does not show PSP.")
        thread.switch()
        registers, entry = fiber.context()
        if entry is not None:
            raise gdb.GdbError(f"It has not started. Its entry is {symbol_at(entry) or hex(entry)}.")
        GRAFT.at = position(gdb.newest_frame())
        GRAFT.registers = registers
        gdb.invalidate_cached_frames()
        every = list(frames())
        first = next(frame for frame in every if frame.type() != gdb.INLINE_FRAME)
        yield every[first.level() + 1 :]
    finally:
        GRAFT.registers = None
        gdb.invalidate_cached_frames()
        thread.switch()
        gdb.execute(f"select-frame level {level}")


class Weft(gdb.Command):
    """Look at Weft's fibers. A FIBER is an id or a name, as `weft fibers` shows them."""

    def __init__(self):
        super().__init__("weft", gdb.COMMAND_STACK, prefix=True)


class Fibers(gdb.Command):
    """List the fibers of every vCPU.
    Usage: weft fibers
    STACK is the bytes in use now, out of all. DEADLINE is in microseconds of weft_now."""

    def __init__(self):
        super().__init__("weft fibers", gdb.COMMAND_STACK)

    def invoke(self, argument, from_tty):
        every = fibers()
        if not every:
            print("No fibers.")
            if getattr(gdb.selected_inferior().connection, "type", None) == "core":
                print("If gcore made this file, it may lack them: see `help weft gcore`.")
            return
        blockers = {queue: fiber for fiber in every for queue in fiber.queues_behind()}
        rows = [["ID", "VCPU", "STATE", "PRI", "STACK", "DEADLINE", "NAME", "WAITS FOR"]]
        for fiber in every:
            used = "-" if fiber.is_current else fiber.stack.stop - int(fiber.block["port"]["sp"])
            row = [fiber.id, fiber.vcpu, fiber.state(), fiber.priority()]
            row += [f"{used}/{len(fiber.stack)}", fiber.deadline(), f'"{fiber.name}"']
            try:
                row.append(fiber.waits(blockers))
            except gdb.MemoryError as error:
                row.append(f"<{error}>")
            rows.append([str(cell) for cell in row])
        widths = [max(map(len, column)) for column in zip(*rows)]
        for row in rows:
            print("  ".join(cell.ljust(width) for cell, width in zip(row, widths)).rstrip())


class Backtrace(gdb.Command):
    """Print the backtrace of the fibers with this id or name, or of all.
    Usage: weft bt [-full] [FIBER]"""

    def __init__(self):
        super().__init__("weft bt", gdb.COMMAND_STACK)

    def invoke(self, argument, from_tty):
        option = "-full" if argument.split()[:1] == ["-full"] else ""
        wanted = argument[len(option) :].strip()
        for fiber in find_fibers(unquote(wanted)) if wanted else fibers():
            print(f'\nFiber {fiber.id} "{fiber.name}" ({fiber.state()}):')
            try:
                with viewing(fiber) as own:
                    gdb.execute(f"backtrace {option} -{max(len(own), 1)}")
            except (gdb.GdbError, gdb.error) as error:
                print(error)


class Frame(gdb.Command):
    """Run a command in one frame of a fiber, numbered as `weft bt` does.
    Usage: weft frame FIBER LEVEL COMMAND
    Example: weft frame worker 4 info locals
    The command must not resume the program."""

    def __init__(self):
        super().__init__("weft frame", gdb.COMMAND_STACK)

    def invoke(self, argument, from_tty):
        parts = re.fullmatch(r'("(?:\\.|[^"\\])*"|\S+)\s+(\d+)\s+(.+)', argument)
        if parts is None:
            raise gdb.GdbError("Usage: weft frame FIBER LEVEL COMMAND")
        found = find_fibers(unquote(parts[1]))
        if len(found) > 1:
            raise gdb.GdbError(f"{len(found)} fibers have that name: give an id.")
        with viewing(found[0]) as own:
            chosen = [frame for frame in own if frame.level() == int(parts[2])]
            if not chosen:
                raise gdb.GdbError(f"The fiber has no frame {parts[2]}.")
            chosen[0].select()
            try:
                gdb.execute(parts[3])
            except gdb.error as error:
                raise gdb.GdbError(str(error)) from None


class Gcore(gdb.Command):
    """Save a core file of a Linux process, with all of its stacks.
    Usage: weft gcore FILE
    GDB's own gcore drops the rest of a mapping at the first guard marker, which it cannot read."""

    def __init__(self):
        super().__init__("weft gcore", gdb.COMMAND_FILES, gdb.COMPLETE_FILENAME)

    def invoke(self, argument, from_tty):
        if not argument or is_cortex_m():
            raise gdb.GdbError("Usage, with a Linux process: weft gcore FILE")
        path = os.path.expanduser(unquote(argument))
        try:
            gdb.execute(f"generate-core-file {path}", to_string=True)
            with open(path, "r+b") as core:
                for offset, address, size in writable_segments(core):
                    copy_readable_pages(core, offset, address, size)
        except (gdb.error, OSError) as error:
            raise gdb.GdbError(str(error)) from None
        print(f"Saved {path}, with the memory around its guard pages.")


def writable_segments(core):
    table, sections, entry_size, count = struct.unpack("<32xQQ6xHH", core.read(58))
    if count == 0xFFFF:  # too many for the header, so the first section has the number
        core.seek(sections)
        (count,) = struct.unpack("<44xI", core.read(48))
    for index in range(count):
        core.seek(table + index * entry_size)
        kind, flags, offset, address, size = struct.unpack("<IIQQ8xQ", core.read(40))
        if kind == 1 and flags & 2:  # PT_LOAD, PF_W
            yield offset, address, size


def copy_readable_pages(core, offset, address, size):
    for at in range(0, size, PAGE):
        with contextlib.suppress(gdb.MemoryError):
            page = bytes(gdb.selected_inferior().read_memory(address + at, min(PAGE, size - at)))
            if page.count(0) != len(page):
                core.seek(offset + at)
                core.write(page)


def unquote(word):
    return word[1:-1] if len(word) > 1 and word[0] == word[-1] == '"' else word


GRAFT = Graft()
gdb.unwinder.register_unwinder(None, GRAFT, replace=True)
Weft()
Fibers()
Backtrace()
Frame()
Gcore()
