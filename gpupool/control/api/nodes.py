"""Nodes, with their GPUs and libraries."""

from asyncio import shield

from django.http import HttpRequest, HttpResponse
from ninja import Router

from gpupool.control import access, views
from gpupool.control.api.auth import UserRequest, has_join_token
from gpupool.control.api.bodies import read_join, reply
from gpupool.control.database import query
from gpupool.control.lifespan import controller
from gpupool.wire import api

router = Router()


@router.post("/nodes/join", auth=has_join_token)
async def join(request: HttpRequest) -> HttpResponse:
    body = read_join(request)
    await shield(controller().join(body.name, body.public_key))
    return reply(api.JoinReply(controller().link.port, controller().link.public_key))


@router.get("/gpus")
async def list_gpus(request: HttpRequest) -> HttpResponse:
    return reply(await query(views.gpus, controller().presence.reports()))


@router.get("/libraries")
async def list_libraries(request: HttpRequest) -> HttpResponse:
    return reply(views.library_sets(controller().presence.reports()))


@router.post("/gpus/{gpu_id}/self-test")
async def start_self_test(request: UserRequest, gpu_id: str) -> HttpResponse:
    access.require_operator(request.auth, "run a GPU's self-test")
    return reply(await controller().start_self_test(gpu_id))


@router.post("/gpus/{place}/drain")
async def drain(request: UserRequest, place: str) -> HttpResponse:
    access.require_operator(request.auth, "drain a GPU")
    return reply(await controller().drain(place))


@router.post("/gpus/{place}/undrain")
async def undrain(request: UserRequest, place: str) -> HttpResponse:
    access.require_operator(request.auth, "undrain a GPU")
    return reply(await controller().undrain(place))
