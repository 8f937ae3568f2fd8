"""A stretch of network on loopback that a test can tap, cut, corrupt, stall or block."""

import random
import socket
import threading
from contextlib import ExitStack, contextmanager, suppress

NEAR, FAR, ELSEWHERE = "127.0.0.2", "127.0.0.1", "127.0.0.3"


def free_ports(count):
    """A run of ports, below those that the kernel hands out."""
    while True:
        ports = range(first := random.randrange(15000, 30000), first + count)
        with suppress(OSError), ExitStack() as stack:
            for port in ports:
                # A Network holds its ports at NEAR even while nothing listens behind them.
                for address in (FAR, NEAR):
                    stack.enter_context(socket.create_server((address, port)))
            return ports


class Network:
    """Passes connections to NEAR on to the same ports at FAR."""

    def __init__(self, ports):
        self.captured = None  # a test may set it to a bytearray
        self.tamper = lambda chunk: chunk
        self.flowing = threading.Event()
        self.flowing.set()
        self.source = FAR  # where new connections seem to come from; a test may set it to ELSEWHERE
        self.accepted = self.refused = 0
        self._refusing = False
        self._admitting = threading.Lock()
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

    @property
    def connected(self):
        return any(each.fileno() >= 0 for each in self._connections)

    def cut(self):
        with self._admitting:
            connections, self._connections = self._connections, []
        self._close(connections)

    @contextmanager
    def refusing(self):
        """Hangs up on new connections meanwhile. With a `cut` inside it, the far side is out of reach."""
        self._refusing = True
        try:
            yield
        finally:
            self._refusing = False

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
                with self._admitting:
                    self._admit(near, listener.getsockname()[1])

    def _admit(self, near, port):
        if self._refusing:
            self.refused += 1
            near.close()
            return
        try:
            far = socket.create_connection((FAR, port), source_address=(self.source, 0))
        except OSError:
            near.close()
            return
        self.accepted += 1
        self._connections += [near, far]
        for each in (near, far):
            each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for pair in ((near, far), (far, near)):
            threading.Thread(target=self._pass_on, args=pair, daemon=True).start()

    def _pass_on(self, source, sink):
        with suppress(OSError):
            while chunk := source.recv(1 << 18):
                self.flowing.wait()
                if self.captured is not None:
                    self.captured += chunk
                sink.sendall(self.tamper(chunk))
        self._close([source, sink])
