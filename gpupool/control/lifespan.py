"""The process's one controller, which runs in the server's loop for as long as the server does."""

import asyncio
from contextlib import suppress

from gpupool.control.controller import Controller
from gpupool.control.guards import Receive, Scope, Send

_controller: Controller | None = None


def install(controller: Controller | None) -> None:
    global _controller
    _controller = controller


def controller() -> Controller:
    if _controller is None:
        raise RuntimeError("there is no controller: start the server with `gpupool server`")
    return _controller


async def run_controller(scope: Scope, receive: Receive, send: Send) -> None:
    await receive()
    running = asyncio.create_task(controller().run())
    await send({"type": "lifespan.startup.complete"})
    await receive()
    running.cancel()
    with suppress(asyncio.CancelledError):
        await running
    await send({"type": "lifespan.shutdown.complete"})
