"""A move once its destination is leased: pending, running when the wrapper has it, then done or failed."""

import logging
from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone

from gpupool.control import views
from gpupool.control.ledger import sessions
from gpupool.control.ledger.effects import Effects, end_leases
from gpupool.control.models import Lease, Move
from gpupool.errors import PoolError
from gpupool.wire.api import MoveOrder, MoveResult

log = logging.getLogger(__name__)

FETCH_SECONDS = 30


def hand_out(effects: Effects, session_id: str) -> list[MoveOrder]:
    """Lists running moves again, because the wrapper may have missed the answer that started them."""
    pending = Move.objects.filter(session_id=session_id, state=Move.State.PENDING)
    if first := pending.first():
        pending.update(state=Move.State.RUNNING, fetched_at=timezone.now())
        sessions.settle(effects, first.session)
    running = Move.objects.filter(session_id=session_id, state=Move.State.RUNNING)
    return [MoveOrder(move.id, move.source.vgpu, views.lease_for_owner(move.destination)) for move in running]


def record_result(effects: Effects, move_id: str, result: MoveResult) -> None:
    """The wrapper alone commits a move, so its first word stands, even on one that was given up here."""
    move = Move.objects.get(id=move_id)
    if move.result_reported:
        return
    move.result_reported = True
    move.pause_ms = result.pause_ms
    move.bytes = result.bytes
    if result.state == "done":
        _complete(effects, move)
    else:
        sessions.fail_move(effects, move, result.reason or move.reason or "the wrapper gave no reason")
    sessions.settle(effects, move.session)


def overdue() -> QuerySet[Move]:
    """Running moves are never overdue: the wrapper may be about to commit, and agents notice if it dies."""
    deadline = timezone.now() - timedelta(seconds=FETCH_SECONDS)
    return Move.objects.filter(state=Move.State.PENDING, created_at__lt=deadline)


def fail_overdue(effects: Effects) -> None:
    for move in overdue():
        reason = f"`gpupool run` did not take up the move in {FETCH_SECONDS} s. Check that it still runs."
        sessions.fail_move(effects, move, reason)


def _complete(effects: Effects, move: Move) -> None:
    if move.fetched_at is None or not move.source.current:
        raise PoolError(
            f"{move} cannot be done: it was never handed out, or its vGPU has moved since. "
            "Report only on moves that /orders lists."
        )
    move.state = Move.State.DONE
    move.reason = ""
    move.save()
    Lease.objects.filter(id=move.source_id).update(current=False)
    Lease.objects.filter(id=move.destination_id).update(current=True)
    end_leases(effects, [move.source])
    log.info("session %s: %s to %s is done", move.session_id, move, move.destination.gpu)
