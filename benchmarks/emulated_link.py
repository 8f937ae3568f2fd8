"""A remote program's link, whose delay and rate change while it runs."""

import socket
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

PATIENCE_SECONDS = 30


class EmulatedLink:
    def __init__(self, path: Path, stack: ExitStack) -> None:
        self.environment = {"GPUPOOL_TEST_LINK": str(path)}  # for `gpupool run`
        self._stack = stack
        self._door = stack.enter_context(socket.create_server(str(path), family=socket.AF_UNIX))
        self._door.settimeout(PATIENCE_SECONDS)

    @cached_property
    def _relay(self) -> socket.socket:
        return self._stack.enter_context(self._door.accept()[0])

    def change(self, delay_ms: int, megabits: int) -> None:
        line = b"%d %d\n" % (delay_ms * 1000, megabits)
        self._relay.sendall(line)
        self._relay.recv(len(line), socket.MSG_WAITALL)
