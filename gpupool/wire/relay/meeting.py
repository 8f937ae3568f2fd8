"""How two relays begin an epoch: fresh connections, a random from each side, and where to resume."""

import contextlib
import os
import time
from collections.abc import Iterator
from weakref import WeakKeyDictionary

from gpupool.wire.leases import LinkAddress
from gpupool.wire.proxy import Proxy
from gpupool.wire.relay.bulk_lanes import BulkDialler, BulkPorts
from gpupool.wire.relay.call_lane import CallDialler, CallPort
from gpupool.wire.relay.epoch import Mirror
from gpupool.wire.relay.faults import Ended, LinkFault
from gpupool.wire.relay.frames import HEADER, RESUME, SealedLane, read_header
from gpupool.wire.relay.lane import Lane
from gpupool.wire.relay.pacing import Rate, paced
from gpupool.wire.relay.seal import RANDOM_SIZE, Bytes, ticket
from gpupool.wire.relay.zmtp import Connection
from gpupool.wire.ring import RING_ENDED

ATTEMPT_SECONDS = 2.0
# A listener whose executor is being parked meets each caller, and hangs up at once.
LEAST_SECONDS_BETWEEN_ATTEMPTS = 0.25

# The lanes, how far the peer has each pipe, and whether this side dialled.
Met = tuple[list[SealedLane], tuple[int, int], bool]


def _pauses(mirror: Mirror, lane: Lane, deadline: float) -> Iterator[None]:
    """Yields at once, and then whenever the lane may have more."""
    while (left := deadline - time.monotonic()) > 0:
        yield
        if mirror.side.wait(lane.descriptor, int(min(left, 1) * 1000) + 1) & RING_ENDED:
            raise Ended


def _read_resume(lane: SealedLane, frame: Bytes) -> tuple[int, int]:
    kind, _, records, bulk = read_header(frame)
    lane.open(frame)
    if kind != RESUME:
        raise LinkFault("no resume frame")
    return records, bulk


class Dialler:
    def __init__(
        self, secret: bytes, address: LinkAddress, proxy: Proxy | None = None, rate: Rate | None = None
    ) -> None:
        self._secret = secret
        self._address = address
        self._proxy = proxy
        self._rate = rate
        self._may_dial_at = 0.0
        self._calls, self._bulk = CallDialler(), BulkDialler()
        way = f" through the proxy {proxy.address}" if proxy else ""
        ports = ", ".join(map(str, address.ports))
        self.unreachable = (
            f"its relay cannot be reached{way} at {address.host}, ports {ports}. "
            "Open the agent's --relay-ports in the firewall"
        )

    def redirect(self, secret: bytes, address: LinkAddress) -> None:
        self._secret, self._address = secret, address

    def meet(self, mirror: Mirror, deadline: float) -> Met:
        time.sleep(max(0, self._may_dial_at - time.monotonic()))
        self._may_dial_at = time.monotonic() + LEAST_SECONDS_BETWEEN_ATTEMPTS
        own_random = os.urandom(RANDOM_SIZE).hex().encode()
        lanes = self._dial(own_random)
        deadline = min(deadline, time.monotonic() + ATTEMPT_SECONDS)

        lanes[0].send(own_random)
        randoms = own_random + bytes(self._next_frame(mirror, lanes[0], deadline))
        sealed = [SealedLane(lane, self._secret, randoms, n, dials=True) for n, lane in enumerate(lanes)]
        sealed[0].send(HEADER.pack(RESUME, 0, *mirror.resume_point()))
        return sealed, _read_resume(sealed[0], self._next_frame(mirror, lanes[0], deadline)), True

    def _dial(self, identity: bytes) -> list[Lane]:
        host, (call_port, *bulk_ports) = self._address.host, self._address.ports
        way = (self._proxy, ticket(self._secret), identity)
        lanes = [self._calls.dial(host, call_port, *way), *self._bulk.dial(host, bulk_ports, *way)]
        return paced(lanes, self._rate) if self._rate else lanes

    @staticmethod
    def _next_frame(mirror: Mirror, lane: Lane, deadline: float) -> Bytes:
        for _ in _pauses(mirror, lane, deadline):
            with contextlib.suppress(LinkFault):  # a refusal takes as long as silence, to space the attempts
                if (frame := lane.receive()) is not None:
                    return frame
        raise LinkFault("no answer")

    def close(self) -> None:
        self._calls.close()
        self._bulk.close()


class Listener:
    unreachable = "no peer reached its relay"

    def __init__(self, secret: bytes, host: str, port_range: tuple[int, int] | None) -> None:
        self._secret = secret
        self._calls = CallPort(host, port_range, ticket(secret), self._greet)
        self._bulk = BulkPorts(host, port_range, ticket(secret))
        self.ports = [self._calls.port, *self._bulk.ports]
        self._randoms: WeakKeyDictionary[Connection, bytes] = WeakKeyDictionary()
        self._proven: tuple[Connection, list[SealedLane], tuple[int, int]] | None = None

    def meet(self, mirror: Mirror, deadline: float) -> Met:
        self._calls.choose(None)
        for _ in _pauses(mirror, self._calls, deadline):
            if not self._proven:
                with contextlib.suppress(LinkFault):
                    self._calls.receive()
            if self._proven:
                (guest, sealed, resume), self._proven = self._proven, None
                self._calls.choose(guest)
                sealed[0].send(HEADER.pack(RESUME, 0, *mirror.resume_point()))
                return sealed, resume, False
        raise LinkFault("no peer")

    def _greet(self, guest: Connection, frame: Bytes) -> None:
        """Only a guest that has sealed a frame under fresh keys ends the epoch under way."""
        assert guest.peer is not None
        if own_random := self._randoms.pop(guest, None):
            lanes = [self._calls, *self._bulk.lanes_of(guest.peer)]
            randoms = guest.peer + own_random
            sealed = [SealedLane(lane, self._secret, randoms, n, dials=False) for n, lane in enumerate(lanes)]
            try:
                self._proven = guest, sealed, _read_resume(sealed[0], frame)
            except LinkFault:
                guest.close()
                return
            raise LinkFault("the peer began a new epoch")
        if frame == guest.peer:
            self._randoms[guest] = os.urandom(RANDOM_SIZE)
            guest.send(self._randoms[guest])
        else:
            guest.close()

    def close(self) -> None:
        self._calls.close()
        self._bulk.close()
