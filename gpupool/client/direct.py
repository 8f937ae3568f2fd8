"""A session of `gpupool run --direct`. The program uses the real driver, so there are only leases to hold."""

import contextlib
import threading
from collections.abc import Callable
from pathlib import Path

from gpupool.client.agents import Agent, LeaseEnded
from gpupool.client.minder import minding
from gpupool.client.unreported import report_end
from gpupool.client.vgpu import HeldLease, News
from gpupool.client.warnings import warn
from gpupool.wire.api import Placement, SessionEnd
from gpupool.wire.http import ControlPlane


class DirectSession:
    def __init__(self, pool: ControlPlane, placement: Placement, own_agent: Path | None) -> None:
        self.leases = [HeldLease(Agent(lease, own_agent)) for lease in placement.leases]
        self.has_failed_the_program = False
        self._pool = pool
        self._placement = placement
        self._own_agent = own_agent
        self._over = False
        self._ending = threading.Lock()

    @property
    def visible_devices(self) -> str:
        return ",".join(lease.gpu_uuid for lease in self._placement.leases)

    def keep_alive(self, stop_program: Callable[[], None]) -> None:
        """Without its lease the program must go, since its GPU may now be promised to another."""

        def take_news(lease: HeldLease, news: News, asked_at: float) -> None:
            if isinstance(news, LeaseEnded):
                self._lose(lease, stop_program)

        for lease in self.leases:
            lease.keep_alive(take_news)

    def minded(self) -> contextlib.AbstractContextManager[None]:
        return minding(self._placement.leases, self._own_agent)

    def finish(self, exit_code: int) -> None:
        with self._ending:
            if not self._over:
                self._end(SessionEnd("finished", exit_code))

    def _lose(self, lease: HeldLease, stop_program: Callable[[], None]) -> None:
        reason = f"the program has lost {lease.agent.lease.gpu}: its node has ended the lease."
        with self._ending:
            if not self._over:
                self.has_failed_the_program = True
                warn(f"{reason} It is sent SIGTERM; run it again.")
                stop_program()
                self._end(SessionEnd("lost", reason=reason))

    def _end(self, end: SessionEnd) -> None:
        self._over = True
        report_end(self._pool, self._placement.id, end)
        for lease in self.leases:
            lease.release()
