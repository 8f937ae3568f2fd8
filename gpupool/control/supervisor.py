"""Runs the server's parts as processes of their own, and starts again any that ends."""

import asyncio
import logging
import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Callable, Coroutine, Sequence
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from typing import Any

from django.db import connection

from gpupool.errors import PoolError
from gpupool.orphans import follow_parent

log = logging.getLogger(__name__)

Part = Callable[[], Coroutine[Any, Any, None]]

_MISCONFIGURED = os.EX_CONFIG  # a part's status once it has said why it cannot run
_RESTART_SECONDS = 1.0
_STOP_SECONDS = 8.0


def supervise(parts: Sequence[Part], ready_line: str) -> None:
    """Until a signal raises SystemExit."""
    connection.close()  # or the children would share it
    processes: list[BaseProcess] = []
    try:
        processes.extend(map(_start, parts))
        print(ready_line, flush=True)
        while True:
            wait([process.sentinel for process in processes])
            time.sleep(_RESTART_SECONDS)
            for number, process in enumerate(processes):
                if process.exitcode == _MISCONFIGURED:
                    sys.exit(1)
                if process.exitcode is not None:
                    log.warning("a part of the server ended with status %d; restarting it", process.exitcode)
                    processes[number] = _start(parts[number])
    finally:
        _stop(processes)


def _start(part: Part) -> BaseProcess:
    # This process has no thread and no ZeroMQ context, so it is safe to fork.
    process = multiprocessing.get_context("fork").Process(target=_run, args=(part, os.getpid()))
    process.start()
    return process


def _run(part: Part, parent: int) -> None:
    follow_parent(parent, signal.SIGKILL)
    try:
        asyncio.run(part())
    except PoolError as error:
        print(f"gpupool: {error}", file=sys.stderr)
        sys.exit(_MISCONFIGURED)


def _stop(processes: list[BaseProcess]) -> None:
    for process in processes:
        process.terminate()
    deadline = time.monotonic() + _STOP_SECONDS
    for process in processes:
        process.join(max(0, deadline - time.monotonic()))
        process.kill()
