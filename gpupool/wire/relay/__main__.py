"""The relay's life: one epoch after another, until either neighbour ends or the peer stays away."""

import contextlib
import gc
import math
import os
import signal
import socket
import sys
import time

import msgspec

from gpupool.errors import PoolError
from gpupool.wire.relay.epoch import Epoch, Mirror
from gpupool.wire.relay.faults import Ended, LinkFault
from gpupool.wire.relay.meeting import Dialler, Listener
from gpupool.wire.relay.pacing import Rate, follow_changes
from gpupool.wire.relay.process import Bound, Orders, Redirection
from gpupool.wire.ring import MAX_LAST_WORD, RelaySide, delay_arrivals

FIRST_CONTACT_SECONDS = 8.0


def carry(mirror: Mirror, meeting: Dialler | Listener, orders: Orders) -> None:
    heard_at = time.monotonic()
    deadline = heard_at + (FIRST_CONTACT_SECONDS if orders.dial else orders.first_contact_limit)
    complaint = meeting.unreachable
    while time.monotonic() < deadline:
        mirror.side.set_link(int(heard_at * 1e9))
        with contextlib.suppress(LinkFault):
            epoch = Epoch(mirror, *meeting.meet(mirror, deadline))
            try:
                if mirror.side.set_link(0):  # else its executor is being parked
                    epoch.run()
            finally:
                epoch.close()
                if whole_at := epoch.last_heard_on_all_lanes():
                    heard_at = whole_at
                    deadline = whole_at + (orders.silence_limit or math.inf)
                    complaint = f"its link was silent for {orders.silence_limit or 0:g} s"
        if isinstance(meeting, Dialler):
            for redirection in _redirections():
                meeting.redirect(redirection.secret, redirection.dial)
    raise Ended(complaint)


def _redirections() -> list[Redirection]:
    return [
        msgspec.json.decode(line, type=Redirection) for line in (sys.stdin.buffer.read() or b"").splitlines()
    ]


def _emulated_rate(orders: Orders) -> Rate | None:
    rate = Rate(orders.megabits)
    if orders.link_changes:
        follow_changes(orders.link_changes, rate)
    return rate if orders.megabits or orders.link_changes else None


def main() -> None:
    gc.freeze()  # or its exit searches the modules for garbage, which is a fifth of a short life
    signal.pthread_sigmask(signal.SIG_SETMASK, [])  # the wrapper holds signals back for its own use
    orders = msgspec.json.decode(sys.stdin.buffer.readline(), type=Orders)
    os.set_blocking(sys.stdin.fileno(), False)
    side = RelaySide(orders.ring, socket.socket(fileno=orders.lifeline), orders.beside_caller)
    delay_arrivals(orders.delay_us)
    meeting: Dialler | Listener
    if orders.dial:
        meeting = Dialler(orders.secret, orders.dial, orders.proxy, _emulated_rate(orders))
    else:
        try:
            meeting = Listener(orders.secret, orders.bind_host, orders.port_range)
        except PoolError as error:
            print(msgspec.json.encode(Bound(error=str(error))).decode(), flush=True)
            return
        print(msgspec.json.encode(Bound(meeting.ports)).decode(), flush=True)
    try:
        carry(Mirror(side, orders.is_timed, orders.delay_us), meeting, orders)
    except Ended as ended:
        with contextlib.suppress(OSError):
            side.lifeline.send(str(ended).encode()[:MAX_LAST_WORD])
    finally:
        # The wrapper must be able to see the hang-up by the time that the program sees its error.
        side.lifeline.shutdown(socket.SHUT_RDWR)
        side.close()
        meeting.close()


if __name__ == "__main__":
    main()
