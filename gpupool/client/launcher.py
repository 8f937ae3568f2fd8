"""`gpupool run`, from top to bottom: get GPUs, run the program under the shim, give them back."""

import math
import os
import signal
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from gpupool.client import program
from gpupool.client.agents import find_own_agent
from gpupool.client.credentials import signed_in_pool
from gpupool.client.direct import DirectSession
from gpupool.client.killing import Killer
from gpupool.client.libraries import installed_beside
from gpupool.client.links import measured_links
from gpupool.client.monitoring.server import MonitorServer
from gpupool.client.needs import needs_of
from gpupool.client.orders import watch_for_a_kill
from gpupool.client.placing import Interrupted, Placing
from gpupool.client.ranks import TAKEN
from gpupool.client.session import Session
from gpupool.client.unreported import report_end, report_kept_ends
from gpupool.errors import WRAPPER_FAILURE, PoolError
from gpupool.process_status import as_a_shell_shows
from gpupool.wire.api import Placement, Policy, Rank, SessionEnd, SessionRequest
from gpupool.wire.http import ControlPlane
from gpupool.wire.nodes import PROTOCOL

SHOWN_COMMAND_LENGTH = 4096

# Is told the pool and the session's id once the program runs. Only then may it start threads.
OnStart = Callable[[ControlPlane, str], None]


@dataclass(frozen=True)
class RunOptions:
    command: list[str]
    node: str | None = None
    gpus: int | None = None  # one, or all of its allocation's
    policy: Policy = "auto"
    memory: int | None = None
    exclusive: bool = False
    name: str | None = None
    switch_threshold: int = 0  # zero is never
    direct: bool = False
    stats: bool = False
    models: tuple[str, ...] = ()
    gpu_memory: int | None = None
    labels: tuple[str, ...] = ()
    run_seconds: int | None = None
    priority: int = 0
    timeout: float = math.inf  # in the queue; zero is not to join it
    lazy: bool = False
    allocation: str | None = None
    places: tuple[str, ...] = ()
    rank: Rank | None = None
    thresholds: tuple[int, ...] = ()  # for each vGPU, in place of `switch_threshold`
    infiniband: bool = False  # reach other nodes at their IP-over-InfiniBand addresses
    batch_size: int = 0  # the most calls that cross the network before an answer; zero is no limit


def _shown(command: list[str]) -> list[str]:
    """The start of the command, as text. The program gets its own bytes, whole."""
    return os.fsencode("\0".join(command)).decode(errors="replace")[:SHOWN_COMMAND_LENGTH].split("\0")


def _as_named_in_pool(place: str, own_node: str | None) -> str:
    host, colon, index = place.partition(":")
    return f"{own_node}{colon}{index}" if own_node and host.lower() == "localhost" else place


def ask(options: RunOptions, path: str | None = None, **more: object) -> tuple[Placing, Placement]:
    """Starts the session, with its GPUs unless it is lazy. `more` are further fields of the request."""
    if options.rank:  # a job that only a hint names leaves no other mark for the runs within it
        os.environ.setdefault(TAKEN, options.rank.job)
    pool = signed_in_pool()
    report_kept_ends(pool)
    own_socket, identity = find_own_agent() or (None, None)
    command = _shown(options.command)
    has_choice = not (options.node or options.direct or options.allocation or options.policy == "local_first")
    request = SessionRequest(
        name=options.name or "".join(filter(str.isprintable, Path(command[0]).name)).strip() or "program",
        command=command,
        protocol=PROTOCOL,
        gpus=options.gpus,
        node=options.node,
        policy=options.policy,
        memory=options.memory,
        exclusive=options.exclusive,
        local_proof=identity.local_proof if identity else None,
        direct=options.direct,
        models=list(options.models),
        gpu_memory=options.gpu_memory,
        labels=list(options.labels),
        links=measured_links(pool, identity.node if identity else None) if has_choice else [],
        run_seconds=options.run_seconds,
        priority=options.priority,
        wait=options.timeout > 0,
        lazy=options.lazy,
        allocation=options.allocation,
        places=[_as_named_in_pool(place, identity.node if identity else None) for place in options.places],
        rank=options.rank,
    )
    if path is not None:
        request.libraries, request.needs = installed_beside(path), needs_of(path)
    placement = pool.post("sessions", msgspec.structs.replace(request, **more), Placement)
    if options.places and not placement.knows_places:
        reason = "the pool's server is too old to give named GPUs. Upgrade it, or use `gpupool run --node`."
        report_end(pool, placement.id, SessionEnd("finished", WRAPPER_FAILURE, reason))
        raise PoolError(reason)
    placing = Placing(replace(pool, token=placement.token), own_socket, options.timeout)
    return placing, placement if options.lazy else placing.before_the_start(placement)


def run(options: RunOptions, on_start: OnStart | None = None) -> int:
    """Returns the program's exit code, or minus the signal that killed it."""
    if options.stats:
        os.environ["GPUPOOL_STATS"] = "1"
    try:
        return _run_directly(options) if options.direct else _run_under_shim(options, on_start)
    except Interrupted as signalled:
        return -signalled.number


def _run_directly(options: RunOptions) -> int:
    path = program.locate(options.command[0], under_shim=False)
    placing, placement = ask(options, path)
    session = DirectSession(placing.pool, placement, placing.own_agent)
    status = WRAPPER_FAILURE
    try:
        mask = program.hold_signals()
        environment = os.environ | {"CUDA_VISIBLE_DEVICES": session.visible_devices}
        # Nothing else would take the GPU from a program whose lease has lapsed with its wrapper.
        child = program.start(path, options.command, environment, mask, ends_with_wrapper=True)
        # `wait` passes it on, so that no other thread reaps the program.
        session.keep_alive(stop_program=lambda: os.kill(os.getpid(), signal.SIGTERM))
        killer = Killer(child.pid)
        watch_for_a_kill(placing.pool, placement.id, killer.kill)
        status = program.wait(child, while_stopped=session.minded)
        killer.join()
    finally:
        session.finish(as_a_shell_shows(status))
    return (
        WRAPPER_FAILURE if (session.has_failed_the_program or killer.has_killed) and status == 0 else status
    )


def _run_under_shim(options: RunOptions, on_start: OnStart | None) -> int:
    path = program.locate(options.command[0])
    placing, placement = ask(options, path)
    session = Session(placing, placement, options.infiniband)
    status = WRAPPER_FAILURE
    try:
        session.check_network()
        threshold = session.set_thresholds(options.thresholds or [options.switch_threshold] * placement.gpus)
        mask = program.hold_signals()
        monitor = MonitorServer(session.vgpu_count, session.taken_vgpus)
        settings = {
            "GPUPOOL_SESSION_SOCKET": session.socket_name,
            "GPUPOOL_MONITOR_SOCKET": monitor.socket_name,
            "GPUPOOL_VGPUS": str(session.vgpu_count),
            "GPUPOOL_SWITCH_THRESHOLD": str(threshold),
            "GPUPOOL_BATCH_SIZE": str(options.batch_size),
        }
        program.warn_of_hidden_vgpus(session.vgpu_count)
        child = program.start(path, options.command, program.shim_environment(settings), mask)
        killer = Killer(child.pid)
        session.serve(killer.kill)
        monitor.serve()
        if on_start:
            on_start(placing.pool, placement.id)
        status = program.wait(child, while_stopped=session.minded)
        killer.join()
    finally:
        session.finish(as_a_shell_shows(status))
    # A program that ignores CUDA's errors has not succeeded, nor has one that was stopped part of the way.
    return (
        WRAPPER_FAILURE if (session.has_failed_the_program or killer.has_killed) and status == 0 else status
    )
