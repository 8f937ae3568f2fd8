"""Shared by the test programs in Python. Each checks its own results, and prints what CUDA told it."""

import sys
from concurrent.futures import ThreadPoolExecutor

CPU_DEVICE = "gpupool CPU device"


def checkpoint():
    """Where a test may move the program. It goes on at a line of input, or at its end."""
    print("checkpoint", flush=True)
    sys.stdin.readline()


def in_threads(work, count=3):
    with ThreadPoolExecutor(count) as threads:
        return list(threads.map(work, range(count)))


def same(found, wanted):
    assert (found == wanted).all(), f"{found} is not {wanted}"
