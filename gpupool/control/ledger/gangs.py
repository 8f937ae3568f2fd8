"""How the ranks of a job gather, and what becomes of a job that can never start together."""

import hashlib
from datetime import timedelta

from django.db.models import Q
from django.utils import timezone

from gpupool.control.ledger import admission, entries, events, session_events, sessions
from gpupool.control.ledger.effects import Effects
from gpupool.control.ledger.snapshot import Snapshot
from gpupool.control.models import Gang, Session
from gpupool.durations import format_seconds
from gpupool.scheduling import gangs
from gpupool.scheduling.jobs import gang_of
from gpupool.scheduling.pool import Refusal, listing
from gpupool.scheduling.refusals import without_advice
from gpupool.wire.api import Rank

ARRIVAL_SECONDS = 300


def join(effects: Effects, view: Snapshot, session: Session, rank: Rank, may_wait: bool) -> None:
    """Saves the draft as a rank that waits. It ends at once if its job has failed, or now does."""
    session.gang = gang = _gang_with_a_seat(session, rank, may_wait)
    session.rank, session.state = rank.number, Session.State.QUEUED
    session.id = gang.id if rank.number == 0 else session.id
    if gang.may_wait and not may_wait:
        effects.changed_sessions.update(gang.ranks.values_list("id", flat=True))
    gang.arrived, gang.may_wait = gang.arrived + 1, gang.may_wait and may_wait
    gang.save()
    session.save(force_insert=True)
    effects.changed_sessions.add(session.id)
    if gang.failure:
        sessions.end(effects, session, Session.State.FINISHED, gang.failure)
    elif gang.started:
        return
    elif gang.ranks.exclude(allocation=session.allocation_id).exists():
        _go_one_by_one(effects, gang, "the job's ranks are not all in the same allocation")
    elif gang.arrived == gang.size:
        try:
            _require_possible(effects, view, gang, session)
        except Refusal as refusal:
            if rank.may_take_turns:
                _go_one_by_one(effects, gang, without_advice(refusal))
            else:
                sessions.fail_gang(effects, gang.id, str(refusal))


def end_overdue(effects: Effects, view: Snapshot) -> None:
    """A rank that is still busy in an earlier job of the same launch is not overdue."""
    for gang_id, waiting in view.gathering.items():
        if view.now - max(rank.queued_at for rank in waiting.values()) < ARRIVAL_SECONDS:
            continue
        gang = Gang.objects.get(id=gang_id)
        elsewhere = Session.objects.filter(gang__launch=gang.launch).exclude(rank__in=list(waiting))
        if not elsewhere.filter(_is_active()).exists():
            absent = [str(number) for number in range(gang.size) if number not in waiting]
            who = f"rank{'s' * (len(absent) > 1)} {listing(absent)} of the job's {gang.size}"
            _go_one_by_one(effects, gang, f"{who} did not arrive in {format_seconds(ARRIVAL_SECONDS)}")


def _go_one_by_one(effects: Effects, gang: Gang, cause: str) -> None:
    """Each rank queues by itself, as do those still to come. Ranks that may not queue end instead."""
    if not gang.may_wait:
        sessions.fail_gang(effects, gang.id, f"{cause}. Use --alone, or drop --no-wait.")
        return
    Gang.objects.filter(id=gang.id).update(started=True)
    effects.changed_sessions.update(gang.ranks.values_list("id", flat=True))
    speaker = gang.ranks.get(rank=gang.speaker)
    text = f"The ranks of {speaker.name} go on one by one, since {cause}."
    events.record(effects, "session", "warning", text, session=speaker)


def _gang_with_a_seat(session: Session, rank: Rank, may_wait: bool) -> Gang:
    """A rank that comes again is in the next job of its launch, as each step of a script is."""
    launch = hashlib.sha256(f"{session.user_id} {rank.size} {rank.job!r}".encode()).hexdigest()
    # One that has failed or gone on without them takes latecomers for a while, to keep the steps in line.
    active = Session.objects.filter(_is_active(), gang__launch=launch).values("gang")
    unfilled = Gang.objects.filter(id__in=active, launch=launch, arrived__lt=rank.size)
    taken = Session.objects.filter(gang__launch=launch, rank=rank.number).values("gang")
    if gang := unfilled.exclude(id__in=taken).order_by("created_at").first():
        return gang
    while Gang.objects.filter(id=(gang_id := admission.unused_id())).exists():
        pass
    # Ranks that are missing are waited for once, and not at each step.
    goes_on = may_wait and unfilled.filter(started=True).exists()
    return Gang(id=gang_id, launch=launch, size=rank.size, speaker=rank.number, started=goes_on)


def _is_active() -> Q:
    return Q(ended_at=None) | Q(ended_at__gt=timezone.now() - timedelta(seconds=ARRIVAL_SECONDS))


def _require_possible(effects: Effects, view: Snapshot, gang: Gang, last: Session) -> None:
    earlier = view.gathering.get(gang.id, {})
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
