"""Each wrapper's long poll for orders, on a new connection each time, as `gpupool run` makes it."""

import asyncio
from collections.abc import Collection
from contextlib import closing
from http import HTTPStatus
from urllib.parse import urlsplit

from gpupool.client.orders import BUSY_POLL_SECONDS
from gpupool.control.api import session_tokens
from gpupool.control.controller import ORDERS_SECONDS

_REQUEST = (
    "POST /api/sessions/{session}/orders HTTP/1.1\r\nAccept-Encoding: identity\r\nContent-Length: 2\r\n"
    "Host: {host}\r\nUser-Agent: Python-urllib\r\nAuthorization: Bearer {token}\r\n"
    "Content-Type: application/json\r\nConnection: close\r\n\r\n{{}}"
)


class Polls:
    """They only ask. `Wrappers` carries the orders out."""

    def __init__(self, url: str, sessions: Collection[str]) -> None:
        self._server = urlsplit(url)
        self._first = sessions
        self._new: asyncio.Queue[str] = asyncio.Queue()

    def begin(self, session: str) -> None:
        self._new.put_nowait(session)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for number, session in enumerate(self._first):
                tasks.create_task(self._follow(session, ORDERS_SECONDS * number / len(self._first)))
            while True:
                tasks.create_task(self._follow(await self._new.get(), 0))

    async def _follow(self, session: str, delay: float) -> None:
        request = _REQUEST.format(
            session=session, host=self._server.netloc, token=session_tokens.issue(session)
        )
        await asyncio.sleep(delay)
        while True:
            reader, writer = await asyncio.open_connection(self._server.hostname, self._server.port)
            with closing(writer):
                writer.write(request.encode())
                answer = await reader.read()
            status = HTTPStatus(int(answer.split()[1]))
            if status >= HTTPStatus.INTERNAL_SERVER_ERROR:
                raise RuntimeError(f"a poll for orders was answered with {answer!r}")
            if status != HTTPStatus.OK:  # it has ended
                return
            if not answer.endswith(b"[]"):
                await asyncio.sleep(BUSY_POLL_SECONDS)
