"""The steps of a move: prepare, pause, copy, commit. Until the commit, the old executors are untouched."""

import contextlib
import secrets
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

from gpupool.client.attachment import Attachment, DestinationUnusable
from gpupool.client.channel import Channel
from gpupool.client.vgpu import HeldLease, Vgpu
from gpupool.errors import PoolError
from gpupool.wire.api import MoveResult
from gpupool.wire.leases import CloseTransfer, Done, LinkAddress, Opened, OpenTransfer, RunTransfer, Sent

# The agent limits the wait for an executor to get ready. A copy ends when it is done or its link breaks.
AS_LONG_AS_IT_TAKES = None


class ProcessMove:
    """One attached process's part of a move."""

    def __init__(self, attachment: Attachment) -> None:
        self.attachment = attachment
        self.bytes_sent = 0
        self._source = attachment.channel
        self._destination: Channel | None = None
        self._committed = False

    def prepare(self, lease: HeldLease, window: int) -> None:
        self._destination = Channel(lease.agent, window, self.attachment.arena)
        lease.opened_by_a_move.append(self._destination)
        ends: list[tuple[Channel, Literal["send", "receive"]]] = [
            (self._source, "send"),
            (self._destination, "receive"),
        ]
        # The remote end listens: this machine can reach it, and may itself be out of reach.
        ends.sort(key=lambda end: end[0].agent.is_local)
        secret, link = secrets.token_hex(32), None
        for channel, role in ends:
            link = self._open_transfer(channel, role, secret, link)

    def _open_transfer(
        self, channel: Channel, role: Literal["send", "receive"], secret: str, dial: LinkAddress | None
    ) -> LinkAddress | None:
        request = OpenTransfer(*channel.agent.proof, channel.executor, role, secret, dial)
        try:
            return channel.agent.ask(request, Opened, timeout=AS_LONG_AS_IT_TAKES).link
        except PoolError:
            self.check()
            raise

    def pause(self) -> None:
        assert self._destination
        try:
            self.attachment.pause(self._destination)
        except DestinationUnusable:
            self.check()
            raise

    def copy(self) -> None:
        request = RunTransfer(*self._source.agent.proof, self._source.executor)
        self.bytes_sent = self._source.agent.ask(request, Sent, timeout=AS_LONG_AS_IT_TAKES).bytes

    def check(self) -> None:
        """Fails if the destination has ended, with its own reason, which is the most telling."""
        if self._destination and (reason := self._destination.why_it_ended()):
            raise PoolError(f"at the destination, {reason}")

    def commit(self) -> None:
        assert self._destination
        self.attachment.commit(self._destination)
        self._committed = True

    def tidy_up(self) -> None:
        """Frees the side that is not in use."""
        kept, spare = self._source, self._destination
        if self._committed and self._destination:
            kept, spare = self._destination, self._source
        with contextlib.suppress(PoolError):
            kept.agent.ask(CloseTransfer(*kept.agent.proof, kept.executor), Done)
        if spare:
            spare.close()


def _for_all(parts: list[ProcessMove], step: Callable[[ProcessMove], None]) -> list[ProcessMove]:
    """Takes the step in all at once, and returns those whose process has not ended meanwhile."""
    with ThreadPoolExecutor(max(len(parts), 1)) as pool:
        outcomes = [(part, pool.submit(step, part)) for part in parts]
    for part, outcome in outcomes:
        if not part.attachment.gone:
            outcome.result()
    return [part for part in parts if not part.attachment.gone]


def move(vgpu: Vgpu, destination: HeldLease) -> MoveResult:
    """Moves every process that uses the vGPU, or none. On success the vGPU holds `destination`."""
    with vgpu.changing:
        parts = [ProcessMove(attachment) for attachment in vgpu.attachments]
        try:
            destination.check()
            moving = _for_all(parts, lambda part: part.prepare(destination, vgpu.number))
            moving = _for_all(moving, ProcessMove.pause)
            paused_at = vgpu.held_since or time.monotonic()
            moving = _for_all(moving, ProcessMove.copy)
            moving = _for_all(moving, ProcessMove.check)
            vgpu.lease = destination
            for part in moving:
                part.commit()
            pause_ms = (time.monotonic() - paused_at) * 1000 if moving else 0.0
            return MoveResult("done", round(pause_ms, 1), sum(part.bytes_sent for part in moving))
        except (PoolError, OSError) as error:
            return MoveResult("failed", reason=str(error))
        finally:
            for part in parts:
                part.attachment.abort()  # a shim that is not paused ignores it
            for part in parts:
                part.tidy_up()
