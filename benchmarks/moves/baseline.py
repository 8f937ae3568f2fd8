"""NVIDIA's own checkpoint and restore of a native hot_set.cu, on the same card and with no network."""

import ctypes
import time

from benchmarks.moves.hot_set import LEAD_SECONDS, longest_step_ms
from benchmarks.moves.program import Failed, Program
from benchmarks.moves.timing import OWN_CLOCK, own_clock_cells
from benchmarks.moves.workbench import Part, Workbench
from benchmarks.tables import heading, row

# It ends only after a step, so the one that is held up counts however long it takes.
SECONDS = 2
STAGES = ("Lock", "Checkpoint", "Restore", "Unlock")
LOCK_TIMEOUT_MS = 10_000
# Each stage's struct has 64 bytes, which may all be zero. Lock's begins with a 32-bit timeout.
Arguments = ctypes.c_uint64 * 8


def _call(driver: ctypes.CDLL, function: str, *arguments: object) -> None:
    if status := driver[function](*arguments):
        name = ctypes.c_char_p()
        driver.cuGetErrorName(status, ctypes.byref(name))
        raise Failed(f"{function} gave {(name.value or b'error').decode()} ({status})")


def _time_stage(driver: ctypes.CDLL, stage: str, pid: int) -> str:
    arguments, began = Arguments(LOCK_TIMEOUT_MS if stage == "Lock" else 0), time.monotonic()
    _call(driver, f"cuCheckpointProcess{stage}", pid, arguments)
    return f"{(time.monotonic() - began) * 1e3:,.0f} ms"


def nvidia_checkpoint(bench: Workbench) -> Part:
    program = bench.program("hot_set")
    yield
    driver = ctypes.CDLL("libcuda.so.1")
    _call(driver, "cuInit", 0)  # a restore needs this, or persistence mode
    with Program("native", program, SECONDS) as unmoved:
        unmoved.read_line()
        unmoved_ms = longest_step_ms(unmoved)
    with Program("native", program, SECONDS) as hot_set:
        hot_set.read_line()
        time.sleep(LEAD_SECONDS)
        stages = [_time_stage(driver, stage, hot_set.process.pid) for stage in STAGES]
        longest_ms = longest_step_ms(hot_set)
    heading("`hot_set.cu`, native", *OWN_CLOCK, *STAGES)
    row("`cuCheckpointProcess*`", *own_clock_cells(longest_ms, unmoved_ms), *stages)
