"""The UNIX socket at which clients on this machine reach the agent. Reaching it is what makes them local."""

import asyncio
import logging
import os
import socket
from contextlib import suppress
from pathlib import Path

import msgspec

from gpupool.errors import PoolError
from gpupool.wire import unix
from gpupool.wire.batch import Guests, ReadGuests
from gpupool.wire.leases import Refused, Reply
from gpupool_agent.drain.borrowing import Borrowing
from gpupool_agent.requests import MALFORMED, MAX_REQUEST_BYTES, Requests

log = logging.getLogger(__name__)

MAX_CONNECTIONS = 256
MAX_DESCRIPTORS = 3
REQUEST_SECONDS = 5
NOT_BORROWING = Refused("this node's agent takes its GPUs for the pool's own. Start it with --borrow.")


class _Kind(msgspec.Struct):
    type: str


class LocalSocket:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._room = asyncio.Semaphore(MAX_CONNECTIONS)
        advice = "Name another with --socket."
        try:
            if path.exists() and not path.is_socket():
                raise PoolError(f"{path} exists and is not a socket. {advice}")
            with suppress(FileNotFoundError, ConnectionRefusedError), unix.connect(path, blocking=False):
                raise PoolError(f"another agent listens at {path}. {advice}")
            path.parent.mkdir(parents=True, exist_ok=True)
            self._listener = unix.listen(path)
            path.chmod(0o666)
        except OSError as error:
            raise PoolError(f"cannot listen at {path} ({error.strerror or error}). {advice}") from None
        self._listener.setblocking(False)

    def close(self) -> None:
        self._path.unlink(missing_ok=True)
        self._listener.close()

    async def serve(self, requests: Requests, borrowing: Borrowing | None = None) -> None:
        async with asyncio.TaskGroup() as answers:
            while True:
                await self._room.acquire()
                answer = answers.create_task(_answer(requests, borrowing, await self._accept()))
                answer.add_done_callback(lambda _: self._room.release())
                await asyncio.sleep(0)

    async def _accept(self) -> socket.socket:
        while True:
            try:
                return (await asyncio.get_running_loop().sock_accept(self._listener))[0]
            except OSError as error:
                log.error("cannot accept a local client: %s", error)
                await asyncio.sleep(1)


async def _answer(requests: Requests, borrowing: Borrowing | None, connection: socket.socket) -> None:
    # A client that is gone, or that never asks, gets no answer.
    with connection, suppress(OSError):
        await asyncio.wait_for(_readable(connection), REQUEST_SECONDS)
        message, descriptors, flags, _ = socket.recv_fds(connection, MAX_REQUEST_BYTES, MAX_DESCRIPTORS)
        try:
            cut_short = flags & (socket.MSG_TRUNC | socket.MSG_CTRUNC)
            reply = MALFORMED if cut_short else await _reply(requests, borrowing, message, descriptors)
        finally:
            for descriptor in descriptors:
                os.close(descriptor)
        connection.send(msgspec.json.encode(reply))


async def _reply(
    requests: Requests, borrowing: Borrowing | None, message: bytes, descriptors: list[int]
) -> Reply | Guests:
    with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        # A lone struct would be read from a message that has no tag, too.
        if msgspec.json.decode(message, type=_Kind).type == ReadGuests.__name__:
            job = msgspec.json.decode(message, type=ReadGuests).job
            return borrowing.guests(job) if borrowing else NOT_BORROWING
    return await requests.answer(message, descriptors)


async def _readable(connection: socket.socket) -> None:
    loop = asyncio.get_running_loop()
    readable = asyncio.Event()
    loop.add_reader(connection, readable.set)
    try:
        await readable.wait()
    finally:
        loop.remove_reader(connection)
