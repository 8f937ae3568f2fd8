"""The agent's hold on NVIDIA's driver, and the list of cards that stands in while it has none."""

import asyncio
import logging

from gpupool.threads import on_own_thread
from gpupool.wire.nodes import SELF_TEST_SECONDS, GpuReport
from gpupool_agent.drain.restart import holds_device_files
from gpupool_agent.nvml import NoGpu, NvmlInventory
from gpupool_agent.record import Record

log = logging.getLogger(__name__)


class RestartNeeded(Exception):
    """The text says why."""


class Driver:
    def __init__(self, record: Record) -> None:
        self._record = record
        self._nvml: NvmlInventory | None = None
        self._loaded = False  # the library stays mapped after nvmlShutdown, and a failed nvmlInit
        self._stuck = False  # a thread has never returned from nvmlInit
        if not record.cards or any(card.uuid not in record.drained for card in record.cards):
            self._loaded = True
            self._nvml = NvmlInventory()
            record.cards = self._with_drained(self._nvml.gpus)
        self.gpus = record.cards
        self.released = self._nvml is None

    def readings(self) -> list[GpuReport]:
        read = {gpu.uuid: gpu for gpu in self._nvml.readings()} if self._nvml else {}
        return [read.get(gpu.uuid, gpu) for gpu in self.gpus]

    async def release(self) -> None:
        """Does nothing while a thread is inside NVML, so call it until `released`."""
        if self._nvml:
            if not await asyncio.wrap_future(on_own_thread(self._nvml.close)):
                return
            self._nvml = None
        if self._stuck or holds_device_files():
            raise RestartNeeded("NVML has not let go of the driver")
        self.released = True
        log.info("every GPU is drained and empty, so NVML is shut down and the driver may be upgraded")

    async def why_unseen(self, uuid: str) -> str | None:
        """Takes hold of the driver, and asks it for the card."""
        if self._nvml is None and self._loaded:
            # After an upgrade, the old library would refuse to talk to the new kernel module.
            raise RestartNeeded("NVML has to be loaded afresh")
        self.released = False
        try:
            async with asyncio.timeout(SELF_TEST_SECONDS):
                nvml = self._nvml or await self._load()
                seen = await asyncio.wrap_future(on_own_thread(lambda: nvml.sees(uuid)))
        except NoGpu as error:
            return f"the driver does not work ({error.cause})"
        except TimeoutError:
            self._stuck = self._nvml is None
            return f"the driver did not answer within {SELF_TEST_SECONDS} s"
        return None if seen else "the driver does not list it"

    async def _load(self) -> NvmlInventory:
        self._loaded = True
        self._nvml = await asyncio.wrap_future(on_own_thread(NvmlInventory))
        self._record.cards = self._with_drained(self._nvml.gpus)
        if self._record.cards != self.gpus:
            raise RestartNeeded("the driver lists other GPUs than it did")
        return self._nvml

    def _with_drained(self, found: list[GpuReport]) -> list[GpuReport]:
        """A drained card that is away stays listed, until another takes its number."""
        away = [
            card
            for card in self._record.cards
            if card.uuid in self._record.drained
            and not any(card.uuid == gpu.uuid or card.index == gpu.index for gpu in found)
        ]
        return sorted(found + away, key=lambda gpu: gpu.index)
