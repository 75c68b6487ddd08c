"""Runs a Cortex-M program in QEMU, and lists the instructions that it executes."""

import collections
import re
import subprocess
import sys
import tempfile

Step = collections.namedtuple("Step", "pc masked in_handler")


def output_of(command):
    """The command's output. Its failure ends this program."""
    run = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True,
                         errors="replace")
    if run.returncode != 0:
        last_lines = (line[-200:] for line in run.stdout.splitlines()[-4:])
        sys.exit("\n".join([*last_lines, f"{run.stderr}the status was {run.returncode}"]))
    return run.stdout


class Program:
    """`launch` is the QEMU command, with ARGUMENT where the program's argument goes."""

    def __init__(self, cross, elf, launch):
        self.cross, self.elf, self.launch = cross, elf, launch
        listing = output_of([cross + "objdump", "-d", "--no-show-raw-insn", elf])
        self.text = {int(pc, 16): " ".join(text.lower().split())
                     for pc, text in re.findall(r"^ *([0-9a-f]+):\t(.*)", listing, re.M)}
        table = map(str.split, output_of([cross + "nm", "--defined-only", elf]).splitlines())
        self.symbols = {name: int(address, 16) for address, _, *names in table for name in names}

    def run(self, argument="", options=()):
        return output_of([word.replace("ARGUMENT", argument) for word in self.launch] + [*options])

    def trace(self, argument=""):
        """Returns the program's output, and a Step for each instruction."""
        usage = output_of([next(w for w in self.launch if "qemu-system" in w), "-help"])
        single = ["-singlestep"] if "-singlestep" in usage else ["-accel", "tcg,one-insn-per-tb=on"]
        with tempfile.NamedTemporaryFile("r") as log:
            output = self.run(argument, [*single, "-d", "exec,nochain", "-D", log.name])
            return output, self._follow_mask(self._executed(log))

    @staticmethod
    def _executed(log):
        """QEMU logs an instruction before it runs, and says so if it then did not."""
        executed = []
        for line in log:
            if line.startswith("Trace"):
                flags, pc, _ = line[line.index("[") + 1:].split("/", 2)
                executed.append((int(pc, 16), flags[-1] in "13579bdf"))
            elif line.startswith(("Stopped execution", "cpu_io_recompile")):
                executed.pop()
        return executed

    def _follow_mask(self, executed):
        """Each CPSID is undone by one CPSIE or one write to PRIMASK, and such pairs nest."""
        change = {pc: 1 if text.startswith("cpsid") else -1 for pc, text in self.text.items()
                  if text.startswith(("cpsid", "cpsie", "msr primask"))}
        steps, depth = [], 0
        for pc, in_handler in executed:
            steps.append(Step(pc, depth > 0, in_handler))
            depth = max(0, depth + change.get(pc, 0))
        return steps

    def origins(self, addresses):
        """For each address its (function, file and line) pairs, innermost inline first."""
        lines = output_of([self.cross + "addr2line", "-aifp", "-e", self.elf,
                           *map(hex, addresses)])
        return {int(pc, 16): re.findall(r"(\S+) at (\S+)", frames)
                for pc, frames in re.findall(r"^0x(\w+): (.*(?:\n .*)*)", lines, re.M)}
