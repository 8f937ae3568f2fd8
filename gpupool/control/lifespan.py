"""The process's one controller, recorder and feed, which run in the server's loop for as long as it does."""

import asyncio
from contextlib import suppress

from gpupool.control.controller import Controller
from gpupool.control.database import query
from gpupool.control.feed.publisher import Publisher
from gpupool.control.guards import Receive, Scope, Send
from gpupool.control.history.recorder import Recorder
from gpupool.control.ledger import nodes
from gpupool.control.roll_call import RollCall

_NOT_INSTALLED = "there is no controller: start the server with `gpupool server`"

_controller: Controller | None = None
_recorder: Recorder | None = None
_feed: Publisher | None = None


def install(controller: Controller | None) -> None:
    global _controller, _recorder, _feed
    _controller = controller
    _recorder = None if controller is None else Recorder(controller.presence.reports)
    _feed = None if controller is None else Publisher(controller)


def controller() -> Controller:
    if _controller is None:
        raise RuntimeError(_NOT_INSTALLED)
    return _controller


def recorder() -> Recorder:
    if _recorder is None:
        raise RuntimeError(_NOT_INSTALLED)
    return _recorder


def feed() -> Publisher:
    if _feed is None:
        raise RuntimeError(_NOT_INSTALLED)
    return _feed


async def run_controller(scope: Scope, receive: Receive, send: Send) -> None:
    await receive()
    roll_call = RollCall(controller().presence, controller().books, await query(nodes.keys))
    running = [asyncio.create_task(each.run()) for each in (controller(), feed(), roll_call)]
    recording = asyncio.create_task(recorder().run())
    await send({"type": "lifespan.startup.complete"})
    await receive()
    for task in running:
        task.cancel()
    recorder().stop()
    for task in running:
        with suppress(asyncio.CancelledError):
            await task
    await recording
    await send({"type": "lifespan.shutdown.complete"})
