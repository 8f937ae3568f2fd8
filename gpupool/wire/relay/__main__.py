"""The relay's life: one epoch after another, until either neighbour ends or the peer stays away."""

import contextlib
import signal
import socket
import sys
import time

import msgspec

from gpupool.errors import PoolError
from gpupool.wire.relay.epoch import Epoch, Mirror
from gpupool.wire.relay.faults import Ended, LinkFault
from gpupool.wire.relay.lane import call_lanes_io_thread
from gpupool.wire.relay.meeting import Dialler, Listener
from gpupool.wire.relay.process import Bound, Orders
from gpupool.wire.ring import MAX_LAST_WORD, RelaySide, delay_arrivals

FIRST_CONTACT_SECONDS = 8.0


def carry(mirror: Mirror, meeting: Dialler | Listener, silence_limit: float) -> None:
    patience = FIRST_CONTACT_SECONDS if isinstance(meeting, Dialler) else silence_limit
    deadline = time.monotonic() + patience
    complaint = meeting.unreachable
    while time.monotonic() < deadline:
        with contextlib.suppress(LinkFault):
            epoch = Epoch(mirror, *meeting.meet(mirror, deadline))
            mirror.side.keep_company(call_lanes_io_thread())
            try:
                epoch.run()
            finally:
                if whole_at := epoch.last_heard_on_all_lanes():
                    deadline = whole_at + silence_limit
                    complaint = f"its link was silent for {silence_limit:g} s"
    raise Ended(complaint)


def main() -> None:
    signal.pthread_sigmask(signal.SIG_SETMASK, [])  # the wrapper holds signals back for its own use
    orders = msgspec.json.decode(sys.stdin.buffer.read(), type=Orders)
    side = RelaySide(orders.ring, socket.socket(fileno=orders.lifeline), orders.beside_caller)
    delay_arrivals(orders.delay_us)
    meeting: Dialler | Listener
    if orders.dial:
        meeting = Dialler(orders.secret, orders.dial)
    else:
        try:
            meeting = Listener(orders.secret, orders.bind_host, orders.port_range)
        except PoolError as error:
            print(msgspec.json.encode(Bound(error=str(error))).decode(), flush=True)
            return
        print(msgspec.json.encode(Bound(meeting.ports)).decode(), flush=True)
    try:
        carry(Mirror(side), meeting, orders.silence_limit)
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
