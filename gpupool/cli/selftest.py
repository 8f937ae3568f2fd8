"""`gpupool selftest`."""

import time
from typing import Annotated
from urllib.parse import quote

import typer

from gpupool.cli.output import print_json, say
from gpupool.client.credentials import signed_in_pool
from gpupool.errors import PoolError
from gpupool.wire.api import GpuView
from gpupool.wire.http import ControlPlane
from gpupool.wire.nodes import SELF_TEST_SECONDS, SelfTest

POLL_SECONDS = 0.1


def selftest(
    places: Annotated[
        list[str] | None, typer.Argument(metavar="NODE[:GPU]", help="Default: every GPU that is online.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the GPUs as JSON instead.")] = False,
) -> None:
    """Test GPUs' memory, arithmetic and copy speed. For operators."""
    pool = signed_in_pool()
    chosen = _choose(pool.get("gpus", list[GpuView]), places or [])
    asked = [pool.post(f"gpus/{quote(gpu.id, safe='')}/self-test", None, GpuView) for gpu in chosen]
    tested = []
    for gpu in asked:
        tested.append(_wait_for(pool, gpu))
        if not as_json:
            say(f"{gpu.id} {_describe(tested[-1].self_test)}")
    if as_json:
        print_json(tested)
    if any(gpu.self_test.obstacle or gpu.self_test.state != "passed" for gpu in tested):
        raise typer.Exit(1)


def _choose(gpus: list[GpuView], places: list[str]) -> list[GpuView]:
    for place in places:
        if not any(place in (gpu.id, gpu.node) for gpu in gpus):
            raise PoolError(f"there is no node or GPU {place!r}. Name one that `gpupool gpus` lists.")
    if places:
        return [gpu for gpu in gpus if gpu.id in places or gpu.node in places]
    if online := [gpu for gpu in gpus if gpu.state != "offline"]:
        return online
    raise PoolError("no agent with a GPU is online. Start `gpupool-agent` on a GPU node.")


def _wait_for(pool: ControlPlane, asked: GpuView) -> GpuView:
    deadline = time.monotonic() + SELF_TEST_SECONDS
    while time.monotonic() < deadline:
        neighbours = {gpu.uuid: gpu for gpu in pool.get("gpus", list[GpuView]) if gpu.node == asked.node}
        gpu = neighbours.get(asked.uuid)
        if gpu is None or gpu.state == "offline":
            break
        if gpu.self_test.tried_at not in (None, asked.self_test.tried_at):
            return gpu
        # A node tests its GPUs in turn, and keeps each test's time limit itself.
        if any(other.self_test.running for other in neighbours.values()):
            deadline = time.monotonic() + SELF_TEST_SECONDS
        time.sleep(POLL_SECONDS)
    raise PoolError(f"{asked.node} did not report on the test of {asked.id}. Check its agent, and try again.")


def _describe(test: SelfTest) -> str:
    if test.obstacle:
        return f"could not be tested: {test.obstacle}."
    if test.state == "failed":
        return f"failed: {test.reason}. It gets no new leases until it passes."
    speeds = (test.upload_speed, test.download_speed, test.copy_speed)
    up, down, within = (f"{(speed or 0) / 1e9:.1f}" for speed in speeds)
    return f"passed. Copies run at {up} GB/s to it, {down} from it and {within} within it."
