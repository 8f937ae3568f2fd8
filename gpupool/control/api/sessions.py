"""Sessions, and what may be asked of them.

Django cancels a view whose client hangs up. Changes are shielded from that, so that none stops half-way.
"""

from asyncio import shield
from typing import Annotated

from django.db.models import Q
from django.http import HttpResponse
from ninja import Router
from ninja.params.functions import Query

from gpupool.control import access, ask, views
from gpupool.control.api import bodies, session_tokens
from gpupool.control.api.auth import UserRequest
from gpupool.control.api.bodies import reply
from gpupool.control.api.described import described
from gpupool.control.audit.requests import note_target
from gpupool.control.database import query
from gpupool.control.models import Session
from gpupool.wire import api

router = Router()

Search = Annotated[str, Query(max_length=200, description="Words, each in its name, id or user's name.")]
Limit = Annotated[int, Query(ge=1, le=1000, description="The most to give.")]


@router.get("/sessions")
@described(gives=list[api.SessionView])
async def list_sessions(request: UserRequest, all: bool = False) -> HttpResponse:
    """Lists the sessions that the caller may see, oldest first; with `all`, also those that have ended."""
    visible = access.visible_sessions(request.auth, ended_too=all)
    return reply(await query(views.sessions, visible, await ask.progress()))


@router.get("/ended-sessions")
@described(gives=list[api.SessionView])
async def list_ended(request: UserRequest, search: Search = "", limit: Limit = 100) -> HttpResponse:
    """Lists the sessions that ended last, of those that the caller may see, the latest first."""
    rows = access.visible_sessions(request.auth, ended_too=True).filter(ended_at__isnull=False)
    for word in search.split():
        rows = rows.filter(
            Q(name__icontains=word) | Q(id__icontains=word) | Q(user__username__icontains=word)
        )
    return reply(await query(views.sessions, rows.order_by("-ended_at")[:limit], await ask.progress()))


@router.get("/queue")
@described(gives=list[api.SessionView])
async def list_queue(request: UserRequest) -> HttpResponse:
    """Lists the queued sessions that the caller may see, in the order in which they stand."""
    waiting = access.visible_sessions(request.auth, ended_too=False).filter(
        state__in=(Session.State.QUEUED, Session.State.OFFERED)
    )
    listed = await query(views.sessions, waiting, await ask.progress())
    return reply(sorted(listed, key=lambda each: (each.allocation or "", each.queue and each.queue.position)))


@router.post("/sessions")
@described(gives=api.Placement, takes=api.SessionRequest)
async def start_session(request: UserRequest) -> HttpResponse:
    """Starts a session or an allocation, for a user. With no room it is refused, unless it may `wait`."""
    placement = await shield(ask.start_session(request.auth, bodies.read_session(request)))
    placement.token, placement.knows_places = session_tokens.issue(placement.id), True
    return reply(placement)


@router.post("/sessions/{path:reference}/moves")
@described(gives=api.MoveView, takes=api.MoveRequest)
async def start_move(request: UserRequest, reference: str) -> HttpResponse:
    """Leases a destination and orders a vGPU to move there, for its owner or an operator."""
    session = await _find(request, reference)
    return reply(await shield(ask.start_move(session.id, bodies.read_move(request))))


@router.post("/sessions/{path:reference}/park")
@described(gives=list[api.MoveView], takes=api.ParkRequest)
async def park(request: UserRequest, reference: str) -> HttpResponse:
    """Orders a session's vGPUs to be parked, for its owner or an operator."""
    session = await _find(request, reference)
    return reply(await shield(ask.park(session.id, bodies.read(request, api.ParkRequest))))


@router.post("/sessions/{path:reference}/resume")
@described(gives=list[api.MoveView], takes=api.ResumeRequest)
async def resume(request: UserRequest, reference: str) -> HttpResponse:
    """Queues parked vGPUs for a GPU, for its owner or an operator. Lists any that were queued already too."""
    session = await _find(request, reference)
    by_owner = session.user_id == request.auth.id
    return reply(await shield(ask.resume(session.id, bodies.read_resume(request), by_owner)))


@router.post("/sessions/{path:reference}/kill")
@described(gives=api.SessionView)
async def kill(request: UserRequest, reference: str) -> HttpResponse:
    """Has a session's program ended, for its owner or an operator. Its state then shows when it has."""
    session = await _find(request, reference)
    await ask.kill(session.id, f"killed by {request.auth.username}")
    return await _shown(session)


@router.post("/sessions/{path:reference}/resize")
@described(gives=api.SessionView, takes=api.ResizeRequest)
async def resize(request: UserRequest, reference: str) -> HttpResponse:
    """Changes a running session's memory limit, for its owner or an operator."""
    session = await _find(request, reference)
    await shield(ask.resize(session.id, bodies.read_resize(request)))
    return await _shown(session)


@router.post("/sessions/{path:reference}/priority")
@described(gives=api.SessionView, takes=api.PriorityRequest)
async def set_priority(request: UserRequest, reference: str) -> HttpResponse:
    """Changes a queued session's priority, for its owner or an operator."""
    session = await _find(request, reference)
    await ask.set_priority(session.id, request.auth, bodies.read_priority(request))
    return await _shown(session)


@router.post("/sessions/{path:reference}/placement")
@described(gives=api.Placement, takes=api.PlacementRequest)
async def wait_for_placement(request: UserRequest, reference: str) -> HttpResponse:
    """Waits up to 4 minutes for GPUs or a new place in the queue, for the session's owner."""
    session = await _find(request, reference)
    access.require_owner(request.auth, session)
    return reply(await ask.await_placement(session.id, bodies.read_placement(request)))


@router.post("/sessions/{path:reference}/orders")
@described(gives=list[api.MoveOrder])
async def wait_for_orders(request: UserRequest, reference: str) -> HttpResponse:
    """Waits up to 20 s for moves to carry out, for the session's owner. The status 410 tells of a kill."""
    session = await _find(request, reference)
    access.require_owner(request.auth, session)
    return reply(await ask.orders(session.id))


@router.post("/sessions/{path:reference}/end")
@described(gives=api.SessionView, takes=api.SessionEnd)
async def end_session(request: UserRequest, reference: str) -> HttpResponse:
    """Says how a session ended, for its owner. It may be repeated, and the first stands."""
    session = await _find(request, reference)
    access.require_owner(request.auth, session)
    await shield(ask.end_session(session.id, bodies.read_end(request)))
    return await _shown(session)


@router.get("/sessions/{path:reference}")
@described(gives=api.SessionView)
async def show_session(request: UserRequest, reference: str) -> HttpResponse:
    """Shows a session by its id, or one of the caller's live ones by its name."""
    name = request.path_info.removeprefix("/api/sessions/")
    return await _shown(await query(access.find_session, request.auth, name))


# A name may hold slashes, so it may end like one of the routes above. In a GET, all of it is the name.
for _deed in ("moves", "park", "resume", "kill", "resize", "priority", "placement", "orders", "end"):
    router.get(f"/sessions/{{path:reference}}/{_deed}", include_in_schema=False)(show_session)


async def _find(request: UserRequest, reference: str) -> Session:
    session = await query(access.find_session, request.auth, reference)
    note_target(request, session.id)  # names repeat
    return session


async def _shown(session: Session) -> HttpResponse:
    return reply(await ask.session(session.id))
