"""`gpupool kill`, `resize` and `priority`."""

import time
from typing import Annotated

import typer

from gpupool.cli.following import get_patiently, session_route
from gpupool.cli.listing import ranks_of
from gpupool.cli.move import SessionName, SomeVgpu
from gpupool.cli.output import complain, say
from gpupool.client.credentials import signed_in_pool
from gpupool.errors import PoolError
from gpupool.sizes import format_size, parse_size
from gpupool.wire.api import MAX_PRIORITY, PriorityRequest, ResizeRequest, SessionView
from gpupool.wire.http import PoolUnreachable

POLL_SECONDS = 0.1
JOB_POLL_SECONDS = 0.5


def kill(
    sessions: Annotated[
        list[str], typer.Argument(metavar="SESSION...", help="Ids or names, as in `gpupool ps`.")
    ],
) -> None:
    """End sessions, jobs or allocations, running or queued, and wait until they have ended."""
    pool, killed = signed_in_pool(), []
    for session in sessions:
        try:
            killed.append(pool.post(f"{session_route(session)}/kill", {}, SessionView))
        except PoolUnreachable:
            raise
        except PoolError as refusal:
            complain(str(refusal))
    for view in killed:
        if view.job and (view.job.id == view.id or view.started_at is None):
            while ranks_of(view.job, get_patiently(pool, "sessions", list[SessionView])):
                time.sleep(JOB_POLL_SECONDS)
            say(f"Killed job {view.job.id} ({view.name}).")
            continue
        while view.state not in ("finished", "lost"):
            time.sleep(POLL_SECONDS)
            view = get_patiently(pool, f"sessions/{view.id}", SessionView)
        say(f"Killed session {view.id} ({view.name}).")
    if len(killed) < len(sessions):
        raise typer.Exit(1)


def resize(
    session: SessionName,
    memory: Annotated[
        str, typer.Option(metavar="SIZE", help="Its new limit on each GPU, which is reserved: 8G.")
    ],
    vgpu: SomeVgpu = None,
) -> None:
    """Change a running session's memory limit."""
    request = ResizeRequest(parse_size(memory), vgpu)
    view = signed_in_pool().post(f"{session_route(session)}/resize", request, SessionView)
    what = f"Session {view.id}" if vgpu is None else f"vGPU {vgpu} of session {view.id}"
    each = " of each GPU" if vgpu is None and view.gpus > 1 else ""
    say(f"{what} may now use {format_size(request.memory)}{each}.")


def priority(
    session: SessionName,
    value: Annotated[
        int, typer.Argument(metavar="N", min=-MAX_PRIORITY, max=MAX_PRIORITY, help="The highest goes first.")
    ],
) -> None:
    """Change a queued session's priority."""
    view = signed_in_pool().post(f"{session_route(session)}/priority", PriorityRequest(value), SessionView)
    say(f"Session {view.id} now has the priority {view.priority}.")
