"""Times the panel in Chromium against a real server with 1,000 nodes, 8,000 GPUs and 2,000 sessions."""

import argparse
import os

from benchmarks.panel.crowd import crowded_pool
from benchmarks.panel.measures import changes, dragging, loading, memory
from benchmarks.panel.measures.bench import Bench
from tools.chromium import chromium

PARTS = {
    "loading": loading.report,
    "dragging": dragging.report,
    "changes": changes.report,
    "memory": memory.report,
}

parser = argparse.ArgumentParser(prog="python -m benchmarks.panel", description=__doc__)
parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
parser.add_argument("--minutes", type=int, default=60, help="for which memory is watched (60)")
options = parser.parse_args()
with crowded_pool() as crowd, chromium() as browser:
    print(f"Chromium {browser.version}, {os.cpu_count()} cores")
    for part in options.only:
        PARTS[part](Bench(crowd, browser, options.minutes))
