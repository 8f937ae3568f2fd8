"""Measures gpupool against native runs on this GPU, and prints the tables of docs/performance.md."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import pynvml

from benchmarks import calls, copy_costs, managed, models, moves, release, sharing, slow_links, wire
from benchmarks.jobs import JOBS, has_libraries
from benchmarks.moves.workbench import Workbench
from benchmarks.pool import WORKLOADS, running_pool
from gpupool_agent.nvml import has_gpu
from tools.toolkit import build_program

MODEL_PARTS = ("steps", "memory", "start", "growth")
GROUPS = {"move": ("move-pause",), "moves": tuple(moves.PARTS), "models": MODEL_PARTS}
PARTS = (
    "wire",
    "calls",
    "copy-costs",
    "idle",
    "shares",
    "managed",
    "release",
    *moves.PARTS,
    "link",
    *MODEL_PARTS,
)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "--only",
        nargs="+",
        choices=(*PARTS, *GROUPS),
        default=PARTS,
        metavar="PART",
        help=f"of {', '.join(PARTS)}; `move` is move-pause, `moves` all that begin with move-, "
        "and `models` the last four",
    )
    parser.add_argument(
        "--rounds", type=int, default=9, help="of wire, calls, managed and steps, each way (default: 9)"
    )
    parser.add_argument("--moves", type=int, default=2, help="that are timed, of each program (default: 2)")
    parser.add_argument("--kills", type=int, default=3, help="of release, each way (default: 3)")
    parser.add_argument(
        "--large-gib", type=int, default=32, help="of move-memory, which needs twice that (default: 32)"
    )
    parser.add_argument("--copies", type=int, default=40, help="of copy-costs, each kind (default: 40)")
    parser.add_argument("--idle-seconds", type=int, default=20, help="of idle (default: 20)")
    parser.add_argument("--sessions", type=int, default=32, help="of shares (default: 32)")
    parser.add_argument(
        "--plot", type=Path, metavar="FILE", help="where link draws its SVG (default: nowhere)"
    )
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=JOBS, help="of models.py (default: all)")
    parser.add_argument("--starts", type=int, default=1, help="of each job, each way (default: 1)")
    parser.add_argument("--growth-steps", type=int, default=1000, help="of each job (default: 1000)")
    arguments = parser.parse_args()
    arguments.only = {part for name in arguments.only for part in GROUPS.get(name, [name])}
    return arguments


def report_programs(arguments: argparse.Namespace, folder: Path) -> None:
    for part, report, name, amount in (
        ("calls", calls.report, "calls", arguments.rounds),
        ("copy-costs", copy_costs.report, "copier", arguments.copies),
        ("idle", sharing.report_idle, "chatter", arguments.idle_seconds),
        ("shares", sharing.report_shares, "chatter", arguments.sessions),
        ("managed", managed.report, "one_page", arguments.rounds),
        ("release", release.report, "hot_set", arguments.kills),
    ):
        if part in arguments.only and amount > 0:
            if not (program := folder / name).exists():
                build_program(WORKLOADS / f"{name}.cu", program, "-arch=native")
            print()
            report(program, amount)


def report_moves(arguments: argparse.Namespace, folder: Path) -> bool:
    parts = [part for part in moves.PARTS if part in arguments.only and arguments.moves > 0]
    return moves.report(parts, Workbench(folder, arguments.moves, arguments.large_gib << 10))


def report_models(arguments: argparse.Namespace) -> bool:
    parts = [part for part in MODEL_PARTS if part in arguments.only]
    if (parts or "link" in arguments.only) and not has_libraries():
        sys.exit(
            "gpupool: the models need torchvision and transformers. Name their Python in GPUPOOL_TEST_PYTHON."
        )
    outcomes = [
        models.report(parts, arguments.jobs, arguments.rounds, arguments.starts, arguments.growth_steps),
        "link" not in arguments.only or slow_links.report(arguments.jobs, arguments.plot),
    ]
    return all(outcomes)


def main() -> None:
    arguments = parse_arguments()
    if not has_gpu():
        sys.exit("gpupool: benchmarks need an NVIDIA GPU. The CPU device gives no speed figures.")
    pynvml.nvmlInit()
    card = pynvml.nvmlDeviceGetName(pynvml.nvmlDeviceGetHandleByIndex(0))
    print(f"{card}, driver {pynvml.nvmlSystemGetDriverVersion()}, {os.cpu_count()} cores", flush=True)
    with tempfile.TemporaryDirectory() as folder, running_pool():
        if "wire" in arguments.only and arguments.rounds > 0:
            wire.report(arguments.rounds)
        report_programs(arguments, Path(folder))
        outcomes = [report_moves(arguments, Path(folder)), report_models(arguments)]
    sys.exit(not all(outcomes))


if __name__ == "__main__":
    main()
