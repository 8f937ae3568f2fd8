"""What moves, parks and resumes share: steps for all processes at once, which can be given up."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, wait
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from gpupool.client.moves.process import Detached, ProcessMove
from gpupool.client.vgpu import Vgpu
from gpupool.errors import PoolError
from gpupool.threads import on_own_thread
from gpupool.wire.api import MoveOrder, MovePhase, MoveProgress, MoveResult

WATCH_SECONDS = 0.02
# What it takes to let the program go on.
LETTING_GO_SECONDS = 0.002
LONGEST_LISTING_MS = 100

# A process pauses for one vGPU at a time, so two attempts could each hold a process that the other needs.
_turn = threading.Lock()


class Attempt:
    def __init__(self, order: MoveOrder, vgpu: Vgpu) -> None:
        self.order, self.vgpu = order, vgpu
        self.phase: MovePhase = "preparing"
        self.rate: int | None = None
        self.estimated_pause_ms: float | None = None
        self.is_cancelled = False
        self.has_news = threading.Event()
        self.is_reported = threading.Event()
        self._parts: list[ProcessMove] = []
        self._began = time.monotonic()
        self._pause_ms: float | None = None

    @property
    def parts(self) -> list[ProcessMove]:
        """Those whose process has not ended."""
        return [part for part in self._parts if not part.attachment.gone]

    @property
    def is_committed(self) -> bool:
        return any(part.has_switched for part in self._parts)

    @property
    def listing_ms(self) -> int:
        """How long the program may be held for a list of its unused blocks."""
        longest = min(LONGEST_LISTING_MS, (self.order.max_pause_ms or float("inf")) / 2)
        return 0 if self.order.copy_all else int(longest)

    def run(self, steps: Callable[["Attempt"], None]) -> MoveResult:
        """All of the vGPU's processes switch, or none."""
        try:
            with self._in_turn(), self.vgpu.changing:
                return self._take_steps(steps)
        except PoolError as error:
            return self._result(str(error))

    @contextmanager
    def _in_turn(self) -> Iterator[None]:
        while not _turn.acquire(timeout=WATCH_SECONDS):
            self.watch()
        try:
            yield
        finally:
            _turn.release()

    def _take_steps(self, steps: Callable[["Attempt"], None]) -> MoveResult:
        self._parts = [ProcessMove(attachment) for attachment in self.vgpu.attachments]
        try:
            steps(self)
            return self._result(None)
        except (PoolError, OSError) as error:
            return self._result(str(error))
        finally:
            for part in self._parts:
                part.let_go()
            for part in self._parts:
                part.tidy_up()

    def for_all(self, step: Callable[[ProcessMove], None]) -> None:
        running = {on_own_thread(partial(step, part)): part for part in self.parts}
        while running:
            ended, _ = wait(running, min(WATCH_SECONDS, max(0, self._pause_left())), FIRST_EXCEPTION)
            for outcome in ended:
                part = running.pop(outcome)
                if outcome.exception() and not part.attachment.has_ended():
                    part.check()
                    outcome.result()
            running = {outcome: part for outcome, part in running.items() if not part.attachment.gone}
            self.watch()

    def watch(self) -> None:
        if self.is_cancelled:
            raise PoolError("it was cancelled")
        if self._pause_left() <= 0:
            raise PoolError(f"its pause was about to pass the limit of {self.order.max_pause_ms:g} ms")
        if self.vgpu.parking and self.order.kind != "resume":
            raise PoolError("its client fell silent, and it was parked meanwhile")
        for part in self.parts:
            part.check()

    def enter(self, phase: MovePhase) -> None:
        self.phase = phase
        if phase != "paused":  # a short pause is better spent on other things
            self.has_news.set()

    def pass_point(self, name: str) -> None:
        """Tests make a fault fall just here, with a file of this name."""
        if (folder := os.environ.get("GPUPOOL_TEST_HOLDS")) and (hold := Path(folder, name)).exists():
            hold.with_suffix(".reached").touch()
            while hold.exists() and self.parts:
                self.watch()
                time.sleep(WATCH_SECONDS)

    def note_last_rate(self) -> None:
        """If all was sent in one round."""
        if longest_ms := max((part.latest_ms for part in self.parts), default=0):
            self.rate = int(sum(part.latest.bytes for part in self.parts) / longest_ms * 1000)

    def switch(self) -> None:
        """The commit, after which there is no way back."""
        parts, held_ms = self.parts, self._held_ms()
        self._pause_ms = held_ms or 0.0
        for part in parts:
            assert not isinstance(part.destination, Detached)
            part.has_switched = True
            part.attachment.commit(part.destination)
        pauses = [part.attachment.await_switch() for part in parts]
        if not self.vgpu.held_since:
            self._pause_ms = max((pause for pause in pauses if pause is not None), default=self._pause_ms)

    def progress(self) -> MoveProgress:
        for part in self.parts:
            part.read_progress()
        sent = sum(part.progress.bytes for part in self._parts)
        total = sent + sum(part.progress.due for part in self.parts)
        return MoveProgress(self.phase, sent, total, self.rate, self.estimated_pause_ms, self._held_ms())

    def _held_ms(self) -> float | None:
        if self._pause_ms is not None:
            return self._pause_ms
        times = [self.vgpu.held_since, *(part.attachment.held_since for part in self.parts)]
        since = min(filter(None, times), default=None)
        return since and (time.monotonic() - since) * 1000

    def _pause_left(self) -> float:
        held_ms = self._held_ms()
        if self.order.max_pause_ms is None or held_ms is None:
            return float("inf")
        return (self.order.max_pause_ms - held_ms) / 1000 - LETTING_GO_SECONDS

    def _result(self, failure: str | None) -> MoveResult:
        held_ms = self._held_ms()
        return MoveResult(
            "done" if failure is None else "failed",
            pause_ms=None if held_ms is None else round(held_ms, 1),
            bytes=sum(part.progress.bytes for part in self._parts),
            reason=failure,
            rate=self.rate,
            estimated_pause_ms=self.estimated_pause_ms,
            duration_ms=round((time.monotonic() - self._began) * 1000, 1),
        )
