"""A move once it is ordered: pending, running when the wrapper has it, then done or failed."""

import logging

from django.utils import timezone

from gpupool.control import lookups, views
from gpupool.control.ledger import session_events, sessions
from gpupool.control.ledger.effects import Effects, end_leases, start_the_clock, stop_the_clock
from gpupool.control.models import Lease, Move
from gpupool.errors import PoolError
from gpupool.wire.api import MoveOrder, MoveResult

log = logging.getLogger(__name__)

CANCELLED = "it was cancelled"


def hand_out(effects: Effects, session_id: str, has_waited: bool) -> list[MoveOrder] | None:
    """Lists running moves again, because the wrapper may have missed the answer that started them.

    None if the session has ended while the wrapper waited.
    """
    session = lookups.session(session_id)
    sessions.revive_if_unplaced(effects, session)
    if session.killed_at or not has_waited:
        sessions.require_alive(session)
    if not session.live:
        return None
    if any(move.state != Move.State.RUNNING for move in lookups.open_moves(session_id)):
        _heard_from_wrapper(session_id)
        pending = Move.objects.filter(session_id=session_id, state=Move.State.PENDING)
        if first := pending.first():
            effects.changed_rule_log |= pending.exclude(rule="").exists()
            pending.update(state=Move.State.RUNNING, fetched_at=timezone.now())
            sessions.settle(effects, first.session)
    return running_orders(session_id)


def running_orders(session_id: str) -> list[MoveOrder]:
    return [views.order(move) for move in lookups.running_moves(session_id)]


def record_result(effects: Effects, move_id: str, result: MoveResult) -> None:
    """The wrapper alone commits a move, so its first word stands, even on one that was given up here."""
    move = Move.objects.get(id=move_id)
    if move.result_reported:
        return
    move.result_reported = True
    move.pause_ms = result.pause_ms
    move.bytes = result.bytes
    move.rate = result.rate
    move.estimated_pause_ms = result.estimated_pause_ms
    move.duration_ms = result.duration_ms
    if result.state == "failed":
        sessions.fail_move(effects, move, result.reason or move.reason or "the wrapper gave no reason")
    elif move.fetched_at is None or not move.source.current:
        raise PoolError(
            f"{move} cannot be done: it was never handed out, or its vGPU has moved since. "
            "Report only on moves that /orders lists."
        )
    else:
        complete(effects, move)
    _heard_from_wrapper(move.session_id)
    sessions.settle(effects, move.session)


def cancel(effects: Effects, move_id: str) -> None:
    move = Move.objects.get(id=move_id)
    if move.state not in Move.OPEN:
        outcome = "is done" if move.state == Move.State.DONE else "has failed"
        raise PoolError(
            f"{move} cannot be cancelled: it {outcome} already. `gpupool ps` shows where the session is."
        )
    move.cancel_requested = True
    if move.state == Move.State.RUNNING:
        move.save()  # only the wrapper knows whether it is too late
    else:
        sessions.fail_move(effects, move, CANCELLED)
    sessions.settle(effects, move.session)


def complete(effects: Effects, move: Move) -> None:
    is_news = move.state != Move.State.DONE
    move.state = Move.State.DONE
    move.reason = ""
    move.save()
    effects.changed_rule_log |= bool(move.rule)
    if is_news:
        session_events.moved(effects, move)
    if move.destination is None:
        Lease.objects.filter(id=move.source_id, state=Lease.State.HELD).update(state=Lease.State.PARKED)
        stop_the_clock(move.source)
        log.info("session %s: %s has parked vGPU %d", move.session_id, move, move.source.vgpu)
        return
    Lease.objects.filter(id=move.source_id).update(current=False)
    Lease.objects.filter(id=move.destination.id).update(current=True)
    end_leases(effects, [move.source])
    start_the_clock(move.destination)
    # If this one had been given up here, another may have been ordered since.
    if later := sessions.open_move(move.source):
        sessions.fail_move(effects, later, f"the vGPU had moved to {move.destination.gpu} by then")
    log.info("session %s: %s to %s is done", move.session_id, move, move.destination.gpu)


def _heard_from_wrapper(session_id: str) -> None:
    waiting = (Move.State.QUEUED, Move.State.PENDING)
    Move.objects.filter(session_id=session_id, state__in=waiting).update(awaited_since=timezone.now())
