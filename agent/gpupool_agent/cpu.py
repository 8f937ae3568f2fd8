"""The CPU device's entry in the inventory, and its readings."""

import os
import time

from msgspec.structs import replace

from gpupool.wire.nodes import REPORT_SECONDS, GpuReport
from gpupool_agent.leases import Leases
from gpupool_agent.processes import Process


def machine_memory() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def cpu_device(uuid: str) -> GpuReport:
    return GpuReport(0, uuid, "gpupool CPU device", "cpu", machine_memory() // 2)


class CpuMeter:
    """Memory is what the leases' ledgers hold; load is the executors' share of this machine's cores."""

    def __init__(self, device: GpuReport, leases: Leases) -> None:
        self._device = device
        self._leases = leases
        self._load = 0
        self._sampled_at = time.monotonic()
        self._cpu_seconds = self._sample()

    def readings(self) -> list[GpuReport]:
        # An extra report can follow the last so closely that the clock ticks between them mean nothing.
        if (elapsed := time.monotonic() - self._sampled_at) >= REPORT_SECONDS / 2:
            before, self._cpu_seconds = self._cpu_seconds, self._sample()
            busy = sum(max(0, now - before.get(process, 0)) for process, now in self._cpu_seconds.items())
            self._load = min(100, round(100 * busy / elapsed / len(os.sched_getaffinity(0))))
            self._sampled_at += elapsed
        held = min(sum(lease.ledger.held() for lease in self._leases), self._device.memory_total)
        return [replace(self._device, memory_used=held, load_percent=self._load)]

    def _sample(self) -> dict[Process, float]:
        executors = (executor for lease in self._leases for executor in lease.executors.values())
        return {executor.process: executor.process.cpu_seconds() for executor in executors}
