"""Runs a program natively and through a pool, and finds all that differs rather than the first thing."""

import fcntl
import json
import math
import subprocess
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, zip_longest

from tests.sessions.runs import Run
from tests.support.folders import shared_folder

TOLERANCE = 1e-3
# Home, away, and from one remote node to another.
ROUTE = ("local", "node3", "node2")


def _same_word(native, pooled):
    if native.startswith("~") and pooled.startswith("~"):
        return math.isclose(float(native[1:]), float(pooled[1:]), rel_tol=TOLERANCE)
    return native == pooled


def _lines_by_name(output):
    named = {}
    for line in output.splitlines():
        # cuBLAS remarks on a bad argument in the process where it runs.
        if line.strip() and not line.startswith(" ** On entry"):
            named.setdefault(line.partition(":")[0], []).append(line)
    return named


def differences(native, pooled):
    """Lines are paired by what precedes their colon. Numbers marked with ~ may differ by 0.1%."""
    native, pooled = _lines_by_name(native), _lines_by_name(pooled)
    found = [f"missing: {', '.join(missing)}"] if (missing := [n for n in native if n not in pooled]) else []
    for name, lines in pooled.items():
        for wanted, line in zip_longest(native.get(name, ()), lines, fillvalue=""):
            if not all(_same_word(*pair) for pair in zip_longest(wanted.split(), line.split(), fillvalue="")):
                found.append(f"natively {wanted!r}, but {line!r}")
                break
    return found


def run_natively(command):
    run = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL, timeout=150)
    return run.returncode, run.stdout, run.stderr


def _run_natively_once(command, record):
    with record.open("a+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        if not record.stat().st_size:
            json.dump(run_natively(command), file)
        file.seek(0)
        return json.load(file)


def _steer(run, way):
    """A move that fails leaves the program where it was, so the rest can still be tried."""
    failures, places = [], cycle(ROUTE)
    while run.reach_checkpoint():
        if way == "moved" and (move := run.try_move(place := next(places))).state != "done":
            failures.append(f"the move to {place} failed: {move.reason}")
        run.go_on()
    return failures


def problems(run, natively):
    """Ends the run."""
    status, stdout, stderr = natively
    found = []
    if (status, stdout.splitlines()[-1:]) != (0, ["ok"]):
        failed = [line for line in stdout.splitlines() if "FAILED" in line]
        found += [f"NATIVELY it ended with {status}:", *failed, stderr[-3000:]]
    if pooled_status := run.finish():
        found.append(f"it ended with {pooled_status}")
    return found + differences(stdout, run.stdout) + run.complaints


def check_against_native(pool, tmp_path_factory, name, command, way):
    """`command` makes a command line for each run. All the tests of `name` share one native run."""
    record = shared_folder(tmp_path_factory) / f"native-{name}.json"
    with ThreadPoolExecutor(1) as beside:
        natively = beside.submit(_run_natively_once, command(), record)
        run = Run(pool, *command(), node="node1" if way == "local" else "node2")
        try:
            found = _steer(run, way) + problems(run, natively.result())
        finally:
            print(f"Its last lines:\n{run.stdout[-400:]}\nIts stderr:\n{run.stderr[-6000:]}")
    assert not found, "\n".join(found)
