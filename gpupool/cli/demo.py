"""`gpupool demo`."""

import os
import signal
import socket
from contextlib import closing, suppress
from typing import Annotated

import typer

from gpupool.addresses import DEFAULT_PORT
from gpupool.cli.output import say
from gpupool.cli.up import DEFAULT_GRACE, UseCpu
from gpupool.errors import PoolError

# Jobs take turns at home and on node3, which brings the go-home rule and the queue into play.
CPU_DEVICES = {"node1": 1, "node2": 4, "node3": 1}
OF_ANOTHER_POOL = ("RCUDA", "ASSEMBLY_HINT", "GPUPOOL_ALLOCATION")


def demo(
    exit_after: Annotated[bool, typer.Option("--exit", help="Stop the pool when the run is over.")] = False,
    cpu: UseCpu = False,
    port: Annotated[
        int | None,
        typer.Option(metavar="P", min=0, max=65535, help=f"Default: {DEFAULT_PORT}, or else a free one."),
    ] = None,
) -> None:
    """Start a pool, run a simulation on a remote node, and move it home while it runs."""
    from gpupool.cli.demo_jobs import DemoJobs
    from gpupool.cli.demo_run import run_and_move
    from gpupool.cli.local_pool import LOOPBACK, local_pool
    from gpupool.cli.services import Stopped, stop_on_signals
    from gpupool_agent.nvml import has_gpu

    for name in [name for name in os.environ if name.startswith(OF_ANOTHER_POOL)]:
        del os.environ[name]
    if port is None:
        port = 0
        with suppress(OSError), socket.create_server((LOOPBACK, DEFAULT_PORT)):
            port = DEFAULT_PORT
    cpu = cpu or not has_gpu()
    nodes = len(CPU_DEVICES) if cpu else 2
    options = {node: [f"--cpu-devices={count}"] for node, count in CPU_DEVICES.items() if cpu}
    checked, jobs = False, None
    say(f"Starting a pool of {nodes} nodes on this machine.")
    with suppress(Stopped), stop_on_signals(), local_pool(nodes, cpu, port, DEFAULT_GRACE, options) as pool:
        say(pool.summary())
        run_and_move(pool)
        checked = True
        if not exit_after:
            with closing(jobs := DemoJobs(pool.api, pool.gpus, pool.folder)):
                say()
                say("The pool stays up for `gpupool run` and the panel, with a few jobs to watch and drag.")
                say("Ctrl-C stops it.")
                say(f"Sign in: {pool.sign_in_link}")
                pool.supervise(jobs.tend)
    if not checked:
        raise typer.Exit(128 + signal.SIGINT)
    if jobs and jobs.wrong_answers:
        raise PoolError(
            f"{jobs.wrong_answers} of the demo's jobs computed a wrong answer. See the lines above."
        )
