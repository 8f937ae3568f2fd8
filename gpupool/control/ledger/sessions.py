"""A session's state, and how it ends: by its wrapper's word, or because agents no longer have its leases."""

import logging
from collections.abc import Collection

from django.db.models import Q
from django.utils import timezone

from gpupool.control import lookups
from gpupool.control.failures import Killed, NotFound
from gpupool.control.ledger import session_events
from gpupool.control.ledger.effects import Effects, end_leases
from gpupool.control.models import Gang, Lease, Move, Session
from gpupool.errors import PoolError
from gpupool.wire.api import SessionEnd

log = logging.getLogger(__name__)


def live_session(session_id: str) -> Session:
    session = lookups.session(session_id)
    if not session.live:
        raise has_ended(session)
    return session


def require_alive(session: Session) -> None:
    """For its wrapper, which is told of a kill."""
    if session.killed_at:
        raise Killed(session.reason)
    if not session.live:
        raise PoolError(session.gang.failure) if session.gang and session.gang.failure else has_ended(session)


def has_ended(session: Session) -> PoolError:
    return PoolError(
        f"{session} ({session.name}) has ended: it is {session.state}. `gpupool ps` lists those that run."
    )


def record_end(effects: Effects, session_id: str, word: SessionEnd) -> None:
    session = lookups.session(session_id)
    if not session.end_reported:
        session.end_reported = True
        session.exit_code = word.exit_code
        reason = word.reason or (session.reason if word.state == "lost" else "")
        end(effects, session, word.state, reason)


def revive(session: Session) -> None:
    """Takes back the conclusion that it was lost. Its leases stay ended."""
    session.state, session.reason, session.ended_at = Session.State.PARKED, "", None
    session.save()
    log.info("%s is not lost after all", session)


def revive_if_unplaced(effects: Effects, session: Session) -> None:
    """One that never had GPUs has lost nothing but its place in the queue."""
    never_placed = session.queued_at is not None and session.started_at is None
    in_a_lost_cause = (session.allocation is not None and not session.allocation.live) or session.waiting_gang
    if session.state == Session.State.LOST and never_placed and not (session.end_reported or in_a_lost_cause):
        session.state, session.reason, session.ended_at = Session.State.DORMANT, "", None
        session.save()
        effects.changed_sessions.add(session.id)


def place_of(session: Session, vgpu: int) -> Lease:
    require_placed(session)
    places = {lease.vgpu: lease for lease in session.leases.filter(current=True)}
    if vgpu not in places:
        has = "only vGPU 0" if len(places) == 1 else f"vGPUs 0 to {len(places) - 1}"
        raise NotFound(f"{session} has no vGPU {vgpu} (it has {has}). Choose one with --vgpu.")
    return places[vgpu]


def named_places(session: Session, vgpu: int | None) -> tuple[str, list[Lease]]:
    """One vGPU's lease, or with no number all of them, and what a message calls that."""
    require_placed(session)
    if vgpu is None:
        return str(session), list(session.leases.filter(current=True))
    return f"vGPU {vgpu} of {session}", [place_of(session, vgpu)]


def require_placed(session: Session) -> None:
    if session.state in Session.UNPLACED:
        raise PoolError(f"{session} has no GPU yet. `gpupool ps` shows when it has.")


def open_move(source: Lease) -> Move | None:
    return source.moves_away.filter(state__in=Move.OPEN).first()


def already_under_way(move: Move) -> PoolError:
    if move.destination is None:
        doing = "being parked" if move.kind == Move.Kind.PARK else "waiting to resume"
    else:
        doing = f"{'moving to' if move.kind == Move.Kind.MOVE else 'resuming on'} {move.destination.gpu}"
    return PoolError(
        f"vGPU {move.source.vgpu} of {move.session} is already {doing}. "
        "Wait for that to end, or stop it with `gpupool cancel`."
    )


def require_movable(session: Session, deed: str) -> None:
    if session.is_allocation:
        raise PoolError(
            f"{session} cannot {deed}: it is an allocation, which stays where it is. `gpupool kill` ends it."
        )
    if session.direct:
        raise PoolError(
            f"{session} cannot {deed}: it was started with --direct, so its program holds the GPU itself. "
            "Run it without --direct to be able to move it."
        )


def leases_gone(effects: Effects, lease_ids: Collection[str]) -> None:
    """Their agent no longer lists these."""
    gone = list(Lease.objects.filter(id__in=lease_ids, state__in=Lease.KEPT))
    end_leases(effects, gone)
    for lease in gone:
        for move in Move.objects.filter(Q(source=lease) | Q(destination=lease), state__in=Move.OPEN):
            # The wrapper may free a source before its result gets here, so that alone is no failure.
            if move.state != Move.State.RUNNING or move.destination_id in (None, lease.id):
                fail_move(effects, move, f"the lease on {lease.gpu} ended before the {move.kind} did")
    for session in Session.objects.filter(id__in={lease.session_id for lease in gone}):
        settle(effects, session)


def settle(effects: Effects, session: Session) -> None:
    """Brings a live session's state in line with its leases and moves.

    An agent ends the unused lease of a silent client, which has lost nothing by it. So an ended lease counts
    as parked while the session has another, and a real loss is the wrapper's to report.
    """
    effects.changed_sessions.add(session.id)
    if not session.live or session.state in Session.UNPLACED:
        return
    places = list(session.leases.filter(current=True))
    moves = list(session.moves.filter(state__in=Move.OPEN))
    running = [move for move in moves if move.state == Move.State.RUNNING]
    replaced = {move.source_id for move in moves if move in running or move.kind == Move.Kind.RESUME}
    gone = [lease for lease in places if lease.state == Lease.State.ENDED and lease.id not in replaced]
    if gone and (len(gone) == len(places) or session.direct):
        cause = "`gpupool run` was killed or cut off, or the node restarted"
        end(effects, session, Session.State.LOST, f"its lease on {gone[0].gpu} ended: {cause}")
        return
    if running:
        session.state = Session.State.MOVING
    else:
        whole = all(lease.state == Lease.State.HELD for lease in places)
        session.state = Session.State.RUNNING if whole else Session.State.PARKED
    session.save(update_fields=["state"])


def fail_move(effects: Effects, move: Move, reason: str) -> None:
    destination, is_news = move.destination, move.state in Move.OPEN
    if move.state == Move.State.QUEUED:
        move.destination = None  # it was only asked
    move.state = Move.State.FAILED
    move.reason = reason
    move.save()
    end_leases(effects, [destination] if destination else [])
    effects.changed_sessions.add(move.session_id)
    effects.changed_rule_log |= bool(move.rule)
    if is_news:
        session_events.move_failed(effects, move)
    log.info("session %s: %s failed: %s", move.session_id, move, reason)


def fail_open_moves(effects: Effects, session: Session, reason: str) -> None:
    for move in lookups.open_moves(session.id):
        move.session = session
        fail_move(effects, move, reason)


def end(effects: Effects, session: Session, state: str, reason: str) -> None:
    if session.killed_at:  # whatever else then befell it
        state, reason = Session.State.FINISHED, session.reason
    is_news = session.state != state
    session.state = state
    session.reason = reason
    session.ended_at = session.ended_at or timezone.now()
    session.save()
    fail_open_moves(effects, session, "the session ended before the move did")
    end_leases(effects, lookups.leases(session.id))
    if is_news:
        session_events.ended(effects, session)
    # Their leases lie on room that is about to be given to others.
    if session.is_allocation:
        members = session.members.filter(ended_at=None)
        cause = f"killed, as its allocation {session.id} ended"
        members.filter(killed_at=None).update(killed_at=timezone.now(), reason=cause)
        while member := members.first():  # a rank may take others along
            end(effects, member, Session.State.FINISHED, member.reason)
    effects.changed_sessions.add(session.id)
    log.info("%s is %s%s", session, state, f": {reason}" if reason else "")
    if (gang := session.waiting_gang) and not gang.failure:
        why = reason.rstrip(".") or "its `gpupool run` was stopped"
        fail_gang(effects, gang.id, f"rank {session.rank} ended before the job started: {why}.")


def fail_gang(effects: Effects, gang_id: str, failure: str) -> None:
    """Ends the ranks of a job that has not started. The first cause stands."""
    if Gang.objects.filter(id=gang_id, failure="").update(failure=failure):
        for rank in Session.objects.filter(gang=gang_id, ended_at=None).select_related("gang"):
            end(effects, rank, Session.State.FINISHED, failure)
