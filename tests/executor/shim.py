"""Stands where the shim would, and writes records by hand."""

import os
import socket
import struct

from gpupool.cudaspec import driver, internal
from gpupool.wire.leases import StartExecutor
from gpupool.wire.ring import RelaySide, create_ring, shared_file
from tests.support.pool import wait_until

CALLS = {row.name: number for number, row in enumerate([*driver.FORWARDED, *internal.ROWS])}
WINDOW, BLOCK = 0x2000_0000_0000, 2 << 20
REPLY = struct.Struct("<IIIIQ")


def sized(content):
    return struct.pack("<Q", len(content)) + content


class Shim:
    def __init__(self, node):
        self.lifeline, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.holder = node.lease()
        ring, arena = create_ring(), shared_file("arena", 0)
        with theirs:
            request = self.holder.request(StartExecutor, 0)
            self.executor = node.ask_locally(request, [ring, theirs.fileno(), arena]).executor
        os.close(arena)
        # A relay's side of a ring is the opposite of its neighbour's.
        side = RelaySide(ring, self.lifeline, beside_caller=False)
        self._calls, self._replies = side.incoming[0], side.outgoing[0]
        self._written = self._read = 0

    def send(self, call, body, size=None):
        record = struct.pack("<IIQ", len(body) if size is None else size, 1, CALLS.get(call, call)) + body
        self._calls.data[self._written : self._written + len(record)] = record
        self._written += len(record)
        self._calls.publish(self._written)

    def call(self, call, body):
        """What it returned is left in `results`."""
        self.send(call, body)
        wait_until(lambda: REPLY.unpack_from(self._replies.data, self._read)[1], "a reply")
        size, _, result, _, _ = REPLY.unpack_from(self._replies.data, self._read)
        self._read += REPLY.size + size
        self.results = bytes(self._replies.data[self._read - size : self._read])
        return result
