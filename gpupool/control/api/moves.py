"""Moves, possible or asked for. As in `sessions`, changes are shielded from a client that hangs up."""

from asyncio import shield

from django.http import HttpResponse
from ninja import Router

from gpupool.control import access, ask
from gpupool.control.api import bodies
from gpupool.control.api.auth import UserRequest
from gpupool.control.api.bodies import reply
from gpupool.control.api.described import described
from gpupool.control.database import query
from gpupool.control.models import Move
from gpupool.wire import api
from gpupool.wire.destinations import Destinations

router = Router()


@router.get("/destinations")
@described(gives=Destinations)
async def list_destinations(request: UserRequest, session: str, vgpu: int = 0) -> HttpResponse:
    """Says where a vGPU could move now, and why not elsewhere, to whoever may see its session.

    A parked vGPU would be resumed there. Its pause is then the time to load its state, and a GPU for which
    it would have to queue has an obstacle. So has one where a move may be ordered, but would likely fail.
    """
    found = await query(access.find_session, request.auth, session)
    return reply(await ask.forecast(found.id, vgpu))


@router.get("/moves/{move_id}")
@described(gives=api.MoveView)
async def show_move(request: UserRequest, move_id: str) -> HttpResponse:
    """Shows a move, park or resume, to whoever may see its session."""
    move = await query(access.find_move, request.auth, move_id)
    return reply(await ask.move(move.id))


@router.post("/moves/{move_id}/progress")
@described(gives=api.MoveView, takes=api.MoveProgress)
async def record_progress(request: UserRequest, move_id: str) -> HttpResponse:
    """Says how far a move is, for its session's owner. Progress is kept in memory alone."""
    move = await query(access.find_move, request.auth, move_id)
    access.require_owner(request.auth, move.session)
    progress = bodies.read_progress(request)
    if move.state == Move.State.RUNNING:
        await ask.record_progress(move.id, progress)
    return reply(await ask.move(move.id))


@router.post("/moves/{move_id}/cancel")
@described(gives=api.MoveView)
async def cancel(request: UserRequest, move_id: str) -> HttpResponse:
    """Has a move fail, for its session's owner or an operator. A running one gets `cancel_requested`."""
    move = await query(access.find_move, request.auth, move_id)
    await shield(ask.cancel(move.id))
    return reply(await ask.move(move.id))


@router.post("/moves/{move_id}/result")
@described(gives=api.MoveView, takes=api.MoveResult)
async def record_result(request: UserRequest, move_id: str) -> HttpResponse:
    """Says how a move went, for its session's owner. It may be repeated, and the first stands."""
    move = await query(access.find_move, request.auth, move_id)
    access.require_owner(request.auth, move.session)
    await shield(ask.record_result(move.id, bodies.read_result(request)))
    return reply(await ask.move(move.id))
