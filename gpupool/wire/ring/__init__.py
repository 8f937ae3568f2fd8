"""The ring, as Python sees it. Its layout is known to the C beside this file alone."""

import ctypes
import os
import socket
from ctypes import c_bool, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from functools import cache, partial
from typing import NamedTuple

from gpupool import native

# What `RelaySide.wait` returns, as bits.
RECORDS_READY, BULK_READY, ROOM_FREED, SOCKET_STIRRED, RING_ENDED = 1, 2, 4, 8, 16
MAX_LAST_WORD = 1024

_SIGNATURES: dict[str, tuple[type | None, list[type]]] = {
    "relay_shared_file": (c_int, [c_char_p, c_size_t]),
    "relay_ring_size": (c_size_t, []),
    "relay_open": (c_void_p, [c_int, c_int, c_bool]),
    "relay_pipe": (c_void_p, [c_void_p, c_bool, c_bool]),
    "relay_pipe_data": (c_void_p, [c_void_p]),
    "relay_pipe_size": (c_uint64, [c_void_p]),
    "relay_pipe_stripe": (c_uint64, [c_void_p]),
    "relay_publish": (None, [c_void_p, c_uint64]),
    "relay_release": (None, [c_void_p, c_uint64]),
    "relay_published": (c_uint64, [c_void_p]),
    "relay_set_link": (c_bool, [c_void_p, c_uint64]),
    "relay_link_down_since": (c_uint64, [c_int]),
    "relay_time_link": (None, [c_void_p, c_uint64, c_uint64]),
    "relay_read_usage": (c_bool, [c_int, c_void_p]),
    "relay_delay": (c_bool, [c_uint64]),
    "relay_close": (None, [c_void_p]),
    "relay_wait": (c_int, [c_void_p, c_int, c_int]),
}


@cache
def _library() -> ctypes.PyDLL:
    """Calls keep the GIL, which is cheaper than handing it over. The wait alone gives it up."""
    library = ctypes.PyDLL(str(native.RING_LIBRARY))
    library.relay_wait = ctypes.CDLL(str(native.RING_LIBRARY)).relay_wait  # type: ignore[attr-defined]
    for name, (result, arguments) in _SIGNATURES.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library


def shared_file(name: str, size: int) -> int:
    """Returns the descriptor of new memory, whose size no holder can change."""
    file: int = _library().relay_shared_file(name.encode(), size)
    if file < 0:
        raise OSError(-file, os.strerror(-file))
    return file


def create_ring() -> int:
    return shared_file("gpupool-ring", _library().relay_ring_size())


def link_is_down(ring: int) -> bool:
    return bool(_library().relay_link_down_since(ring))


class Usage(NamedTuple):
    """What a caller has done with a ring so far. ring.h says more."""

    calls: int = 0
    launches: int = 0
    round_trips: int = 0
    bytes: int = 0
    waited_ns: int = 0
    bulk_ns: int = 0
    # As things stand:
    round_trip_ns: int = 0
    is_drained: int = False


def usage_of(ring: int) -> Usage:
    values = (c_uint64 * len(Usage._fields))()
    if not _library().relay_read_usage(ring, values):
        raise OSError("the ring could not be mapped")
    return Usage(*values)


def delay_arrivals(microseconds: int) -> None:
    """Adds this much to each round trip of this process's relay, for benchmarks and tests."""
    if not _library().relay_delay(microseconds * 1000):
        raise OSError("the link's delay could not be started")


def last_word(lifeline: socket.socket) -> str:
    """Why the other end of a lifeline ended, if it said. Lone bytes before it are wake-ups."""
    while True:
        try:
            packet = lifeline.recv(MAX_LAST_WORD, socket.MSG_DONTWAIT)
        except ConnectionResetError:  # it left something unread; what it sent can still be read
            continue
        except BlockingIOError:
            return ""
        if len(packet) != 1:
            return packet.decode(errors="replace")


class Pipe:
    def __init__(self, pointer: int) -> None:
        library = _library()
        self.size: int = library.relay_pipe_size(pointer)
        self.stripe: int = library.relay_pipe_stripe(pointer)  # divides the size, so that no frame wraps
        array = (ctypes.c_char * self.size).from_address(library.relay_pipe_data(pointer))
        self.data = memoryview(array).cast("B")
        self.publish = partial(library.relay_publish, pointer)
        self.published = partial(library.relay_published, pointer)
        self.release = partial(library.relay_release, pointer)


class RelaySide:
    """A relay's end of a ring. Each pair is the record pipe, then the bulk pipe."""

    def __init__(self, ring: int, lifeline: socket.socket, beside_caller: bool) -> None:
        library = _library()
        side = library.relay_open(ring, lifeline.fileno(), beside_caller)
        if not side:
            raise OSError("the ring could not be mapped")
        self.lifeline = lifeline
        self.outgoing = [Pipe(library.relay_pipe(side, True, bulk)) for bulk in (False, True)]
        self.incoming = [Pipe(library.relay_pipe(side, False, bulk)) for bulk in (False, True)]
        # As of the last wait: how far the outgoing pipes are written and the incoming ones released.
        positions = memoryview((c_uint64 * 4).from_address(side)).cast("B").cast("Q")
        self.written, self.released = positions[:2], positions[2:]
        self.wait = partial(library.relay_wait, side)
        self.set_link = partial(library.relay_set_link, side)
        self.time_link = partial(library.relay_time_link, side)
        self.close = partial(library.relay_close, side)
