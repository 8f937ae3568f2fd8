"""Where the processors' time goes in a remote copy."""

import subprocess
from collections import Counter
from itertools import product
from pathlib import Path

import psutil

from benchmarks.footprint import servants
from benchmarks.pool import WAYS
from benchmarks.tables import heading, row

COPY_MIB = 256
STAGES = ("program", "sealing", "sending", "receiving", "opening", "executor", "call lanes")


def _thread_seconds(pid: int) -> Counter[str]:
    """By what a thread does, if it is a relay's."""
    seconds: Counter[str] = Counter()
    for thread in psutil.Process(pid).threads():
        is_libzmqs = Path(f"/proc/{pid}/task/{thread.id}/comm").read_text().startswith("ZMQbg")
        job = "calls" if thread.id == pid else "tcp" if is_libzmqs else "seals"
        seconds[job] += thread.user_time + thread.system_time
    return seconds


def _stage_seconds(program: int, sender: int, receiver: int, executor: int) -> list[float]:
    """In the order of STAGES."""
    near, far = (sum(_thread_seconds(pid).values()) for pid in (program, executor))
    sent, taken = _thread_seconds(sender), _thread_seconds(receiver)
    return [
        near,
        sent["seals"],
        sent["tcp"],
        taken["tcp"],
        taken["seals"],
        far,
        sent["calls"] + taken["calls"],
    ]


def report(program: Path, copies: int) -> None:
    heading("µs for each MiB, remote", "by the clock", *STAGES, "all of these", "busy cores")
    command = [*WAYS["remote"], str(program), str(COPY_MIB), str(copies)]
    with subprocess.Popen(command, 0, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        assert run.stdin and run.stdout
        pid = int(run.stdout.readline())
        (executor,), (near, far) = servants(psutil.Process(pid)).values()
        for kind, direction in product(("pinned", "pageable"), ("up", "down")):
            relays = (near, far) if direction == "up" else (far, near)
            before = _stage_seconds(pid, *relays, executor)
            run.stdin.write(f"{direction} {kind}\n".encode())
            elapsed = float(run.stdout.readline())
            spent = [
                now - then for now, then in zip(_stage_seconds(pid, *relays, executor), before, strict=True)
            ]
            cells = (
                f"{seconds * 1e6 / (COPY_MIB * copies):.0f}" for seconds in (elapsed, *spent, sum(spent))
            )
            row(f"{direction}, {kind}", *cells, f"{sum(spent) / elapsed:.1f}")
