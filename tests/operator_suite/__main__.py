"""Runs PyTorch's own operator samples natively and through a remote node at once, and compares them."""

import argparse
import os
import signal
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from tests.operator_suite.comparison import summarise
from tests.operator_suite.suite import Suite
from tests.support.pool import Pool

ROOT = Path(__file__).parents[2]


def parse_options():
    parser = argparse.ArgumentParser(prog="python -m tests.operator_suite", description=__doc__)
    parser.add_argument("-k", dest="only", default="", metavar="REGEX", help="only the operators that match")
    parser.add_argument("--samples", type=int, default=0, help="at most so many of an operator and dtype")
    parser.add_argument("--seconds", type=float, help="stop then, and compare what has ended")
    parser.add_argument("--patience", type=float, default=45, help="seconds until an operator counts as hung")
    parser.add_argument("--native-workers", type=int, default=4)
    parser.add_argument("--remote-workers", type=int, default=6)
    parser.add_argument(
        "--output", type=Path, default=ROOT / "build/operator-suite", help="for verdicts and logs"
    )
    parser.add_argument(
        "--python", default=os.environ.get("GPUPOOL_TEST_PYTHON", sys.executable), help="one with PyTorch"
    )
    parser.add_argument(
        "--device", choices=("cuda", "cpu"), default="cuda", help="cpu: try the runner itself"
    )
    return parser.parse_args()


def main():
    options = parse_options()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    options.output.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory() as scratch,
        Pool(Path(scratch) / "pool", cpu=options.device == "cpu", grace=30) as pool,
    ):
        suite = Suite(pool, options)
        with suppress(KeyboardInterrupt):
            suite.run()
        report, passed = summarise(suite.verdicts, suite.unfinished)
        print(report, flush=True)
        (options.output / "report.txt").write_text(f"{report}\n")
        (options.output / "pool.log").write_text(pool.logs())
    sys.exit(not passed)


main()
