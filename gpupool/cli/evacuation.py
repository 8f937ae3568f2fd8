"""Empties drained GPUs through the API, and shows the moves meanwhile."""

import time
from collections.abc import Collection

from gpupool.cli.following import get_patiently
from gpupool.cli.move_display import MoveDisplay
from gpupool.errors import PoolError
from gpupool.scheduling import evacuation
from gpupool.scheduling.evacuation import STALLED_SECONDS, Departure, Occupant
from gpupool.wire.api import MoveRequest, MoveView, SessionView
from gpupool.wire.http import ControlPlane, PoolUnreachable

POLL_SECONDS = 0.1


class Evacuation:
    def __init__(
        self, pool: ControlPlane, gpus: Collection[str], copy_all: bool, display: MoveDisplay
    ) -> None:
        self._pool = pool
        self._plan = evacuation.Evacuation(gpus, STALLED_SECONDS)
        self._copy_all = copy_all
        self._display = display

    def run(self) -> list[Departure]:
        while self._step():
            time.sleep(POLL_SECONDS)
        return self._plan.departures()

    def _step(self) -> bool:
        """Whether there is more to wait for."""
        found = self._plan.look(get_patiently(self._pool, "sessions", list[SessionView]), time.monotonic())
        for move_id in found.abandoned:
            self._display.hide(move_id)
        for departure, move in found.followed:
            self._display.show(move, f"{departure.name}, vGPU {departure.vgpu}")
        for occupant in found.turns:
            self._ask(occupant)
        return not found.is_over

    def _ask(self, occupant: Occupant) -> None:
        route, request = f"sessions/{occupant.departure.session}", occupant.next_request(self._copy_all)
        try:
            if isinstance(request, MoveRequest):
                move = self._pool.post(f"{route}/moves", request, MoveView)
            else:
                (move,) = self._pool.post(f"{route}/park", request, list[MoveView])
            occupant.note_accepted(move)
        except PoolUnreachable:
            pass  # the next look waits for the server, and shows whether it had heard
        except PoolError as refusal:
            occupant.note_refused(refusal)
