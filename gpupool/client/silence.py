"""Tells a broken link, which only delays the program, from a node that has died with its state."""

import time

from gpupool.client.vgpu import Vgpu
from gpupool.errors import PoolError
from gpupool.wire.api import GpuView
from gpupool.wire.http import ControlPlane

LONGEST_INTERVAL_SECONDS = 5.0


def node_is_gone(pool: ControlPlane, vgpu: Vgpu) -> bool | None:
    """And cannot be done without. None if the control plane is out of reach too."""
    try:
        listed = pool.get("gpus", list[GpuView])
    except PoolError:
        return None
    own = next((gpu for gpu in listed if gpu.id == vgpu.gpu), None)
    if own and own.state != "offline":
        return False
    if not (parking := vgpu.parking):
        return True
    # One that was drained is expected to be away for a while, and has the state on its disk.
    if own and own.drained:
        return False
    # Another may see the same park folder, which shows only once it has a GPU to spare.
    others = [gpu for gpu in listed if gpu.state != "offline" and (own is None or gpu.name == own.name)]
    return parking.needs_its_node or not others


class Silence:
    """Of a vGPU's agent. Only the control plane can say on which side the fault lies."""

    def __init__(self, pool: ControlPlane, vgpu: Vgpu) -> None:
        self._pool, self._vgpu = pool, vgpu
        self._began = self._last_alive = time.monotonic()
        self._asked_at = 0.0

    def verdict(self) -> str | None:
        """Why the vGPU is lost, if it is."""
        agent, now = self._vgpu.lease.agent, time.monotonic()
        if not self._holds_up_the_program():
            self._began = self._last_alive = now
        elif now - self._began > (limit := agent.park_after + agent.keep_parked):
            return f"its node has been out of reach for {limit:g} s"
        elif now - self._asked_at > min(LONGEST_INTERVAL_SECONDS, agent.park_after / 4):
            self._asked_at = now
            if not node_is_gone(self._pool, self._vgpu):
                self._last_alive = now
            elif now - self._last_alive > agent.park_after:
                return f"its node has been offline for {agent.park_after:g} s"
        return None

    def _holds_up_the_program(self) -> bool:
        if parking := self._vgpu.parking:
            return parking.is_needed
        return any(each.channel.link_is_down() for each in list(self._vgpu.attachments))
