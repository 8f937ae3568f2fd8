"""Measures gpupool against native runs on this GPU, and prints the tables of docs/performance.md."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import pynvml

from benchmarks import calls, managed, move, release
from benchmarks.pool import running_pool
from gpupool_agent.nvml import has_gpu
from tools.toolkit import build_program

WORKLOADS = Path(__file__).parent / "workloads"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "--rounds", type=int, default=9, help="of calls.cu and one_page.cu, each way (default: 9)"
    )
    parser.add_argument("--moves", type=int, default=3, help="of hot_set.cu, which needs 16 GiB (default: 3)")
    arguments = parser.parse_args()
    if not has_gpu():
        sys.exit("gpupool: benchmarks need an NVIDIA GPU. The CPU device gives no speed figures.")
    pynvml.nvmlInit()
    card = pynvml.nvmlDeviceGetName(pynvml.nvmlDeviceGetHandleByIndex(0))
    print(f"{card}, driver {pynvml.nvmlSystemGetDriverVersion()}, {os.cpu_count()} cores", flush=True)
    with tempfile.TemporaryDirectory() as folder, running_pool():
        single_calls, one_page, hot_set = (
            build_program(WORKLOADS / f"{name}.cu", Path(folder) / name, "-arch=native")
            for name in ("calls", "one_page", "hot_set")
        )
        for report, program, rounds in (
            (calls.report, single_calls, arguments.rounds),
            (managed.report, one_page, arguments.rounds),
            (move.report, hot_set, arguments.moves),
            (release.report, hot_set, arguments.moves),
        ):
            if rounds > 0:
                print()
                report(program, rounds)


if __name__ == "__main__":
    main()
