"""A pytest plugin for one run of PyCUDA's suite: records each outcome at once, and saves time."""

import fcntl
import hashlib
import json
import os
from itertools import chain, zip_longest
from pathlib import Path

import pytest

SLOW = ("curand_wrappers", "big_array", "test_scan", "test_minmax", "test_dot", "test_sum")


def pytest_addoption(parser):
    parser.addoption("--outcomes", type=Path, help="the file to append outcomes to")
    parser.addoption("--kernels", type=Path, help="the folder of compiled kernels")
    parser.addoption("--backwards", action="store_true", help="start at the end of the suite")


def pytest_configure(config):
    if hasattr(config, "workerinput"):
        share_kernels(config.getoption("kernels"))
    else:
        config.pluginmanager.register(Recorder(config.getoption("outcomes")))


def share_kernels(folder):
    """PyCUDA's own cache runs the preprocessor for each hit, and lets a process read half a file."""
    from pycuda import compiler

    compile_plain = compiler.compile_plain

    def compile_once(source, options, keep, nvcc, cache_dir, target="cubin"):
        key = repr((str(source), options, target, compiler.get_nvcc_version(nvcc)))
        with (folder / hashlib.sha256(key.encode()).hexdigest()).open("a+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            if not os.fstat(file.fileno()).st_size:
                file.write(compile_plain(source, options, False, nvcc, False, target))
            file.seek(0)
            return file.read()

    compiler.compile_plain = compile_once


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    slow = [item for item in items if any(word in item.name for word in SLOW)]
    rest = [item for item in items if item not in slow]
    # Two runs that start at opposite ends compile each other's kernels.
    if config.getoption("backwards"):
        rest.reverse()
    # Each worker is first dealt two tests in a row.
    items[:] = filter(None, chain.from_iterable(zip_longest(slow, rest)))


class Recorder:
    def __init__(self, path):
        self._path = path

    def _write(self, test, outcome, error="", seconds=0.0):
        with self._path.open("a") as file:
            print(
                json.dumps({"test": test, "outcome": outcome, "error": error, "seconds": seconds}), file=file
            )

    def pytest_xdist_node_collection_finished(self, ids):
        if not self._path.exists():
            for test in ids:
                self._write(test, "unfinished")

    def pytest_runtest_logreport(self, report):
        if report.failed:
            error = f"{report.longreprtext}\n{report.capstderr}".strip()
            self._write(report.nodeid, "failed", error, report.duration)
        elif report.skipped or report.when == "call":
            self._write(report.nodeid, report.outcome, seconds=report.duration)
