"""Asks for leases at random moments, whether or not earlier ones have been answered, and times them."""

import random
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from benchmarks.panel.centre import AT_QUOTA, SCARCE, Host
from benchmarks.panel.crowd import Crowd
from benchmarks.scheduling.crowd import GIB
from gpupool.wire import api
from gpupool.wire.http import ControlPlane
from gpupool.wire.nodes import PROTOCOL

HELD_SECONDS = 1.0, 3.0
_PATIENCE_SECONDS = 120
_MOST_AT_ONCE = 500


def time_leases(
    crowd: Crowd, hosts: list[Host], count: int, rate: float, mark: Callable[[], None]
) -> list[float]:
    """In milliseconds, each from the moment at which it was due to be asked for.

    It calls `mark` at each end of the time that it measures, in which as many sessions end as start.
    """
    dice = random.Random(5)
    users = [pool for name, pool in crowd.users.items() if name != AT_QUOTA]
    homes = [host for host in hosts if host.model != SCARCE and host.in_service]
    lead_in = round(rate * HELD_SECONDS[1])
    offsets = [-(number + 1) / rate for number in range(lead_in)]
    offsets += [dice.uniform(0, count / rate) for _ in range(count)]
    began, asked = time.monotonic() + lead_in / rate, []
    threading.Timer(lead_in / rate, mark).start()
    with ThreadPoolExecutor(_MOST_AT_ONCE) as threads:
        for offset in sorted(offsets):
            request = api.SessionRequest(
                "timed", ["true"], PROTOCOL, dice.choice(homes).local_proof, wait=True
            )
            request.memory = dice.choice([None, 2 * GIB, 4 * GIB])
            request.policy = "remote_only" if dice.random() < 1 / 3 else "auto"
            time.sleep(max(0, began + offset - time.monotonic()))
            held = dice.uniform(*HELD_SECONDS)
            asked.append(threads.submit(_lease, dice.choice(users), request, began + offset, held))
        time.sleep(max(0, began + count / rate - time.monotonic()))
        mark()
    return [each.result() for each in asked][lead_in:]


def _lease(user: ControlPlane, request: api.SessionRequest, due: float, held: float) -> float:
    placement = user.post("sessions", request, api.Placement, _PATIENCE_SECONDS)
    while not placement.leases:
        route = f"sessions/{placement.id}/placement"
        placement = user.post(route, api.PlacementRequest(), api.Placement, _PATIENCE_SECONDS)
    seconds = time.monotonic() - due
    time.sleep(held)
    user.tell(f"sessions/{placement.id}/end", api.SessionEnd("finished", 0), _PATIENCE_SECONDS)
    return 1000 * seconds
