"""The reads that each start and end of a session makes, prepared."""

from collections.abc import Collection
from datetime import datetime
from typing import Any

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet

from gpupool.control.models import Gpu, Lease, Move, Node, Quota, Session
from gpupool.control.prepared import prepared


def session(session_id: str) -> Session:
    if found := sessions([session_id]):
        return found[0]
    raise Session.DoesNotExist(f"there is no session {session_id}")


@prepared
def sessions(ids: Collection[str]) -> QuerySet[Session]:
    return Session.objects.filter(id__in=ids).select_related("user__viewer", "gang")


@prepared
def places(sessions: Collection[str]) -> QuerySet[Lease]:
    return Lease.objects.filter(session__in=sessions, current=True).select_related("gpu__node")


@prepared
def leases(session_id: str) -> QuerySet[Lease]:
    return Lease.objects.filter(session=session_id).select_related("gpu")


@prepared
def open_leases(sessions: Collection[str]) -> QuerySet[Lease]:
    # As an exclusion, so that SQLite goes by the session and not through all open leases.
    rows = Lease.objects.filter(session__in=sessions).exclude(~Q(state__in=Lease.OPEN))
    return rows.select_related("gpu").order_by("vgpu", "id")


@prepared
def leases_at(node: str) -> QuerySet[Lease]:
    """Those that have not ended."""
    return Lease.objects.filter(gpu__node_id=node, state__in=(*Lease.OPEN, *Lease.KEPT))


@prepared
def claims(gpu: int) -> QuerySet[Lease, tuple[bool, int | None]]:
    rows = Lease.objects.filter(gpu=gpu, state__in=Lease.OPEN, session__allocation=None)
    return rows.values_list("exclusive", "memory")


@prepared
def open_moves(session_id: str) -> QuerySet[Move]:
    return Move.objects.filter(session=session_id, state__in=Move.OPEN)


@prepared
def running_moves(session_id: str) -> QuerySet[Move]:
    rows = Move.objects.filter(session=session_id, state=Move.State.RUNNING)
    return rows.select_related("source", "destination__gpu__node", "destination__session")


@prepared
def recent_moves(sessions: Collection[str], since: datetime) -> QuerySet[Move]:
    """And the open ones."""
    rows = Move.objects.filter(Q(state__in=Move.OPEN) | Q(created_at__gt=since), session__in=sessions)
    return rows.select_related("source__gpu")


@prepared
def gpus(node: str, index: int) -> QuerySet[Gpu]:
    return Gpu.objects.filter(node_id=node, index=index, present=True)


@prepared
def nodes_proved_by(local_proof: str) -> QuerySet[Node]:
    return Node.objects.filter(local_proof=local_proof).order_by("name")[:1]


@prepared
def limits() -> QuerySet[Quota, tuple[Any, ...]]:
    return Quota.objects.values_list("user_id", "group_id", "group__name", "gpus", "memory")


@prepared
def memberships() -> QuerySet[User, tuple[int, int]]:
    return User.groups.through.objects.values_list("group_id", "user_id")  # type: ignore[return-value]


@prepared
def quotas_that_may_apply(user: int) -> QuerySet[Quota]:
    return Quota.objects.filter(Q(user=user) | Q(group__user=user) | Q(user=None, group=None)).distinct()
