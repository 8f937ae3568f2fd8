"""An executor's end of a move: the conversation on its commands socket, and the relay for the bytes."""

import asyncio
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from gpupool.errors import PoolError
from gpupool.wire import unix
from gpupool.wire.api import MAX_VGPUS
from gpupool.wire.leases import Progress, Sent
from gpupool_agent.processes import Process

READY_SECONDS = 120
MAX_ANSWER_BYTES = 4096
BROKEN_OFF = "the transfer was broken off, or its executor ended"
SENSELESS = "the executor's answer made no sense"


class Transfer:
    """agent/executor/moves/transfers.h has the commands."""

    def __init__(self, commands: Path, command: str, descriptors: list[int]) -> None:
        self.relay: Process | None = None
        self.progress = Progress(0, 0)
        # Of one to a file:
        self.discard_file: Callable[[], None] | None = None
        self.anchored_window: int | None = None
        self.is_written = False
        self._sends = command != "receive"
        self._ready = False
        self._listening = asyncio.Lock()
        try:
            self._connection = unix.connect(commands, blocking=False)
        except OSError as error:
            raise PoolError(f"the executor takes no commands ({error.strerror})") from None
        try:
            socket.send_fds(self._connection, [command.encode()], descriptors)
        except OSError:
            self._connection.close()
            raise PoolError(BROKEN_OFF) from None

    def is_abandoned(self) -> bool:
        return self.relay is not None and not self._listening.locked() and not self.relay.alive()

    async def wait_until_ready(self) -> None:
        try:
            async with asyncio.timeout(READY_SECONDS):
                await self._expect("ready")
        except TimeoutError:
            raise PoolError(f"the executor was not ready for the move within {READY_SECONDS} s") from None
        self._ready = True

    async def run(self, most_bytes: int | None = None) -> Sent:
        if not self._sends or not self._ready or self._listening.locked():
            raise PoolError("this executor has no transfer that is waiting to be sent")
        command = "finish" if most_bytes is None else f"round {max(0, min(most_bytes, 1 << 62))}"
        sent, due, changed, unhashed, *times, anchor = _numbers(await self._expect("sent", command), 8)
        self.anchored_window = anchor - 1 if 0 < anchor <= MAX_VGPUS else None
        return Sent(sent, due, changed, unhashed, *(nanoseconds / 1e6 for nanoseconds in times))

    async def close(self) -> None:
        # Shutting down wakes whoever waits for an answer; only then is the descriptor free to close.
        with suppress(OSError):
            self._connection.shutdown(socket.SHUT_RDWR)
        if self.relay:
            await self.relay.stop()
        async with self._listening:
            self._connection.close()
        if self.discard_file:
            self.discard_file()

    async def _expect(self, word: str, command: str = "") -> str:
        """What follows `word` in the executor's next answer."""
        async with self._listening:
            with suppress(OSError):  # its reason for having gone can still be read
                if command:
                    self._connection.send(command.encode())
            while (answer := await self._hear())[0] == "progress":
                self.progress = Progress(*_numbers(answer[1], 2))
        if answer[0] != word:
            raise PoolError(answer[1] if answer[0] == "failed" else SENSELESS)
        return answer[1]

    async def _hear(self) -> tuple[str, str]:
        try:
            answer = await asyncio.get_running_loop().sock_recv(self._connection, MAX_ANSWER_BYTES)
        except OSError:
            answer = b""
        if not answer:
            raise PoolError(BROKEN_OFF)
        await asyncio.sleep(0)  # an executor that never stops talking must not have the agent to itself
        first, _, rest = answer.decode(errors="replace").partition(" ")
        return first, rest


def _numbers(text: str, count: int) -> list[int]:
    words = text.split()
    if len(words) != count or not all(word.isdecimal() and len(word) < 19 for word in words):
        raise PoolError(SENSELESS)
    return list(map(int, words))
