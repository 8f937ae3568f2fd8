"""`gpupool gpus` and `gpupool ps`."""

from typing import Annotated

import typer

from gpupool.cli.move_text import fraction_sent, is_open
from gpupool.cli.output import print_json, print_table, say
from gpupool.client.credentials import signed_in_pool
from gpupool.client.unreported import report_kept_ends
from gpupool.sizes import format_size
from gpupool.wire.api import GpuView, MoveView, SessionView

AsJson = Annotated[bool, typer.Option("--json", help="Print a JSON list instead of a table.")]
UNKNOWN = "-"


def gpus(as_json: AsJson = False) -> None:
    """List the pool's GPUs."""
    listed = signed_in_pool().get("gpus", list[GpuView])
    if as_json:
        print_json(listed)
    elif listed:
        headings = ("GPU", "NAME", "STATE", "MEMORY", "LOAD", "TEMP", "POWER", "SELF-TEST")
        print_table(headings, map(_gpu_row, listed))
    else:
        say("The pool has no GPUs yet. Start `gpupool-agent` on a machine that has some.")


def ps(
    ended_too: Annotated[bool, typer.Option("--all", "-a", help="Add the sessions that have ended.")] = False,
    as_json: AsJson = False,
) -> None:
    """List sessions."""
    pool = signed_in_pool()
    report_kept_ends(pool)
    listed = pool.get("sessions?all=true" if ended_too else "sessions", list[SessionView])
    if as_json:
        print_json(listed)
    elif listed:
        print_table(("ID", "NAME", "USER", "STATE", "GPUS", "MOVES"), map(_session_row, listed))
    else:
        say("No session is running. Start one with `gpupool run -- PROGRAM`.")


def _gpu_row(gpu: GpuView) -> list[str]:
    used = UNKNOWN if gpu.memory_used is None else format_size(gpu.memory_used)
    test = gpu.self_test
    return [
        gpu.id,
        f"{gpu.name} (shared with {', '.join(gpu.shared_with)})" if gpu.shared_with else gpu.name,
        f"{gpu.state} (drained)" if gpu.drained and gpu.state != "drained" else gpu.state,
        f"{used} / {format_size(gpu.memory_total)}",
        UNKNOWN if gpu.load_percent is None else f"{gpu.load_percent}%",
        UNKNOWN if gpu.temperature_c is None else f"{gpu.temperature_c} C",
        UNKNOWN if gpu.power_w is None else f"{gpu.power_w:.0f} W",
        f"failed ({test.reason})" if test.state == "failed" else test.state.replace("_", " "),
    ]


def _session_row(session: SessionView) -> list[str]:
    outcome = session.reason or (None if session.exit_code is None else f"exit {session.exit_code}")
    outcome = outcome or "; ".join(_under_way(session, move) for move in session.moves if is_open(move))
    own = "direct" if session.direct else "local"
    places = (
        f"{vgpu.gpu} ({'parked' if vgpu.parked else own if vgpu.local else 'remote'})"
        for vgpu in session.vgpus
    )
    return [
        session.id,
        session.name,
        session.user,
        f"{session.state} ({outcome})" if outcome else session.state,
        ", ".join(places),
        str(sum(move.kind == "move" and move.state == "done" for move in session.moves)),
    ]


def _under_way(session: SessionView, move: MoveView) -> str:
    which = f"vGPU {move.vgpu} " if len(session.vgpus) > 1 else ""
    if move.phase == "queued":
        return f"{which}queued: {move.reason}" if move.reason else f"{which}queued"
    fraction = fraction_sent(move)
    sent = "" if fraction is None else f" {fraction:.0%}"
    return f"{which}to {move.destination or 'disk'}: {move.phase}{sent}"
