"""An executor's end of a move: the conversation on its commands socket, and the relay for the bytes."""

import asyncio
import socket
from contextlib import suppress
from pathlib import Path
from typing import Literal

from gpupool.errors import PoolError
from gpupool.wire import unix
from gpupool_agent.processes import Process
from gpupool_agent.spawner import RingEnd

READY_SECONDS = 120
MAX_ANSWER_BYTES = 4096
BROKEN_OFF = "the transfer was broken off, or its executor ended"


class Transfer:
    def __init__(self, commands: Path, role: Literal["send", "receive"], end: RingEnd) -> None:
        self.relay: Process | None = None
        self._role = role
        self._ready = False
        self._listening = asyncio.Lock()
        try:
            self._connection = unix.connect(commands, blocking=False)
        except OSError as error:
            raise PoolError(f"the executor takes no commands ({error.strerror})") from None
        try:
            socket.send_fds(self._connection, [role.encode()], [end.ring, end.lifeline])
        except OSError:
            self._connection.close()
            raise PoolError(BROKEN_OFF) from None

    async def wait_until_ready(self) -> None:
        try:
            async with asyncio.timeout(READY_SECONDS):
                await self._expect("ready")
        except TimeoutError:
            raise PoolError(f"the executor was not ready for the move within {READY_SECONDS} s") from None
        self._ready = True

    async def run(self) -> int:
        """Has a sender write out its vGPU, and returns the number of bytes."""
        if self._role != "send" or not self._ready or self._listening.locked():
            raise PoolError("this executor has no transfer that is waiting to be sent")
        count = await self._expect("sent", command=b"run")
        if not (count.isdecimal() and len(count) < 19):
            raise PoolError("the executor's answer made no sense")
        return int(count)

    async def close(self) -> None:
        # Shutting down wakes whoever waits for an answer; only then is the descriptor free to close.
        with suppress(OSError):
            self._connection.shutdown(socket.SHUT_RDWR)
        if self.relay:
            await self.relay.stop()
        async with self._listening:
            self._connection.close()

    async def _expect(self, word: str, command: bytes = b"") -> str:
        """What follows `word` in the executor's next answer."""
        async with self._listening:
            try:
                if command:
                    self._connection.send(command)
                answer = await asyncio.get_running_loop().sock_recv(self._connection, MAX_ANSWER_BYTES)
            except OSError:
                answer = b""
        if not answer:
            raise PoolError(BROKEN_OFF)
        first, _, rest = answer.decode(errors="replace").partition(" ")
        if first != word:
            raise PoolError(rest if first == "failed" else "the executor's answer made no sense")
        return rest
