"""`gpupool run`: checks the options, and ends the way the program did."""

import os
import resource
import signal
from contextlib import suppress
from typing import Annotated

import typer

from gpupool.errors import PoolError
from gpupool.sizes import parse_size
from gpupool.wire.api import MAX_VGPUS, Policy

MOST_LAUNCHES = (1 << 63) - 1


def run(
    command: Annotated[
        list[str] | None, typer.Argument(metavar="PROGRAM", help="With its arguments; `--` may come first.")
    ] = None,
    node: Annotated[str | None, typer.Option(metavar="NAME", help="Use this node's GPUs.")] = None,
    gpus: Annotated[int, typer.Option(metavar="N", min=1, max=MAX_VGPUS, help="How many GPUs it sees.")] = 1,
    policy: Annotated[Policy, typer.Option(help="Whether to prefer local or remote GPUs.")] = "auto",
    memory: Annotated[
        str | None, typer.Option(metavar="SIZE", help="Reserve this much on each GPU, and use no more: 4G.")
    ] = None,
    exclusive: Annotated[bool, typer.Option("--exclusive", help="Share its GPUs with nobody.")] = False,
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="The session's name; default: the program's.")
    ] = None,
    switch_threshold: Annotated[
        int, typer.Option(metavar="N", min=0, help="Move it home after N launches; 0: never.")
    ] = 0,
    direct: Annotated[
        bool, typer.Option("--direct", help="Use this machine's GPUs with no shim, as NCCL and CUPTI need.")
    ] = False,
    stats: Annotated[
        bool, typer.Option("--stats", help="Have each process print its count of round trips as it exits.")
    ] = False,
) -> None:
    """Run a CUDA program on the pool's GPUs.

    Input, output, signals and exit status are the program's. gpupool's own failures exit with 125.
    """
    from gpupool.client.launcher import RunOptions
    from gpupool.client.launcher import run as launch

    if not command or not command[0]:
        raise PoolError("no program was named. Write it last, as in `gpupool run -- ./program`.")
    for flag, text in (("--name", name), ("--node", node)):
        if text is not None and not (text.strip() and text.isprintable()):
            raise PoolError(f"{flag} needs a name made of printable characters, not {text!r}.")
    if direct and switch_threshold:
        raise PoolError(
            "a program under --direct never moves, so it takes no --switch-threshold. Drop one of them."
        )
    options = RunOptions(
        command=command,
        node=node,
        gpus=gpus,
        policy=policy,
        memory=None if memory is None else parse_size(memory),
        exclusive=exclusive,
        name=name,
        switch_threshold=min(switch_threshold, MOST_LAUNCHES),
        direct=direct,
        stats=stats,
    )
    status = launch(options)
    if status < 0:
        _die_by_signal(-status)
    raise typer.Exit(status if status >= 0 else 128 - status)


def _die_by_signal(number: int) -> None:
    """Shells and batch systems tell a killed program from one that exited."""
    # The only core worth keeping is the program's.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(OSError):  # SIGKILL has no handler to reset
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
    os.kill(os.getpid(), number)
