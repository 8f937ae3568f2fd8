"""On a node whose GPUs are a batch system's: which its jobs have taken back (`gpupool.wire.holds`)."""

import asyncio
import logging
import math
import time
from collections.abc import Callable
from pathlib import Path

import msgspec

from gpupool.wire.batch import Guests
from gpupool.wire.holds import BatchFolder, Hold
from gpupool.wire.nodes import GpuReport
from gpupool_agent.leases import Leases
from gpupool_agent.record import Record

log = logging.getLogger(__name__)

POLL_SECONDS = 0.2


class Borrowing:
    def __init__(
        self, folder: Path, record: Record, leases: Leases, readings: Callable[[], list[GpuReport]]
    ) -> None:
        self._folder = BatchFolder(folder)
        self._record = record
        self._leases = leases
        self._readings = readings
        self._cards = {gpu.index: gpu.uuid for gpu in readings()}
        self._holds: dict[str, Hold] = {}
        self._complaint: str | None = None
        self._enforce()

    def read_holds(self) -> None:
        """In doubt, a GPU is the batch system's."""
        try:
            # In this order, since the holds are written first.
            lent, self._holds = self._folder.lent(), self._folder.holds()
            self._complain(None if lent else "the batch system's `sync` has yet to run")
        except (OSError, msgspec.DecodeError, UnicodeDecodeError) as error:
            lent = None
            self._complain(f"{self._folder.path} cannot be read ({error})")
        reclaimed = set(self._cards.values()).difference((lent or {}).values())
        reclaimed.update(*(hold.uuids(self._cards) for hold in self._holds.values()))
        if changed := reclaimed ^ self._record.reclaimed:
            for uuid in sorted(changed):
                log.info("%s: %s", uuid, "the batch system has it" if uuid in reclaimed else "borrowed")
            self._record.reclaimed = reclaimed
            self._leases.changed.set()
            self._leases.save()

    def guests(self, job: str | None) -> Guests:
        self.read_holds()
        uuids = self._holds.get(job, Hold(None, math.inf)).uuids(self._cards) if job else set()
        tests = sum(gpu.self_test.running for gpu in self._readings() if gpu.uuid in uuids)
        return Guests(tests + len(self._leases.occupying(uuids)), self._cards)

    async def watch(self) -> None:
        while True:
            self._enforce()
            await asyncio.sleep(POLL_SECONDS)

    def _enforce(self) -> None:
        self.read_holds()
        for job, hold in self._holds.items():
            if time.time() >= hold.deadline:
                self._end_guests(job, hold)

    def _end_guests(self, job: str, hold: Hold) -> None:
        uuids = hold.uuids(self._cards)
        for lease in self._leases:
            if lease.grant.gpu_uuid in uuids:
                self._leases.end(lease.id, f"it had not left when batch job {job} could wait no longer")

    def _complain(self, complaint: str | None) -> None:
        if complaint and complaint != self._complaint:
            log.warning("no GPU is borrowed, as %s", complaint)
        self._complaint = complaint
