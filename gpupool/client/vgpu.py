"""A vGPU as the wrapper holds it: a lease that is kept alive, and the processes attached to it."""

import contextlib
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from gpupool.client.agents import Agent, LeaseEnded
from gpupool.client.attachment import Attachment
from gpupool.client.channel import Channel
from gpupool.errors import PoolError
from gpupool.wire.leases import Alive, Done, KeepAlive, Release

KEEP_ALIVE_SECONDS = 1.0
RELEASE_SECONDS = 2.0

# Takes the executors that the agent had at some time after the given one; None if the lease has ended.
OnNews = Callable[["HeldLease", list[str] | None, float], None]


class HeldLease:
    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        self.opened_by_a_move: list[Channel] = []
        self._released = threading.Event()

    def check(self) -> list[str]:
        """Proves that the agent can be reached, and returns the lease's executors."""
        return self.agent.ask(KeepAlive(*self.agent.proof), Alive).executors

    def keep_alive(self, on_news: OnNews) -> None:
        threading.Thread(target=self._keep_alive, args=(on_news,), daemon=True).start()

    def _keep_alive(self, on_news: OnNews) -> None:
        while not self._released.wait(KEEP_ALIVE_SECONDS):
            asked_at = time.monotonic()
            try:
                on_news(self, self.check(), asked_at)
            except LeaseEnded:
                on_news(self, None, asked_at)
                return
            except PoolError:
                continue  # the agent is not on the data path, so the program runs on without it

    def release(self) -> None:
        self._released.set()
        with contextlib.suppress(PoolError):  # the grace period ends it otherwise
            self.agent.ask(Release(*self.agent.proof), Done, timeout=RELEASE_SECONDS)


@dataclass
class Vgpu:
    number: int
    lease: HeldLease
    attachments: list[Attachment] = field(default_factory=list)
    # Held while a process attaches or leaves, and throughout a move.
    changing: threading.Lock = field(default_factory=threading.Lock)
    # Since when --switch-threshold has held the program, if it does.
    held_since: float | None = None

    @property
    def gpu(self) -> str:
        return self.lease.agent.lease.gpu
