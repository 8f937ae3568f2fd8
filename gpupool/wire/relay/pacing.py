"""A slower link, for benchmarks and tests. One relay holds back the frames of both directions."""

import math
import socket
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass

from gpupool.wire.relay.frames import OVERHEAD
from gpupool.wire.relay.lane import Lane
from gpupool.wire.relay.seal import Bytes
from gpupool.wire.ring import delay_arrivals

# A sleep is no finer than this. What is not slept stays owed.
SHORTEST_SLEEP = 100e-6


@dataclass
class Rate:
    megabits: int  # a second; zero is no limit


class Wire:
    """One direction of a link, which carries one thing at a time."""

    def __init__(self, rate: Rate) -> None:
        self._rate = rate
        self._lock = threading.Lock()
        self._free_at = 0.0

    def book(self, size: int) -> float:
        """The seconds until these bytes have crossed."""
        with self._lock:
            now = time.monotonic()
            self._free_at = max(self._free_at, now) + size * 8e-6 / (self._rate.megabits or math.inf)
            return self._free_at - now


def _cross(wires: Sequence[Wire], size: int) -> None:
    seconds, *_ = [wire.book(size) for wire in wires]
    if seconds > SHORTEST_SLEEP and size != OVERHEAD:  # a real link would not hold an empty frame back
        time.sleep(seconds)


class _PacedLane:
    """A frame takes room on all the wires of its direction, and waits for the first."""

    def __init__(self, lane: Lane, outward: Sequence[Wire], inward: Sequence[Wire]) -> None:
        self.descriptor = lane.descriptor
        self._lane, self._outward, self._inward = lane, outward, inward

    def send(self, frame: Bytes) -> None:
        _cross(self._outward, len(frame))
        self._lane.send(frame)

    def receive(self, stirred: bool = True) -> Bytes | None:
        if (frame := self._lane.receive(stirred)) is not None:
            _cross(self._inward, len(frame))
        return frame


def paced(lanes: Sequence[Lane], rate: Rate) -> list[Lane]:
    """Calls do not wait behind bulk frames, since a real link interleaves its connections' packets."""
    outward, inward, calls_outward, calls_inward = (Wire(rate) for _ in range(4))
    calls, *bulk = lanes
    return [
        _PacedLane(calls, [calls_outward, outward], [calls_inward, inward]),
        *(_PacedLane(lane, [outward], [inward]) for lane in bulk),
    ]


def follow_changes(path: str, rate: Rate) -> None:
    """Each line from the socket has a delay in microseconds and a rate, and is echoed once they hold."""

    def follow() -> None:
        with socket.socket(socket.AF_UNIX) as source:
            source.connect(path)
            for line in source.makefile("rb"):
                microseconds, rate.megabits = map(int, line.split())
                delay_arrivals(microseconds)
                source.sendall(line)

    threading.Thread(target=follow, daemon=True).start()
