"""Tells the control plane how a move is going, and hears from it if the move is cancelled."""

import contextlib
import threading
import time
from collections.abc import Iterator

from msgspec.structs import replace

from gpupool.client.moves.attempt import Attempt
from gpupool.errors import PoolError
from gpupool.wire.api import MoveView
from gpupool.wire.http import ControlPlane

REPORT_SECONDS = 0.2
ANSWER_SECONDS = 3.0


@contextlib.contextmanager
def reporting(pool: ControlPlane, attempt: Attempt) -> Iterator[None]:
    over = threading.Event()

    def report() -> None:
        sent, sent_at = 0, time.monotonic()
        while not over.is_set():
            attempt.has_news.clear()
            progress, now = attempt.progress(), time.monotonic()
            if progress.bytes > sent and now - sent_at > REPORT_SECONDS / 2:
                progress = replace(progress, rate=int((progress.bytes - sent) / (now - sent_at)))
            sent, sent_at = progress.bytes, now
            with contextlib.suppress(PoolError):  # the move needs no server
                view = pool.post(f"moves/{attempt.order.id}/progress", progress, MoveView, ANSWER_SECONDS)
                attempt.is_cancelled = view.cancel_requested or view.state == "failed"
            attempt.has_news.wait(REPORT_SECONDS)

    threading.Thread(target=report, daemon=True).start()
    try:
        yield
    finally:
        over.set()
        attempt.has_news.set()
