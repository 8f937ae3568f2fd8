"""Sessions, and what may be asked of them.

Django cancels a view whose client hangs up. Changes are shielded from that, so that none stops half-way.
"""

from asyncio import shield

from django.http import HttpResponse
from ninja import Router

from gpupool.control import access, views
from gpupool.control.api import bodies
from gpupool.control.api.auth import UserRequest
from gpupool.control.api.bodies import reply
from gpupool.control.database import query
from gpupool.control.lifespan import controller
from gpupool.wire.api import ParkRequest

router = Router()


@router.get("/sessions")
async def list_sessions(request: UserRequest, all: bool = False) -> HttpResponse:
    visible = access.visible_sessions(request.auth, ended_too=all)
    return reply(await query(views.sessions, visible, controller().progress()))


@router.post("/sessions")
async def start_session(request: UserRequest) -> HttpResponse:
    return reply(await shield(controller().start_session(request.auth, bodies.read_session(request))))


@router.post("/sessions/{path:reference}/moves")
async def start_move(request: UserRequest, reference: str) -> HttpResponse:
    session = await query(access.find_session, request.auth, reference)
    return reply(await shield(controller().start_move(session.id, bodies.read_move(request))))


@router.post("/sessions/{path:reference}/park")
async def park(request: UserRequest, reference: str) -> HttpResponse:
    session = await query(access.find_session, request.auth, reference)
    return reply(await shield(controller().park(session.id, bodies.read(request, ParkRequest))))


@router.post("/sessions/{path:reference}/resume")
async def resume(request: UserRequest, reference: str) -> HttpResponse:
    session = await query(access.find_session, request.auth, reference)
    by_owner = session.user_id == request.auth.id
    return reply(await shield(controller().resume(session.id, bodies.read_resume(request), by_owner)))


@router.post("/sessions/{path:reference}/orders")
async def wait_for_orders(request: UserRequest, reference: str) -> HttpResponse:
    session = await query(access.find_session, request.auth, reference)
    access.require_owner(request.auth, session)
    return reply(await controller().orders(session.id))


@router.post("/sessions/{path:reference}/end")
async def end_session(request: UserRequest, reference: str) -> HttpResponse:
    session = await query(access.find_session, request.auth, reference)
    access.require_owner(request.auth, session)
    await shield(controller().end_session(session.id, bodies.read_end(request)))
    return reply(await query(views.session, session.id, controller().progress()))


# A name may hold slashes, so it may end like one of the routes above. In a GET, all of it is the name.
@router.get("/sessions/{path:reference}")
@router.get("/sessions/{path:reference}/moves")
@router.get("/sessions/{path:reference}/park")
@router.get("/sessions/{path:reference}/resume")
@router.get("/sessions/{path:reference}/orders")
@router.get("/sessions/{path:reference}/end")
async def show_session(request: UserRequest, reference: str) -> HttpResponse:
    session = await query(access.find_session, request.auth, request.path_info.removeprefix("/api/sessions/"))
    return reply(await query(views.session, session.id, controller().progress()))
