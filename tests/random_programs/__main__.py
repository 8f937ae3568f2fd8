"""Runs random programs on CPU devices, moves and disturbs them, and compares each with an undisturbed run."""

import argparse
import math
import os
import random
import sys
import tempfile
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from tests.random_programs.cluster import running_cluster
from tests.random_programs.disturber import DISTURBANCES
from tests.random_programs.trial import Mismatch, build, run_trial

COMMAND = "python -m tests.random_programs"


def parse_options():
    parser = argparse.ArgumentParser(prog=COMMAND, description=__doc__)
    parser.add_argument("--moves", type=int, default=1000, help="to be done in all (default: 1000)")
    parser.add_argument("--moves-each", type=int, default=10, help="of each program (default: 10)")
    parser.add_argument("--jobs", type=int, default=1, help="pools side by side; each keeps two cores busy")
    parser.add_argument("--seed", type=int, default=random.randrange(10**9), help="of the first program")
    parser.add_argument("--disturbances", nargs="+", choices=DISTURBANCES, default=DISTURBANCES)
    options = parser.parse_args()
    if min(options.moves, options.moves_each, options.jobs) < 1 or options.seed < 0:
        parser.error("counts must be at least 1, and the seed at least 0")
    return options


def report_failure(options, seed, error):
    again = f"{COMMAND} --seed {seed} --moves {options.moves_each} --moves-each {options.moves_each}"
    print("".join(traceback.format_exception(error)), end="")
    print(f"seed {seed} FAILED. Again: {again} --disturbances {' '.join(options.disturbances)}", flush=True)


def run_share(options, program, seeds):
    """A failure may leave a pool in any state, so the next seed gets a new one."""
    totals = Counter()
    while seeds:
        seed = seeds.pop(0)
        try:
            with tempfile.TemporaryDirectory() as folder, running_cluster(Path(folder)) as cluster:
                while True:
                    done = run_trial(cluster, program, seed, options.moves_each, options.disturbances)
                    print(f"seed {seed}: {done['moves done']} moves, {done['steps']} steps", flush=True)
                    totals += done
                    if not seeds:
                        break
                    seed = seeds.pop(0)
        except Exception as error:
            totals["mismatches" if isinstance(error, Mismatch) else "other failures"] += 1
            report_failure(options, seed, error)
    return totals


def main():
    options = parse_options()
    seeds = list(range(options.seed, options.seed + math.ceil(options.moves / options.moves_each)))
    print(f"Seeds {seeds[0]} to {seeds[-1]}, with: {', '.join(options.disturbances)}", flush=True)
    totals = Counter(dict.fromkeys(("programs", "moves done", "parks", "mismatches", "other failures"), 0))
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(options.jobs) as pools:
        os.environ["GPUPOOL_CPU_CACHE"] = folder
        shares = [seeds[job :: options.jobs] for job in range(options.jobs)]
        for share in pools.map(partial(run_share, options, build(Path(folder))), shares):
            totals.update(share)
    for name, count in sorted(totals.items()):
        print(f"{count:>10,}  {name}")
    sys.exit(bool(totals["mismatches"] or totals["other failures"] or totals["moves done"] < options.moves))


if __name__ == "__main__":
    main()
