"""Where a vGPU could go now: what a request to move it would meet with, at each GPU. It changes nothing."""

from dataclasses import replace

from gpupool.control.failures import NotFound
from gpupool.control.ledger import entries, grants, sessions
from gpupool.control.ledger.effects import Effects
from gpupool.control.ledger.snapshot import Snapshot
from gpupool.control.models import Lease, Move, Session
from gpupool.errors import PoolError
from gpupool.scheduling.destination import HOME
from gpupool.scheduling.forecast import forecast_move, forecast_resume
from gpupool.scheduling.holds import why_kept
from gpupool.scheduling.overdue_resumes import use_of
from gpupool.scheduling.refusals import without_advice
from gpupool.wire.destinations import Destinations


def forecast(effects: Effects, view: Snapshot, session_id: str, vgpu: int) -> Destinations:
    try:
        if not (session := Session.objects.get(id=session_id)).live:
            raise PoolError(f"{session} has ended")
        source = sessions.place_of(session, vgpu)
        if session.killed_at:
            raise PoolError(f"{session} is being killed")
        if source.state in Lease.OPEN:
            return _of_move(view, session, grants.movable_place(view, session, vgpu))
        return _of_resume(view, session, source)
    except NotFound:
        raise
    except PoolError as refusal:
        reason = without_advice(refusal)
        return Destinations(reason, home_obstacle=reason)


def _of_move(view: Snapshot, session: Session, source: Lease) -> Destinations:
    if not view.pool.nodes.get(source.gpu.node_id):
        raise PoolError(f"it lies on {source.gpu.node_id}, which is offline")
    activity = view.readings.activity.get(source.id)
    moving = grants.terms_of_move(view, session, source, is_named=True)
    return forecast_move(view.pool, moving, view.placed[source.id], activity.memory if activity else 0)


def _of_resume(view: Snapshot, session: Session, source: Lease) -> Destinations:
    if (under_way := sessions.open_move(source)) and under_way.state != Move.State.QUEUED:
        raise sessions.already_under_way(under_way)
    request, allocation = entries.request_of(session), session.allocation_id
    parked = entries.parked_of(Move(source=source, to=HOME), request, view.entries[session.id].gpus)
    if allocation is None:
        if over_quota := view.people(session.user_id).obstacle(session.user_id, use_of(parked)):
            raise PoolError(over_quota)
        parked = replace(parked, avoid=_kept_from(view, under_way))
    return forecast_resume(view.pool, view.pool_for(allocation), parked, request)


def _kept_from(view: Snapshot, queued: Move | None) -> dict[str, str]:
    """As `resumes.offer_next` has it: one that has waited long gives way only to earlier resumes."""
    kept, (holds, _) = dict(view.avoided), view.resume_holds(view.people())
    for resume in view.resumes():
        if queued and resume.id == queued.id and resume.is_overdue(view.now):
            return view.avoided if resume.parked.siblings else kept
        if gpu := holds.get(resume.id):
            kept[gpu] = why_kept(gpu)
    return view.kept()
