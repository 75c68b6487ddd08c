"""Runs inside GDB, on stepping.c. QEMU, like a probe, takes no interrupt during a single step."""

import contextlib
import faulthandler

import gdb

faulthandler.dump_traceback_later(120, exit=True, file=2)
MOST_STEPS = 600


def run(command):
    gdb.execute(command, to_string=True)


def value(name):
    return int(gdb.parse_and_eval(name))


def has_panicked():
    return gdb.selected_frame().name() == "weft_panic_in"


def plays_a_round(command, steps, then_continues=False):
    run("tbreak play_round")
    run("continue")
    goal = value("rounds_done") + 1
    for _ in range(steps):
        if value("rounds_done") == goal or has_panicked():
            break
        run(command)
    if then_continues and not has_panicked():
        run("tbreak play_round")
        run("continue")
    right = value("rounds_done") == goal and value("wrong") == 0 and not has_panicked()
    if not right:
        print(f"FAIL {command}: {value('wrong')} wrong results, in {gdb.selected_frame().name()}")
    return right


results = []
try:
    run("set suppress-cli-notifications on")
    run("break weft_panic_in")
    results.append(plays_a_round("next", MOST_STEPS))
    results.append(plays_a_round("step", MOST_STEPS))
    # Single instructions never let PendSV in, so these wait at the first switch.
    results.append(plays_a_round("stepi", 150, then_continues=True))
except Exception as error:  # GDB would report it and then exit with 0
    print(f"FAIL {error!r}")
    results.append(False)
print(f"{results.count(True)} passed, {results.count(False)} failed")
with contextlib.suppress(gdb.error):  # QEMU may be gone before it answers
    run("kill")
gdb.execute(f"quit {int(not all(results))}")
