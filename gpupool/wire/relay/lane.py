"""A lane: one ZeroMQ connection that moves whole frames, and promises nothing about them."""

import contextlib
import hmac
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

import zmq
import zmq.backend

from gpupool.wire.relay.seal import Bytes

BULK_LANES = 4
LANES = 1 + BULK_LANES
MAX_FRAME_SIZE = (2 << 20) + 4096  # a bulk stripe, with its header and seal
# Long enough for a goodbye to leave.
LINGER_MS = 300

Socket = zmq.Socket[bytes]
# Plain numbers: the enums' operators are slow.
_EVENTS, _READABLE, _MORE = int(zmq.EVENTS), int(zmq.POLLIN), int(zmq.SNDMORE)
_UNBLOCKED = int(zmq.NOBLOCK)
# Beneath pyzmq's conveniences, which cost a wait several microseconds.
_send: Callable[..., object] = zmq.backend.Socket.send
_option: Callable[..., Any] = zmq.backend.Socket.get


class Lane(Protocol):
    # Becomes readable when `receive` may have more, but only after `receive` has returned None.
    descriptor: int

    def send(self, frame: Bytes) -> None: ...

    def receive(self, likely: bool = False) -> Bytes | None:
        """`likely` makes it quicker if there is a frame, and slower if there is none."""


def new_context() -> zmq.Context[Socket]:
    return zmq.Context(io_threads=LANES)


def call_lanes_io_thread() -> int:
    """Its id, by the name that libzmq gives it; zero if there is none."""
    for task in Path("/proc/self/task").iterdir():
        with contextlib.suppress(OSError):  # a thread may end meanwhile
            if (task / "comm").read_text() == "ZMQbg/IO/0\n":
                return int(task.name)
    return 0


def new_socket(context: zmq.Context[Socket], kind: int, lane: int) -> Socket:
    socket = context.socket(kind)
    socket.affinity = 1 << lane
    socket.linger = LINGER_MS
    socket.maxmsgsize = MAX_FRAME_SIZE
    socket.sndhwm = 0  # the ring's size bounds what is queued, and a limit would drop frames
    socket.reconnect_ivl = -1
    return socket


def admit_only(context: zmq.Context[Socket], ticket: bytes) -> None:
    """Turns away, in the handshake, each peer of this context that does not show the ticket."""
    door = context.socket(zmq.REP)
    door.bind("inproc://zeromq.zap.01")

    def answer() -> None:
        with door:
            try:
                while True:
                    version, request, *_, password = door.recv_multipart()
                    status = b"200" if hmac.compare_digest(password, ticket) else b"400"
                    door.send_multipart([version, request, status, b"", b"", b""])
            except zmq.ContextTerminated:
                return

    threading.Thread(target=answer, daemon=True).start()


def _next_part(socket: Socket, bulk: bool, likely: bool) -> Bytes | None:
    if not likely and not _option(socket, _EVENTS) & _READABLE:
        return None
    try:
        return socket.recv(_UNBLOCKED, copy=False).buffer if bulk else socket.recv(_UNBLOCKED)
    except zmq.Again:
        return None


class DialledLane:
    def __init__(self, socket: Socket, bulk: bool) -> None:
        self.descriptor: int = socket.fileno()
        self._socket = socket
        self._bulk = bulk

    def send(self, frame: Bytes) -> None:
        try:
            _send(self._socket, frame, _UNBLOCKED, not self._bulk)
        except zmq.Again:
            return  # the connection is gone, which the heartbeat finds out

    def receive(self, likely: bool = False) -> Bytes | None:
        return _next_part(self._socket, self._bulk, likely)


class Strangers(Protocol):
    def __call__(self, peer: bytes, frame: Bytes) -> None: ...


class AcceptedLane:
    """One peer of a listening socket. Frames of other peers, such as past epochs, go to `strangers`."""

    def __init__(self, socket: Socket, bulk: bool, peer: bytes, strangers: Strangers | None = None) -> None:
        self.descriptor: int = socket.fileno()
        self._socket = socket
        self._bulk = bulk
        self._peer = peer
        self._strangers = strangers

    def send(self, frame: Bytes) -> None:
        _send(self._socket, self._peer, _MORE)
        _send(self._socket, frame, 0, not self._bulk)

    def receive(self, likely: bool = False) -> Bytes | None:
        socket = self._socket
        while (peer := _next_part(socket, False, likely)) is not None:
            frame = socket.recv(copy=False).buffer if self._bulk else socket.recv()
            if peer == self._peer:
                return frame
            # A stranger's extra parts must not be taken for the start of the next message.
            while socket.rcvmore:
                socket.recv()
            if self._strangers:
                self._strangers(bytes(peer), frame)
        return None
