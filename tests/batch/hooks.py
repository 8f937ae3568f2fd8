"""The hooks of deploy/, installed as a site would, but in a folder of the test's."""

import json
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from gpupool.wire.api import Placement, SessionRequest
from gpupool.wire.nodes import PROTOCOL
from tests.support.pool import wait_until

DEPLOY = Path(__file__).parents[2] / "deploy"


@contextmanager
def open_folder():
    """One that the jobs' users can enter, unlike pytest's."""
    with tempfile.TemporaryDirectory(prefix="gpupool-batch-") as name:
        Path(name).chmod(0o755)
        yield Path(name)


def install(source, target, more=""):
    text = (DEPLOY / source).read_text().replace("/run/gpupool-batch", str(target.parent / "run"))
    text = text.replace("/opt/gpupool/bin", str(Path(sys.executable).parent))
    target.write_text(text.replace("#!/bin/sh\n", f"#!/bin/sh\n{more}\n"))
    target.chmod(0o755)


def write_settings(folder, pool, **more):
    settings = {"url": pool.url, "token": pool.token} | more
    (folder / "batch.toml").touch(0o600)
    (folder / "batch.toml").write_text(
        "".join(f"{key} = {json.dumps(each)}\n" for key, each in settings.items())
    )


def allocations(machines):
    return {each["name"]: each for each in machines.client.sessions() if each["is_allocation"]}


def fill_the_pool(machines):
    request = SessionRequest("filler", [], PROTOCOL, gpus=2, allocate=True, detach=True)
    return machines.client.api.post("sessions", request, Placement).id


def await_borrowed(machines, *states):
    def now():
        return tuple(state for gpu, state in machines.states().items() if gpu.startswith("node2"))

    wait_until(lambda: now() == states, f"node2 to be {states}")
