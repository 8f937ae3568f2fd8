"""The controller's ZeroMQ socket. It admits only keys that have joined, and names each sender by its key."""

import asyncio
import logging
from collections.abc import AsyncIterator, Container
from dataclasses import dataclass
from typing import Protocol, cast

import msgspec
import zmq
import zmq.asyncio
from zmq.auth.asyncio import AsyncioAuthenticator

from gpupool.wire.endpoints import tcp_endpoint
from gpupool.wire.nodes import MAX_MESSAGE_BYTES, FromAgent, ToAgent

log = logging.getLogger(__name__)

_BACKLOG = 4096  # all agents connect at once after a restart
_MESSAGES_IN_A_TURN = 32  # before the loop's other tasks get theirs
_GATHER_SECONDS = 0.003  # waking for each message would cost more than acting on it
_UNREAD_MESSAGES = 16  # of one agent

_decoder = msgspec.json.Decoder[FromAgent](FromAgent)


class AgentLink(Protocol):
    port: int
    public_key: str

    def messages(self) -> AsyncIterator[tuple[str, FromAgent]]:
        """Each message with its sender's public key, until cancelled."""

    async def send(self, key: str, message: ToAgent) -> None:
        """Never waits, and may lose the message: grants and revocations are repeated."""


@dataclass
class _Admission:
    keys: Container[str]

    def callback(self, domain: str, key: bytes) -> bool:
        return key.decode() in self.keys


class CurveLink:
    """Must be made in the loop that will use it."""

    def __init__(self, secret_key: str, admitted: Container[str]) -> None:
        self.port = 0
        self.public_key = zmq.curve_public(secret_key.encode()).decode()
        self._routes: dict[str, bytes] = {}
        self._keys: dict[bytes, str] = {}  # by route
        self._context = zmq.asyncio.Context()
        # Before the socket listens, because libzmq admits every key while no authenticator runs.
        self._authenticator = AsyncioAuthenticator(self._context)
        self._authenticator.configure_curve_callback(credentials_provider=_Admission(admitted))
        self._authenticator.start()
        self._socket = self._context.socket(zmq.ROUTER)
        self._socket.linger = 0
        self._socket.backlog = _BACKLOG
        self._socket.rcvhwm = _UNREAD_MESSAGES
        self._socket.maxmsgsize = MAX_MESSAGE_BYTES
        self._socket.tcp_keepalive = 1
        self._socket.curve_server = True
        self._socket.curve_secretkey = secret_key.encode()

    def listen(self, address: str, port: int) -> None:
        self._socket.ipv6 = ":" in address
        self._socket.bind(tcp_endpoint(address, port))
        self.port = int(self._socket.getsockopt_string(zmq.LAST_ENDPOINT).rpartition(":")[2])

    def close(self) -> None:
        self._socket.close()
        self._authenticator.stop()
        self._context.term()

    async def messages(self) -> AsyncIterator[tuple[str, FromAgent]]:
        async for route, body, *_ in self._frames():
            key = cast(str, body.get("User-Id"))  # the authenticator's word, not the peer's
            self._remember_route(key, route.bytes)
            try:
                message = _decoder.decode(body.bytes)
            except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
                log.warning("ignored a message from the agent with the key %s: %r", key, error)
            else:
                yield key, message

    async def send(self, key: str, message: ToAgent) -> None:
        if (route := self._routes.get(key)) is not None:
            await self._socket.send_multipart([route, msgspec.json.encode(message)])

    async def _frames(self) -> AsyncIterator[list[zmq.Frame]]:
        # A future for each message would cost more than its report.
        plain: zmq.Socket[bytes] = zmq.Socket.shadow(self._socket.underlying)
        while True:
            await self._socket.poll()
            try:
                for _ in range(_MESSAGES_IN_A_TURN):
                    yield plain.recv_multipart(zmq.NOBLOCK, copy=False)
            except zmq.Again:
                await asyncio.sleep(_GATHER_SECONDS)
            else:
                await asyncio.sleep(0)  # zmq.asyncio does not yield to the loop while messages are ready

    def _remember_route(self, key: str, route: bytes) -> None:
        if self._routes.get(key) != route:
            # Peers may choose their routing ids, so this one may have been another agent's.
            self._routes.pop(self._keys.get(route, ""), None)
            self._keys.pop(self._routes.get(key, b""), None)
            self._routes[key], self._keys[route] = route, key
