"""Tells agents to drain or undrain GPUs, until their reports show that they have it on disk."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable

from gpupool.control import views
from gpupool.control.database import query
from gpupool.control.failures import NotFound
from gpupool.control.granting import ANSWER_SECONDS, REPEAT_SECONDS
from gpupool.control.presence import Presence
from gpupool.errors import PoolError
from gpupool.wire.api import GpuView
from gpupool.wire.nodes import Drain, GpuReport, Undrain

POLL_SECONDS = 0.02


class Draining:
    """A place is a node, or one of its GPUs."""

    def __init__(self, send: Callable[[str, Drain | Undrain], Awaitable[None]], presence: Presence) -> None:
        self._send = send
        self._presence = presence

    async def drain(self, place: str) -> list[GpuView]:
        gpus = await self._online_gpus(place)
        order = Drain([gpu.uuid for gpu in gpus])
        await self._tell(gpus[0].node, order, _is_drained_for_good)
        return await self._gpus(place)

    async def undrain(self, place: str) -> list[GpuView]:
        """Returns once the attempts have begun. Each GPU's `undrain` then tells how its own went."""
        if gpus := [gpu for gpu in await self._online_gpus(place) if gpu.drained or _is_marked(gpu)]:
            order = Undrain(secrets.token_hex(8), [gpu.uuid for gpu in gpus])
            await self._tell(
                gpus[0].node,
                order,
                lambda gpu: (
                    not (gpu.drained or _is_marked(gpu))
                    or (gpu.undrain is not None and gpu.undrain.request == order.request)
                ),
            )
        return await self._gpus(place)

    async def _gpus(self, place: str) -> list[GpuView]:
        listed = await query(views.gpus, self._presence.reports(), place.partition(":")[0])
        return [gpu for gpu in listed if place in (gpu.id, gpu.node)]

    async def _online_gpus(self, place: str) -> list[GpuView]:
        if not (gpus := await self._gpus(place)):
            raise NotFound(f"there is no node or GPU {place[:255]!r}. Name one that `gpupool gpus` lists.")
        if gpus[0].state == "offline":
            raise PoolError(
                f"{gpus[0].node} is offline, and a drain is kept by its agent. Start `gpupool-agent` there."
            )
        return gpus

    async def _tell(self, node: str, order: Drain | Undrain, obeys: Callable[[GpuReport], bool]) -> None:
        now = asyncio.get_running_loop().time
        deadline, repeat_at = now() + ANSWER_SECONDS, now()
        while now() < deadline:
            if now() >= repeat_at:
                repeat_at += REPEAT_SECONDS
                await self._send(node, order)
            report = self._presence.latest(node)
            if report and all(obeys(gpu) for gpu in report.gpus if gpu.uuid in order.gpu_uuids):
                return
            await asyncio.sleep(POLL_SECONDS)
        raise PoolError(
            f"{node} did not confirm the {type(order).__name__.lower()} in {ANSWER_SECONDS:g} s. "
            "Check its agent's log, and try again."
        )


def _is_drained_for_good(gpu: GpuReport) -> bool:
    return (gpu.stays_drained if gpu.reclaimed else gpu.drained) and gpu.undrain is None


def _is_marked(gpu: GpuView | GpuReport) -> bool:
    """As faulty, which an undrain clears even if no rule has drained it. A mismatch needs a new driver."""
    return gpu.xid is not None or bool(gpu.ecc_errors)
