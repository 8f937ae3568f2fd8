"""Does what each session's `gpupool run` would. It finds their orders in the database, not by long polls."""

import asyncio
import random
from collections.abc import Coroutine, Mapping
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

from benchmarks.panel.agents import Agents
from benchmarks.panel.machines import Machine
from benchmarks.panel.seeding import program_of
from gpupool.control.api import session_tokens
from gpupool.control.attendance import SILENT_SECONDS
from gpupool.control.database import query
from gpupool.control.models import Lease, Move, Session
from gpupool.errors import PoolError
from gpupool.wire import api
from gpupool.wire.http import ControlPlane

T = TypeVar("T")

_LOOK_SECONDS = 0.25
_STEP_SECONDS, _COPY_STEPS = 0.5, 6
_ATTEND_SECONDS = SILENT_SECONDS / 2


class _Due(NamedTuple):
    ordered: set[str]  # sessions
    killed: set[str]
    taken_up: list[Lease]


class Wrappers:
    def __init__(self, url: str, machines: Mapping[str, Machine], agents: Agents) -> None:
        self.busy: set[str] = set()  # sessions
        self._url = url
        self._machines = machines
        self._agents = agents

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._attend())
            while True:
                machines = self._machines.values()
                new = [lease for each in machines for lease, held in each.held.items() if not held.program]
                due = await query(_find_what_is_due, new)
                for lease in due.taken_up:
                    if held := self._machines[lease.gpu.node_id].held.get(lease.id):
                        held.program = program_of(lease)
                for session in (due.killed | due.ordered) - self.busy:
                    self.busy.add(session)
                    work = self.end(session, 143) if session in due.killed else self._carry_out(session)
                    tasks.create_task(self._see_through(session, work))
                await asyncio.sleep(_LOOK_SECONDS)

    async def end(self, session: str, exit_code: int) -> None:
        end = api.SessionEnd("finished", exit_code)
        await self._post(session, f"sessions/{session}/end", end, api.SessionView)

    async def _see_through(self, session: str, work: Coroutine[Any, Any, None]) -> None:
        with suppress(PoolError):  # if it is still due, it is found again
            await work
        self.busy.remove(session)

    async def _attend(self) -> None:
        """Those that wait ask for their places in turn, or they would be ended as silent."""
        waiting = Session.objects.filter(state__in=Session.UNPLACED).values_list("id", flat=True)
        while True:
            sessions = await query(lambda: list(waiting.all()))
            for session in sessions:
                pause = asyncio.create_task(asyncio.sleep(_ATTEND_SECONDS / len(sessions)))
                with suppress(PoolError):  # it has ended meanwhile
                    route = f"sessions/{session}/placement"
                    await self._post(session, route, api.PlacementRequest(), api.Placement)
                await pause
            await asyncio.sleep(1)

    async def _carry_out(self, session: str) -> None:
        for order in await self._post(session, f"sessions/{session}/orders", None, list[api.MoveOrder]):
            source, node = await query(
                Move.objects.values_list("source_id", "source__gpu__node_id").get, id=order.id
            )
            machine = self._machines[node]
            result = await self._copy(session, order, machine.memory_of(source))
            if order.kind == "park" and result.state == "done":
                machine.park(source)
                self._agents.report(machine)
            await self._post(session, f"moves/{order.id}/result", result, api.MoveView)

    async def _copy(self, session: str, order: api.MoveOrder, size: int) -> api.MoveResult:
        rate, pause_ms = int(size / (_COPY_STEPS * _STEP_SECONDS)), round(random.uniform(60, 400))
        copying = (
            api.MoveProgress("copying", size * step // _COPY_STEPS, size, rate, pause_ms)
            for step in range(1, _COPY_STEPS)
        )
        steps = [
            api.MoveProgress("preparing"),
            *copying,
            api.MoveProgress("paused", size, size, rate, pause_ms),
        ]
        for progress in steps:
            move = await self._post(session, f"moves/{order.id}/progress", progress, api.MoveView)
            if move.cancel_requested or move.state != "running":
                return api.MoveResult("failed", reason=move.reason or "it was cancelled")
            await asyncio.sleep(_STEP_SECONDS)
        duration_ms = 1000 * _STEP_SECONDS * len(steps)
        return api.MoveResult("done", round(0.9 * pause_ms), size, None, rate, pause_ms, duration_ms)

    async def _post(self, session: str, route: str, body: object, reply: type[T]) -> T:
        pool = ControlPlane(self._url, session_tokens.issue(session))
        return await asyncio.to_thread(pool.post, route, body, reply, 30)


def _find_what_is_due(new_leases: list[str]) -> _Due:
    moves = Move.objects.filter(state__in=(Move.State.PENDING, Move.State.RUNNING)).order_by()
    killed = Session.objects.filter(state__in=Session.LIVE, killed_at__isnull=False).order_by()
    taken_up = Lease.objects.filter(id__in=new_leases, state=Lease.State.HELD, current=True)
    return _Due(
        set(moves.values_list("session_id", flat=True)),
        set(killed.values_list("id", flat=True)),
        list(taken_up.select_related("session", "gpu")) if new_leases else [],
    )
