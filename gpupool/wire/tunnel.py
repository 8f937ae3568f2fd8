"""Takes a ZeroMQ connection through a SOCKS proxy, which also looks up the host's name.

libzmq has ZMQ_SOCKS_PROXY for this, but up to 4.3.5 it aborts the process when such a connection has failed
and its socket is closed. A broken tunnel or a node that is down must not end the program.
"""

import os
import secrets
import signal
import socket
import threading
from contextlib import suppress

import socks

from gpupool.wire.proxy import Proxy
from gpupool.wire.unix import peer_of

CONNECT_SECONDS = 10
PIECE_SIZE = 256 << 10


def open_tunnel(host: str, port: int, proxy: Proxy) -> str:
    """The abstract name of a UNIX socket, which takes one connection from this process."""
    name = f"gpupool-tunnel-{secrets.token_hex(12)}"
    entrance = socket.socket(socket.AF_UNIX)
    entrance.bind(f"\0{name}")
    entrance.listen()
    entrance.settimeout(CONNECT_SECONDS)
    # Its threads may outlive the call, and must not take the signals meant for the program.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    try:
        threading.Thread(target=_carry, args=(entrance, host, port, proxy), daemon=True).start()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    return name


def _accept_own(entrance: socket.socket) -> socket.socket:
    with entrance:
        while True:
            near, _ = entrance.accept()
            if peer_of(near)[0] == os.getpid():
                return near
            near.close()


def _carry(entrance: socket.socket, host: str, port: int, proxy: Proxy) -> None:
    """Any failure shows as a hang-up."""
    with (
        suppress(OSError, UnicodeError),
        _accept_own(entrance) as near,
        socks.create_connection((host, port), CONNECT_SECONDS, None, socks.SOCKS5, *proxy) as far,
    ):
        far.settimeout(None)
        far.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        inward = threading.Thread(target=_pass_on, args=(far, near), daemon=True)
        inward.start()
        _pass_on(near, far)
        inward.join()


def _pass_on(source: socket.socket, sink: socket.socket) -> None:
    piece = memoryview(bytearray(PIECE_SIZE))
    with suppress(OSError):
        while size := source.recv_into(piece):
            sink.sendall(piece[:size])
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)  # which ends the other direction too
