"""Single calls and copies: native, local and remote in turn, so that drift affects all three alike."""

import subprocess
from pathlib import Path
from statistics import median

from benchmarks.pool import WAYS, figures

TITLES = {
    "launch_us": "queued launch",
    "launch_sync_us": "launch and synchronise",
    "read_word_us": "read one word",
    "h2d_pinned_GBps": "256 MiB to the device, pinned",
    "d2h_pinned_GBps": "256 MiB from the device, pinned",
    "h2d_pageable_GBps": "256 MiB to the device, pageable",
    "d2h_pageable_GBps": "256 MiB from the device, pageable",
}


def cell(values: list[float], native: list[float] | None, unit: str) -> str:
    if native is None:
        return f"{median(values):.3g} {unit} ({min(values):.3g} to {max(values):.3g})"
    ratios = [value / base for value, base in zip(values, native, strict=True)]
    return f"{median(values):.3g} {unit}, **{median(ratios):.2f}x** ({min(ratios):.2f} to {max(ratios):.2f})"


def report(program: Path, rounds: int) -> None:
    runs: dict[str, list[dict[str, float]]] = {way: [] for way in WAYS}
    for _ in range(rounds):
        for way, prefix in WAYS.items():
            runs[way].append(figures(subprocess.check_output([*prefix, str(program)], text=True)))
    print(f"| | {' | '.join(WAYS)} |\n|---|---|---|---|")
    for name, title in TITLES.items():
        values = {way: [run[name] for run in runs[way]] for way in WAYS}
        unit = "µs" if name.endswith("_us") else "GB/s"
        cells = [cell(values[way], None if way == "native" else values["native"], unit) for way in WAYS]
        print(f"| {title} | {' | '.join(cells)} |", flush=True)
