"""Keeps a session's leases alive while Ctrl-Z has its wrapper stopped, and the wrapper's threads with it."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from gpupool.client.agents import Agent
from gpupool.client.vgpu import HeldLease
from gpupool.wire.api import Lease


@contextmanager
def minding(leases: list[Lease], own_agent: Path | None) -> Iterator[None]:
    """The minder is out of the terminal's reach. It ends with its input, so it dies with the wrapper."""
    command = [sys.executable, "-P", "-m", __name__]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, start_new_session=True
    ) as minder:
        assert minder.stdin
        minder.stdin.write(msgspec.json.encode((leases, own_agent and str(own_agent))) + b"\n")
        minder.stdin.flush()
        yield
        minder.kill()


def main() -> None:
    leases, own_agent = msgspec.json.decode(sys.stdin.buffer.readline(), type=tuple[list[Lease], str | None])
    for lease in leases:
        HeldLease(Agent(lease, Path(own_agent) if own_agent else None)).keep_alive(lambda *news: None)
    sys.stdin.buffer.read()


if __name__ == "__main__":
    main()
