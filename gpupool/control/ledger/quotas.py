"""The quotas that apply to users, as the scheduler reads them."""

from collections import defaultdict
from collections.abc import Collection

from django.contrib.auth.models import User

from gpupool.control import lookups
from gpupool.control.failures import Forbidden
from gpupool.control.models import Quota
from gpupool.scheduling.people import Allowance


def allowances(users: Collection[int]) -> dict[int, list[Allowance]]:
    rows = lookups.limits()
    own: dict[int | None, tuple[int | None, int | None]]
    own = {user: (gpus, memory) for user, group, _, gpus, memory in rows if group is None}
    found: defaultdict[int, list[Allowance]] = defaultdict(list)
    for user in users if own else ():
        if (limits := own.get(user, own.get(None))) and limits != (None, None):
            found[user].append(Allowance("your quota", frozenset([user]), *limits))
    if groups := [row[1:] for row in rows if row[1] is not None and row[3:] != (None, None)]:
        members: defaultdict[int, set[int]] = defaultdict(set)
        for group, user in lookups.memberships():
            members[group].add(user)
        for group, name, gpus, memory in groups:
            allowance = Allowance(f"the quota of the group {name}", frozenset(members[group]), gpus, memory)
            for user in allowance.users:
                found[user].append(allowance)
    return dict(found)


def applying_to(user: int) -> list[Quota]:
    quotas = lookups.quotas_that_may_apply(user)
    has_own = any(quota.user_id for quota in quotas)
    return [quota for quota in quotas if quota.user_id or quota.group_id or not has_own]


def longest_run(user: int) -> int | None:
    return min((each.run_seconds for each in applying_to(user) if each.run_seconds is not None), default=None)


def require_priority(user: User, priority: int) -> None:
    """A priority is a right, so the highest that any of the user's quotas gives counts."""
    if user.is_staff or priority <= 0:
        return
    highest = max((quota.priority or 0 for quota in applying_to(user.id)), default=0)
    if priority > highest:
        raise Forbidden(f"you may ask for a priority of at most {max(highest, 0)}. Ask an operator for more.")
