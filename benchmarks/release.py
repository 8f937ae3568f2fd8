"""How soon a killed program's 8 GiB and its lease are free again."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pynvml

from benchmarks.pool import WAYS
from gpupool.client.credentials import signed_in_pool
from gpupool.wire.api import GpuView

HELD_BYTES = 8 << 30


def _seconds_until_free(program: Path, way: str) -> tuple[float, float]:
    pool, card = signed_in_pool(), pynvml.nvmlDeviceGetHandleByIndex(0)
    command = [*WAYS[way], "sh", "-c", 'echo $$; exec "$0" 600', str(program)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as run:
        assert run.stdout
        pid = int(run.stdout.readline())
        run.stdout.readline()  # its memory is filled
        used = pynvml.nvmlDeviceGetMemoryInfo(card).used
        killed_at = time.monotonic()
        os.kill(pid, signal.SIGKILL)
        memory = lease = 0.0
        while not (memory and lease):
            if not memory and pynvml.nvmlDeviceGetMemoryInfo(card).used <= used - HELD_BYTES:
                memory = time.monotonic() - killed_at
            if not lease and all(gpu.state == "free" for gpu in pool.get("gpus", list[GpuView])):
                lease = time.monotonic() - killed_at
    return memory, lease


def report(program: Path, rounds: int) -> None:
    print("| after SIGKILL, slowest run | memory free | lease free |\n|---|---|---|")
    for way in ("local", "remote"):
        memory, lease = zip(*(_seconds_until_free(program, way) for _ in range(rounds)), strict=True)
        print(f"| {way} | {max(memory):.2f} s | {max(lease):.2f} s |", flush=True)
