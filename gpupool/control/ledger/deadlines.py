"""What becomes of moves whose wrapper says nothing."""

from datetime import timedelta

from django.db.models import Q, QuerySet
from django.db.models.functions import Coalesce
from django.utils import timezone

from gpupool.control.ledger import moves, sessions
from gpupool.control.ledger.effects import Effects
from gpupool.control.models import Lease, Move

FETCH_SECONDS = 30


def overdue() -> QuerySet[Move]:
    """No move that the wrapper may be about to commit is ever overdue. Agents notice if it dies."""
    # One that is carrying out an order is not given up on.
    busy = Move.objects.filter(state=Move.State.RUNNING).values("session_id")
    unfetched = Q(state=Move.State.PENDING) & ~Q(session_id__in=busy)
    unreported_park = Q(state=Move.State.RUNNING, kind=Move.Kind.PARK, source__state=Lease.State.PARKED)
    # No agent holds anything of such a session, so none would notice that its wrapper has gone.
    known = Lease.objects.filter(state__in=Lease.KEPT).values("session_id")
    abandoned = Q(state=Move.State.QUEUED) & ~Q(session_id__in=known)
    deadline = timezone.now() - timedelta(seconds=FETCH_SECONDS)
    silent = Move.objects.alias(since=Coalesce("awaited_since", "created_at")).filter(since__lt=deadline)
    return silent.filter(unfetched | unreported_park | abandoned)


def end_overdue(effects: Effects) -> None:
    while move := overdue().first():
        if move.state == Move.State.RUNNING:
            moves.complete(effects, move)  # the agent's word will do
        else:
            silence = f"`gpupool run` did not take up the {move.kind} in {FETCH_SECONDS} s"
            sessions.fail_move(effects, move, f"{silence}. Check that it still runs.")
        sessions.settle(effects, move.session)


def restart(effects: Effects) -> None:
    """No wrapper could be heard while the server was down."""
    Move.objects.filter(state__in=Move.OPEN).update(awaited_since=timezone.now())
