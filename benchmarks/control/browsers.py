"""Signed-in websockets on the feed, which keep their rows as the panel does. For a process of their own."""

import asyncio
import time
import urllib.request
from collections.abc import Sequence
from dataclasses import dataclass
from http.cookiejar import CookieJar
from multiprocessing.connection import Connection

import msgspec
from msgspec import Raw, Struct
from websockets.asyncio.client import ClientConnection, connect
from websockets.typing import Origin

from gpupool.wire import api
from gpupool.wire.feed import NodeRow
from gpupool.wire.http import ControlPlane

_SETTLE_SECONDS = 30
_REMOVED = Raw(b"null")


@dataclass(frozen=True)
class Followed:
    bytes_a_second: float  # of text, for the mean browser
    longest_delay: float  # from a message's making to its reading


class _Update(Struct):
    type: str
    at: float
    nodes: dict[str, Raw] = {}
    readings: Raw = Raw()
    sessions: dict[str, Raw] = {}


class _Browser:
    def __init__(self, pool: ControlPlane) -> None:
        self.pool = pool
        self.has_snapshot = asyncio.Event()
        self.nodes: dict[str, Raw] = {}
        self.sessions: dict[str, Raw] = {}
        self.received = 0
        self.longest_delay = 0.0
        self.readings_at = 0.0

    async def follow(self) -> None:
        headers = {"Cookie": await asyncio.to_thread(self._sign_in)}
        url = f"ws{self.pool.url.removeprefix('http')}/ws/feed"
        async with connect(
            url, origin=Origin(self.pool.url), additional_headers=headers, max_size=None, proxy=None
        ) as socket:
            if not socket.protocol.extensions:
                raise RuntimeError("the server does not compress the feed")
            await self._read(socket)

    async def _read(self, socket: ClientConnection) -> None:
        while True:
            text = await socket.recv(decode=False)
            update = msgspec.json.decode(text, type=_Update)
            if (update.type == "snapshot") == self.has_snapshot.is_set():
                raise RuntimeError("a browser fell behind the feed")
            self.has_snapshot.set()
            self.received += len(text)
            self.longest_delay = max(self.longest_delay, time.time() - update.at)
            if len(update.readings):
                self.readings_at = update.at
            for rows, changes in ((self.nodes, update.nodes), (self.sessions, update.sessions)):
                for key, row in changes.items():
                    if row == _REMOVED:
                        del rows[key]
                    else:
                        rows[key] = row.copy()

    def _sign_in(self) -> str:
        cookies = CookieJar()
        handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor(cookies), _StayPut()
        link = self.pool.post("sign-in-links", None, api.SignInLink).link
        urllib.request.build_opener(*handlers).open(link).close()
        return "; ".join(f"{cookie.name}={cookie.value}" for cookie in cookies)


class _StayPut(urllib.request.HTTPErrorProcessor):
    """The link leads on to the panel, which need not have been built."""

    def http_response(self, request: object, response: object) -> object:
        return response


def follow(pools: Sequence[ControlPlane], parent: Connection) -> None:
    """Says when all are connected. The parent then says when to begin counting, to stop, and to compare."""
    asyncio.run(_follow([_Browser(pool) for pool in pools], parent))


async def _follow(browsers: list[_Browser], parent: Connection) -> None:
    async with asyncio.TaskGroup() as group:
        tasks = []
        for browser in browsers:
            tasks.append(group.create_task(browser.follow()))
            await asyncio.sleep(0.1)
        for browser in browsers:
            await browser.has_snapshot.wait()
        parent.send(None)
        await _hear(parent)
        began = time.time()
        for browser in browsers:
            browser.received, browser.longest_delay = 0, 0
        await _hear(parent)
        rate = sum(each.received for each in browsers) / len(browsers) / (time.time() - began)
        followed = Followed(rate, max(each.longest_delay for each in browsers))
        await _hear(parent)
        async with asyncio.timeout(_SETTLE_SECONDS):
            while not await _agree_with_the_api(browsers):
                await asyncio.sleep(1)
        parent.send(followed)
        for task in tasks:
            task.cancel()


async def _hear(parent: Connection) -> None:
    while not parent.poll():
        await asyncio.sleep(0.05)
    parent.recv()


async def _agree_with_the_api(browsers: list[_Browser]) -> bool:
    """The first is an operator's."""
    asked_at, operator = time.time(), browsers[0].pool
    sessions = await asyncio.to_thread(operator.get, "sessions", list[api.SessionView])
    gpus = await asyncio.to_thread(operator.get, "gpus", list[api.GpuView])
    nodes = [msgspec.json.decode(row, type=NodeRow) for row in browsers[0].nodes.values()]
    if {gpu.id: gpu.state for node in nodes for gpu in node.gpus} != {gpu.id: gpu.state for gpu in gpus}:
        return False
    for browser in browsers:
        user = await asyncio.to_thread(browser.pool.get, "me", api.User)
        own = [each for each in sessions if user.operator or each.user == user.username]
        shown = [msgspec.json.decode(row, type=api.SessionView) for row in browser.sessions.values()]
        if (
            _gist(shown) != _gist(own)
            or browser.nodes != browsers[0].nodes
            or browser.readings_at < asked_at - 2
        ):
            return False
    return True


def _gist(sessions: list[api.SessionView]) -> dict[str, object]:
    return {each.id: (each.state, each.vgpus) for each in sessions}
