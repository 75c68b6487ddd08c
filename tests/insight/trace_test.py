"""Checks exports as a viewer would read them.

Usage: trace_test.py PORT demo.json wrapped.json gdb_subject.json
"""

import json
import subprocess
import sys
import traceback
from decimal import Decimal
from xml.etree import ElementTree

PORT, DEMO, WRAPPED, SUBJECT = sys.argv[1:]


def load(path):
    with open(path, encoding="utf-8", errors="strict") as file:
        return json.load(file, parse_float=Decimal)


def select(trace, **fields):
    return [e for e in trace["traceEvents"] if all(e.get(k) == v for k, v in fields.items())]


def track_names(trace):
    return {e["tid"]: e["args"]["name"] for e in select(trace, ph="M", name="thread_name")}


def wakes_of(trace, name):
    names = track_names(trace)
    wakes = [e["args"] for e in select(trace, ph="i", cat="wake") if names[e["tid"]] == name]
    return [(wake["cause"], wake["by"]) for wake in wakes]


def end_of(span):
    return span["ts"] + span["dur"]


def check_apart(spans):
    spans = sorted(spans, key=lambda span: span["ts"])
    assert all(end_of(first) <= second["ts"] for first, second in zip(spans, spans[1:]))


def check_form(path):
    trace = load(path)
    names = track_names(trace)
    assert all(0 < e["tid"] < 2**31 and e["tid"] in names for e in trace["traceEvents"][1:])
    assert all(0 <= span["dur"] < 600_000_000 for span in select(trace, ph="X"))
    check_apart(select(trace, cat="fiber"))  # there is one vCPU
    for track in names:
        check_apart(select(trace, ph="X", tid=track))
    for start in select(trace, ph="s"):
        assert len(select(trace, ph="f", id=start["id"])) == 1
        assert any(s["ts"] <= start["ts"] <= end_of(s) for s in select(trace, ph="X", tid=start["tid"]))


def test_every_export_is_well_formed():
    for path in (DEMO, WRAPPED, SUBJECT):
        check_form(path)


def test_the_demo_tells_its_story():
    trace = load(DEMO)
    assert trace["otherData"]["overwritten"] == 0
    worker = wakes_of(trace, "worker")
    assert worker[0] == ("spawn", "supervisor") and worker[-1] == ("shutdown", "supervisor")
    sender = "thread" if PORT == "linux" else "interrupt"
    assert set(worker[1:-1]) - {("object", sender)} == {("channel receive", sender)}
    assert wakes_of(trace, "supervisor")[-2:] == [("deadline", "kernel"), ("join", "kernel")]
    assert select(trace, cat="timer")
    if PORT != "linux":  # where the counts do not depend on the machine's load
        assert len(worker) == 37 and len(select(trace, cat="timer")) == 4
        assert len(select(trace, cat="interrupt")) > 40


def test_a_full_ring_keeps_the_end():
    trace = load(WRAPPED)
    assert trace["otherData"]["overwritten"] > 0
    assert select(trace, cat="fiber")[-1]["args"]["then"] == "exit"


def test_a_preemption_splits_a_turn():
    endings = [span["args"]["then"] for span in select(load(SUBJECT), cat="fiber", name="director")]
    assert endings[-1] == "exit" and endings.count("preempted") == (0 if PORT == "linux" else 13)


def test_a_name_stays_text():
    assert select(load(SUBJECT), cat="fiber", name='<a&"b\\\n\x1b[2Jé\ufffd')
    command = [sys.executable, "tools/trace_svg.py", SUBJECT]
    picture = ElementTree.fromstring(subprocess.run(command, check=True, capture_output=True).stdout)
    assert '<a&"b\\\\n\\x1b[2Jé\ufffd' in [element.text for element in picture]


def main():
    tests = [test for name, test in globals().items() if name.startswith("test_")]
    failed = 0
    for test in tests:
        try:
            test()
        except Exception:
            traceback.print_exc()
            failed += 1
    print(f"{len(tests) - failed} passed, {failed} failed")
    sys.exit(failed != 0)


main()
