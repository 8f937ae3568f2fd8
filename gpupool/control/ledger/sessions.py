"""How sessions end: by their wrapper's word, or because an agent no longer has one of their leases."""

import logging
from collections.abc import Collection

from django.utils import timezone

from gpupool.control.ledger.effects import Effects, end_leases
from gpupool.control.models import Lease, Move, Session
from gpupool.errors import PoolError
from gpupool.wire.api import SessionEnd

log = logging.getLogger(__name__)


def live_session(session_id: str) -> Session:
    session = Session.objects.get(id=session_id)
    if not session.live:
        raise has_ended(session)
    return session


def has_ended(session: Session) -> PoolError:
    return PoolError(
        f"{session} ({session.name}) has ended: it is {session.state}. `gpupool ps` lists those that run."
    )


def record_end(effects: Effects, session_id: str, end: SessionEnd) -> None:
    session = Session.objects.get(id=session_id)
    if not session.end_reported:
        session.end_reported = True
        session.exit_code = end.exit_code
        reason = (end.reason or session.reason) if end.state == "lost" else ""
        _end(effects, session, end.state, reason)


def leases_gone(effects: Effects, lease_ids: Collection[str]) -> None:
    """Their agent no longer lists these."""
    gone = list(Lease.objects.filter(id__in=lease_ids, state=Lease.State.HELD))
    end_leases(effects, gone)
    for move in Move.objects.filter(destination__in=gone, state__in=Move.OPEN):
        fail_move(effects, move, f"the lease on {move.destination.gpu} ended before the move did")
    for session in Session.objects.filter(id__in={lease.session_id for lease in gone}):
        settle(effects, session)


def settle(effects: Effects, session: Session) -> None:
    """Brings a live session's state in line with its leases and moves."""
    effects.changed_sessions.add(session.id)
    if not session.live:
        return
    leaving = set(session.moves.filter(state=Move.State.RUNNING).values_list("source_id", flat=True))
    # The wrapper frees a move's source before its result gets here, so that alone is no loss.
    lost = session.leases.filter(current=True, state=Lease.State.ENDED).exclude(id__in=leaving).first()
    if lost is not None:
        reason = f"its lease on {lost.gpu} ended: `gpupool run` was killed or cut off, or the node restarted"
        _end(effects, session, Session.State.LOST, reason)
    else:
        session.state = Session.State.MOVING if leaving else Session.State.RUNNING
        session.save(update_fields=["state"])


def fail_move(effects: Effects, move: Move, reason: str) -> None:
    move.state = Move.State.FAILED
    move.reason = reason
    move.save()
    end_leases(effects, [move.destination])
    effects.changed_sessions.add(move.session_id)
    log.info("session %s: %s failed: %s", move.session_id, move, reason)


def _end(effects: Effects, session: Session, state: str, reason: str) -> None:
    session.state = state
    session.reason = reason
    session.ended_at = session.ended_at or timezone.now()
    session.save()
    for move in session.moves.filter(state__in=Move.OPEN):
        fail_move(effects, move, "the session ended before the move did")
    end_leases(effects, session.leases.all())
    effects.changed_sessions.add(session.id)
    log.info("%s is %s%s", session, state, f": {reason}" if reason else "")
