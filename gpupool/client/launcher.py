"""`gpupool run`, from top to bottom: get GPUs, run the program under the shim, give them back."""

import os
import signal
from dataclasses import dataclass
from pathlib import Path

from gpupool.client import program
from gpupool.client.agents import find_own_agent
from gpupool.client.credentials import signed_in_pool
from gpupool.client.direct import DirectSession
from gpupool.client.libraries import installed_beside
from gpupool.client.monitoring.server import MonitorServer
from gpupool.client.session import Session
from gpupool.client.unreported import report_kept_ends
from gpupool.errors import WRAPPER_FAILURE
from gpupool.wire.api import Placement, Policy, SessionRequest
from gpupool.wire.http import ControlPlane
from gpupool.wire.nodes import PROTOCOL

SHOWN_COMMAND_LENGTH = 4096


@dataclass(frozen=True)
class RunOptions:
    command: list[str]
    node: str | None = None
    gpus: int = 1
    policy: Policy = "auto"
    memory: int | None = None
    exclusive: bool = False
    name: str | None = None
    switch_threshold: int = 0  # zero is never
    direct: bool = False
    stats: bool = False


def _shown(command: list[str]) -> list[str]:
    """The start of the command, as text. The program gets its own bytes, whole."""
    return os.fsencode("\0".join(command)).decode(errors="replace")[:SHOWN_COMMAND_LENGTH].split("\0")


def _place(options: RunOptions, path: str) -> tuple[ControlPlane, Placement, Path | None]:
    """With the socket of this machine's agent, if it has one."""
    pool = signed_in_pool()
    report_kept_ends(pool)
    own_socket, identity = find_own_agent() or (None, None)
    command = _shown(options.command)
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
        libraries=installed_beside(path),
    )
    return pool, pool.post("sessions", request, Placement), own_socket


def run(options: RunOptions) -> int:
    """Returns the program's exit code, or minus the signal that killed it."""
    if options.stats:
        os.environ["GPUPOOL_STATS"] = "1"
    return _run_directly(options) if options.direct else _run_under_shim(options)


def _run_directly(options: RunOptions) -> int:
    path = program.locate(options.command[0], under_shim=False)
    session = DirectSession(*_place(options, path))
    status = WRAPPER_FAILURE
    try:
        for lease in session.leases:
            lease.check()
        mask = program.hold_signals()
        environment = os.environ | {"CUDA_VISIBLE_DEVICES": session.visible_devices}
        # Nothing else would take the GPU from a program whose lease has lapsed with its wrapper.
        child = program.start(path, options.command, environment, mask, ends_with_wrapper=True)
        # `wait` passes it on, so that no other thread reaps the program.
        session.keep_alive(stop_program=lambda: os.kill(os.getpid(), signal.SIGTERM))
        status = program.wait(child, while_stopped=session.minded)
    finally:
        session.finish(status if status >= 0 else 128 - status)
    return WRAPPER_FAILURE if session.has_failed_the_program and status == 0 else status


def _run_under_shim(options: RunOptions) -> int:
    path = program.locate(options.command[0])
    session = Session(*_place(options, path))
    status = WRAPPER_FAILURE
    try:
        for vgpu in session.vgpus:
            vgpu.lease.check()
        mask = program.hold_signals()
        monitor = MonitorServer(session.vgpus)
        settings = {
            "GPUPOOL_SESSION_SOCKET": session.socket_name,
            "GPUPOOL_MONITOR_SOCKET": monitor.socket_name,
            "GPUPOOL_VGPUS": str(len(session.vgpus)),
            "GPUPOOL_SWITCH_THRESHOLD": str(options.switch_threshold),
        }
        program.warn_of_hidden_vgpus(len(session.vgpus))
        child = program.start(path, options.command, program.shim_environment(settings), mask)
        session.serve()
        monitor.serve()
        status = program.wait(child, while_stopped=session.minded)
    finally:
        session.finish(status if status >= 0 else 128 - status)
    # A program that ignores CUDA's errors has not succeeded.
    return WRAPPER_FAILURE if session.has_failed_the_program and status == 0 else status
