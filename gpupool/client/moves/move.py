"""The steps of a move: prepare, copy ahead, pause, commit. Until then, the old executors are untouched."""

from gpupool.client.channel import Channel
from gpupool.client.moves.ahead import CopyAhead
from gpupool.client.moves.attempt import Attempt
from gpupool.client.moves.process import ProcessMove
from gpupool.client.vgpu import HeldLease
from gpupool.errors import PoolError


def open_channels(attempt: Attempt, lease: HeldLease) -> None:
    """Starts the new executors, and has the shims get ready for them."""
    for part in attempt.parts:
        part.destination = channel = Channel(lease.agent, attempt.vgpu.number, part.attachment.arena)
        lease.opened_by_a_move.append(channel)
        part.attachment.prepare(channel, attempt.listing_ms)


def move(attempt: Attempt, destination: HeldLease) -> None:
    attempt.watch()
    destination.check()
    open_channels(attempt, destination)
    attempt.for_all(ProcessMove.open_transfer)
    attempt.for_all(lambda part: part.attachment.await_step())
    attempt.pass_point("preparing")
    ahead = CopyAhead(attempt)
    ahead.estimate()

    attempt.enter("copying")
    attempt.pass_point("copying")
    expected_ms, limit_ms = ahead.copy(), attempt.order.max_pause_ms
    if limit_ms is not None and expected_ms > limit_ms:
        raise PoolError(f"its pause would be about {expected_ms:g} ms, past the limit of {limit_ms:g} ms")

    attempt.for_all(lambda part: part.attachment.pause())
    attempt.enter("paused")
    attempt.pass_point("paused")
    attempt.for_all(ProcessMove.send)
    attempt.pass_point("committing")
    attempt.vgpu.lease = destination
    attempt.switch()
