"""The versions of the program's own maths libraries: guessed for placement, and told to its shims."""

import os
import socket
from contextlib import suppress
from pathlib import Path

from gpupool.client.attachment import MESSAGE, Say
from gpupool.wire.libraries import SERVED, format_version, version_of
from gpupool.wire.nodes import MAX_SET_LIBRARIES, Library


def installed_beside(program: str) -> list[Library]:
    """NVIDIA's wheels in the Python environment that the program is a command of, if it is."""
    environment = Path(program).absolute().parent.parent
    files = environment.glob("lib/python3*/site-packages/nvidia/*/lib/libcu*.so.*")
    versions = {(SERVED[file.name], version_of(file)) for file in files if file.name in SERVED}
    return [Library(name, format_version(version)) for name, version in versions if version][
        :MAX_SET_LIBRARIES
    ]


def _packed_version(descriptor: int) -> int:
    """As records/maths.h has it. Zero is unknown."""
    major, minor, patch = version_of(Path(f"/proc/self/fd/{descriptor}").readlink()) or (0, 0, 0)
    return major << 24 | minor << 12 | patch if major < 1 << 8 and max(minor, patch) < 1 << 12 else 0


def tell_version(connection: socket.socket) -> None:
    """shim/driver/maths/loading.c has the other half."""
    with suppress(OSError):
        for descriptor in socket.recv_fds(connection, MESSAGE.size, 1, socket.MSG_CMSG_CLOEXEC)[1]:
            try:
                connection.send(MESSAGE.pack(Say.VERSION, _packed_version(descriptor)))
            finally:
                os.close(descriptor)
