"""The GPUs that vGPUs have left, which a script may still name in CUDA_VISIBLE_DEVICES."""

import socket
import struct
import uuid
from contextlib import suppress

from gpupool.client.attachment import MESSAGE
from gpupool.client.monitoring.cards import Card
from gpupool.client.vgpu import Vgpu
from gpupool.errors import PoolError

# shim/driver/visible.c has the other half.
_ENTRY = struct.Struct("<16sI")
_MOST = 256


class EarlierUuids:
    def __init__(self) -> None:
        self._entries: list[bytes] = []  # the latest first

    def note(self, vgpu: Vgpu) -> None:
        """Before a move. If the agent does not answer, the move says so."""
        with suppress(PoolError, ValueError):
            text = str(Card(vgpu).read("uuid"))
            entry = _ENTRY.pack(uuid.UUID(text.removeprefix("GPU-")).bytes, vgpu.number)
            self._entries = list(dict.fromkeys([entry, *self._entries]))[:_MOST]

    def answer(self, connection: socket.socket) -> None:
        with suppress(OSError):
            connection.recv(MESSAGE.size)
            connection.send(b"".join(self._entries))
