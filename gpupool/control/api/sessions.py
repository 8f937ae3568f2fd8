"""Sessions and their moves.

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

router = Router()


@router.get("/sessions")
async def list_sessions(request: UserRequest, all: bool = False) -> HttpResponse:
    return reply(await query(views.sessions, access.visible_sessions(request.auth, ended_too=all)))


@router.post("/sessions")
async def start_session(request: UserRequest) -> HttpResponse:
    return reply(await shield(controller().start_session(request.auth, bodies.read_session(request))))


@router.post("/sessions/{path:reference}/moves")
async def start_move(request: UserRequest, reference: str) -> HttpResponse:
    session = await query(access.find_session, request.auth, reference)
    return reply(await shield(controller().start_move(session.id, bodies.read_move(request))))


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
    return reply(await query(views.session, session.id))


# A name may hold slashes, so it may end like one of the routes above. In a GET, all of it is the name.
@router.get("/sessions/{path:reference}")
@router.get("/sessions/{path:reference}/moves")
@router.get("/sessions/{path:reference}/orders")
@router.get("/sessions/{path:reference}/end")
async def show_session(request: UserRequest, reference: str) -> HttpResponse:
    session = await query(access.find_session, request.auth, request.path_info.removeprefix("/api/sessions/"))
    return reply(await query(views.session, session.id))


@router.get("/moves/{move_id}")
async def show_move(request: UserRequest, move_id: str) -> HttpResponse:
    move = await query(access.find_move, request.auth, move_id)
    return reply(await query(views.move, move.id))


@router.post("/moves/{move_id}/result")
async def record_result(request: UserRequest, move_id: str) -> HttpResponse:
    move = await query(access.find_move, request.auth, move_id)
    access.require_owner(request.auth, move.session)
    await shield(controller().record_result(move.id, bodies.read_result(request)))
    return reply(await query(views.move, move.id))
