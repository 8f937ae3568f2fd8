"""Which GPUs are drained, when the driver is let go, and what a GPU must pass to come back."""

import asyncio
import logging

from msgspec.structs import replace

from gpupool.wire.nodes import MAX_REASON, RECLAIMED, Drain, GpuReport, Grant, Undrain, UndrainAttempt
from gpupool_agent.admission import is_repeat
from gpupool_agent.drain.borrowing import Borrowing
from gpupool_agent.drain.driver import Driver, RestartNeeded
from gpupool_agent.health import Health
from gpupool_agent.leases import Leases
from gpupool_agent.self_test.schedule import SelfTests, lasting_obstacle
from gpupool_agent.state import StateFolder

log = logging.getLogger(__name__)

POLL_SECONDS = 0.2


class Drains:
    def __init__(
        self,
        state: StateFolder,
        leases: Leases,
        self_tests: SelfTests,
        health: Health,
        driver: Driver | None,
        borrowing: Borrowing | None = None,
    ) -> None:
        """CPU devices have no driver."""
        self._state = state
        self._record = state.record
        self._leases = leases
        self._self_tests = self_tests
        self._health = health
        self._driver = driver
        self._borrowing = borrowing
        if borrowing is None:
            self._record.reclaimed = set()
        self._gpus = [gpu.uuid for gpu in self_tests.readings()]

    @property
    def driver_released(self) -> bool:
        return self._driver is not None and self._driver.released and self._out_of_service()

    def readings(self) -> list[GpuReport]:
        return [self._marked(gpu) for gpu in self._self_tests.readings()]

    def _marked(self, gpu: GpuReport) -> GpuReport:
        drained, attempt = gpu.uuid in self._record.drained, self._record.undrains.get(gpu.uuid)
        if gpu.uuid not in self._record.reclaimed:
            return replace(gpu, drained=drained, undrain=attempt)
        if attempt and attempt.state != "failed" and (attempt.state == "testing" or not drained):
            attempt = replace(attempt, reason=RECLAIMED)
        return replace(gpu, drained=True, undrain=attempt, reclaimed=True, stays_drained=drained)

    def refusal(self, grant: Grant) -> str | None:
        if any(is_repeat(grant, lease.grant) for lease in self._leases):
            return None
        if self._borrowing:
            self._borrowing.read_holds()
        if grant.gpu_uuid in self._record.reclaimed:
            return "the batch system has the GPU"
        return "the GPU is drained" if grant.gpu_uuid in self._record.drained else None

    def obey(self, order: Drain | Undrain) -> None:
        drained, undrains = set(self._record.drained), dict(self._record.undrains)
        for uuid in set(self._gpus).intersection(order.gpu_uuids):
            if isinstance(order, Drain):
                drained.add(uuid)
                undrains.pop(uuid, None)
            elif uuid in undrains and undrains[uuid].request == order.request:
                continue
            elif uuid in drained:
                undrains[uuid] = UndrainAttempt(order.request)
            else:
                self._health.clear(uuid)
                if uuid in self._record.reclaimed:  # and so still looks drained
                    undrains[uuid] = UndrainAttempt(order.request, "untested", "it was not drained")
        self._store(drained, undrains)

    async def run(self) -> None:
        """Returns when the agent has to start afresh."""
        try:
            # What could not leave a drained node still reads its GPU through this agent.
            if self._driver and self._driver.released and (lease := next(iter(self._leases), None)):
                await self._driver.why_unseen(lease.grant.gpu_uuid)
            while True:
                await asyncio.sleep(POLL_SECONDS)
                for uuid in self._attempts():
                    await self._undrain(uuid)
                if self._driver and not self._driver.released and self._out_of_service():
                    await self._driver.release()
                    self._leases.changed.set()
        except RestartNeeded as need:
            log.info("starting afresh, as %s", need)
            self._leases.save()
            await asyncio.sleep(POLL_SECONDS)  # for the last report to leave

    def _attempts(self) -> list[str]:
        """That of a GPU which the batch system has waits until it is borrowed again."""
        testing = {uuid for uuid, attempt in self._record.undrains.items() if attempt.state == "testing"}
        return [uuid for uuid in self._gpus if uuid in testing and uuid not in self._record.reclaimed]

    def _out_of_service(self) -> bool:
        in_use = any(self._leases) or self._self_tests.busy() or self._attempts()
        return self._record.drained.issuperset(self._gpus) and not in_use

    async def _undrain(self, uuid: str) -> None:
        if (attempt := self._record.undrains.get(uuid)) is None:
            return  # it was drained again while another was tested
        outcome = await self._try(uuid, attempt)
        if self._record.undrains.get(uuid) == attempt and uuid not in self._record.reclaimed:
            log.info("%s: the undrain has ended: %s", uuid, outcome.reason or outcome.state)
            drained = self._record.drained - (set() if outcome.state == "failed" else {uuid})
            if not self._store(drained, self._record.undrains | {uuid: outcome}):
                self._record.undrains[uuid] = _failed(attempt, "the node cannot write to its state folder")
            elif outcome.state != "failed":
                # Before the next report, or a rule would drain it again.
                self._health.clear(uuid)

    async def _try(self, uuid: str, attempt: UndrainAttempt) -> UndrainAttempt:
        if self._driver and (unseen := await self._driver.why_unseen(uuid)):
            return _failed(attempt, unseen)
        (gpu,) = (gpu for gpu in self._self_tests.readings() if gpu.uuid == uuid)
        if obstacle := lasting_obstacle(gpu):
            return replace(attempt, state="untested", reason=obstacle)
        test = await self._self_tests.test_for_undrain(gpu.uuid)
        if test.obstacle:
            return _failed(attempt, f"its self-test could not run: {test.obstacle}")
        if test.state != "passed":
            return _failed(attempt, f"it failed its self-test: {test.reason}")
        return replace(attempt, state="passed")

    def _store(self, drained: set[str], undrains: dict[str, UndrainAttempt]) -> bool:
        """What is not on disk is not reported either, since a reboot would undo it."""
        record = self._record
        before = record.drained, record.undrains
        record.drained, record.undrains = drained, undrains
        try:
            self._state.save()
        except OSError as error:
            log.error("cannot write the record (%s), so no drain has changed", error)
            record.drained, record.undrains = before
            return False
        for uuid in drained - before[0]:
            log.info("%s: drained", uuid)
        self._leases.changed.set()
        return True


def _failed(attempt: UndrainAttempt, reason: str) -> UndrainAttempt:
    return replace(attempt, state="failed", reason=" ".join(reason.split())[:MAX_REASON])
