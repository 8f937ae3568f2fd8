"""A vGPU as monitors see it: the card that it lies on now, read through its lease's agent."""

import os
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeVar

from gpupool.client.agents import LeaseEnded
from gpupool.client.vgpu import HeldLease, Vgpu
from gpupool.wire.leases import MemoryUse, ReadFacts, Reading, Readings, ReadMemory, ReadSensors
from gpupool.wire.unix import peer_of

T = TypeVar("T")

CUDA_VERSION = 13000  # what the shim's cuDriverGetVersion says
# A monitor asks for dozens of readings in a row, and the card's sensors are no quicker than this.
SENSORS_KEPT_SECONDS = 0.1
ANSWER_SECONDS = 10.0


class Process(NamedTuple):
    pid: int
    held: int


@dataclass(frozen=True)
class _Kept:
    lease: HeldLease
    values: dict[str, Reading]
    read_at: float


class Card:
    def __init__(self, vgpu: Vgpu) -> None:
        self.index = vgpu.number
        self._vgpu = vgpu
        self._kept: dict[type, _Kept] = {}

    def read(self, name: str) -> Reading | None:
        """None for a reading that the card lacks. gpupool_agent/readings.py has the names."""
        facts = self._values(ReadFacts, float("inf"))
        return facts[name] if name in facts else self._values(ReadSensors, SENSORS_KEPT_SECONDS).get(name)

    def number(self, name: str, place: int = 0) -> int | None:
        reading = self.read(name)
        return reading[place] if isinstance(reading, list) else None

    @property
    def bus_id(self) -> str:
        domain, bus, device = (self.number("pci", place) or 0 for place in range(3))
        return f"{domain:08X}:{bus:02X}:{device:02X}.0"

    def memory(self) -> MemoryUse:
        return self._ask(ReadMemory, MemoryUse)[1]

    def processes(self) -> list[Process]:
        # In a move, a process has an executor on each side, of which the lease knows one.
        before = {each: each.channel.executor for each in list(self._vgpu.attachments)}
        held, processes = self.memory().executors, []
        for attachment, executor in before.items():
            size = held.get(executor, held.get(attachment.channel.executor))
            if size is not None and not attachment.gone:
                with suppress(OSError):
                    processes.append(Process(peer_of(attachment.connection)[0], size))
        return processes

    def _values(self, request: type[ReadFacts | ReadSensors], seconds: float) -> dict[str, Reading]:
        kept = self._kept.get(request)
        if not kept or kept.lease is not self._vgpu.lease or time.monotonic() - kept.read_at > seconds:
            lease, readings = self._ask(request, Readings)
            kept = self._kept[request] = _Kept(lease, readings.values, time.monotonic())
        return kept.values

    def _ask(
        self, request: type[ReadFacts | ReadSensors | ReadMemory], expected: type[T]
    ) -> tuple[HeldLease, T]:
        while True:
            lease = self._vgpu.lease
            try:
                return lease, lease.agent.ask(request(*lease.agent.proof), expected, timeout=ANSWER_SECONDS)
            except LeaseEnded:
                if lease is self._vgpu.lease:  # else a move has just ended it
                    raise


def process_name(pid: int) -> str | None:
    try:
        return os.fsdecode(Path(f"/proc/{pid}/cmdline").read_bytes().partition(b"\0")[0])
    except OSError:
        return None


def driver_version(cards: Sequence[Card]) -> str:
    """Each node has its own, and NVML has room for one."""
    return str(cards[0].read("driver_version"))


def find_by_uuid(cards: Sequence[Card], uuid: str) -> Card | None:
    def digits(text: str) -> str:
        return re.sub("^[gc]pu|-", "", text.lower())

    return next((card for card in cards if digits(str(card.read("uuid"))) == digits(uuid)), None)


def find_by_serial(cards: Sequence[Card], serial: str) -> Card | None:
    return next((card for card in cards if card.read("serial") == serial), None)


def parse_bus_id(text: str) -> str | None:
    """`[DOMAIN:]BUS:DEVICE[.0]` in the form of `Card.bus_id`."""
    if not (match := re.fullmatch(r"(?i)(?:([0-9a-f]+):)?([0-9a-f]+):([0-9a-f]+)(?:\.0)?", text)):
        return None
    domain, bus, device = (int(part or "0", 16) for part in match.groups())
    return f"{domain:08X}:{bus:02X}:{device:02X}.0"


def find_by_bus_id(cards: Sequence[Card], text: str) -> Card | None:
    """Cards of different nodes may have the same one. The first is found, as CUDA finds it."""
    return next((card for card in cards if card.bus_id == parse_bus_id(text)), None)
