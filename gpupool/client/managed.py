"""Rewrites a module's image for its __managed__ variables. shim/driver/modules/managed.c has the other half.

The shim sends the image, and gets a line `SIZE HAS_VALUE NAME` for each variable. It allocates them, sends a
line `ADDRESS NAME` for each, and gets the new image. Each message carries its bytes in a file.
"""

import os
import socket
from collections.abc import Callable

from gpupool.client.attachment import MESSAGE, Say, say
from gpupool.images import ImageError
from gpupool.wire.ring import shared_file


def _hear(connection: socket.socket) -> bytes | None:
    _, descriptors, _, _ = socket.recv_fds(connection, MESSAGE.size, 1, socket.MSG_CMSG_CLOEXEC)
    if not descriptors:
        return None
    with os.fdopen(descriptors[0], "rb") as file:
        file.seek(0)
        return file.read()


def _answer(connection: socket.socket, content: bytes) -> None:
    with os.fdopen(shared_file("gpupool-image", len(content)), "wb") as file:
        file.write(content)
        file.flush()
        say(connection, Say.IMAGE, [file.fileno()])


def rewrite_image(connection: socket.socket, warn: Callable[[str], None]) -> None:
    # Few programs need it, and importing the decompressors would slow every start.
    from gpupool.images import managed

    if (image := _hear(connection)) is None:
        return
    try:
        variables = managed.variables(image)
    except ImageError:
        variables = []  # the driver has the right error code for it
    listing = "".join(f"{each.size} {each.has_value:d} {each.name}\n" for each in variables)
    _answer(connection, listing.encode("latin-1"))
    if not variables or (places := _hear(connection)) is None:
        return
    lines = (line.split(" ", 1) for line in places.decode("latin-1").splitlines())
    try:
        _answer(connection, managed.rewrite(image, {name: int(address) for address, name in lines}))
    except ImageError as error:
        warn(f"a module's __managed__ variables are not served: {error}. Build it with PTX included.")
        say(connection, Say.IMAGE)
