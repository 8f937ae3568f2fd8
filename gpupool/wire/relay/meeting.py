"""How two relays begin an epoch: fresh connections, a random from each side, and where to resume."""

import errno
import os
import random
import time
from collections.abc import Iterator

import zmq

from gpupool.errors import PoolError
from gpupool.wire.endpoints import endpoint_to_dial, tcp_endpoint
from gpupool.wire.leases import LinkAddress
from gpupool.wire.proxy import Proxy
from gpupool.wire.relay.epoch import Mirror
from gpupool.wire.relay.faults import Ended, LinkFault
from gpupool.wire.relay.frames import HEADER, RESUME, SealedLane, read_header
from gpupool.wire.relay.lane import (
    LANES,
    AcceptedLane,
    DialledLane,
    Lane,
    Socket,
    admit_only,
    new_context,
    new_socket,
)
from gpupool.wire.relay.seal import RANDOM_SIZE, Bytes, ticket
from gpupool.wire.ring import RING_ENDED

ATTEMPT_SECONDS = 2.0
MAX_CANDIDATES = 16

# The lanes, how far the peer has each pipe, and whether this side dialled.
Met = tuple[list[SealedLane], tuple[int, int], bool]


def _pauses(mirror: Mirror, lane: Lane, deadline: float) -> Iterator[None]:
    """Yields at once, and then whenever the lane may have more."""
    while (left := deadline - time.monotonic()) > 0:
        yield
        if mirror.side.wait(lane.descriptor, int(min(left, 1) * 1000) + 1) & RING_ENDED:
            raise Ended


def _read_resume(lane: SealedLane, frame: Bytes) -> tuple[int, int]:
    kind, _, records, bulk = read_header(frame)
    lane.open(frame)
    if kind != RESUME:
        raise LinkFault("no resume frame")
    return records, bulk


class Dialler:
    def __init__(self, secret: bytes, address: LinkAddress, proxy: Proxy | None = None) -> None:
        self._secret = secret
        self._address = address
        self._proxy = proxy
        self._context = new_context()
        self._sockets: list[Socket] = []
        way = f" through the proxy {proxy.address}" if proxy else ""
        ports = ", ".join(map(str, address.ports))
        self.unreachable = (
            f"its relay cannot be reached{way} at {address.host}, ports {ports}. "
            "Open the agent's --relay-ports in the firewall"
        )

    def redirect(self, secret: bytes, address: LinkAddress) -> None:
        self._secret, self._address = secret, address

    def meet(self, mirror: Mirror, deadline: float) -> Met:
        for socket in self._sockets:
            socket.close(linger=0)
        own_random = os.urandom(RANDOM_SIZE).hex().encode()
        self._sockets = [self._dial(number, own_random) for number in range(LANES)]
        lanes = [DialledLane(socket, bulk=number > 0) for number, socket in enumerate(self._sockets)]
        deadline = min(deadline, time.monotonic() + ATTEMPT_SECONDS)

        lanes[0].send(own_random)
        randoms = own_random + bytes(self._next_frame(mirror, lanes[0], deadline))
        sealed = [SealedLane(lane, self._secret, randoms, n, dials=True) for n, lane in enumerate(lanes)]
        sealed[0].send(HEADER.pack(RESUME, 0, *mirror.resume_point()))
        return sealed, _read_resume(sealed[0], self._next_frame(mirror, lanes[0], deadline)), True

    def _dial(self, number: int, identity: bytes) -> Socket:
        socket = new_socket(self._context, zmq.DEALER, number)
        socket.ipv6 = ":" in self._address.host
        socket.routing_id = identity
        socket.plain_username = b"lease"
        socket.plain_password = ticket(self._secret)
        socket.connect(endpoint_to_dial(self._address.host, self._address.ports[number], self._proxy))
        return socket

    @staticmethod
    def _next_frame(mirror: Mirror, lane: Lane, deadline: float) -> Bytes:
        for _ in _pauses(mirror, lane, deadline):
            if (frame := lane.receive()) is not None:
                return frame
        raise LinkFault("no answer")

    def close(self) -> None:
        for socket in self._sockets:
            socket.close()
        self._context.term()


class Listener:
    unreachable = "no peer reached its relay"

    def __init__(self, secret: bytes, host: str, port_range: tuple[int, int] | None) -> None:
        self._secret = secret
        self._context = new_context()
        admit_only(self._context, ticket(secret))
        self._sockets = [new_socket(self._context, zmq.ROUTER, number) for number in range(LANES)]
        self.ports = [self._bind(socket, host, port_range) for socket in self._sockets]
        self._candidates: dict[bytes, bytes] = {}
        self._proven: tuple[list[SealedLane], tuple[int, int]] | None = None

    @staticmethod
    def _bind(socket: Socket, host: str, port_range: tuple[int, int] | None) -> int:
        socket.plain_server = True
        socket.zap_domain = b"relay"
        socket.ipv6 = ":" in host
        ports = list(range(*port_range)) if port_range else [0]
        random.shuffle(ports)
        for port in ports:
            try:
                socket.bind(tcp_endpoint(host, port or "*"))
            except zmq.ZMQError as error:
                if error.errno != errno.EADDRINUSE:
                    raise PoolError(f"a relay cannot listen on {host} ({error}). Check --listen.") from None
            else:
                return int(socket.get_string(zmq.LAST_ENDPOINT).rsplit(":", 1)[1])
        raise PoolError("the node has no free port for a relay. Give its agent a wider --relay-ports.")

    def meet(self, mirror: Mirror, deadline: float) -> Met:
        lobby = AcceptedLane(self._sockets[0], False, b"", self._greet)
        for _ in _pauses(mirror, lobby, deadline):
            try:
                if not self._proven:
                    lobby.receive()
            except LinkFault:
                pass
            if self._proven:
                (sealed, resume), self._proven = self._proven, None
                sealed[0].send(HEADER.pack(RESUME, 0, *mirror.resume_point()))
                return sealed, resume, False
        raise LinkFault("no peer")

    def _greet(self, peer: bytes, frame: Bytes) -> None:
        """Only a peer that has sealed a frame under fresh keys ends the epoch under way."""
        if frame == peer:
            if len(self._candidates) == MAX_CANDIDATES:
                del self._candidates[next(iter(self._candidates))]
            self._candidates[peer] = os.urandom(RANDOM_SIZE)
            self._sockets[0].send_multipart([peer, self._candidates[peer]])
        elif own_random := self._candidates.pop(peer, None):
            lanes = [AcceptedLane(self._sockets[0], False, peer, self._greet)]
            lanes += [AcceptedLane(socket, True, peer) for socket in self._sockets[1:]]
            randoms = peer + own_random
            sealed = [SealedLane(lane, self._secret, randoms, n, dials=False) for n, lane in enumerate(lanes)]
            try:
                self._proven = sealed, _read_resume(sealed[0], frame)
            except LinkFault:
                return
            raise LinkFault("the peer began a new epoch")

    def close(self) -> None:
        for socket in self._sockets:
            socket.close()
        self._context.term()
