"""The socket at which the NVML shim and `nvidia-smi` ask. shim/nvml/wrapper.h has the other half.

A connection carries one question, as words with zero bytes between them.
"""

import os
import secrets
import select
import socket
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache

from gpupool.client.monitoring import nvml, smi
from gpupool.client.monitoring.cards import Card
from gpupool.client.vgpu import Vgpu
from gpupool.wire.unix import peer_of

MAX_PACKET = 32768


class Terminal:
    """The streams of the `nvidia-smi` that has asked."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection

    def print(self, text: str) -> None:
        self._send(b"o", text)

    def complain(self, text: str) -> None:
        self._send(b"e", f"gpupool: {text}\n")

    def stays_for(self, seconds: float) -> bool:
        hang_ups = select.poll()
        hang_ups.register(self._connection, 0)
        return not hang_ups.poll(seconds * 1000)

    def exit(self, status: int) -> None:
        self._send(b"x", str(status))

    def _send(self, kind: bytes, text: str) -> None:
        content, step = os.fsencode(text), MAX_PACKET // 2
        for start in range(0, len(content), step):
            self._connection.send(kind + content[start : start + step])


class MonitorServer:
    def __init__(self, count: int, vgpus: Callable[[], Sequence[Vgpu]]) -> None:
        """`vgpus` may have to wait for them, so it is not called for their number alone."""
        self.socket_name = f"gpupool-monitor-{secrets.token_hex(12)}"
        self._count = count
        self._cards = cache(lambda: [Card(vgpu) for vgpu in vgpus()])
        self._listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._listener.bind(f"\0{self.socket_name}")
        self._listener.listen(128)

    def serve(self) -> None:
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self) -> None:
        while True:
            try:
                connection, _ = self._listener.accept()
            except OSError:  # out of descriptors, until some are closed
                time.sleep(0.1)
                continue
            if peer_of(connection)[1] == os.geteuid():
                threading.Thread(target=self._answer, args=(connection,), daemon=True).start()
            else:
                connection.close()

    def _answer(self, connection: socket.socket) -> None:
        with connection, suppress(OSError):
            verb, *words = os.fsdecode(connection.recv(MAX_PACKET)).split("\0")
            if verb == "smi":
                terminal = Terminal(connection)
                terminal.exit(smi.run(self._cards(), words, terminal))
            elif verb == "count":
                connection.send(f"0 {self._count}".encode())
            else:
                connection.send(os.fsencode(nvml.answer(self._cards(), verb, "".join(words))))
