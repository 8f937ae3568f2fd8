"""Lets this process's frequent writers of SQLite follow each other without a gap.

SQLite has one that finds it busy sleep, for longer each time, and lets others pass meanwhile.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from gpupool.control.database import is_shared

_PATIENCE_SECONDS = 0.5  # after which it is left to SQLite

_writing = threading.Lock()


@contextmanager
def in_line() -> Iterator[None]:
    is_first = not is_shared() and _writing.acquire(timeout=_PATIENCE_SECONDS)
    try:
        yield
    finally:
        if is_first:
            _writing.release()
