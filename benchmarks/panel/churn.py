"""Keeps short sessions ending, starting and moving, through the API."""

import asyncio
import itertools
import random
import time
from collections.abc import Callable, Mapping
from contextlib import suppress

from benchmarks.panel.centre import SCARCE, Host
from benchmarks.panel.workload import Job, new_job
from benchmarks.panel.wrappers import Wrappers
from benchmarks.scheduling.crowd import GIB
from gpupool.errors import PoolError
from gpupool.wire import api
from gpupool.wire.http import ControlPlane
from gpupool.wire.nodes import PROTOCOL

_ROUND_SECONDS = 1.0
_ROUNDS_A_MOVE = 4


class Churn:
    """It touches only the passing sessions. Anything that it asks for may be refused, as a user's may."""

    def __init__(
        self,
        users: Mapping[str, ControlPlane],
        hosts: list[Host],
        jobs: Mapping[str, Job],
        wrappers: Wrappers,
        on_start: Callable[[str], None],
    ) -> None:
        self.is_on = False
        self._users = users
        self._hosts = [host for host in hosts if host.model != SCARCE and host.in_service]
        self._passing = {session: job for session, job in jobs.items() if job.fate == "passing"}
        self._usual_count = len(self._passing)
        self._wrappers = wrappers
        self._on_start = on_start
        self._dice = random.Random(4)

    async def run(self) -> None:
        for number in itertools.count():
            await asyncio.sleep(-time.monotonic() % _ROUND_SECONDS)
            for step in (self._end, self._start, *[self._move] * (number % _ROUNDS_A_MOVE == 0)):
                if self.is_on:
                    with suppress(PoolError):
                        await step()

    async def _end(self) -> None:
        oldest = next((session for session in self._passing if session not in self._wrappers.busy), None)
        if oldest and len(self._passing) >= self._usual_count:
            del self._passing[oldest]
            await self._wrappers.end(oldest, int(self._dice.random() < 0.05))

    async def _start(self) -> None:
        if len(self._passing) >= self._usual_count:
            return
        home = self._dice.choice(self._hosts)
        host = self._another_like(home) if self._dice.random() < 1 / 3 else None
        job = new_job(self._dice, api.Wishes(), home)
        request = api.SessionRequest(job.name, job.command, PROTOCOL, home.local_proof)
        request.node, request.memory = (
            host.name if host else None,
            self._dice.choice([None, 2 * GIB, 4 * GIB]),
        )
        placement = await asyncio.to_thread(self._users[job.user].post, "sessions", request, api.Placement)
        job.host = next((each for each in self._hosts if each.name == placement.leases[0].node), None)
        self._passing[placement.id] = job
        self._on_start(placement.id)

    async def _move(self) -> None:
        """The youngest that is remote, to another node that is not its home."""
        for session, job in reversed(self._passing.items()):
            is_remote = job.host is not job.home and session not in self._wrappers.busy
            if job.host and is_remote and (host := self._another_like(job.host, job.home)):
                route = f"sessions/{session}/moves"
                await asyncio.to_thread(self._users[job.user].tell, route, api.MoveRequest(host.name))
                job.host = host
                return

    def _another_like(self, host: Host, except_for: Host | None = None) -> Host | None:
        alike = [
            each
            for each in self._hosts
            if each.model == host.model and each is not host and each is not except_for
        ]
        return self._dice.choice(alike) if alike else None
