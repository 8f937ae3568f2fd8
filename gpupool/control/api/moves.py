"""Moves that have been asked for. As in `sessions`, changes are shielded from a client that hangs up."""

from asyncio import shield

from django.http import HttpResponse
from ninja import Router

from gpupool.control import access
from gpupool.control.api import bodies
from gpupool.control.api.auth import UserRequest
from gpupool.control.api.bodies import reply
from gpupool.control.database import query
from gpupool.control.lifespan import controller
from gpupool.control.models import Move

router = Router()


@router.get("/moves/{move_id}")
async def show_move(request: UserRequest, move_id: str) -> HttpResponse:
    move = await query(access.find_move, request.auth, move_id)
    return reply(await controller().move(move.id))


@router.post("/moves/{move_id}/progress")
async def record_progress(request: UserRequest, move_id: str) -> HttpResponse:
    move = await query(access.find_move, request.auth, move_id)
    access.require_owner(request.auth, move.session)
    progress = bodies.read_progress(request)
    if move.state == Move.State.RUNNING:
        controller().record_progress(move.id, progress)
    return reply(await controller().move(move.id))


@router.post("/moves/{move_id}/cancel")
async def cancel(request: UserRequest, move_id: str) -> HttpResponse:
    move = await query(access.find_move, request.auth, move_id)
    await shield(controller().cancel(move.id))
    return reply(await controller().move(move.id))


@router.post("/moves/{move_id}/result")
async def record_result(request: UserRequest, move_id: str) -> HttpResponse:
    move = await query(access.find_move, request.auth, move_id)
    access.require_owner(request.auth, move.session)
    await shield(controller().record_result(move.id, bodies.read_result(request)))
    return reply(await controller().move(move.id))
