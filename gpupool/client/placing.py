"""Gets a session its GPUs: asks, waits in the queue, and passes over nodes that this machine cannot reach."""

import math
import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

from gpupool.client.agents import Agent, AgentUnreachable
from gpupool.client.ranks import mark_taken
from gpupool.client.unreported import report_end
from gpupool.client.vgpu import HeldLease
from gpupool.client.warnings import warn
from gpupool.durations import format_seconds
from gpupool.errors import WRAPPER_FAILURE, PoolError
from gpupool.wire.api import ABOUT_TO_START, Lease, Placement, PlacementRequest, QueuePlace, SessionEnd
from gpupool.wire.http import ControlPlane, PoolUnreachable, SessionKilled

LONGEST_POLL_SECONDS = 270.0
RETRY_SECONDS = 1.0
# A launcher takes a moment to start all the ranks, which is not worth a message.
GATHERING_SECONDS = 5.0


class Interrupted(BaseException):
    def __init__(self, number: int) -> None:
        self.number = number


@dataclass(frozen=True)
class Placing:
    pool: ControlPlane
    own_agent: Path | None
    timeout: float = math.inf  # zero: do not wait

    def before_the_start(self, placement: Placement) -> Placement:
        """Ends the session if it fails, or if a signal comes, which raises `Interrupted`."""
        mark_taken(os.environ)
        try:
            with _interruptible():
                return self.obtain(placement)
        except Interrupted as signalled:
            report_end(self.pool, placement.id, SessionEnd("finished", 128 + signalled.number))
            raise
        except SessionKilled as killed:
            raise PoolError(f"the session was {killed}.") from None
        except PoolError as error:
            report_end(self.pool, placement.id, SessionEnd("finished", WRAPPER_FAILURE, str(error)))
            raise

    def obtain(self, placement: Placement) -> Placement:
        began, told, unreachable = time.monotonic(), None, []
        while True:
            if not placement.granted:
                placement, told = self._wait(placement, began, told)
            elif failure := self._first_out_of_reach(placement.leases):
                lease, error = failure
                if lease.node in unreachable:
                    raise error
                unreachable.append(lease.node)
                placement = self._elsewhere(placement, unreachable, error)
                warn(f"passing over {lease.node}, whose agent cannot be reached from here.")
            else:
                break
        if told:
            warn(f"starting, after {format_seconds(time.monotonic() - began)} in the queue.")
        for note in placement.notes:
            warn(note)
        return placement

    def _wait(
        self, placement: Placement, began: float, told: QueuePlace | None
    ) -> tuple[Placement, QueuePlace | None]:
        """One poll. Returns the place that the user has been told of, too."""
        place, left = placement.queue, began + self.timeout - time.monotonic()
        job = placement.job
        if job and not self.timeout:  # it waits for the other ranks, and the server then says yes or no
            left = math.inf
        if place and place.reason != ABOUT_TO_START:
            if left <= 0:
                waited = f"no GPU came free in {format_seconds(self.timeout)}: " if self.timeout else ""
                raise PoolError(f"{waited}{place.reason}. Try again later, or ask for less.")
            if job and (unworthy := began + GATHERING_SECONDS - time.monotonic()) > 0:
                left = left if placement.quiet else min(left, unworthy)
            elif not placement.quiet and (told is None or told.gist != place.gist):
                who = f"job {job.id}" if job else f"session {placement.id}"
                warn(f"{who} is queued, {place.position} of {place.length}: {place.reason}.")
                told = place
        else:
            left = max(left, LONGEST_POLL_SECONDS if place is None else 15)
        asked = time.monotonic()
        try:
            seconds = min(left, LONGEST_POLL_SECONDS)
            return self.pool.post(_route(placement), PlacementRequest(place), Placement, seconds), told
        except PoolUnreachable:  # the queue outlasts the server's restart
            if not (place and place.reason != ABOUT_TO_START) and asked > began + self.timeout:
                raise
            time.sleep(max(0, asked + min(RETRY_SECONDS, left) - time.monotonic()))
            if job:  # the ranks that have come meanwhile were no news
                with suppress(PoolUnreachable) if self.timeout else nullcontext():
                    placement = self.pool.post(_route(placement), PlacementRequest(), Placement)
            return placement, told

    def _first_out_of_reach(self, leases: list[Lease]) -> tuple[Lease, AgentUnreachable] | None:
        for lease in leases:
            try:
                HeldLease(Agent(lease, self.own_agent)).check()
            except AgentUnreachable as error:
                if lease.local:
                    raise
                return lease, error
        return None

    def _elsewhere(self, placement: Placement, unreachable: list[str], cause: AgentUnreachable) -> Placement:
        try:
            return self.pool.post(_route(placement), PlacementRequest(None, unreachable), Placement)
        except PoolError:  # no other node will do
            raise cause from None


def _route(placement: Placement) -> str:
    return f"sessions/{placement.id}/placement"


@contextmanager
def _interruptible() -> Iterator[None]:
    def interrupt(number: int, frame: object) -> None:
        raise Interrupted(number)

    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    former = {number: signal.getsignal(number) for number in numbers}
    for number in (number for number in numbers if former[number] != signal.SIG_IGN):
        signal.signal(number, interrupt)
    try:
        yield
    finally:
        for number, handler in former.items():
            signal.signal(number, handler)
