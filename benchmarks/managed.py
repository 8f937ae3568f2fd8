"""What a round costs in which host and kernel both change one page of 1 GiB of managed memory."""

import subprocess
from pathlib import Path

from benchmarks.calls import cell
from benchmarks.pool import WAYS, figures

COMMANDS = {**WAYS, "remote, writes not tracked": [*WAYS["remote"], "env", "GPUPOOL_TRACK_WRITES=0"]}


def report(program: Path, rounds: int) -> None:
    times: dict[str, list[float]] = {way: [] for way in COMMANDS}
    for _ in range(rounds):
        for way, prefix in COMMANDS.items():
            times[way].append(
                figures(subprocess.check_output([*prefix, str(program)], text=True))["round_ms"]
            )
    print("| one page of 1 GiB of managed memory | a round |\n|---|---|")
    for way, values in times.items():
        print(f"| {way} | {cell(values, None if way == 'native' else times['native'], 'ms')} |", flush=True)
