"""Tells a shim the version of a library that its program has. shim/driver/maths/loading.c asks."""

import os
import socket
from contextlib import suppress
from pathlib import Path

from gpupool.client.attachment import MESSAGE, Say
from gpupool.wire.libraries import version_of


def _packed_version(descriptor: int) -> int:
    """As records/maths.h has it. Zero is unknown."""
    major, minor, patch = version_of(Path(f"/proc/self/fd/{descriptor}").readlink()) or (0, 0, 0)
    return major << 24 | minor << 12 | patch if major < 1 << 8 and max(minor, patch) < 1 << 12 else 0


def tell_version(connection: socket.socket) -> None:
    with suppress(OSError):
        for descriptor in socket.recv_fds(connection, MESSAGE.size, 1, socket.MSG_CMSG_CLOEXEC)[1]:
            try:
                connection.send(MESSAGE.pack(Say.VERSION, _packed_version(descriptor)))
            finally:
                os.close(descriptor)
