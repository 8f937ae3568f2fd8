"""When each GPU is tested, one at a time and never at a session's cost, and what is known of it so far."""

import asyncio
import logging
import time
from collections.abc import Callable
from datetime import UTC, datetime
from importlib.util import find_spec

from msgspec.structs import replace

from gpupool.sizes import format_size
from gpupool.wire.nodes import RECLAIMED, GpuReport, SelfTest
from gpupool_agent.leases import Lease, Leases
from gpupool_agent.self_test.attempt import attempt
from gpupool_agent.state import StateFolder

log = logging.getLogger(__name__)

# The probe and its context take less than half of this.
SPARE_BYTES = 2 << 30
# A short gap between sessions is no time to try again.
IDLE_SECONDS = 30
POLL_SECONDS = 0.2


class SelfTests:
    def __init__(
        self, state: StateFolder, leases: Leases, readings: Callable[[], list[GpuReport]], at_start: bool
    ) -> None:
        self._record = state.record
        self._failures = state.record.failed_self_tests
        self._leases = leases
        self._readings = readings
        self._latest: dict[str, SelfTest] = {}
        self._asked: list[str] = []
        self._undraining: str | None = None
        self._due: dict[str, float] = {}  # tests that nobody waits for, each with its earliest time
        for gpu in readings():
            obstacle = lasting_obstacle(gpu)
            self._latest[gpu.uuid] = replace(self._failures.get(gpu.uuid, SelfTest()), obstacle=obstacle)
            if at_start and not obstacle:
                self._due[gpu.uuid] = 0

    def readings(self) -> list[GpuReport]:
        return [replace(gpu, self_test=self._latest[gpu.uuid]) for gpu in self._readings()]

    def ask(self, uuid: str) -> None:
        """A test that is under way or about to start answers this request too."""
        if uuid in self._latest and uuid not in self._asked:
            self._asked.append(uuid)

    async def test_for_undrain(self, uuid: str) -> SelfTest:
        """The only test that a drained GPU gets: its driver may be in the middle of an upgrade."""
        self._undraining = uuid
        self.ask(uuid)
        while uuid in self._asked:
            await asyncio.sleep(POLL_SECONDS / 4)
        self._undraining = None
        return self._latest[uuid]

    def busy(self) -> bool:
        return any(test.running for test in self._latest.values())

    async def run(self) -> None:
        while True:
            for uuid in list(self._due):
                if uuid in self._record.drained:
                    del self._due[uuid]
                elif self._leases_on(uuid):
                    self._due[uuid] = time.monotonic() + IDLE_SECONDS
                    obstacle = self._latest[uuid].obstacle or "it waits for the GPU to be idle"
                    self._show(uuid, replace(self._latest[uuid], obstacle=obstacle))
            now = time.monotonic()
            if ready := self._asked + [uuid for uuid, earliest in self._due.items() if earliest <= now]:
                await self._test(ready[0])
            else:
                await asyncio.sleep(POLL_SECONDS)

    async def _test(self, uuid: str) -> None:
        (gpu,) = (gpu for gpu in self._readings() if gpu.uuid == uuid)
        before, neighbours = self._latest[uuid], set(self._leases_on(uuid))
        if (
            obstacle := lasting_obstacle(gpu)
            or self._drain_obstacle(uuid)
            or _passing_obstacle(gpu, neighbours)
        ):
            self._conclude(uuid, before, SelfTest(obstacle=obstacle))
            return
        state = "failed" if before.state == "failed" else "testing"
        self._show(uuid, replace(before, state=state, running=True, obstacle=None))
        found = await attempt(uuid, unwanted=lambda: self._is_in_the_way(uuid, neighbours))
        self._conclude(uuid, before, found or SelfTest(obstacle="it gave way to a new session"))

    def _is_in_the_way(self, uuid: str, neighbours: set[Lease]) -> bool:
        return uuid in self._record.reclaimed or not neighbours.issuperset(self._leases_on(uuid))

    def _conclude(self, uuid: str, before: SelfTest, found: SelfTest) -> None:
        now = datetime.now(UTC)
        self._asked = [other for other in self._asked if other != uuid]
        if found.obstacle:
            if found.obstacle != before.obstacle:
                log.info("%s: the self-test could not run: %s", uuid, found.obstacle)
            if uuid in self._due:
                self._due[uuid] = time.monotonic() + self._pause_after_obstacle(uuid)
            self._show(uuid, replace(before, obstacle=found.obstacle, tried_at=now))
            return
        self._due.pop(uuid, None)
        self._show(uuid, replace(found, at=now, tried_at=now))
        if found.state == "failed":
            log.error("%s: failed its self-test, and gets no new leases: %s", uuid, found.reason)
            self._failures[uuid] = self._latest[uuid]
        else:
            log.info("%s: passed its self-test", uuid)
            self._failures.pop(uuid, None)
        self._leases.save()

    def _drain_obstacle(self, uuid: str) -> str | None:
        if uuid in self._record.reclaimed:
            return RECLAIMED
        resting = uuid in self._record.drained and uuid != self._undraining
        return "it is drained, and `gpupool undrain` tests it" if resting else None

    def _pause_after_obstacle(self, uuid: str) -> float:
        """What is not a session, such as a broken PyCUDA, seldom goes away soon."""
        return IDLE_SECONDS if self._leases_on(uuid) else 20 * IDLE_SECONDS

    def _show(self, uuid: str, latest: SelfTest) -> None:
        if latest != self._latest[uuid]:
            self._latest[uuid] = latest
            self._leases.changed.set()

    def _leases_on(self, uuid: str) -> list[Lease]:
        return [lease for lease in self._leases if lease.grant.gpu_uuid == uuid]


def lasting_obstacle(gpu: GpuReport) -> str | None:
    if gpu.kind == "cpu":
        return "a CPU device has no GPU to test"
    if gpu.mig:
        return "it is split into MIG instances"
    if find_spec("pycuda") is None:
        return "its node lacks PyCUDA; install gpupool[selftest] there"
    return None


def _passing_obstacle(gpu: GpuReport, leases: set[Lease]) -> str | None:
    if any(lease.grant.exclusive for lease in leases):
        return "a session has the GPU to itself"
    if gpu.memory_used is None and leases:
        return "the GPU is in use, and does not tell how much memory is free"
    promised = sum(max(0, (lease.grant.memory or 0) - lease.ledger.held()) for lease in leases)
    spare = max(0, gpu.memory_total - (gpu.memory_used or 0) - promised)
    # With no session to protect, a small card may as well try.
    if spare < (SPARE_BYTES if leases else min(SPARE_BYTES, gpu.memory_total // 2)):
        return f"only {format_size(spare)} of the GPU's memory is free and not reserved"
    return None
