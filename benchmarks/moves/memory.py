"""The host memory that a move takes, over all of the pool's and the session's processes."""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.moves.hot_set import check_words
from benchmarks.moves.stepper import Stepper
from benchmarks.moves.watching import REPORTED, move
from benchmarks.moves.workbench import Part, Workbench
from benchmarks.tables import heading, row

SAMPLE_SECONDS = 0.05
# For the ring's pages to come into use, and the processes of the run before to end.
LEAD_SECONDS = 1.5


def _summed_pss_mib() -> float:
    kib = 0
    for process in psutil.Process().children(recursive=True):
        with suppress(FileNotFoundError, ProcessLookupError):
            rollup = Path(f"/proc/{process.pid}/smaps_rollup").read_text()
            kib += sum(map(int, re.findall(r"^Pss:\s+(\d+)", rollup, re.MULTILINE)))
    return kib / 2**10


def _sample() -> tuple[float, float]:
    """The machine's own figure also has what no process maps, such as the kernel's buffers."""
    machine = psutil.virtual_memory()
    return _summed_pss_mib(), (machine.total - machine.available) / 2**20


def _measure(stepper: Stepper) -> list[str]:
    stepper.wait_until_ready()
    stepper.go()
    time.sleep(LEAD_SECONDS)
    samples = [_sample()]
    with ThreadPoolExecutor(1) as thread:
        moving = thread.submit(move, stepper)
        while not moving.done():
            time.sleep(SAMPLE_SECONDS)
            samples.append(_sample())
    watched = moving.result()
    stepper.stop()
    check_words(stepper)
    pss, machine = zip(*samples, strict=True)
    added = f"**{max(pss) - pss[0]:,.0f} MiB**", f"{max(machine) - machine[0]:,.0f} MiB"
    return [f"{pss[0]:,.0f} MiB", *added, *watched.cells()]


def host_memory(bench: Workbench) -> Part:
    program = bench.program("timed_steps")
    yield
    heading("Held", "Summed PSS before", "Added at the peak", "Added to the whole machine's use", *REPORTED)
    for mib in (bench.held_mib, bench.large_mib):
        with Stepper("remote", program, mib) as stepper:
            row(f"{mib / 1024:g} GiB", *_measure(stepper))
