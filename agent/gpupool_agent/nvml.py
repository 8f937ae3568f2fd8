"""This machine's GPUs and their readings, from NVML."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import pynvml
from msgspec.structs import replace

from gpupool.errors import PoolError
from gpupool.wire.nodes import REPORT_SECONDS, GpuReport
from gpupool_agent.cpu import machine_memory

STALE_SECONDS = 5 * REPORT_SECONDS


class NoGpu(PoolError):
    def __init__(self, cause: str) -> None:
        advice = "Check that `nvidia-smi` works, or offer a CPU device with --cpu."
        super().__init__(f"no NVIDIA GPU was found ({cause}). {advice}")
        self.cause = cause


class _Gate:
    """Keeps NVML, of which a process has one, from being shut down under a thread that is inside it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._inside = 0
        self._shut = False

    @contextmanager
    def passing(self) -> Iterator[None]:
        with self._lock:
            if self._shut:
                raise PoolError(
                    "the GPU cannot be read while its node is drained. Try again when it has moved."
                )
            self._inside += 1
        try:
            yield
        finally:
            with self._lock:
                self._inside -= 1

    def shut_if_empty(self) -> bool:
        with self._lock:
            self._shut = self._inside == 0
            return self._shut


gate = _Gate()


def has_gpu() -> bool:
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError:
        return False
    try:
        return bool(_find_cards())
    finally:
        pynvml.nvmlShutdown()


def _ask(query: Callable[..., Any], *arguments: object) -> Any:
    """None for whatever the card or its driver cannot tell."""
    try:
        return query(*arguments)
    except pynvml.NVMLError:
        return None


def _memory(handle: object) -> Any:
    # The second version does not count the driver's own reserve as used, and neither does nvidia-smi.
    query = pynvml.nvmlDeviceGetMemoryInfo
    return _ask(query, handle, pynvml.nvmlMemory_v2) or _ask(query, handle)


class _Card:
    def __init__(self, index: int, handle: object, uuid: str) -> None:
        self._handle = handle
        memory = _memory(handle)
        name = _ask(pynvml.nvmlDeviceGetName, handle) or "NVIDIA GPU"
        # A card that tells no size of its own uses the machine's memory.
        self.facts = GpuReport(index, uuid, name, "gpu", memory.total if memory else machine_memory())

    def read(self) -> GpuReport:
        memory = _memory(self._handle)
        load = _ask(pynvml.nvmlDeviceGetUtilizationRates, self._handle)
        milliwatts = _ask(pynvml.nvmlDeviceGetPowerUsage, self._handle)
        return replace(
            self.facts,
            memory_used=memory.used if memory else None,
            load_percent=load.gpu if load else None,
            temperature_c=_ask(pynvml.nvmlDeviceGetTemperature, self._handle, pynvml.NVML_TEMPERATURE_GPU),
            power_w=None if milliwatts is None else milliwatts / 1000,
        )


def _find_cards() -> list[_Card]:
    cards = []
    for index in range(_ask(pynvml.nvmlDeviceGetCount) or 0):
        handle = _ask(pynvml.nvmlDeviceGetHandleByIndex, index)
        if handle is not None and (uuid := _ask(pynvml.nvmlDeviceGetUUID, handle)):
            cards.append(_Card(index, handle, uuid))
    return cards


class NvmlInventory:
    """Reads in a thread of its own, because NVML can block for seconds on a busy or faulty card."""

    def __init__(self) -> None:
        try:
            pynvml.nvmlInit()
        except pynvml.NVMLError as error:
            raise NoGpu(str(error)) from None
        self._cards = _find_cards()
        if not self._cards:
            _ask(pynvml.nvmlShutdown)
            raise NoGpu("the driver lists none")
        self.gpus = [card.facts for card in self._cards]
        self._read_all()
        threading.Thread(target=self._keep_reading, name="nvml", daemon=True).start()

    def sees(self, uuid: str) -> bool:
        """Asks the driver afresh."""
        with gate.passing():
            return any(card.facts.uuid == uuid for card in _find_cards())

    def close(self) -> bool:
        """For good, unless a thread is inside NVML just now."""
        if not gate.shut_if_empty():
            return False
        _ask(pynvml.nvmlShutdown)
        return True

    def readings(self) -> list[GpuReport]:
        read_at, reports = self._latest
        return reports if time.monotonic() - read_at < STALE_SECONDS else self.gpus

    def _read_all(self) -> None:
        reports = [card.read() for card in self._cards]
        self._latest = (time.monotonic(), reports)

    def _keep_reading(self) -> None:
        with suppress(PoolError):  # the gate is shut
            while True:
                # Twice for each report, so that a report is never a whole beat behind.
                time.sleep(REPORT_SECONDS / 2)
                with gate.passing():
                    self._read_all()
