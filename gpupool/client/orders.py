"""Moves, as the control plane sees them: fetching its orders, and asking for one at --switch-threshold."""

import contextlib
import threading
import time
from collections.abc import Callable

from gpupool.errors import PoolError
from gpupool.wire.api import MoveOrder, MoveRequest, MoveResult, MoveView
from gpupool.wire.http import ControlPlane, SessionKilled

LONG_POLL_SECONDS = 30.0
FIRST_POLL_SECONDS = 0.05  # a program that ends at once should not wait behind its own poll
BUSY_POLL_SECONDS = 0.25
RETRY_SECONDS = 1.0
STATE_POLL_SECONDS = 0.02

# Carries out an order. Returns its result, and what frees the lease on the side that is not in use.
Mover = Callable[[MoveOrder], tuple[MoveResult, Callable[[], None]]]


def follow_orders(
    pool: ControlPlane,
    session: str,
    carry_out: Mover | None,
    on_kill: Callable[[str], None],
    over: threading.Event,
) -> None:
    """Takes each up at once, also while another is carried out, since its lease has to be kept alive.

    An order is listed until its result is in, so a result that was lost is given again.
    """
    taken: set[str] = set()
    results: dict[str, MoveResult] = {}
    one_has_ended = threading.Event()

    def report(order: MoveOrder, result: MoveResult) -> None:
        with contextlib.suppress(PoolError):
            pool.tell(f"moves/{order.id}/result", result)

    def see_through(order: MoveOrder, carry_out: Mover) -> None:
        result, release = carry_out(order)
        report(order, result)
        results[order.id] = result
        one_has_ended.set()
        release()  # before the report, the lease would look lost to the control plane

    over.wait(FIRST_POLL_SECONDS)
    while not over.is_set():
        one_has_ended.clear()
        try:
            orders = pool.post(f"sessions/{session}/orders", {}, list[MoveOrder], LONG_POLL_SECONDS)
        except SessionKilled as killed:
            on_kill(str(killed))
            return
        except PoolError:
            over.wait(RETRY_SECONDS)
            continue
        for order in orders:
            if order.id not in taken and carry_out:
                taken.add(order.id)
                threading.Thread(target=see_through, args=(order, carry_out), daemon=True).start()
            elif order.id in results:
                report(order, results[order.id])
        if orders:  # while one is open, the poll does not wait
            one_has_ended.wait(BUSY_POLL_SECONDS)


def watch_for_a_kill(pool: ControlPlane, session: str, on_kill: Callable[[str], None]) -> None:
    """For a session that never moves, until the wrapper exits."""
    arguments = (pool, session, None, on_kill, threading.Event())
    threading.Thread(target=follow_orders, args=arguments, daemon=True).start()


def move_home(pool: ControlPlane, session: str, vgpu: int) -> None:
    move_to(pool, session, vgpu, "local")


def move_to(pool: ControlPlane, session: str, vgpu: int, place: str) -> MoveView:
    """Asks as `gpupool move` does, and waits for the outcome."""
    move = pool.post(f"sessions/{session}/moves", MoveRequest(place, vgpu), MoveView)
    while move.state in ("pending", "running"):
        time.sleep(STATE_POLL_SECONDS)
        move = pool.get(f"moves/{move.id}", MoveView)
    if move.state != "done":
        raise PoolError(move.reason or "the move failed")
    return move
