"""Stops a move at a named point, so that a fault falls just there."""

import threading
from contextlib import contextmanager

from tests.support.pool import wait_until

MIDDLE_BYTES = 1 << 20
BULK_CHUNK_BYTES = 1 << 14


class Holds:
    """For a `gpupool run` that has `env`."""

    def __init__(self, folder):
        self._folder = folder
        self.env = {"GPUPOOL_TEST_HOLDS": str(folder)}

    @contextmanager
    def at(self, point):
        hold = Hold(self._folder / point)
        try:
            yield hold
        finally:
            hold.release()


class Hold:
    def __init__(self, path):
        self._path = path
        path.with_suffix(".reached").unlink(missing_ok=True)
        path.touch()

    def wait(self):
        wait_until(self._path.with_suffix(".reached").exists, f"the point {self._path.name}")

    def release(self):
        self._path.unlink(missing_ok=True)


class HoldInTheBytes:
    """Keeps back the bulk of what crosses a network, once some of it has passed. Calls still get through."""

    def __init__(self, network):
        self._network, self._passed = network, 0
        self._reached, self._released = threading.Event(), threading.Event()
        self._lock = threading.Lock()
        network.tamper = self._tamper

    def _tamper(self, chunk):
        if len(chunk) >= BULK_CHUNK_BYTES:
            with self._lock:
                self._passed += len(chunk)
                is_past = self._passed > MIDDLE_BYTES
            if is_past:
                self._reached.set()
                self._released.wait()
        return chunk

    def wait(self):
        wait_until(self._reached.is_set, "the bytes to flow")

    def release(self):
        self._network.tamper = lambda chunk: chunk
        self._released.set()
