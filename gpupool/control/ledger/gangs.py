"""How the ranks of a job gather, and what keeps a job from ever starting."""

import hashlib
from datetime import timedelta

from django.db.models import Q
from django.utils import timezone

from gpupool.control.ledger import admission, entries, session_events, sessions
from gpupool.control.ledger.effects import Effects
from gpupool.control.ledger.snapshot import Snapshot
from gpupool.control.models import Gang, Session
from gpupool.durations import format_seconds
from gpupool.scheduling import gangs
from gpupool.scheduling.jobs import gang_of
from gpupool.scheduling.pool import Refusal, listing
from gpupool.wire.api import Rank

ARRIVAL_SECONDS = 300


def join(effects: Effects, view: Snapshot, session: Session, rank: Rank, may_wait: bool) -> None:
    """Saves the draft as a rank that waits. It ends at once if its job has failed, or now does."""
    session.gang = gang = _gang_with_a_seat(session, rank)
    session.rank, session.state = rank.number, Session.State.QUEUED
    session.id = gang.id if rank.number == 0 else session.id
    gang.arrived, gang.may_wait = gang.arrived + 1, gang.may_wait and may_wait
    gang.save()
    session.save(force_insert=True)
    effects.changed_sessions.add(session.id)
    try:
        if not gang.failure:
            _require_possible(effects, view, gang, session)
    except Refusal as refusal:
        sessions.fail_gang(effects, gang.id, str(refusal))
    else:
        if gang.failure:
            sessions.end(effects, session, Session.State.FINISHED, gang.failure)


def end_overdue(effects: Effects, view: Snapshot) -> None:
    """A rank that is still busy in an earlier job of the same launch is not overdue."""
    for gang_id, waiting in view.gathering.items():
        if view.now - max(rank.queued_at for rank in waiting.values()) < ARRIVAL_SECONDS:
            continue
        gang = Gang.objects.get(id=gang_id)
        elsewhere = Session.objects.filter(gang__launch=gang.launch).exclude(rank__in=list(waiting))
        if not elsewhere.filter(Q(ended_at=None) | _ended_lately()).exists():
            absent = [str(number) for number in range(gang.size) if number not in waiting]
            failure = (
                f"rank{'s' * (len(absent) > 1)} {listing(absent)} of the job's {gang.size} did not arrive in "
                f"{format_seconds(ARRIVAL_SECONDS)}. Start every rank with `gpupool run`, or use --alone."
            )
            sessions.fail_gang(effects, gang.id, failure)


def _gang_with_a_seat(session: Session, rank: Rank) -> Gang:
    """A rank that comes again is in the next job of its launch, as each step of a script is."""
    launch = hashlib.sha256(f"{session.user_id} {rank.size} {rank.job!r}".encode()).hexdigest()
    # One that has just failed still takes its latecomers, to tell them why and keep the steps in line.
    failed_lately = Session.objects.filter(_ended_lately(), gang__launch=launch).values("gang")
    unfilled = Gang.objects.filter(
        Q(failure="") | Q(id__in=failed_lately), launch=launch, arrived__lt=rank.size
    )
    taken = Session.objects.filter(gang__launch=launch, rank=rank.number).values("gang")
    if gang := unfilled.exclude(id__in=taken).order_by("created_at").first():
        return gang
    while Gang.objects.filter(id=(gang_id := admission.unused_id())).exists():
        pass
    return Gang(id=gang_id, launch=launch, size=rank.size, speaker=rank.number)


def _ended_lately() -> Q:
    return Q(ended_at__gt=timezone.now() - timedelta(seconds=ARRIVAL_SECONDS))


def _require_possible(effects: Effects, view: Snapshot, gang: Gang, last: Session) -> None:
    earlier = view.gathering.get(gang.id, {})
    if earlier and view.entries[next(iter(earlier.values())).id].allocation != last.allocation_id:
        raise Refusal("the job's ranks are not all in the same allocation. Give them one, or use --alone.")
    if gang.arrived < gang.size:
        return
    job = gang_of(earlier | {last.rank: entries.job_of(last, entries.request_of(last))})
    if last.allocation_id is None:
        has_limits = all(rank.request.claim.memory for rank in job.ranks)
        try:
            view.people(job.user).refuse_the_impossible(job.user, job.use, has_limits)
        except Refusal as refusal:
            raise Refusal(f"the job's {gang.size} ranks count as {job.gpus} GPUs, and {refusal}") from None
    if not gangs.choose(pool := view.pool_for(last.allocation_id), job):
        try:
            gangs.refuse_the_impossible(pool, job)
        except Refusal as refusal:
            raise Refusal(admission.of_its_pool(str(refusal), last.allocation_id)) from None
        if gang.may_wait:
            session_events.queued(effects, Session.objects.get(id=gang.id))
