"""One process's use of one vGPU: the conversation with its shim. shim/core/session.h has the other half."""

import contextlib
import enum
import os
import queue
import select
import socket
import struct
from collections.abc import Callable, Sequence

from gpupool.client.channel import Channel
from gpupool.errors import PoolError

MESSAGE = struct.Struct("<II")
WATCH_MS = 200
# The shim gives up after 30 s by itself. This is for one that cannot answer, while others wait paused.
PAUSE_PATIENCE_SECONDS = 45.0


class Say(enum.IntEnum):
    ATTACH = 1
    CHANNEL = 2
    THRESHOLD = 3
    GO_ON = 4
    PAUSE = 5
    PAUSED = 6
    COMMIT = 7
    ABORT = 8
    IMAGE = 9
    EARLIER_UUIDS = 10
    VERSION = 11


# By the shim's PauseOutcome, of which zero is success.
DESTINATION_UNUSABLE = 1
PAUSE_REFUSALS = {
    2: "the destination is another model of GPU",
    3: "its GPU work did not finish within 30 s",
    4: "its GPU has failed with a CUDA error",
    5: "the destination has no room for its managed or mapped memory",
}


class DestinationUnusable(PoolError):
    pass


def first_saying(connection: socket.socket) -> int | None:
    """What a new connection is for. The message stays to be heard."""
    packet = connection.recv(MESSAGE.size, socket.MSG_PEEK)
    return int(MESSAGE.unpack(packet)[0]) if len(packet) == MESSAGE.size else None


def hear_attach(connection: socket.socket, vgpu_count: int) -> tuple[int, int] | None:
    """The vGPU that a shim asks for, and the descriptor of its pinned arena."""
    packet, descriptors, _, _ = socket.recv_fds(connection, MESSAGE.size, 1, socket.MSG_CMSG_CLOEXEC)
    if len(packet) == MESSAGE.size and descriptors:
        saying, vgpu = MESSAGE.unpack(packet)
        if saying == Say.ATTACH and vgpu < vgpu_count:
            return vgpu, descriptors[0]
    for descriptor in descriptors:
        os.close(descriptor)
    return None


def say(connection: socket.socket, saying: Say, descriptors: Sequence[int] = ()) -> None:
    """A process that has ended is found out by whoever listens to it."""
    with contextlib.suppress(OSError):
        socket.send_fds(connection, [MESSAGE.pack(saying, 0)], descriptors)


class Attachment:
    def __init__(self, connection: socket.socket, arena: int, channel: Channel) -> None:
        self.connection = connection
        self.arena = arena
        self.channel = channel
        self.gone = False
        self._answers_due = 0
        self._pause_outcomes: queue.SimpleQueue[int | None] = queue.SimpleQueue()

    def listen(self, on_threshold: Callable[[], None], on_loss: Callable[[str], None]) -> None:
        """Until the process ends."""
        sources = select.poll()
        sources.register(self.connection, select.POLLIN)
        try:
            while True:
                readable = sources.poll(WATCH_MS)
                if reason := self.loss():
                    on_loss(reason)
                if readable and not self._take_message(on_threshold):
                    return
        finally:
            self.gone = True
            self._pause_outcomes.put(None)

    def loss(self) -> str | None:
        """Why the process has lost its executor, if it has."""
        channel = self.channel
        reason = channel.why_it_ended()
        # A move replaces the channel before the old one ends.
        return reason if channel is self.channel and not self.gone else None

    def _take_message(self, on_threshold: Callable[[], None]) -> bool:
        try:
            saying, value = MESSAGE.unpack(self.connection.recv(MESSAGE.size))
        except (OSError, struct.error):
            return False
        if saying == Say.PAUSED:
            self._pause_outcomes.put(value)
        elif saying == Say.THRESHOLD:
            on_threshold()
        return True

    def pause(self, next_channel: Channel) -> None:
        """Returns once its calls are held and its GPU is idle."""
        say(self.connection, Say.PAUSE, next_channel.descriptors)
        self._answers_due += 1
        outcome = None
        while self._answers_due:  # all but the last are late ones, to moves that gave up
            try:
                outcome = self._pause_outcomes.get(timeout=PAUSE_PATIENCE_SECONDS)
            except queue.Empty:
                raise PoolError("a process of the program did not pause. Is it stopped?") from None
            if outcome is None:
                raise PoolError("the program ended")
            self._answers_due -= 1
        if outcome == DESTINATION_UNUSABLE:
            raise DestinationUnusable("the destination's executor could not take it")
        if outcome:
            raise PoolError(PAUSE_REFUSALS[outcome])

    def commit(self, next_channel: Channel) -> None:
        self.channel = next_channel
        say(self.connection, Say.COMMIT)

    def abort(self) -> None:
        say(self.connection, Say.ABORT)
