"""Decides how drained GPUs are emptied: each vGPU is moved if it can be, and otherwise parked.

`gpupool drain` and the server both go by it. They show it the sessions again and again, and do the asking.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Literal

from msgspec import Struct

from gpupool.errors import PoolError
from gpupool.scheduling.refusals import without_advice
from gpupool.wire.api import ANYWHERE, MoveRequest, MoveView, ParkRequest, SessionView

# A running move has no deadline, and its wrapper may have been stopped.
STALLED_SECONDS = 90


class Departure(Struct):
    session: str
    name: str
    user: str
    vgpu: int
    gpu: str
    outcome: Literal["moved", "parked", "ended", "stayed"] = "stayed"
    destination: str | None = None
    reason: str | None = None  # why it stayed, or was parked instead of moved


@dataclass
class Occupant:
    departure: Departure
    untried: list[str] = field(default_factory=lambda: ["move", "park"])
    asked: str | None = None  # the move whose outcome is awaited
    failures: dict[str, str] = field(default_factory=dict)  # by the kind of move

    def next_request(self, copy_all: bool = False) -> MoveRequest | ParkRequest:
        vgpu = self.departure.vgpu
        if self.untried[0] == "move":
            return MoveRequest(ANYWHERE, vgpu, copy_all=copy_all)
        return ParkRequest(vgpu, copy_all)

    def note_accepted(self, move: MoveView) -> None:
        self.asked = move.id
        del self.untried[0]

    def note_refused(self, refusal: PoolError) -> None:
        self.failures[self.untried.pop(0)] = without_advice(refusal)


@dataclass
class Round:
    """What one look at the sessions has found."""

    is_over: bool = True
    turns: list[Occupant] = field(default_factory=list)  # each is to be asked for its `next_request`
    followed: list[tuple[Departure, MoveView]] = field(default_factory=list)  # the moves that were asked for
    abandoned: list[str] = field(default_factory=list)  # those of them whose session has ended


class Evacuation:
    def __init__(self, gpus: Iterable[str], stalled_seconds: float) -> None:
        self.gpus = set(gpus)
        self._stalled_seconds = stalled_seconds
        self._occupants: dict[tuple[str, int], Occupant] = {}
        self._last_change: dict[str, tuple[list[MoveView], float]] = {}  # of each session's open moves

    @property
    def sessions(self) -> set[str]:
        """Those that it has met."""
        return {session for session, _ in self._occupants}

    def look(self, live: Collection[SessionView], now: float) -> Round:
        """`live` may leave out any session that it has not met, and that has no lease on its GPUs."""
        found, ids = Round(), {session.id for session in live}
        for occupant in self._occupants.values():
            if occupant.departure.session not in ids:
                found.abandoned += [occupant.asked] if occupant.asked else []
                if occupant.departure.outcome == "stayed":
                    occupant.departure.outcome = "ended"
        for session in live:
            if self._advance(session, now, found):
                found.is_over = False
        return found

    def add(self, gpu: str) -> None:
        """If it has the GPU already, what could not leave that is tried again."""
        self.gpus.add(gpu)
        self._occupants = {
            key: each
            for key, each in self._occupants.items()
            if each.untried or (each.departure.gpu, each.departure.outcome) != (gpu, "stayed")
        }

    def spare(self, gpus: Collection[str]) -> None:
        """What is still on them may stay, and is not counted."""
        self.gpus.difference_update(gpus)
        self._occupants = {
            key: occupant
            for key, occupant in self._occupants.items()
            if not (occupant.departure.gpu in gpus and occupant.departure.outcome == "stayed")
        }

    def departures(self) -> list[Departure]:
        for occupant in self._occupants.values():
            if occupant.departure.outcome in ("stayed", "parked") and occupant.failures:
                occupant.departure.reason = _explain(occupant.failures)
        return [occupant.departure for occupant in self._occupants.values()]

    def _advance(self, session: SessionView, now: float, found: Round) -> bool:
        """Whether there is more to wait for."""
        vgpus = range(len(session.vgpus))
        staying = [each for vgpu in vgpus if (each := self._look_at(session, vgpu, found))]
        # Whoever asked for them: one may be leaving already, or arriving on a lease from before the drain.
        under_way = [move for move in session.moves if _is_under_way(move)]
        arriving = [move for move in under_way if move.destination in self.gpus]
        if under_way and (staying or arriving):
            if not self._stalled(session.id, under_way, now):
                return True
            for move in arriving:
                staying.append(self._occupant(session, move.vgpu, move.destination))
            for occupant in staying:
                occupant.failures = {
                    "move": f"`gpupool run` has reported no progress for {self._stalled_seconds} s"
                }
            return False
        # One at a time, as its wrapper works: a lease that waited its turn would only take up room.
        if turn := next((each for each in staying if each.untried), None):
            found.turns.append(turn)
        return turn is not None

    def _look_at(self, session: SessionView, vgpu: int, found: Round) -> Occupant | None:
        """Notes where it is now, and returns it if that is on a drained GPU."""
        place = session.vgpus[vgpu]
        here = place.gpu in self.gpus and not place.parked
        if not here and (session.id, vgpu) not in self._occupants:
            return None
        occupant = self._occupant(session, vgpu, place.gpu)
        departure = occupant.departure
        if asked := next((move for move in session.moves if move.id == occupant.asked), None):
            found.followed.append((departure, asked))
            if asked.state == "failed":
                occupant.failures[asked.kind] = asked.reason or ""
        if here:
            departure.outcome = "stayed"
            return occupant
        # A busy program may have been parked and resumed elsewhere between two looks.
        departure.outcome = "parked" if place.parked else "moved"
        departure.destination = None if place.parked else place.gpu
        return None

    def _occupant(self, session: SessionView, vgpu: int, gpu: str) -> Occupant:
        new = Occupant(Departure(session.id, session.name, session.user, vgpu, gpu))
        if session.is_allocation:
            new.untried, new.failures = [], {"move": "it is an allocation, and holds the GPU until it ends"}
        if session.direct:
            new.untried, new.failures = [], {"move": "it runs with --direct, and holds the GPU until it ends"}
        return self._occupants.setdefault((session.id, vgpu), new)

    def _stalled(self, session: str, under_way: list[MoveView], now: float) -> bool:
        if session not in self._last_change or self._last_change[session][0] != under_way:
            self._last_change[session] = under_way, now
        return now - self._last_change[session][1] > self._stalled_seconds


def _is_under_way(move: MoveView) -> bool:
    return move.state in ("pending", "running") and move.phase != "queued"


def _explain(failures: dict[str, str]) -> str:
    reasons = {kind: reason.rstrip(".") for kind, reason in failures.items()}
    if len(set(reasons.values())) == 1:
        return next(iter(reasons.values()))
    return "; ".join(f"it could not {kind}: {reason}" for kind, reason in reasons.items())
