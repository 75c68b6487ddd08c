"""Runs inside GDB, on gdb_subject.c: live, and on a host again from a core file."""

import contextlib
import faulthandler
import glob
import re
import resource
import signal
import subprocess
import tempfile

import gdb

# GDB has hung in `run` on a loaded machine, so it gets no thread that it might lose a wake-up to.
gdb.execute("maintenance set worker-threads 0")
faulthandler.register(signal.SIGALRM, file=2, chain=True)
signal.alarm(120)
ON_BOARD = gdb.selected_inferior().architecture().name().startswith("arm")
START = "weft_cortex_m_start" if ON_BOARD else "weft_x86_64_start"
results = []


def run(command):
    try:
        return gdb.execute(command, to_string=True)
    except gdb.error as error:
        return f"error: {error}"


def expect(command, *patterns, never="Backtrace stopped|Python Exception| in \\?\\? "):
    """The patterns must match in order."""
    text = run(command)
    rest = text
    for pattern in patterns:
        match = re.search(pattern, rest, re.MULTILINE)
        rest = rest[match.end() :] if match else ""
        if not match:
            break
    results.append(match is not None and not re.search(never, text))
    if not results[-1]:
        print(f"FAIL {command}: wanted {pattern} and no {never} in:\n{text}")
    return text


def frame_of(function):
    return rf"^#\d+ +(0x\w+ in )?{function} \("


def check_parked():
    expect(
        "weft fibers",
        r'running +0 +-/\d+ +- +"director" +-$',
        r'waiting +0 +\d+/\d+ +- +"holder" +semaphore 0x\w+ <gate>$',
        r'"two words" +mutex 0x\w+ <guard> held by "holder"$',
        r' 123456789012345 +"floats" +semaphore',
        re.escape(r'"<a&\"b\\\x0a\x1b[2Jé\xff"') + r" +events 0x\w+ <flags> or semaphore 0x\w+ <gate>$",
        r'ready +0 .*"yielder" +-$',
        r'ready +-3 .*"unnamed" +-$',
    )
    depths = [frame_of("descend") + rf"depth=(depth@entry=)?{depth}\)" for depth in range(3)]
    text = expect("weft bt holder", *depths, frame_of("hold"), frame_of(START) + r".*\n\Z")
    level = re.search(r"^#(\d+) +(0x\w+ in )?hold ", text, re.MULTILINE)
    expect(f"weft frame holder {level[1] if level else 0} print secret", "= 4711$")
    expect("weft bt -full holder", "secret = 4711")
    expect('weft bt "two words"', frame_of("contend"), frame_of(START), never="checkpoint")
    expect("weft bt floats", frame_of("calculate"), frame_of(START))
    expect("weft bt yielder", frame_of("take_turns"), frame_of(START))
    expect("weft bt unnamed", r"not started\. Its entry is contend\.")
    expect("weft bt", '"director"', frame_of("choose"), frame_of(START), '"unnamed"')


def check_checkpoint():
    run("up")
    before = run("info registers") + run("frame") + run("backtrace")
    check_parked()
    expect("weft bt director", frame_of("checkpoint"), frame_of("direct"), frame_of(START))
    expect("weft bt nobody", "error: No fiber has the id or name nobody")
    expect("weft frame holder 99 info locals", "error: The fiber has no frame 99")
    expect("weft frame holder", "error: Usage")
    results.append(before == run("info registers") + run("frame") + run("backtrace"))
    if not results[-1]:
        print("FAIL the commands changed the registers or the selected frame")


def check_preempted():
    """Runs to the end, through each preemption that the build has."""
    run("break urgent_checkpoint")
    run("continue")
    while gdb.selected_thread() is not None and gdb.newest_frame().name() == "urgent_checkpoint":
        expect(
            "weft fibers",
            r'preempted +0 .*"director"',
            r'running +urgent:2 .*"urgent"',
            r'suspended +background:1 .*"idler"',
        )
        expect("weft bt director", frame_of("crunch"), frame_of("direct"), frame_of(START))
        run("continue")


def check_board():
    run("break exit")
    run("continue")
    check_checkpoint()
    run("continue")
    check_parked()
    expect("weft bt director", f"under an interrupt|{frame_of('direct')}")
    check_preempted()
    expect("weft fibers", "No fibers")


def check_core(path):
    run(f"core-file {path}")
    check_checkpoint()
    run("core-file")


def check_host(directory):
    run("run")
    check_checkpoint()
    run(f"weft gcore {directory}/saved")
    run("continue")
    check_parked()
    check_preempted()
    expect("print $_exitcode", "= 0$")
    check_core(f"{directory}/saved")

    limit = resource.getrlimit(resource.RLIMIT_CORE)[1]
    with open("/proc/sys/kernel/core_pattern", encoding="utf-8") as pattern:
        if limit != resource.RLIM_INFINITY or pattern.read().strip() != "core":
            print("skip a core file from the kernel: this system puts it elsewhere")
            return
    resource.setrlimit(resource.RLIMIT_CORE, (limit, limit))
    subprocess.run([gdb.current_progspace().filename, "crash"], cwd=directory, check=False)
    check_core(*glob.glob(f"{directory}/core*"))


def main():
    run("set width unlimited")
    run("set suppress-cli-notifications on")
    expect("weft fibers", "No fibers")
    run("break checkpoint")
    run("break in_interrupt")
    if ON_BOARD:
        check_board()
        return
    with tempfile.TemporaryDirectory() as directory:
        check_host(directory)


try:
    main()
except Exception as error:  # GDB would report it and then exit with 0
    print(f"FAIL {error!r}")
    results.append(False)
print(f"{results.count(True)} passed, {results.count(False)} failed")
with contextlib.suppress(gdb.error):  # QEMU may be gone before it answers
    run("kill")
gdb.execute(f"quit {int(not all(results))}")
