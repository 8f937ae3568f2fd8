"""A program with 8 GiB starts remotely and is moved home. It times its steps and checks every word."""

import json
import subprocess
import sys
from pathlib import Path

from benchmarks.pool import GPUPOOL, WAYS, figures

SECONDS = "8"


def _moved_run(program: Path) -> dict[str, float]:
    with subprocess.Popen([*WAYS["remote"], str(program), SECONDS], stdout=subprocess.PIPE, text=True) as run:
        assert run.stdout
        run.stdout.readline()  # its memory is filled
        subprocess.run(
            [*GPUPOOL, "move", program.name, "--to", "local"], stdout=subprocess.DEVNULL, check=True
        )
        result = figures(run.stdout.read())
    if run.returncode:
        sys.exit(f"gpupool: the moved program failed: {result}")
    (move,) = json.loads(subprocess.check_output([*GPUPOOL, "ps", "--all", "--json"]))[-1]["moves"]
    return result | {"pause_ms": move["pause_ms"], "bytes": move["bytes"]}


def report(program: Path, rounds: int) -> None:
    print("| run | moved | pause, as reported | longest step, by its own clock | rate | wrong words |")
    print("|---|---|---|---|---|---|")
    for number in range(1, rounds + 1):
        run = _moved_run(program)
        rate = run["bytes"] / run["pause_ms"] / 1e6
        print(
            f"| {number} | {run['bytes'] / 2**30:.2f} GiB | {run['pause_ms']:.0f} ms "
            f"| {run['longest_ms']:.0f} ms | {rate:.1f} GB/s | {run['wrong_words']:.0f} |",
            flush=True,
        )
