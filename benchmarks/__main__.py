"""Measures gpupool against native runs on this GPU, and prints the tables of docs/performance.md."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import pynvml

from benchmarks import calls, managed, models, move, release
from benchmarks.jobs import JOBS, has_libraries
from benchmarks.pool import running_pool
from gpupool_agent.nvml import has_gpu
from tools.toolkit import build_program

WORKLOADS = Path(__file__).parent / "workloads"
MODEL_PARTS = ("steps", "memory", "start", "growth")
PARTS = ("calls", "managed", "move", "release", *MODEL_PARTS)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "--only",
        nargs="+",
        choices=(*PARTS, "models"),
        default=PARTS,
        metavar="PART",
        help=f"of {', '.join(PARTS)}; `models` is the last four, which need PyTorch",
    )
    parser.add_argument(
        "--rounds", type=int, default=9, help="of calls, managed and steps, each way (default: 9)"
    )
    parser.add_argument("--moves", type=int, default=3, help="of hot_set.cu, which needs 16 GiB (default: 3)")
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=JOBS, help="of models.py (default: all)")
    parser.add_argument("--starts", type=int, default=1, help="of each job, each way (default: 1)")
    parser.add_argument("--growth-steps", type=int, default=1000, help="of each job (default: 1000)")
    return parser.parse_args()


def report_programs(arguments: argparse.Namespace, folder: Path) -> None:
    for part, report, name, rounds in (
        ("calls", calls.report, "calls", arguments.rounds),
        ("managed", managed.report, "one_page", arguments.rounds),
        ("move", move.report, "hot_set", arguments.moves),
        ("release", release.report, "hot_set", arguments.moves),
    ):
        if part in arguments.only and rounds > 0:
            if not (program := folder / name).exists():
                build_program(WORKLOADS / f"{name}.cu", program, "-arch=native")
            print()
            report(program, rounds)


def report_models(arguments: argparse.Namespace) -> None:
    parts = [part for part in MODEL_PARTS if {part, "models"} & set(arguments.only)]
    if parts and not has_libraries():
        sys.exit(
            "gpupool: the models need torchvision and transformers. Name their Python in GPUPOOL_TEST_PYTHON."
        )
    if not models.report(parts, arguments.jobs, arguments.rounds, arguments.starts, arguments.growth_steps):
        sys.exit(1)


def main() -> None:
    arguments = parse_arguments()
    if not has_gpu():
        sys.exit("gpupool: benchmarks need an NVIDIA GPU. The CPU device gives no speed figures.")
    pynvml.nvmlInit()
    card = pynvml.nvmlDeviceGetName(pynvml.nvmlDeviceGetHandleByIndex(0))
    print(f"{card}, driver {pynvml.nvmlSystemGetDriverVersion()}, {os.cpu_count()} cores", flush=True)
    with tempfile.TemporaryDirectory() as folder, running_pool():
        report_programs(arguments, Path(folder))
        report_models(arguments)


if __name__ == "__main__":
    main()
