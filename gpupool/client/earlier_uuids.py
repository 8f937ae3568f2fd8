"""The GPUs that vGPUs have left, which a script may still name in CUDA_VISIBLE_DEVICES."""

import socket
import struct
import uuid
from contextlib import suppress

from gpupool.client.attachment import MESSAGE
from gpupool.client.vgpu import Vgpu
from gpupool.errors import PoolError
from gpupool.wire.leases import ReadFacts, Readings

# shim/driver/visible.c has the other half.
_ENTRY = struct.Struct("<16sI")
_MOST = 256


class EarlierUuids:
    def __init__(self) -> None:
        self._entries: list[bytes] = []  # the latest first

    def note(self, vgpu: Vgpu) -> None:
        """Before a move. If the agent does not answer, the move says so."""
        agent = vgpu.lease.agent
        with suppress(PoolError, ValueError):
            text = str(agent.ask(ReadFacts(*agent.proof), Readings).values.get("uuid"))
            entry = _ENTRY.pack(uuid.UUID(text.removeprefix("GPU-")).bytes, vgpu.number)
            self._entries = list(dict.fromkeys([entry, *self._entries]))[:_MOST]

    def answer(self, connection: socket.socket) -> None:
        with suppress(OSError):
            connection.recv(MESSAGE.size)
            connection.send(b"".join(self._entries))
