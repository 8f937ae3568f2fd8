"""Sessions that are ended for their wrapper: by a kill, by their run time, or by its silence."""

from collections.abc import Collection

from django.db.models import QuerySet
from django.utils import timezone

from gpupool.control.ledger import sessions
from gpupool.control.ledger.effects import Effects
from gpupool.control.models import Session
from gpupool.durations import format_seconds


def kill(effects: Effects, session_id: str, reason: str) -> None:
    """Rank 0 stands for its whole job, and so does any rank of one that has not started."""
    session = Session.objects.get(id=session_id)
    is_whole_job = session.gang_id == session.id or session.waiting_gang
    chosen = (
        Session.objects.filter(gang=session.gang_id)
        if is_whole_job
        else Session.objects.filter(id=session_id)
    )
    # Ranks are often killed one by one, and the first may have taken the others along.
    if not (chosen.filter(state__in=Session.LIVE).exists() or (session.gang_id and session.killed_at)):
        raise sessions.has_ended(session)
    _kill_all(effects, chosen, reason)


def _kill_all(effects: Effects, chosen: QuerySet[Session], reason: str) -> None:
    """Each wrapper gets a while to end its program, unless it has no executor to wind up."""
    spared = chosen.filter(state__in=Session.LIVE, killed_at=None)
    ids = list(spared.values_list("id", flat=True))
    spared.update(killed_at=timezone.now(), reason=reason)
    effects.changed_sessions.update(ids)
    for session_id in ids:
        session = Session.objects.get(id=session_id)
        if session.state in Session.UNPLACED or (session.is_allocation and session.live):
            sessions.end(effects, session, Session.State.FINISHED, reason)


def kill_queued(effects: Effects, username: str) -> None:
    queued = (Session.State.QUEUED, Session.State.OFFERED)
    waiting = Session.objects.filter(user__username=username, state__in=queued)
    _kill_all(effects, waiting, "killed, as its user may no longer run programs")


def end_due(effects: Effects, session_ids: Collection[str]) -> None:
    for session_id in session_ids:
        if (session := Session.objects.get(id=session_id)).live:
            if session.killed_at:
                sessions.end(effects, session, Session.State.FINISHED, session.reason)
            elif session.deadline and session.started_at:
                length = format_seconds((session.deadline - session.started_at).total_seconds())
                alone = Session.objects.filter(id=session_id)
                _kill_all(effects, alone, f"killed, as its run time of {length} was up")


def end_silent(effects: Effects, session_ids: Collection[str], seconds: float) -> None:
    for session_id in session_ids:
        session = Session.objects.get(id=session_id)
        is_waiting = session.state in (Session.State.DORMANT, Session.State.QUEUED)
        is_unused = session.is_allocation and not session.members.filter(state__in=Session.LIVE).exists()
        if is_waiting or (is_unused and session.state == Session.State.RUNNING):
            command = "alloc" if session.is_allocation else "run"
            sessions.end(
                effects, session, Session.State.LOST, f"`gpupool {command}` was silent for {seconds:g} s"
            )
