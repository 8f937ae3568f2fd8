"""`gpupool demo`."""

import signal
import socket
from contextlib import suppress
from typing import Annotated

import typer

from gpupool.addresses import DEFAULT_PORT
from gpupool.cli.output import say
from gpupool.cli.up import DEFAULT_GRACE, UseCpu


def demo(
    exit_after: Annotated[bool, typer.Option("--exit", help="Stop the pool when the run is over.")] = False,
    cpu: UseCpu = False,
    port: Annotated[
        int | None,
        typer.Option(metavar="P", min=0, max=65535, help=f"Default: {DEFAULT_PORT}, or else a free one."),
    ] = None,
) -> None:
    """Start a pool, run a simulation on a remote node, and move it home while it runs."""
    from gpupool.cli.demo_run import run_and_move
    from gpupool.cli.local_pool import LOOPBACK, local_pool
    from gpupool.cli.services import Stopped, stop_on_signals

    if port is None:
        port = 0
        with suppress(OSError), socket.create_server((LOOPBACK, DEFAULT_PORT)):
            port = DEFAULT_PORT
    checked = False
    say("Starting a pool of two nodes on this machine.")
    with suppress(Stopped), stop_on_signals(), local_pool(2, cpu, port, DEFAULT_GRACE) as pool:
        say(pool.summary())
        run_and_move(pool)
        checked = True
        if not exit_after:
            say()
            say("The pool stays up for `gpupool run` and the panel. Ctrl-C stops it.")
            say(f"Sign in: {pool.sign_in_link}")
            pool.supervise()
    if not checked:
        raise typer.Exit(128 + signal.SIGINT)
