"""`gpupool run` and `gpupool alloc`: they check the options, and end the way the program did."""

import os
import resource
import signal
from contextlib import suppress
from optparse import Values

from gpupool.cli.wishes import Parser, require_name
from gpupool.client import launcher
from gpupool.client.allocation import allocate_detached, allocate_for
from gpupool.client.placing import Interrupted
from gpupool.errors import PoolError
from gpupool.older_tools import rcuda
from gpupool.older_tools.precedence import with_chosen_gpus
from gpupool.older_tools.shadowfax import hinted_rank, read_hint
from gpupool.process_status import as_a_shell_shows

MOST_LAUNCHES = (1 << 63) - 1


def run(arguments: list[str]) -> int:
    """Run a CUDA program on the pool's GPUs.

    Input, output, signals and exit status are the program's. gpupool's own failures exit with 125.
    """
    parser = run_parser(" ".join((run.__doc__ or "").split()))
    return end_as(launcher.run(run_options(parser, *parser.parse_args(arguments))))


def run_parser(about: str) -> Parser:
    parser = Parser("run", "[--] PROGRAM [ARGUMENT]...", about)
    parser.value("--name", "NAME", "The session's name; default: the program's.")
    parser.value("--switch-threshold", "N", "Move it home after N launches; 0: never.")
    parser.switch("--direct", "Use this machine's GPUs with no shim, as NCCL and CUPTI need.")
    parser.switch("--lazy", "Take the GPUs only at its first CUDA call.")
    parser.value(
        "--allocation", "ID", "Run on the GPUs that `gpupool alloc` holds; default: GPUPOOL_ALLOCATION."
    )
    parser.switch("--alone", "Under mpirun or srun, do not wait for the job's other ranks.")
    parser.switch("--stats", "Have each process print its count of round trips as it exits.")
    parser.set_default("allocation", os.environ.get("GPUPOOL_ALLOCATION"))
    return parser


def run_options(
    parser: Parser,
    given: Values,
    command: list[str],
    places: tuple[str, ...] = (),
    infiniband: bool | None = None,
) -> launcher.RunOptions:
    """What was given, and what the environment adds to that."""
    wishes = parser.wishes(given)
    threshold = parser.whole_number("--switch-threshold", given.switch_threshold, 0) or 0
    if not command or not command[0]:
        raise PoolError("no program was named. Write it last, as in `gpupool run -- ./program`.")
    require_name("--name", given.name)
    require_name("--allocation", given.allocation or None)
    if given.direct and threshold:
        raise PoolError(
            "a program under --direct never moves, so it takes no --switch-threshold. Drop one of them."
        )
    if given.direct and given.lazy:
        raise PoolError("under --direct nothing sees the first CUDA call, so it takes no --lazy. Drop one.")

    hint = read_hint(os.environ)
    options = launcher.RunOptions(
        command=command,
        name=given.name,
        switch_threshold=min(threshold, MOST_LAUNCHES),
        direct=given.direct,
        stats=given.stats,
        lazy=given.lazy,
        allocation=given.allocation or None,
        places=places,
        rank=None if given.alone or given.lazy else hinted_rank(hint, os.environ),
        infiniband=rcuda.wants_infiniband(os.environ) if infiniband is None else infiniband,
        batch_size=hint.batch_size or 0,
        **wishes,
    )
    return with_chosen_gpus(options, os.environ, hint, has_policy=given.policy is not None)


def alloc(arguments: list[str]) -> int:
    """Hold GPUs for a shell, a batch job or a virtual machine, for `gpupool run` to use.

    They are held until COMMAND ends, by default your shell. Without --memory, they are exclusive.
    """
    parser = Parser("alloc", "[--] [COMMAND [ARGUMENT]...]", " ".join((alloc.__doc__ or "").split()))
    parser.value("--name", "NAME", "The allocation's name.")
    parser.switch("--detach", "Run nothing: print its id, and hold it until `gpupool kill` or --time.")
    parser.set_default("name", "allocation")
    given, command = parser.parse_args(arguments)
    wishes = parser.wishes(given)
    require_name("--name", given.name)
    if given.detach and command:
        raise PoolError("--detach runs no command. Drop one of them.")

    usual = ["gpupool", "alloc", "--detach"] if given.detach else [os.environ.get("SHELL") or "/bin/sh"]
    options = launcher.RunOptions(command=command or usual, name=given.name, **wishes)
    options = with_chosen_gpus(
        options, os.environ, read_hint(os.environ), has_policy=given.policy is not None
    )
    try:
        if not given.detach:
            return end_as(allocate_for(options))
        print(allocate_detached(options))
    except Interrupted as signalled:
        return end_as(-signalled.number)
    return 0


def end_as(status: int) -> int:
    if status < 0:
        _die_by_signal(-status)
    return as_a_shell_shows(status)


def _die_by_signal(number: int) -> None:
    """Shells and batch systems tell a killed program from one that exited."""
    # The only core worth keeping is the program's.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(OSError):  # SIGKILL has no handler to reset
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
    os.kill(os.getpid(), number)
