"""A stretch of network on loopback that a test can tap, cut, corrupt or stall."""

import random
import socket
import threading
from contextlib import ExitStack, suppress

NEAR, FAR = "127.0.0.2", "127.0.0.1"


def free_ports(count):
    """A run of ports, below those that the kernel hands out."""
    while True:
        ports = range(first := random.randrange(15000, 30000), first + count)
        with suppress(OSError), ExitStack() as stack:
            for port in ports:
                stack.enter_context(socket.create_server((FAR, port)))
            return ports


class Network:
    """Passes connections to NEAR on to the same ports at FAR."""

    def __init__(self, ports):
        self.captured = None  # a test may set it to a bytearray
        self.tamper = lambda chunk: chunk
        self.flowing = threading.Event()
        self.flowing.set()
        self.accepted = 0
        self._connections = []
        self._listeners = [socket.create_server((NEAR, port)) for port in ports]
        for listener in self._listeners:
            threading.Thread(target=self._accept, args=(listener,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.flowing.set()
        self._close(self._listeners)
        self.cut()

    def cut(self):
        connections, self._connections = self._connections, []
        self._close(connections)

    @staticmethod
    def _close(sockets):
        for each in sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()

    def _accept(self, listener):
        with suppress(OSError):
            while True:
                near, _ = listener.accept()
                try:
                    far = socket.create_connection((FAR, listener.getsockname()[1]))
                except OSError:
                    near.close()
                    continue
                self.accepted += 1
                self._connections += [near, far]
                for pair in ((near, far), (far, near)):
                    pair[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._pass_on, args=pair, daemon=True).start()

    def _pass_on(self, source, sink):
        with suppress(OSError):
            while chunk := source.recv(1 << 18):
                self.flowing.wait()
                if self.captured is not None:
                    self.captured += chunk
                sink.sendall(self.tamper(chunk))
        self._close([source, sink])
