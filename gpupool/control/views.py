"""Turns rows and readings into the structs that the API and the websocket send."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Literal, cast

import msgspec
from django.db.models import Prefetch, QuerySet

from gpupool.control.models import Gpu, Lease, Move, Session
from gpupool.control.presence import Reports
from gpupool.wire import api
from gpupool.wire.nodes import SelfTest

Progress = Mapping[str, api.MoveProgress]  # the latest of each running move


def gpus(reports: Reports) -> list[api.GpuView]:
    rows = list(Gpu.objects.filter(present=True))
    readings = {(node, gpu.uuid): gpu for node, report in reports.items() for gpu in report.gpus}
    states: dict[int, api.GpuState] = {
        gpu: "exclusive" if exclusive else "shared"
        for gpu, exclusive in Lease.objects.filter(state__in=Lease.OPEN).values_list("gpu_id", "exclusive")
    }
    nodes_of_card = defaultdict(list)
    for gpu in rows:
        nodes_of_card[gpu.uuid].append(gpu.node_id)

    def view(gpu: Gpu) -> api.GpuView:
        reading = readings.get((gpu.node_id, gpu.uuid))
        self_test = reading.self_test if reading else _last_self_test(gpu)
        unleased: api.GpuState = "failed" if self_test.state == "failed" else "free"
        # The row may be newer than the reading, whose `undrain` would then be out of step with it.
        if drained := reading.drained if reading else gpu.drained:
            unleased = "drained"
        return api.GpuView(
            id=gpu.label,
            node=gpu.node_id,
            name=gpu.name,
            memory_total=gpu.memory_total,
            memory_used=reading.memory_used if reading else None,
            state=states.get(gpu.id, unleased) if reading else "offline",
            kind=cast(Literal["gpu", "cpu"], gpu.kind),
            uuid=gpu.uuid,
            load_percent=reading.load_percent if reading else None,
            temperature_c=reading.temperature_c if reading else None,
            power_w=reading.power_w if reading else None,
            shared_with=[node for node in nodes_of_card[gpu.uuid] if node != gpu.node_id],
            self_test=self_test,
            drained=drained,
            undrain=reading.undrain if reading else None,
            driver_released=reading is not None and reports[gpu.node_id].driver_released,
        )

    return [view(gpu) for gpu in rows]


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
    places = Lease.objects.filter(current=True).select_related("gpu")
    moves = Move.objects.exclude(state=Move.State.GRANTING).select_related("source__gpu", "destination__gpu")
    rows = rows.select_related("user").prefetch_related(Prefetch("leases", places), Prefetch("moves", moves))
    return [
        api.SessionView(
            id=row.id,
            name=row.name,
            state=cast(api.SessionState, row.state),
            exit_code=row.exit_code,
            vgpus=[_vgpu(row, lease) for lease in row.leases.all()],
            moves=[_move(move, progress) for move in row.moves.all()],
            user=row.user.username,
            command=row.command,
            home_node=row.home_id,
            reason=row.reason or None,
            direct=row.direct,
        )
        for row in rows
    ]


def session(session_id: str, progress: Progress) -> api.SessionView:
    return sessions(Session.objects.filter(id=session_id), progress)[0]


def move(move_id: str, progress: Progress) -> api.MoveView:
    return _move(Move.objects.select_related("source__gpu", "destination__gpu").get(id=move_id), progress)


def order(row: Move) -> api.MoveOrder:
    lease = lease_for_owner(row.destination) if row.destination else None
    kind = cast(api.MoveKind, row.kind)
    return api.MoveOrder(row.id, row.source.vgpu, lease, kind, row.max_pause_ms, row.copy_all)


def placement(session_id: str) -> api.Placement:
    row = Session.objects.get(id=session_id)
    return api.Placement(
        row.id, row.name, [lease_for_owner(lease) for lease in row.leases.filter(current=True)]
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
        for move in session.moves.all()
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
    )
    if row.state == Move.State.RUNNING and row.id in progress:
        return msgspec.structs.replace(view, **msgspec.structs.asdict(progress[row.id]))
    if row.state in Move.OPEN:
        view.phase = "queued" if queued else "preparing"
    return view
