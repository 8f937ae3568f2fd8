"""`gpupool up`."""

from contextlib import suppress
from typing import Annotated

import typer

from gpupool.addresses import DEFAULT_PORT
from gpupool.cli.output import say

DEFAULT_GRACE = 10.0
MAX_NODES = 32

UseCpu = Annotated[bool, typer.Option("--cpu", help="Use CPU devices even if there is a GPU.")]


def _check_grace(seconds: float) -> float:
    if not 1 <= seconds <= 86400:
        raise typer.BadParameter(f"{seconds:g} is not a number of seconds from 1 to 86400")
    return seconds


def up(
    nodes: Annotated[int, typer.Option(metavar="N", min=1, max=MAX_NODES, help="How many nodes.")] = 2,
    cpu: UseCpu = False,
    port: Annotated[
        int, typer.Option(metavar="P", min=0, max=65535, help="For the panel and the API; 0: a free one.")
    ] = DEFAULT_PORT,
    grace: Annotated[
        float,
        typer.Option(
            metavar="SECONDS", callback=_check_grace, help="How long a silent client keeps its lease."
        ),
    ] = DEFAULT_GRACE,
) -> None:
    """Run a whole pool on this machine until stopped.

    This machine counts as node1. The other nodes are reached over TCP, like remote ones.
    """
    from gpupool.cli.local_pool import local_pool
    from gpupool.cli.services import Stopped, stop_on_signals

    with suppress(Stopped), stop_on_signals(), local_pool(nodes, cpu, port, grace) as pool:
        say(pool.summary())
        say("Use it from another terminal with `gpupool run -- PROGRAM`. Ctrl-C stops it.")
        say(f"Sign in: {pool.sign_in_link}")
        pool.supervise()
