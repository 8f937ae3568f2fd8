"""The process's one controller, recorder and feed. A web worker has a feed alone."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AbstractContextManager, asynccontextmanager
from typing import Protocol

from gpupool.control.controller import Controller
from gpupool.control.database import query
from gpupool.control.feed.publisher import Publisher
from gpupool.control.feed.subscription import Subscription
from gpupool.control.history.recorder import Recorder
from gpupool.control.ledger import nodes
from gpupool.control.roll_call import RollCall
from gpupool.control.tasks import running
from gpupool.wire.api import User


class Feed(Protocol):
    def subscription(self, user: User) -> AbstractContextManager[Subscription]: ...

    async def run(self) -> None: ...


_NOT_INSTALLED = "there is no controller: start the server with `gpupool server`"

_controller: Controller | None = None
_recorder: Recorder | None = None
_feed: Feed | None = None


def install(controller: Controller | None) -> None:
    global _controller, _recorder
    _controller = controller
    _recorder = None if controller is None else Recorder(controller.presence.reports)
    install_feed(None if controller is None else Publisher(controller))


def install_feed(feed: Feed | None) -> None:
    global _feed
    _feed = feed


def controller() -> Controller:
    if _controller is None:
        raise RuntimeError(_NOT_INSTALLED)
    return _controller


def recorder() -> Recorder:
    if _recorder is None:
        raise RuntimeError(_NOT_INSTALLED)
    return _recorder


def feed() -> Feed:
    if _feed is None:
        raise RuntimeError(_NOT_INSTALLED)
    return _feed


@asynccontextmanager
async def controlling() -> AsyncIterator[None]:
    """Runs what has been installed."""
    roll_call = RollCall(controller().presence, controller().books, await query(nodes.keys))
    recording = asyncio.create_task(recorder().run())
    try:
        async with running(controller().run(), feed().run(), roll_call.run()):
            yield
    finally:
        recorder().stop()
        await recording
