"""`gpupool move`."""

import time
from collections.abc import Iterator
from typing import Annotated
from urllib.parse import quote

import typer

from gpupool.cli.output import complain, say
from gpupool.client.credentials import signed_in_pool
from gpupool.errors import PoolError
from gpupool.sizes import format_size
from gpupool.wire.api import MAX_VGPUS, MoveRequest, MoveView
from gpupool.wire.http import ControlPlane, PoolUnreachable

POLL_SECONDS = 0.05
# A move needs no server once it has begun, so it may well outlast the server's restart.
OUTAGE_SECONDS = 30


def move(
    session: Annotated[str, typer.Argument(metavar="SESSION", help="An id or a name, as in `gpupool ps`.")],
    to: Annotated[str, typer.Option(metavar="local|NODE[:GPU]", help="Where it goes.")],
    vgpu: Annotated[
        int, typer.Option(metavar="N", min=0, max=MAX_VGPUS - 1, help="Which of the session's GPUs moves.")
    ] = 0,
) -> None:
    """Move a running session to another GPU, and wait until it is there."""
    if not (session.strip() and session.isprintable() and to.isprintable()):
        raise PoolError("name a session and a destination, as in `gpupool move train --to local`.")
    try:
        *_, outcome = follow_move(signed_in_pool(), session, MoveRequest(to, vgpu))
    except KeyboardInterrupt:
        complain("no longer waiting, but the move goes on. `gpupool ps` shows where the session is.")
        raise
    say(describe(outcome))


def follow_move(pool: ControlPlane, session: str, request: MoveRequest) -> Iterator[MoveView]:
    """Asks for a move, and yields its state until it is done. A failed one raises PoolError."""
    view = pool.post(f"sessions/{quote(session, safe='')}/moves", request, MoveView)
    heard_at = time.monotonic()
    while view.state in ("pending", "running"):
        yield view
        time.sleep(POLL_SECONDS)
        try:
            view = pool.get(f"moves/{view.id}", MoveView)
            heard_at = time.monotonic()
        except PoolUnreachable:
            if time.monotonic() - heard_at > OUTAGE_SECONDS:
                raise
    if view.state != "done":
        raise PoolError(f"the move from {view.source} to {view.destination} failed: {view.reason}")
    yield view


def describe(done: MoveView) -> str:
    return (
        f"Moved from {done.source} to {done.destination}: "
        f"{format_size(done.bytes or 0)} sent, paused for {done.pause_ms or 0:.0f} ms."
    )
