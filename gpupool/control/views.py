"""Turns rows and readings into the structs that the API and the websocket send."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, cast

import msgspec
from django.db.models import QuerySet

from gpupool.control import lookups
from gpupool.control.ledger.sessions import require_alive
from gpupool.control.models import Gpu, Lease, Move, Node, Session
from gpupool.control.prepared import prepared
from gpupool.control.presence import Reports
from gpupool.wire import api
from gpupool.wire.nodes import Activity, GpuReport, Report, SelfTest


@dataclass(frozen=True)
class Progress:
    """What changes too often to be stored."""

    moves: Mapping[str, api.MoveProgress]  # the latest of each running move
    places: Mapping[str, api.QueuePlace]  # by session
    activity: Mapping[str, Activity]  # by lease


_MOST_NAMED = 500  # in one query
SHOWN_AS: dict[str, str] = {Session.State.DORMANT: "running", Session.State.OFFERED: "queued"}


def gpus(reports: Reports, node: str | None = None) -> list[api.GpuView]:
    """Of the pool, or of one node."""
    present, leases = Gpu.objects.filter(present=True), Lease.objects.filter(state__in=Lease.OPEN)
    rows = listing = list(present if node is None else present.filter(node=node))
    nodes = Node.objects.in_bulk(None if node is None else [node])
    for row in rows:
        row.node = nodes[row.node_id]
    if node is not None:
        listing, leases = (
            list(present.filter(uuid__in=[row.uuid for row in rows])),
            leases.filter(gpu__in=rows),
        )
    claims = defaultdict(list)
    for gpu_id, exclusive in leases.values_list("gpu_id", "exclusive"):
        claims[gpu_id].append(exclusive)
    nodes_of_card = defaultdict(list)
    for row in listing:
        nodes_of_card[row.uuid].append(row.node_id)
    return [gpu(row, reports.get(row.node_id), claims[row.id], nodes_of_card[row.uuid]) for row in rows]


def gpu(row: Gpu, report: Report | None, claims: Collection[bool], listed_by: Iterable[str]) -> api.GpuView:
    """`claims` says of each open lease whether it is exclusive. `listed_by` are the nodes with this card."""
    reading = next((each for each in report.gpus if each.uuid == row.uuid), None) if report else None
    return api.GpuView(
        id=row.label,
        node=row.node_id,
        name=row.name,
        memory_total=row.memory_total,
        memory_used=reading.memory_used if reading else None,
        state=gpu_state(row, reading, claims),
        kind=cast(Literal["gpu", "cpu"], row.kind),
        uuid=row.uuid,
        load_percent=reading.load_percent if reading else None,
        temperature_c=reading.temperature_c if reading else None,
        power_w=reading.power_w if reading else None,
        shared_with=[node for node in listed_by if node != row.node_id],
        self_test=reading.self_test if reading else _last_self_test(row),
        # The row may be newer than the reading, whose `undrain` would then be out of step with it.
        drained=reading.drained if reading else row.drained,
        undrain=reading.undrain if reading else None,
        driver_released=bool(report and reading and report.driver_released),
        capability=reading.capability if reading else None,
        cuda=report.cuda if report else None,
        labels=sorted({*row.node.labels, *row.node.reported_labels}),
        outsiders=reading.outsiders if reading else None,
        xid=reading.xid if reading else None,
        ecc_errors=reading.ecc_errors if reading else None,
        driver_mismatch=reading is not None and reading.driver_mismatch,
        withdrawn=row.withdrawn or None,
    )


def gpu_state(gpu: Gpu, reading: GpuReport | None, claims: Collection[bool]) -> api.GpuState:
    if reading is None:
        return "offline"
    if claims:
        # An allocation's lease may be exclusive while those within it are not.
        return "exclusive" if any(claims) else "shared"
    if reading.mig:
        return "mig"
    if reading.drained or (gpu.withdrawn and not gpu.drained):
        return "drained"
    return "failed" if reading.self_test.state == "failed" else "busy" if reading.outsiders else "free"


def _last_self_test(gpu: Gpu) -> SelfTest:
    """Of a GPU that is offline, where no test is under way any more."""
    last = msgspec.convert(gpu.self_test, SelfTest)
    if last.state == "testing":
        return msgspec.structs.replace(last, state="passed" if last.at else "not_tested", running=False)
    return msgspec.structs.replace(last, running=False)


def library_sets(reports: Reports) -> list[api.LibrarySetView]:
    return [
        api.LibrarySetView(node, held.name, held.path, held.libraries)
        for node in sorted(reports)
        for held in reports[node].library_sets
    ]


def sessions(rows: QuerySet[Session], progress: Progress) -> list[api.SessionView]:
    return [of_session(row, progress) for row in with_details(rows.select_related("user", "gang"), _moves_of)]


def with_details(rows: Iterable[Session], moves_of: Callable[[list[str]], list[Move]]) -> list[Session]:
    """With all that `of_session` reads. `Prefetch` takes far longer."""
    found = {row.id: row for row in rows}
    for row in found.values():
        row.shown_moves, row.places = [], []
    ids = list(found)
    for some in (ids[first : first + _MOST_NAMED] for first in range(0, len(ids), _MOST_NAMED)):
        # Moves first, or one that ends between the queries would be done with its vGPU still at the source.
        for move in moves_of(some):
            found[move.session_id].shown_moves.append(move)
        for lease in lookups.places(some):
            if lease.state != Lease.State.OFFERED:
                found[lease.session_id].places.append(lease)
    return list(found.values())


def shown_moves(sessions: Collection[str]) -> QuerySet[Move]:
    moves = Move.objects.filter(session__in=sessions).exclude(state=Move.State.GRANTING)
    return moves.select_related("source__gpu", "destination__gpu")


_moves_of = prepared(shown_moves)


def of_session(row: Session, progress: Progress) -> api.SessionView:
    return api.SessionView(
        id=row.id,
        name=row.name,
        state=cast(api.SessionState, SHOWN_AS.get(row.state, row.state)),
        exit_code=row.exit_code,
        vgpus=[_vgpu(row, lease) for lease in row.places],
        moves=[_move(move, progress) for move in row.shown_moves],
        user=row.user.username,
        command=row.command,
        home_node=row.home_id,
        reason=row.reason or None,
        direct=row.direct,
        details=[_detail(row, lease, progress) for lease in row.places],
        queue=place(row.id, row.state, progress.places),
        priority=row.priority,
        gpus=row.wishes.get("gpus") or len(row.places),
        is_allocation=row.is_allocation,
        allocation=row.allocation_id,
        created_at=row.created_at,
        started_at=row.started_at,
        deadline=row.deadline,
        ended_at=row.ended_at,
        job=_job(row),
    )


def _job(row: Session) -> api.JobPart | None:
    return api.JobPart(row.gang.id, row.rank, row.gang.size) if row.gang else None


def session(session_id: str, progress: Progress) -> api.SessionView:
    return of_session(with_details([lookups.session(session_id)], _moves_of)[0], progress)


def move(move_id: str, progress: Progress) -> api.MoveView:
    return _move(Move.objects.select_related("source__gpu", "destination__gpu").get(id=move_id), progress)


def order(row: Move) -> api.MoveOrder:
    lease = lease_for_owner(row.destination) if row.destination else None
    kind = cast(api.MoveKind, row.kind)
    return api.MoveOrder(row.id, row.source.vgpu, lease, kind, row.max_pause_ms, row.copy_all)


def placement(session_id: str, places: Mapping[str, api.QueuePlace]) -> api.Placement:
    row = lookups.session(session_id)
    require_alive(row)
    if row.state in Session.UNPLACED:
        queue, quiet = place(row.id, row.state, places), bool(row.gang and row.gang.speaker != row.rank)
        return api.Placement(
            row.id, row.name, [], row.wishes["gpus"], False, queue, job=_job(row), quiet=quiet
        )
    leases = lookups.places([row.id])
    for lease in leases:
        lease.session = row
    # Nobody needs telling that a machine with no GPU is no home, or about a place that they chose.
    away = row.home_id and not row.is_allocation and row.wishes.get("policy") != "remote_only"
    notes = [
        f"vGPU {lease.vgpu} is on {lease.gpu}, and can never move home: {lease.never_home}."
        for lease in leases
        if away and lease.never_home and not lease.pinned
    ]
    usable = [] if row.is_allocation else [lease_for_owner(lease) for lease in leases]
    return api.Placement(row.id, row.name, usable, len(leases), notes=notes, job=_job(row))


def place(session_id: str, state: str, places: Mapping[str, api.QueuePlace]) -> api.QueuePlace | None:
    if state == Session.State.OFFERED:
        return api.QueuePlace(1, len(places) + (session_id not in places), api.ABOUT_TO_START)
    if state != Session.State.QUEUED:
        return None
    return places.get(session_id) or api.QueuePlace(len(places) + 1, len(places) + 1, "its turn has not come")


def _detail(session: Session, lease: Lease, progress: Progress) -> api.VgpuDetail:
    activity = progress.activity.get(lease.id) if lease.state == Lease.State.HELD else None
    pinned = lease.pinned or session.wishes.get("policy") == "remote_only"
    return api.VgpuDetail(
        lease.reason, lease.exclusive, lease.memory, pinned, lease.never_home or None, activity
    )


def lease_for_owner(lease: Lease) -> api.Lease:
    """Holds the secret."""
    node = lease.gpu.node
    return api.Lease(
        id=lease.id,
        secret=lease.secret,
        node=node.name,
        gpu=lease.gpu.label,
        local=node.name == lease.session.home_id,
        agent_host=node.host,
        agent_port=node.port,
        agent_key=node.public_key or "",
        gpu_uuid=lease.gpu.uuid,
    )


def _vgpu(session: Session, lease: Lease) -> api.VgpuView:
    # A move's source ends a moment before its result is in.
    moving = any(
        (move.source_id, move.kind, move.state) == (lease.id, Move.Kind.MOVE, Move.State.RUNNING)
        for move in session.shown_moves
    )
    unplaced = session.live and lease.state == Lease.State.ENDED and not moving
    parked = unplaced or lease.state == Lease.State.PARKED
    return api.VgpuView(lease.gpu.node_id, lease.gpu.label, lease.gpu.node_id == session.home_id, parked)


def _move(row: Move, progress: Progress) -> api.MoveView:
    queued = row.state == Move.State.QUEUED
    view = api.MoveView(
        id=row.id,
        vgpu=row.source.vgpu,
        source=row.source.gpu.label,
        destination=row.destination.gpu.label if row.destination and not queued else "",
        state="pending" if queued else cast(api.MoveState, row.state),
        pause_ms=row.pause_ms,
        bytes=row.bytes,
        reason=row.reason or None,
        kind=cast(api.MoveKind, row.kind),
        rate=row.rate,
        estimated_pause_ms=row.estimated_pause_ms,
        duration_ms=row.duration_ms,
        cancel_requested=row.cancel_requested,
        rule=row.rule or None,
        created_at=row.created_at,
    )
    if row.state in Move.OPEN:
        view.phase = "queued" if queued else "preparing"
    return with_progress(view, progress)


def with_progress(view: api.MoveView, progress: Progress) -> api.MoveView:
    if view.state == "running" and view.id in progress.moves:
        return msgspec.structs.replace(view, **msgspec.structs.asdict(progress.moves[view.id]))
    return view
