"""The web workers that follow the controller's feed. Each asks for one update after another."""

import asyncio
from contextlib import ExitStack

from gpupool.control.feed.subscription import Subscription
from gpupool.control.lifespan import feed
from gpupool.control.remote.calls import at_the_controller
from gpupool.wire.api import User

_FORGOTTEN_SECONDS = 10.0
_WORKER = User("", operator=False, role="viewer")

_between_updates: dict[str, tuple[ExitStack, Subscription, asyncio.TimerHandle]] = {}


@at_the_controller
async def next_update(follower: str) -> str:
    if follower in _between_updates:
        following, subscription, forgetting = _between_updates.pop(follower)
        forgetting.cancel()
    else:
        subscription = (following := ExitStack()).enter_context(feed().subscription(_WORKER))
    try:
        return await subscription.next()
    finally:
        forgetting = asyncio.get_running_loop().call_later(_FORGOTTEN_SECONDS, _forget, follower)
        _between_updates[follower] = (following, subscription, forgetting)


def _forget(follower: str) -> None:
    _between_updates.pop(follower)[0].close()
