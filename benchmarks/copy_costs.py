"""Where the processors' time goes in a remote copy."""

import subprocess
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path

import psutil

from benchmarks.footprint import servants
from benchmarks.pool import WAYS
from benchmarks.tables import heading, row

COPY_MIB = 256
STAGES = ("program", "sealing", "sending", "receiving", "opening", "executor", "call lanes")
WAITING = "waiting for a core"
# The stages of a process's first thread, of libzmq's threads, and of the rest.
SENDER, RECEIVER = ("call lanes", "sending", "sealing"), ("call lanes", "receiving", "opening")


def _nanoseconds(stages: Mapping[int, Sequence[str]]) -> Counter[str]:
    spent: Counter[str] = Counter()
    for pid, (first, of_libzmq, other) in stages.items():
        for thread in Path(f"/proc/{pid}/task").iterdir():
            is_libzmqs = (thread / "comm").read_text().startswith("ZMQbg")
            running, waiting, _ = map(int, (thread / "schedstat").read_text().split())
            spent[first if thread.name == str(pid) else of_libzmq if is_libzmqs else other] += running
            spent[WAITING] += waiting
    return spent


def report(program: Path, copies: int) -> None:
    heading("µs for each MiB, remote", "by the clock", *STAGES, "all of these", WAITING, "busy cores")
    command = [*WAYS["remote"], str(program), str(COPY_MIB), str(copies)]
    with subprocess.Popen(command, 0, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        assert run.stdin and run.stdout
        pid = int(run.stdout.readline())
        (executor,), (near, far) = servants(psutil.Process(pid)).values()
        for kind, direction in product(("pinned", "pageable"), ("up", "down")):
            sender, receiver = (near, far) if direction == "up" else (far, near)
            stages = {pid: ("program",) * 3, sender: SENDER, receiver: RECEIVER, executor: ("executor",) * 3}
            before = _nanoseconds(stages)
            run.stdin.write(f"{direction} {kind}\n".encode())
            elapsed = float(run.stdout.readline()) * 1e9
            spent = _nanoseconds(stages) - before
            busy = [spent[stage] for stage in STAGES]
            times = (elapsed, *busy, sum(busy), spent[WAITING])
            cells = (f"{time / 1000 / (COPY_MIB * copies):.0f}" for time in times)
            row(f"{direction}, {kind}", *cells, f"{sum(busy) / elapsed:.1f}")
