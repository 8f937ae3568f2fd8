"""`gpupool gpus`, `ps`, `queue` and `show`."""

from datetime import UTC, datetime
from typing import Annotated

import typer

from gpupool.cli.following import session_route
from gpupool.cli.move_text import fraction_sent, is_open
from gpupool.cli.output import print_json, print_table, say
from gpupool.client.credentials import signed_in_pool
from gpupool.client.unreported import report_kept_ends
from gpupool.durations import format_seconds
from gpupool.sizes import format_size
from gpupool.wire.api import GpuView, JobPart, MoveView, SessionView, VgpuDetail

AsJson = Annotated[bool, typer.Option("--json", help="Print a JSON list instead of a table.")]
UNKNOWN = "-"


def gpus(as_json: AsJson = False) -> None:
    """List the pool's GPUs."""
    listed = signed_in_pool().get("gpus", list[GpuView])
    if as_json:
        print_json(listed)
    elif listed:
        headings = ("GPU", "NAME", "STATE", "MEMORY", "LOAD", "TEMP", "POWER", "SELF-TEST")
        if any(gpu.labels for gpu in listed):
            print_table((*headings, "LABELS"), ([*_gpu_row(gpu), ", ".join(gpu.labels)] for gpu in listed))
        else:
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
        _print_sessions(listed)
    else:
        say("No session is running. Start one with `gpupool run -- PROGRAM`.")


def queue(as_json: AsJson = False) -> None:
    """List the sessions that wait for GPUs, and why."""
    listed = signed_in_pool().get("queue", list[SessionView])
    if as_json:
        print_json(listed)
    elif listed:
        headings = ("PLACE", "ID", "NAME", "USER", "GPUS", "PRIORITY", "AGE", "REASON")
        print_table(headings, map(_queue_row, _grouped(listed)))
    else:
        say("No session is queued.")


def show(
    session: Annotated[str, typer.Argument(metavar="SESSION", help="An id or a name, as in `gpupool ps`.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON object instead.")] = False,
) -> None:
    """Show where a session runs, why there, and what it loses to the network."""
    pool = signed_in_pool()
    view = pool.get(session_route(session), SessionView)
    if as_json:
        print_json(view)
        return
    _, _, _, state, _, _ = _session_row(view)
    origin = view.home_node or "a machine that is no node"
    say(f"Session {view.id} ({view.name}) of {view.user}, from {origin}: {state}")
    if view.deadline and view.state not in ("finished", "lost"):
        say(f"It will be killed at {view.deadline.astimezone():%Y-%m-%d %H:%M:%S}.")
    for number, (vgpu, detail) in enumerate(zip(view.vgpus, view.details, strict=False)):
        say(f"vGPU {number} {'was parked from' if vgpu.parked else 'on'} {vgpu.gpu}: {detail.reason}")
        for line in _describe(detail, vgpu.local):
            say(f"  {line}")
    if job := view.job:
        say(f"It is rank {job.rank} of the job {job.id}, which has {job.size} ranks.")
        route = "sessions?all=true" if view.ended_at else "sessions"
        if ranks := ranks_of(job, pool.get(route, list[SessionView])):
            _print_sessions(ranks)


def ranks_of(job: JobPart, listed: list[SessionView]) -> list[SessionView]:
    return [session for session in listed if session.job and session.job.id == job.id]


def _grouped(listed: list[SessionView]) -> list[list[SessionView]]:
    """A job's ranks in their order, where the first of them stood. Any other session is alone."""
    groups: dict[str, list[SessionView]] = {}
    for session in listed:
        groups.setdefault(session.job.id if session.job else session.id, []).append(session)
    return [sorted(group, key=lambda each: each.job.rank if each.job else 0) for group in groups.values()]


def _print_sessions(listed: list[SessionView]) -> None:
    headings = ("ID", "NAME", "USER", "STATE", "GPUS", "MOVES")
    if not any(session.job for session in listed):
        print_table(headings, map(_session_row, listed))
        return
    rows = (
        [
            *_session_row(each),
            *((each.job.id, f"{each.job.rank} of {each.job.size}") if each.job else (UNKNOWN,) * 2),
        ]
        for group in _grouped(listed)
        for each in group
    )
    print_table((*headings, "JOB", "RANK"), rows)


def _describe(detail: VgpuDetail, is_local: bool) -> list[str]:
    limit = "no memory limit" if detail.memory is None else f"a limit of {format_size(detail.memory)}"
    lines = [f"{'Exclusive' if detail.exclusive else 'Shared'}, with {limit}."]
    if detail.never_home:
        lines.append(f"It can never move home: {detail.never_home}.")
    elif detail.pinned and not is_local:
        lines.append("It was put here by choice, so it is not moved home.")
    if now := detail.activity:
        doing = f"{now.launch_rate:,.0f} launches a second"
        doing = f"idle for {format_seconds(now.idle_seconds)}" if now.idle_seconds >= 5 else doing
        lines.append(f"It holds {format_size(now.memory)}; {doing}.")
        if not is_local:
            lost = f"{now.network_share:.0%} of its time to the network"
            lines.append(f"It sends {format_size(now.traffic)}/s, and loses {lost}.")
    return lines


def _queue_row(group: list[SessionView]) -> list[str]:
    session, job = group[0], group[0].job
    place, age = session.queue, datetime.now(UTC) - (session.created_at or datetime.now(UTC))
    within = f" in {session.allocation}" if session.allocation else ""
    return [
        f"{place.position}{within}" if place else UNKNOWN,
        job.id if job else session.id,
        f"{session.name} ({job.size} ranks)" if job else session.name,
        session.user,
        str(sum(each.gpus for each in group)),
        str(max(each.priority for each in group)),
        format_seconds(max(0, round(age.total_seconds()))),
        place.reason if place else UNKNOWN,
    ]


def _gpu_state(gpu: GpuView) -> str:
    if gpu.withdrawn:
        return f"{gpu.state} (out of service: {gpu.withdrawn})"
    return f"{gpu.state} (drained)" if gpu.drained and gpu.state != "drained" else gpu.state


def _gpu_row(gpu: GpuView) -> list[str]:
    used = UNKNOWN if gpu.memory_used is None else format_size(gpu.memory_used)
    test = gpu.self_test
    return [
        gpu.id,
        f"{gpu.name} (shared with {', '.join(gpu.shared_with)})" if gpu.shared_with else gpu.name,
        _gpu_state(gpu),
        f"{used} / {format_size(gpu.memory_total)}",
        UNKNOWN if gpu.load_percent is None else f"{gpu.load_percent}%",
        UNKNOWN if gpu.temperature_c is None else f"{gpu.temperature_c} C",
        UNKNOWN if gpu.power_w is None else f"{gpu.power_w:.0f} W",
        f"failed ({test.reason})" if test.state == "failed" else test.state.replace("_", " "),
    ]


def _session_row(session: SessionView) -> list[str]:
    outcome = session.reason or (None if session.exit_code is None else f"exit {session.exit_code}")
    outcome = outcome or "; ".join(_under_way(session, move) for move in session.moves if is_open(move))
    if place := session.queue:
        outcome = f"{place.position} of {place.length}: {place.reason}"
    elif session.state == "running" and not outcome:
        outcome = "an allocation" if session.is_allocation else "" if session.vgpus else "no CUDA call yet"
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
        ", ".join(places) or UNKNOWN,
        str(sum(move.kind == "move" and move.state == "done" for move in session.moves)),
    ]


def _under_way(session: SessionView, move: MoveView) -> str:
    which = f"vGPU {move.vgpu} " if len(session.vgpus) > 1 else ""
    if move.phase == "queued":
        return f"{which}queued: {move.reason}" if move.reason else f"{which}queued"
    fraction = fraction_sent(move)
    sent = "" if fraction is None else f" {fraction:.0%}"
    return f"{which}to {move.destination or 'disk'}: {move.phase}{sent}"
