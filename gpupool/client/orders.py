"""Moves, as the control plane sees them: fetching its orders, and asking for one at --switch-threshold."""

import contextlib
import threading
import time
from collections.abc import Callable

from gpupool.errors import PoolError
from gpupool.wire.api import MoveOrder, MoveRequest, MoveResult, MoveView
from gpupool.wire.http import ControlPlane

LONG_POLL_SECONDS = 30.0
RETRY_SECONDS = 1.0
STATE_POLL_SECONDS = 0.02

# Carries out an order. Returns its result, and what frees the lease on the side that is not in use.
Mover = Callable[[MoveOrder], tuple[MoveResult, Callable[[], None]]]


def follow_orders(pool: ControlPlane, session: str, carry_out: Mover, over: threading.Event) -> None:
    """An order is listed until its result is in, so a result that was lost is given again."""
    results: dict[str, MoveResult] = {}
    while not over.is_set():
        try:
            orders = pool.post(f"sessions/{session}/orders", {}, list[MoveOrder], LONG_POLL_SECONDS)
            for order in orders:
                with contextlib.ExitStack() as afterwards:
                    if order.id not in results:
                        results[order.id], release = carry_out(order)
                        # Released first, the lease would look lost to the control plane.
                        afterwards.callback(release)
                    pool.tell(f"moves/{order.id}/result", results[order.id])
        except PoolError:
            over.wait(RETRY_SECONDS)


def move_home(pool: ControlPlane, session: str, vgpu: int) -> None:
    """Asks as `gpupool move` does, and waits for the outcome."""
    move = pool.post(f"sessions/{session}/moves", MoveRequest("local", vgpu), MoveView)
    while move.state in ("pending", "running"):
        time.sleep(STATE_POLL_SECONDS)
        move = pool.get(f"moves/{move.id}", MoveView)
    if move.state != "done":
        raise PoolError(move.reason or "the move failed")
