"""`gpupool drain` and `gpupool undrain`."""

import time
from collections.abc import Callable
from typing import Annotated
from urllib.parse import quote

import typer

from gpupool.cli.evacuation import Evacuation
from gpupool.cli.following import INTERRUPTED, get_patiently
from gpupool.cli.move import CopyAll
from gpupool.cli.move_display import MoveDisplay
from gpupool.cli.output import complain, print_json, say
from gpupool.client.credentials import signed_in_pool
from gpupool.errors import PoolError
from gpupool.scheduling.evacuation import Departure
from gpupool.wire.api import GpuView
from gpupool.wire.http import ControlPlane
from gpupool.wire.nodes import RECLAIMED, SELF_TEST_SECONDS

POLL_SECONDS = 0.1
# For an agent to end its executors and let go of the driver, or to start afresh.
AGENT_SECONDS = 30

Place = Annotated[str, typer.Argument(metavar="NODE[:GPU]", help="As in `gpupool gpus`.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the outcome as JSON instead.")]


def drain(place: Place, copy_all: CopyAll = False, as_json: AsJson = False) -> None:
    """Take GPUs out of service, and move or park all that runs on them. For operators."""
    route, pool = _route(place, "drain"), signed_in_pool()
    gpus = pool.post(route, {}, list[GpuView])
    node, ids = gpus[0].node, {gpu.id for gpu in gpus}
    try:
        with MoveDisplay(silent=as_json) as display:
            departures = Evacuation(pool, ids, copy_all, display).run()
        stayed = any(departure.outcome == "stayed" for departure in departures)
        everywhere = _wait(pool, lambda listed: stayed or _has_let_go(listed, node, ids), AGENT_SECONDS)
    except KeyboardInterrupt:
        complain(f"{place} takes no new leases, but may not be empty. Run `gpupool drain {place}` again.")
        raise typer.Exit(INTERRUPTED) from None
    own = [gpu for gpu in everywhere if gpu.node == node]
    gpus = [gpu for gpu in own if gpu.id in ids]
    empty = not stayed and all(gpu.state == "drained" for gpu in gpus)
    # Under `gpupool up`, several nodes list the same cards.
    sharers = {other for gpu in own for other in gpu.shared_with}
    same_driver = own + [gpu for gpu in everywhere if gpu.node in sharers and gpu.state != "offline"]
    if as_json:
        released = all(gpu.driver_released for gpu in same_driver)
        print_json({"empty": empty, "driver_released": released, "vgpus": departures, "gpus": gpus})
    else:
        for departure in departures:
            say(_describe_departure(departure))
        if empty:
            say(f"{place} is drained. {_describe_driver(node, same_driver)}".strip())
    if not empty:
        raise PoolError(
            f"{place} takes no new leases, but is not empty. Run `gpupool drain {place}` to try again."
        )


def undrain(place: Place, as_json: AsJson = False) -> None:
    """Test drained GPUs, and return those that pass to service. For operators."""
    route, pool = _route(place, "undrain"), signed_in_pool()
    were_drained = {
        gpu.uuid for gpu in pool.get("gpus", list[GpuView]) if gpu.drained and place in (gpu.id, gpu.node)
    }
    asked = pool.post(route, {}, list[GpuView])

    def chosen(listed: list[GpuView]) -> list[GpuView]:
        return [
            gpu for gpu in listed if gpu.node == asked[0].node and gpu.uuid in {each.uuid for each in asked}
        ]

    # The node tests them in turn, and may start afresh first.
    patience = AGENT_SECONDS + (len(were_drained) + 1) * SELF_TEST_SECONDS
    gpus = chosen(_wait(pool, lambda listed: not any(map(_is_awaited, chosen(listed))), patience))
    if as_json:
        print_json(gpus)
    else:
        for gpu in gpus:
            say(f"{gpu.id} {_describe_undrain(gpu) if gpu.uuid in were_drained else 'was not drained.'}")
    if gone := [gpu.id for gpu in asked if gpu.uuid not in {each.uuid for each in gpus}]:
        raise PoolError(
            f"the card that was {', '.join(gone)} has been replaced. `gpupool gpus` lists the new one."
        )
    if any(gpu.drained for gpu in gpus):
        raise typer.Exit(1)


def _route(place: str, deed: str) -> str:
    if not (place.strip(". ") and place.isprintable()) or "/" in place:
        raise PoolError(f"{place!r} is no node or GPU. Name one that `gpupool gpus` lists.")
    return f"gpus/{quote(place, safe='')}/{deed}"


def _wait(pool: ControlPlane, ready: Callable[[list[GpuView]], bool], seconds: float) -> list[GpuView]:
    """The pool's GPUs once they are ready, or when the time is up."""
    deadline = time.monotonic() + seconds
    while not ready(listed := get_patiently(pool, "gpus", list[GpuView])) and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
    return listed


def _has_let_go(listed: list[GpuView], node: str, ids: set[str]) -> bool:
    own = [gpu for gpu in listed if gpu.node == node]
    if all(gpu.state == "drained" and gpu.kind == "gpu" for gpu in own):
        return all(gpu.driver_released for gpu in own)
    return all(gpu.state == "drained" for gpu in own if gpu.id in ids)


def _is_awaited(gpu: GpuView) -> bool:
    is_tested = gpu.undrain is not None and gpu.undrain.state == "testing" and not _is_reclaimed(gpu)
    return gpu.drained and (gpu.state == "offline" or is_tested)


def _is_reclaimed(gpu: GpuView) -> bool:
    return gpu.undrain is not None and gpu.undrain.reason == RECLAIMED


def _describe_departure(departure: Departure) -> str:
    who = f"{departure.name} ({departure.session}, {departure.user}), vGPU {departure.vgpu}"
    what = {
        "moved": f"moved from {departure.gpu} to {departure.destination}",
        "parked": f"parked from {departure.gpu}",
        "ended": "its session ended",
        "stayed": f"could not leave {departure.gpu}",
    }[departure.outcome]
    return f"{who}: {what} ({departure.reason})." if departure.reason else f"{who}: {what}."


def _describe_driver(node: str, gpus: list[GpuView]) -> str:
    if all(gpu.kind == "cpu" for gpu in gpus):
        return ""
    if all(gpu.driver_released for gpu in gpus):
        then = f"Afterwards, run `gpupool undrain {node}`."
        return f"Its agent has let go of the driver, which is free to be upgraded. {then}"
    if others := [gpu.id for gpu in gpus if gpu.state != "drained"]:
        return f"To upgrade the driver, drain {', '.join(others)} too."
    return "Its agent has not let go of the driver yet. See the agent's log before an upgrade."


def _describe_undrain(gpu: GpuView) -> str:
    attempt = gpu.undrain
    if _is_awaited(gpu):
        return f"stays drained so far: {gpu.node} has not reported on its test. Check its agent."
    if _is_reclaimed(gpu):
        return f"is out of service while {RECLAIMED}, and returns by itself afterwards."
    if gpu.drained:
        reason = attempt.reason if attempt else gpu.withdrawn or "it has been drained again"
        return f"stays drained: {reason}. Put that right, and run `gpupool undrain {gpu.id}` again."
    if attempt and attempt.state == "untested":
        seen = " The driver sees it." if gpu.kind == "gpu" else ""
        return f"is back in service.{seen} No self-test ran: {attempt.reason}."
    if attempt and attempt.state == "passed":
        return "passed its self-test, and is back in service."
    return "is back in service."
