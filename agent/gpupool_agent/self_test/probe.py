"""Tests the first visible GPU with PyCUDA. Prints STARTED once the card is at work, then a `SelfTest`."""

import os
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from gpupool.wire.nodes import SELF_TEST_SECONDS, SelfTest

STARTED = "started"

# Each half is larger than a GPU's cache, so that the pattern reaches the memory itself.
HALF_BYTES = 128 << 20
PIECE_BYTES = 16 << 20
BLOCKS, BLOCK, ROUNDS = 2048, 256, 16
MULTIPLIER = 2654435761

# The driver's words for what is no fault of the card's: it is taken, or its driver is too old for the PTX.
_NO_FAULT = ("out of memory", "busy or unavailable", "already in use", "PTX")


class WrongAnswer(Exception):
    pass


class Probe:
    def __init__(self, cuda: Any, numpy: Any) -> None:
        self._cuda, self._numpy = cuda, numpy
        self._context = cuda.Device(0).make_context()
        self._module = cuda.module_from_buffer(Path(__file__).with_name("known_answer.ptx").read_bytes())
        self._memory = cuda.mem_alloc(2 * HALF_BYTES)
        self._lower, self._upper = int(self._memory), int(self._memory) + HALF_BYTES
        self._pinned = cuda.pagelocked_empty(PIECE_BYTES // 4, numpy.uint32)

    def check_memory(self) -> None:
        """Each word is made from its address, and each bit is tried as 0 and as 1."""
        numpy = self._numpy
        words = numpy.arange(PIECE_BYTES // 4, dtype=numpy.uint32)
        offsets = range(0, HALF_BYTES, PIECE_BYTES)
        for flip in (0, 0xFFFFFFFF):

            def pattern(offset: int, flip: int = flip) -> Any:
                return (words + numpy.uint32(offset // 4)) * numpy.uint32(MULTIPLIER) ^ numpy.uint32(flip)

            for offset in offsets:
                self._pinned[:] = pattern(offset)
                self._cuda.memcpy_htod(self._lower + offset, self._pinned)
            self._cuda.memcpy_dtod(self._upper, self._lower, HALF_BYTES)
            for offset in offsets:
                self._cuda.memcpy_dtoh(self._pinned, self._upper + offset)
                _compare("the memory pattern", self._pinned, pattern(offset))

    def check_kernel(self) -> None:
        numpy = self._numpy
        values = numpy.arange(BLOCKS * BLOCK, dtype=numpy.uint32)
        for number in range(ROUNDS):
            values = (values ^ (values >> 15)) * numpy.uint32(MULTIPLIER) + numpy.uint32(number)
            values += (values & 1023) * (values >> 22) + 1
        kernel = self._module.get_function("known_answer")
        kernel(self._memory, numpy.uint32(ROUNDS), grid=(BLOCKS, 1), block=(BLOCK, 1, 1))
        answers = numpy.empty_like(values)
        self._cuda.memcpy_dtoh(answers, self._lower)
        _compare("the kernel's answer", answers, values.reshape(BLOCKS, BLOCK)[:, ::-1].ravel())

    def measure_copies(self) -> SelfTest:
        cuda = self._cuda
        return SelfTest(
            "passed",
            upload_speed=self._speed(PIECE_BYTES, lambda: cuda.memcpy_htod(self._lower, self._pinned)),
            download_speed=self._speed(PIECE_BYTES, lambda: cuda.memcpy_dtoh(self._pinned, self._lower)),
            copy_speed=self._speed(
                HALF_BYTES, lambda: cuda.memcpy_dtod(self._upper, self._lower, HALF_BYTES)
            ),
        )

    def _speed(self, size: int, copy: Callable[[], None]) -> int:
        def seconds() -> float:
            start = time.perf_counter()
            copy()
            self._context.synchronize()
            return time.perf_counter() - start

        return round(size / min(seconds() for _ in range(5)))


def _compare(what: str, found: Any, wanted: Any) -> None:
    (wrong,) = (found != wanted).nonzero()
    if len(wrong):
        raise WrongAnswer(f"{what} was wrong: {found[wrong[0]]:#010x} in place of {wanted[wrong[0]]:#010x}")


def _test() -> SelfTest:
    try:
        import numpy
        from pycuda import driver as cuda

        cuda.init()
    except Exception as error:
        return SelfTest(obstacle=f"PyCUDA does not start: {error}")
    try:
        probe = Probe(cuda, numpy)
        print(STARTED, flush=True)
        probe.check_memory()
        probe.check_kernel()
        return probe.measure_copies()
    except WrongAnswer as error:
        return SelfTest("failed", str(error))
    except cuda.Error as error:
        if any(words in str(error) for words in _NO_FAULT):
            return SelfTest(obstacle=str(error))
        return SelfTest("failed", str(error))


def main() -> None:
    # The agent keeps the time limit, unless it dies first.
    signal.alarm(2 * SELF_TEST_SECONDS)
    try:
        print(msgspec.json.encode(_test()).decode(), flush=True)
    except Exception as error:
        print(repr(error), file=sys.stderr, flush=True)
    # PyCUDA's own clean-up aborts if the context has failed.
    os._exit(0)


if __name__ == "__main__":
    main()
