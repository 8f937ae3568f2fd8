"""Runs PyCUDA's own tests on a GPU, natively and through a remote node at once, and compares them."""

import argparse
import os
import signal
import subprocess
import sys
import tarfile
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from tests.pycuda_suite.comparison import compare, read_outcomes
from tests.support.pool import GPUPOOL, Pool
from tools.toolkit import toolkit_root

ROOT = Path(__file__).parents[2]
# Between them these download 600 GiB, which takes minutes even natively.
LONG = "curand_wrappers_8gb or curand_wrappers_16gb"


def parse_options():
    parser = argparse.ArgumentParser(prog="python -m tests.pycuda_suite", description=__doc__)
    parser.add_argument("-k", dest="only", help="run only the tests that match, as in pytest")
    parser.add_argument("--quick", action="store_true", help=f"leave out {LONG}")
    parser.add_argument("--seconds", type=float, help="stop then, and compare what has ended")
    parser.add_argument("--workers", type=int, default=10, help="processes in each run")
    parser.add_argument(
        "--output", type=Path, default=ROOT / "build/pycuda-suite", help="for outcomes and logs"
    )
    parser.add_argument("--kernels", type=Path, default=ROOT / "build/pycuda-kernels", help="nvcc's results")
    parser.add_argument("--cpu", action="store_true", help="try the runner itself, with no GPU")
    return parser.parse_args()


def unpack_suite(folder):
    packages = sorted((ROOT / "build/wheels").glob("pycuda-*.tar.gz"))
    if not packages:
        sys.exit("gpupool: PyCUDA's source package is not in build/wheels. Run `tests/on-gpu fetch`.")
    with tarfile.open(packages[-1]) as package:
        tests = [member for member in package if Path(member.name).match("pycuda-*/test/test_*.py")]
        for member in tests:
            (folder / Path(member.name).name).write_bytes(package.extractfile(member).read())


def pytest_command(options, name):
    outcomes = options.output.absolute() / f"pycuda-{name}.jsonl"
    outcomes.unlink(missing_ok=True)
    conditions = [f"({options.only})"] * bool(options.only) + [f"not ({LONG})"] * options.quick
    return [
        *(sys.executable, "-m", "pytest", "-q", "--tb=short", "-k", " and ".join(conditions)),
        *("-p", "xdist", "-n", options.workers, "--maxschedchunk=1", "-p", "no:cacheprovider"),
        *("-p", "tests.pycuda_suite.recorder", f"--outcomes={outcomes}"),
        f"--kernels={options.kernels.absolute()}",
    ]


def run_both(options, pool, suite):
    toolkit = toolkit_root()
    environment = {
        "PATH": f"{toolkit / 'bin'}:{pool.env['PATH']}",
        "PYTHONPATH": str(ROOT),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "OPENBLAS_NUM_THREADS": "1",
    }
    commands = {
        "native": pytest_command(options, "native"),
        "pooled": [
            *GPUPOOL,
            "run",
            "--node",
            "node2",
            "--",
            *pytest_command(options, "pooled"),
            "--backwards",
        ],
    }
    runs = []
    for name, command in commands.items():
        with (options.output / f"pycuda-{name}.log").open("w") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            runs.append(pool.spawn(command, cwd=suite, env=environment, process_group=0, **streams))
    deadline = options.seconds and time.monotonic() + options.seconds
    try:
        for run in runs:
            with suppress(subprocess.TimeoutExpired):
                run.wait(deadline and deadline - time.monotonic())
    finally:
        for run in runs:
            if run.poll() is None:
                os.killpg(run.pid, signal.SIGKILL)


def main():
    options = parse_options()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for folder in (options.output, options.kernels):
        folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        unpack_suite(suite := Path(tempfile.mkdtemp(dir=scratch)))
        with Pool(Path(scratch) / "pool", cpu=options.cpu, grace=30) as pool:
            with suppress(KeyboardInterrupt):
                run_both(options, pool, suite)
            native, pooled = (
                read_outcomes(options.output / f"pycuda-{n}.jsonl") for n in ("native", "pooled")
            )
            report, agreed = compare(native, pooled)
            print(report + (f"\nLeft out: {LONG}." if options.quick else ""), flush=True)
            with (options.output / "pycuda-pooled.log").open("a") as log:
                log.write(pool.logs())
    sys.exit(not agreed)


main()
