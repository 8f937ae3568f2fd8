"""Holds an allocation's token to the programs within it. A route is closed to it unless it is listed here."""

import hashlib
from collections.abc import Awaitable, Callable
from functools import wraps
from typing import Any

import msgspec
from django.contrib.auth.models import User
from django.db.models import Q
from django.http import HttpRequest, HttpResponse

from gpupool.control.api import bodies
from gpupool.control.failures import Forbidden, NotFound
from gpupool.control.ledger import quotas
from gpupool.control.ledger.sessions import has_ended
from gpupool.control.models import Move, Session
from gpupool.control.routing import pattern_of
from gpupool.errors import PoolError
from gpupool.scheduling.pool import listing
from gpupool.wire import api

View = Callable[..., Awaitable[HttpResponse]]

_SESSIONS = "/api/sessions"
_LISTINGS = {("GET", _SESSIONS), ("GET", "/api/queue")}
_OF_THE_POOL = {("GET", f"/api/{name}") for name in ("me", "address", "overview", "gpus", "libraries")}
_ON_A_SESSION = {
    ("POST", f"{_SESSIONS}/*/{deed}")
    for deed in ("placement", "orders", "moves", "park", "resume", "resize", "kill", "end")
}
_ON_A_MOVE = {
    ("GET", "/api/moves/*"),
    *(("POST", f"/api/moves/*/{deed}") for deed in ("progress", "cancel", "result")),
}
# Keys of `request.META`, which no header can set.
_ALLOCATION = "gpupool.allocation"
_SESSION = "gpupool.session"


def confine(request: HttpRequest, user: User, allocation: Session) -> None:
    """Refuses the request, or leaves it meaning nothing outside the allocation."""
    user.is_staff = False  # for this request; no route that is open to it saves its user
    request.META[_ALLOCATION] = allocation.id
    route = (request.method, pattern_of(request))
    named = request.resolver_match.kwargs if request.resolver_match else {}
    if route == ("POST", _SESSIONS):
        request._body = msgspec.json.encode(_started_within(allocation, user, bodies.read_session(request)))
    elif request.method == "GET" and "reference" in named:
        # In a GET, all the rest of the path is the name.
        session = _find(allocation, request.path_info.removeprefix(f"{_SESSIONS}/"))
        request.path_info = f"{_SESSIONS}/{session.id}"
    elif route in _ON_A_SESSION:
        session = _find(allocation, named["reference"])
        if session == allocation:
            raise _refusal(allocation)
        request.META[_SESSION] = session.id
    elif route in _ON_A_MOVE:
        if not Move.objects.filter(id=named["move_id"], session__allocation=allocation).exists():
            raise NotFound(f"the allocation {allocation.id} has no move {named['move_id'][:255]!r}.")
    elif route not in _LISTINGS | _OF_THE_POOL:
        raise _refusal(allocation)


def confined(view: View) -> View:
    """For the sessions' routes: they act on the session that `confine` found, and list no others."""

    @wraps(view)
    async def within_the_allocation(request: HttpRequest, **parameters: Any) -> HttpResponse:
        if _SESSION in request.META:
            parameters["reference"] = request.META[_SESSION]
        response = await view(request, **parameters)
        allocation = request.META.get(_ALLOCATION)
        if allocation is None or (request.method, pattern_of(request)) not in _LISTINGS:
            return response
        listed = msgspec.json.decode(response.content, type=list[api.SessionView])
        return bodies.reply([each for each in listed if allocation in (each.id, each.allocation)])

    return within_the_allocation


def _started_within(allocation: Session, user: User, asked: api.SessionRequest) -> api.SessionRequest:
    if asked.allocate or (asked.allocation or allocation.id) not in (allocation.id, allocation.name):
        raise _refusal(allocation)
    quotas.require_priority(user, asked.priority)  # the controller may read the user afresh, as an operator
    # Under its own name, a rank could take a seat in one of the user's jobs outside, and so end that.
    rank = asked.rank and msgspec.structs.replace(
        asked.rank, job=hashlib.sha256(f"{allocation.id} {asked.rank.job}".encode()).hexdigest()
    )
    return msgspec.structs.replace(asked, allocation=allocation.id, rank=rank)


def _find(allocation: Session, reference: str) -> Session:
    within = Session.objects.filter(Q(id=allocation.id) | Q(allocation=allocation))
    within = within.exclude(state=Session.State.GRANTING)
    named = within.filter(name=reference)
    by_id = within.filter(id=reference).first() or within.filter(gang=reference).first()
    found = [by_id] if by_id else list(named.filter(state__in=Session.LIVE))
    if len(found) > 1:
        ids = listing([session.id for session in found])
        raise PoolError(f"{len(found)} sessions here are named {reference!r} ({ids}). Give the id instead.")
    if found:
        return found[0]
    if latest := named.last():
        raise has_ended(latest)
    raise NotFound(
        f"the allocation {allocation.id} has no session {reference[:255]!r}. `gpupool ps` lists them."
    )


def _refusal(allocation: Session) -> Forbidden:
    return Forbidden(
        f"this token serves only the programs within the allocation {allocation.id}. "
        "Use one from `gpupool login`."
    )
