"""Setting and showing quotas. The scheduler enforces them."""

from collections.abc import Iterable

from django.contrib.auth.models import Group, User
from django.db import transaction
from django.db.models import Count, F, QuerySet, Sum
from django.db.models.functions import Coalesce
from msgspec import UNSET

from gpupool.control import access
from gpupool.control.failures import BadRequest, NotFound
from gpupool.control.ledger.quotas import applying_to
from gpupool.control.models import Lease, Quota
from gpupool.control.people.names import find_group, find_user, find_visible_user
from gpupool.wire.people import QuotaChange, QuotaHolder, QuotaView

_LIMITS = ("gpus", "memory", "run_seconds", "priority")


def listed(caller: User, username: str | None) -> list[QuotaView]:
    if username is None and access.sees_everything(caller):
        return _views(Quota.objects.all(), None)
    user = caller if username is None else find_visible_user(caller, username)
    return _views(Quota.objects.filter(pk__in=[quota.pk for quota in applying_to(user.id)]), user)


@transaction.atomic
def set_limits(wanted: QuotaChange) -> QuotaView:
    limits = {name: value for name in _LIMITS if (value := getattr(wanted, name)) is not UNSET}
    if not limits:
        raise BadRequest("the quota names no limit. Give its GPUs, memory, run time or priority.")
    user, group = _holder(wanted)
    # A user's own takes the default's place, so it begins as a copy: one limit's change lifts no other.
    usual = Quota.objects.filter(user=None, group=None).values(*_LIMITS).first() if user else None
    first = {**(usual or {}), **limits}
    quota, _ = Quota.objects.update_or_create(user=user, group=group, defaults=limits, create_defaults=first)
    return _views(Quota.objects.filter(pk=quota.pk), None)[0]


@transaction.atomic
def remove(holder: QuotaHolder) -> QuotaView:
    user, group = _holder(holder)
    quotas = Quota.objects.filter(user=user, group=group)
    if not (removed := _views(quotas, None)):
        which = f"quota of {user or group}" if user or group else "default quota"
        raise NotFound(f"there is no {which}. `gpupool quotas` lists them.")
    quotas.delete()
    return removed[0]


def _holder(holder: QuotaHolder) -> tuple[User | None, Group | None]:
    if holder.user is not None and holder.group is not None:
        raise BadRequest("a quota is a user's or a group's. Name one of them, or neither for the default.")
    return (
        None if holder.user is None else find_user(holder.user),
        None if holder.group is None else find_group(holder.group),
    )


def _views(quotas: QuerySet[Quota], subject: User | None) -> list[QuotaView]:
    """The default is shown with what `subject` has in use."""
    in_use = _in_use()
    quotas = quotas.select_related("user", "group").prefetch_related("group__user_set")
    views = []
    for quota in quotas.order_by(*(F(by).asc(nulls_first=True) for by in ("user__username", "group__name"))):
        user = quota.user or subject
        users = quota.group.user_set.all() if quota.group else [user] if user else None
        views.append(
            QuotaView(
                quota.user.username if quota.user else None,
                quota.group.name if quota.group else None,
                quota.gpus,
                quota.memory,
                quota.run_seconds,
                quota.priority,
                *((None, None) if users is None else _total(in_use, users)),
            )
        )
    return views


def _in_use() -> dict[int, tuple[int, int]]:
    """GPUs and memory, by user id. What runs within an allocation is counted as the allocation."""
    leases = Lease.objects.filter(state__in=Lease.OPEN, current=True, session__allocation=None)
    rows = leases.values_list("session__user_id").annotate(
        gpus=Count("id"), size=Sum(Coalesce("memory", "gpu__memory_total"))
    )
    return {user: (gpus, size) for user, gpus, size in rows.order_by()}


def _total(in_use: dict[int, tuple[int, int]], users: Iterable[User]) -> tuple[int, int]:
    held = [in_use[user.id] for user in users if user.id in in_use]
    return sum(gpus for gpus, _ in held), sum(memory for _, memory in held)
