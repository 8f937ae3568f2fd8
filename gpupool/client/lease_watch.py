"""Acts on what keep-alives tell of a session's leases, and on their silence."""

from collections.abc import Callable

from gpupool.client.agents import LeaseEnded
from gpupool.client.silence import Silence, node_is_gone
from gpupool.client.vgpu import HeldLease, News, Parking, Vgpu
from gpupool.errors import PoolError
from gpupool.wire.http import ControlPlane
from gpupool.wire.leases import Parked


class LeaseWatch:
    def __init__(self, pool: ControlPlane, vgpus: list[Vgpu], on_loss: Callable[[Vgpu, str], None]) -> None:
        self._pool = pool
        self._vgpus = vgpus
        self._on_loss = on_loss
        self._silences: dict[Vgpu, Silence] = {}

    def take_news(self, lease: HeldLease, news: News, asked_at: float) -> None:
        channels = list(lease.opened_by_a_move)
        for vgpu in self._vgpus:
            if vgpu.lease is lease:
                channels += [each.channel for each in list(vgpu.attachments) if not each.gone]
                self._judge(vgpu, lease, news)
        if isinstance(news, PoolError) and not isinstance(news, LeaseEnded):
            return
        # A relay that is killed says no goodbye, but its agent knows.
        executors = [] if isinstance(news, PoolError) else news.executors
        for channel in channels:
            known = channel.agent is lease.agent and channel.started_at < asked_at
            if known and channel.executor not in executors and not channel.is_being_parked:
                channel.cut()

    def is_cut_off(self, vgpu: Vgpu) -> bool:
        """Whether it is this machine that is off the network, rather than the agent that is away."""
        return not vgpu.lease.agent.is_local and node_is_gone(self._pool, vgpu) is None

    def _judge(self, vgpu: Vgpu, lease: HeldLease, news: News) -> None:
        # In this order, since a resume changes the lease first.
        is_surprise = not vgpu.parking and vgpu.lease is lease
        if not isinstance(news, PoolError):
            self._silences.pop(vgpu, None)
        if isinstance(news, LeaseEnded) and any(not each.gone for each in list(vgpu.attachments)):
            self._on_loss(vgpu, "its node has ended the lease")
        elif isinstance(news, LeaseEnded):  # nothing was on it, so any other GPU will do
            if is_surprise:
                vgpu.parking = Parking([])
            vgpu.wake()
        elif isinstance(news, PoolError):
            if reason := self._silences.setdefault(vgpu, Silence(self._pool, vgpu)).verdict():
                self._on_loss(vgpu, reason)
        elif isinstance(news, Parked) and news.was_unheard and is_surprise:
            vgpu.parking = Parking(news.executors, was_unheard=True)
            vgpu.wake()
