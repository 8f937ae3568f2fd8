"""Runs examples/scatter_gather natively and on a pool, and then with its vGPUs always on the move."""

import argparse
import os
import re
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from statistics import median

import psutil
import pynvml

if not __package__:
    sys.path[0] = str(Path(__file__).parent.parent)

from benchmarks.footprint import mib_without_rings
from benchmarks.moves.program import Failed
from benchmarks.moves.watching import follow
from benchmarks.pool import GPUPOOL, WAYS, running_pool
from benchmarks.tables import heading, row
from gpupool import native
from gpupool.client.credentials import signed_in_pool
from gpupool.errors import PoolError
from gpupool.wire.api import MoveRequest, MoveView, SessionView
from gpupool_agent.nvml import has_gpu

EXAMPLE = Path(__file__).parent.parent / "examples" / "scatter_gather" / "scatter_gather.py"
# From local to remote, between remote nodes, and back.
ROUTE = ("node2", "node3", "node1")
ROLES = ("programs", "wrappers", "relays", "executors", "agents", "server")
PARTS_OF_A_RUN = 10
OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",  # or a rank's relay would share its one core
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
}


class Job:
    """One run of the example, each rank under `prefix`."""

    def __init__(self, prefix: list[str], arguments: argparse.Namespace, messages: int) -> None:
        example = [arguments.python, str(EXAMPLE), f"--messages={messages}", f"--values={arguments.values}"]
        example.append(f"--progress={max(messages // 1000, 1)}")
        command = ["mpirun", "-n", str(arguments.workers + 1), *prefix, *example]
        self.process = subprocess.Popen(
            command, env=OPEN_MPI | os.environ, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True
        )
        self.messages, self.answered = messages, 0
        self.lines: dict[str, str] = {}
        self.has_begun = threading.Event()
        self._reader = threading.Thread(target=self._read)
        self._reader.start()

    def _read(self) -> None:
        for line in self.process.stdout or ():
            title, _, text = line.strip().partition("  ")
            self.lines[title] = text.strip()
            if title == "answered":
                self.answered = int(text.replace(",", ""))
                self.has_begun.set()
        self.has_begun.set()

    def is_busy(self) -> bool:
        return "messages" not in self.lines and self._reader.is_alive()

    def cells(self) -> list[str]:
        self._reader.join()
        if self.process.wait():
            sys.exit(f"gpupool: the example failed with status {self.process.returncode}; see above.")
        times = dict(re.findall(r"(median|99%|max) ([\d.]+)", self.lines["round trip"]))
        rate = self.lines["rate"].split()[0]
        return [f"{self.messages:,}", rate, *(f"{ms} ms" for ms in times.values()), self.lines["bytes"]]


@dataclass
class Sample:
    answered: int
    moves: int
    mib: dict[str, float]
    descriptors: int


def role_of(words: list[str]) -> str | None:
    if words[:1] == [str(native.EXECUTOR)]:
        return "executors"
    if words[1:2] == [str(EXAMPLE)]:
        return "programs"
    if words[: len(GPUPOOL) + 1] == [*GPUPOOL, "run"]:
        return "wrappers"
    modules = {"gpupool.wire.relay": "relays", "gpupool_agent": "agents", "gpupool.control.serve": "server"}
    return next((role for name, role in modules.items() for word in words[:5] if word.startswith(name)), None)


def take_sample(job: Job, moves: int) -> Sample:
    mib, descriptors = dict.fromkeys(ROLES, 0.0), 0
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess, FileNotFoundError, ProcessLookupError):
            if role := role_of(process.cmdline()):
                mib[role] += mib_without_rings(process.pid)
                descriptors += process.num_fds()
    if has_gpu():
        pynvml.nvmlInit()
        mib["GPU"] = pynvml.nvmlDeviceGetMemoryInfo(pynvml.nvmlDeviceGetHandleByIndex(0)).used / 2**20
    return Sample(job.answered, moves, mib, descriptors)


def move(session: str, node: str) -> MoveView:
    view = signed_in_pool().post(f"sessions/{session}/moves", MoveRequest(node), MoveView)
    return follow(view, time.monotonic()).result


def wait_for_sources_to_end(job: Job, workers: int) -> None:
    """Until the executors that were moved from have gone. One that stays shows in the sample."""
    for _ in range(100):
        roles: Counter[str | None] = Counter()
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                roles[role_of(process.cmdline())] += 1
        if (roles["executors"], roles["relays"]) == (workers, 2 * workers) or not job.is_busy():
            return
        time.sleep(0.02)


def outcomes(job: Job, moving: list[Future[MoveView]]) -> list[MoveView]:
    done = []
    for each in moving:
        try:
            done.append(each.result())
        except (Failed, PoolError):
            time.sleep(1)  # for the last lines of a job that has just ended, and taken the move with it
            if job.is_busy():
                raise
    return done


def keep_moving(job: Job) -> tuple[list[MoveView], list[Sample]]:
    """Memory is sampled each time that all are on the same remote node, so that samples compare."""
    job.has_begun.wait()
    sessions = [
        each.id for each in signed_in_pool().get("sessions", list[SessionView]) if each.job and each.job.rank
    ]
    moves: list[MoveView] = []
    samples = []
    with ThreadPoolExecutor(max(len(sessions), 1)) as threads:
        for node in cycle(ROUTE):
            if not job.is_busy():
                break
            moves += outcomes(job, [threads.submit(move, session, node) for session in sessions])
            if node == ROUTE[0]:
                wait_for_sources_to_end(job, len(sessions))
                sample = take_sample(job, len(moves))
                samples += [sample] if job.is_busy() else []
    return moves, samples


def report_moves(moves: list[MoveView], samples: list[Sample]) -> None:
    if not samples:
        sys.exit("gpupool: the run ended before its first moves did. Give it more --messages.")
    pauses = [each.pause_ms or 0 for each in moves]
    print(
        f"\n{len(moves)} moves. Their pauses: median {median(pauses):.1f} ms, longest {max(pauses):.1f} ms."
    )
    titles = [f"{role[0].upper()}{role[1:]}, MiB" for role in samples[0].mib]
    heading("Answered", "Moves", *titles, "Descriptors")
    last = len(samples) - 1
    for index in sorted({last * part // PARTS_OF_A_RUN for part in range(PARTS_OF_A_RUN + 1)}):
        each = samples[index]
        sizes = (f"{mib:,.1f}" for mib in each.mib.values())
        row(f"{each.answered:,}", str(each.moves), *sizes, str(each.descriptors))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scatter_gather", description=__doc__)
    parser.add_argument("--messages", type=int, default=300_000, help="with moves (default: 300000)")
    parser.add_argument(
        "--unmoved", type=int, default=30_000, help="messages each other way (default: 30000)"
    )
    parser.add_argument("--workers", type=int, default=3, help="(default: 3)")
    parser.add_argument("--values", type=int, default=1024, help="in a message (default: 1024)")
    parser.add_argument("--python", default=sys.executable, help="one that has PyCUDA and mpi4py")
    arguments = parser.parse_args()
    if has_gpu():
        pynvml.nvmlInit()
        card = pynvml.nvmlDeviceGetName(pynvml.nvmlDeviceGetHandleByIndex(0))
        print(f"{card}, driver {pynvml.nvmlSystemGetDriverVersion()}, {os.cpu_count()} cores")
    else:
        print("There is no GPU, so this runs on CPU devices. Its rates and pauses mean nothing.")
        os.environ |= {"PYCUDA_DISABLE_CACHE": "1", "NVCC_APPEND_FLAGS": "--ptx -o kernel.cubin"}
    with running_pool("--nodes", "3", *([] if has_gpu() else ["--cpu"])):
        heading("Workers' GPUs", "Messages", "A second", "Median round trip", "99%", "Longest", "Bytes")
        for way, prefix in WAYS.items():
            if arguments.unmoved and (prefix or has_gpu()):
                row(way, *Job(prefix, arguments, arguments.unmoved).cells())
        job = Job(WAYS["local"], arguments, arguments.messages)
        try:
            moves, samples = keep_moving(job)
            row("moving", *job.cells())
        finally:
            job.process.terminate()
        report_moves(moves, samples)


if __name__ == "__main__":
    main()
